"""What a sentence is about: the words by which a question, or later words, can be tied to it."""

import re
from collections.abc import Collection, Iterable

from tiered_memory.language.lexicon import STOP_CHARACTERS
from tiered_memory.language.terms import fold, terms
from tiered_memory.text.scripts import CJK

_EVERYDAY_WORDS = """
    actually after agreed already also always another anymore anything anyway around ask back bad best better big bit
    btw cant change come day decide definitely done dont down else end even ever every everything exactly feel few
    find fine first forget get give go going gonna good got great guess help hey id idea ill im instead ive keep kind
    know last less let lets like little lol long longer look lot love make many may maybe mean might more most much
    must need never new next no nope not nothing now off oh ok okay old one only other out over own perfect please pls
    pretty put quite rather really right said same say second see should since something sorry sound start still stop
    stuff sure take tell thank thats thing think third though time today try two u up ur use used want way week well
    whats without work wow yeah year yep yes yet
    以后 现在 已经 还是 不是 不要 不用 不能 不了 可以 一下 一个 一点 一些 一直 一定 今天 之前 后来 其实 觉得 知道
    需要 应该 可能 因为 所以 但是 不过 然后 如果 没有 怎么 时候 东西 事情 问题 帮忙 记得 记住 决定 算了 改成 换成
    最近 每天 每周 上午 下午 喜欢 比较 有点 还有 对了 谢谢 第一 第二 第三
"""
_EVERYDAY = frozenset(terms(_EVERYDAY_WORDS))
_POINTS_BACK = re.compile(
    r"\b(?:it|that|thats|them|those|this one|the other|she|he|her|him|they|former|latter|instead)\b"
    r"|[它他她]|[这那][个些样家款种套条]|[这那]么|刚才|前面|原来|之前|你说的|听你的"
)
_PERSONS = frozenset({"she", "he", "her", "him", "they", "他", "她"})
_TASTE = re.compile(
    r"\b(?:(?:dis)?likes|i (?:\w+ )?like|loves?|hates?|enjoys?|fan of|favou?rite|fave?)\b|喜欢|最爱|爱好|讨厌"
)
_CHINESE = re.compile(f"[{CJK}]")


def topic_words(text: str) -> frozenset[str]:
    """Its keywords, without those of everyday talk. Chinese gives single characters as well as pairs."""
    return frozenset(term for term in terms(text) if term not in _EVERYDAY and STOP_CHARACTERS.isdisjoint(term))


def is_whole_word(term: str) -> bool:
    """A lone Chinese character, letter or digit is shared by chance too often to tie two texts by itself."""
    return len(term) > 1


def word_count(words: Iterable[str]) -> float:
    """Of topic words. Two Chinese characters count as one, and their pairs as none."""
    return sum(1 if not _CHINESE.match(term) else 0 if is_whole_word(term) else 0.5 for term in words)


def points_back(text: str) -> bool:
    return _POINTS_BACK.search(fold(text)) is not None


def points_outside(text: str) -> bool:
    """It points back before it has named anything itself: "scrap that", but not "Ann left, so drop her"."""
    plain = fold(text)
    pointer = _POINTS_BACK.search(plain)
    if pointer is None:
        return False
    verbs = 0 if pointer[0] in _PERSONS else 1
    return word_count(topic_words(plain[: pointer.start()])) <= verbs


def states_a_taste(text: str) -> bool:
    return _TASTE.search(fold(text)) is not None


def says_no_more(text: str, others: Collection[str], *, but: int = 1) -> bool:
    """Whether `others` hold what `text` is about, `but` for so many words."""
    if not others:
        return False
    words = topic_words(text)
    left = words - topic_words(" ".join(others))
    return len(left) < len(words) and word_count(left) <= but

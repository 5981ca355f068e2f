"""What is noted about a chunk when it is written, so that ranking needs no text. A change is a change of format."""

import re
from functools import cache

from tiered_memory.language.terms import fold, term_hash

ENDS_IN_QUESTION, HAS_QUESTION, ABOUT_SELF, TASTE, TIME, NUMBER, NAME = (1 << bit for bit in range(7))

_IN_LOWER_CASE = {
    HAS_QUESTION: (r"[?？]", "[吗呢]$"),
    ENDS_IN_QUESTION: (r"[?？]$", "吗$"),
    ABOUT_SELF: (r"\b(?:i|my|me|we|our)\b", "我"),
    TASTE: (
        r"\bi(?:'m|'ve|'d)?(?: \w{1,20}){0,3} (?:prefer\w*|like|love|hate|dislike|avoid|enjoy|refuse|allerg\w+|"
        r"averse|aversion|intoleran\w+|vegan|vegetarian|never|only|always|can't|cannot|don't|not|won't|need)\b"
        r"|\bmy fav",
        "喜欢|讨厌|过敏|爱好|偏好|不吃|不能|吃素",
    ),
    TIME: (
        r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:week|weekend|month|year)s?|last night|"
        r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|in may|may \d+|june|july|august|"
        r"september|october|november|december|(?:19|20)\d\d)\b",
        r"[昨今明前后][天晚年]|[上下这本]个?[周月]|星期|去年|[\d一二三四五六七八九十][月日号年]",
    ),
    NUMBER: (
        r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice|dozen|hundred|thousand)\b",
        "[两二三四五六七八九十百千万]",
    ),
}
_NAME = re.compile(r'[a-z] [A-Z][a-z]|["“《]')
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "the"})
_NAME_PART = re.compile(r"\w+")


def traits(text: str) -> int:
    """Up to 16 bits."""
    plain = fold(text).replace("’", "'").rstrip()
    found = NAME if _NAME.search(text) else 0
    for trait, pattern in _patterns(plain.isascii()):
        found |= trait if pattern.search(plain) else 0
    return found


@cache
def _patterns(ascii_only: bool) -> list[tuple[int, re.Pattern[str]]]:
    """Plain ASCII is searched faster without the Chinese alternatives, which it cannot match."""
    return [
        (trait, re.compile(english, re.ASCII) if ascii_only else re.compile(f"{english}|{chinese}"))
        for trait, (english, chinese) in _IN_LOWER_CASE.items()
    ]


def speaker_hash(name: str | None) -> int:
    """The hash of the name's first word, which a query that names the speaker also has; 0 for no name."""
    first = next((part for part in _NAME_PART.findall(fold(name or "")) if part not in _TITLES), None)
    return term_hash(first) if first else 0

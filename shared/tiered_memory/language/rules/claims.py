"""What a message could bear out. More lenient than the rules, since an LLM has read its meaning."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tiered_memory.language.chinese import simplified
from tiered_memory.language.rules.clauses import (
    in_own_characters,
    normalised,
    opening,
    own_words,
    sentences,
    statements,
    without_markup,
)
from tiered_memory.language.rules.dialogue import topic_of
from tiered_memory.language.rules.grammar import Language, language, languages_of
from tiered_memory.text.scripts import has_chinese

Answer = Literal["assent", "refusal", "choice"]
_ANSWERS: tuple[Answer, ...] = ("refusal", "choice", "assent")
_KANA_OR_HANGUL = re.compile("[\u3040-\u30ff\uac00-\ud7af]")
_QUESTION = re.compile(r"[?？؟]\W*$")
_SENTENCE_END = re.compile(r"(?<=[.!?؟।])\s+|(?<=[。！？])|\n")
_MOST_WORDS_FOR_AN_ENGLISH_ONE = 8
_MOST_WORDS_OF_A_FRAGMENT = 4


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A clause, and the sentence that holds it as it was written. What is None cannot be told in its language."""

    text: str
    sentence: str
    negated: bool | None = None
    changes: bool | None = None
    topics: frozenset[str] | None = None
    """The built-in keys, up to their colon, that its words could be about."""
    only_as_order: bool = False
    """A question or a condition states nothing, but may give an instruction."""
    wished: bool = False
    about_another: bool = False


def is_known_language(text: str) -> bool:
    """Whether the rules' word lists say anything about `text`."""
    if has_chinese(text):
        return not _KANA_OR_HANGUL.search(text)
    english = language("en").part("plainly_english").findall(text)
    return 0 < len(text.split()) <= len(english) * _MOST_WORDS_FOR_AN_ENGLISH_ONE


def claims(text: str, *, after: str = "") -> list[Claim]:
    """The writer's own words, with no quotations, code or jokes. A fragment is in the language of `after`."""
    written = opening(text)
    rules = languages_of(written)[0]
    is_fragment = len(written.split()) <= _MOST_WORDS_OF_A_FRAGMENT and written.isascii()
    if not (is_known_language(written) or (is_fragment and is_known_language(after))):
        return plain_claims(without_markup(written, rules))
    folded = simplified(written)
    found: list[Claim] = []
    for sentence in sentences(own_words(without_markup(folded, rules), rules), rules):
        if not rules.part("unreal").search(sentence):
            found += _claims_in(sentence, in_own_characters(sentence, folded, written), rules)
    return found


def plain_claims(text: str) -> list[Claim]:
    """By punctuation alone."""
    parts = filter(None, map(str.strip, _SENTENCE_END.split(text)))
    return [Claim(text=part, sentence=part, only_as_order=bool(_QUESTION.search(part))) for part in parts]


def answer_in(text: str) -> Answer | None:
    text = simplified(opening(text))
    rules = languages_of(text)[0]
    return next((answer for answer in _ANSWERS if rules.part(answer).search(text)), None)


def chosen_place(text: str) -> int | None:
    """2 for "the second", if that is the only place that `text` names."""
    text = simplified(opening(text))
    rules = languages_of(text)[0]
    named = {
        match["other"] or rules.canonical[match["value"].lower()] for match in rules.part("chosen_place").finditer(text)
    }
    return int(named.pop()) if len(named) == 1 else None


def topics_in(text: str) -> frozenset[str]:
    cued = languages_of(text)[0].cued(simplified(text))
    return frozenset(topic_of(rule.key) for rule in cued if rule.key and not rule.only_if)


def _claims_in(sentence: str, as_written: str, rules: Language) -> Iterator[Claim]:
    changes = any(rules.part(name).search(sentence) for name in ("change", "ending"))

    def claim(text: str, before: str = "") -> Claim:
        return Claim(
            text=text,
            sentence=as_written,
            negated=bool(rules.part("negation").search(text)),
            changes=changes,
            topics=topics_in(text),
            only_as_order=bool(rules.part("hedge").search(before + text)),
            wished=bool(rules.part("wishing").search(text)),
            about_another=bool(rules.part("third_party").search(text)),
        )

    clauses = list(statements(sentence, rules))
    yield from (claim(clause.text, clause.before) for clause in clauses)
    if not clauses or rules.part("question_end").search(sentence):
        whole = normalised(sentence, rules)
        yield from (claim(match[0], whole[: match.start()]) for match in rules.part("presupposed").finditer(whole))
        if rules.part("request").search(whole):
            yield replace(claim(whole), only_as_order=True, about_another=False)

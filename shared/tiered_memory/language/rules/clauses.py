"""Cuts a message down to the clauses in which its writer states something."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from tiered_memory.language.chinese import simplified
from tiered_memory.language.rules.grammar import Language, languages_of

T = TypeVar("T")

LONGEST_TEXT = 10_000
LONGEST_SENTENCE = 600


@dataclass(frozen=True)
class Clause:
    """`text` is normalised and has its subject. `before` is the part of the sentence in front of it."""

    text: str
    before: str
    is_anothers: bool = False
    """It has no subject, and follows one about somebody else."""


def opening(text: str) -> str:
    """People speak of themselves at the start of a message. What follows in a very long one is pasted material."""
    return text[:LONGEST_TEXT].replace("’", "'")


def without_markup(text: str, language: Language) -> str:
    """`text` without code and quotations."""
    if not language.part("markup").search(text):
        return text
    return language.part("quotation").sub(lambda match: _unquoted(match, language), language.part("code").sub("", text))


def own_words(text: str, language: Language) -> str:
    """`text` without role-play, jokes and material that was pasted to be worked on."""
    if language.part("not_own").search(text):
        return ""
    for name in ("role_play", "material"):
        if match := language.part(name).search(text):
            text = text[: match.start()]
    return language.part("joke").split(text)[-1]


def sentences(text: str, language: Language) -> list[str]:
    """A sentence that only names what the last one spoke of ("Her name is Luna") is joined to that one."""
    text = language.part("naming").sub(language.grammar["named"], text)
    found = (sentence.strip() for sentence in language.part("sentence_break").split(text))
    return [sentence for sentence in found if 1 < len(sentence) <= LONGEST_SENTENCE]


def in_own_characters(sentence: str, folded: str, written: str) -> str:
    """A sentence of `folded`, which is `written` in simplified characters, as its writer typed it."""
    start = folded.find(sentence)
    return written[start : start + len(sentence)] if start >= 0 else sentence


def read_cued(text: str, cue: str, read: Callable[[str, str, Language], Iterator[T]]) -> list[T]:
    """What `read` finds in the writer's own sentences that have the cue. It gets each simplified, and as written."""
    written = opening(text)
    language = languages_of(written)[0]
    folded = simplified(written)
    is_cued = language.part(cue).search
    if not is_cued(folded):
        return []
    prose = without_markup(folded, language)

    def found_in(part: str) -> Iterator[T]:
        for sentence in filter(is_cued, sentences(part, language)):
            yield from read(sentence, in_own_characters(sentence, folded, written), language)

    # Telling the writer's own words from the rest is slow, so it is done only when something was found.
    return list(found_in(own_words(prose, language))) if any(found_in(prose)) else []


def statements(sentence: str, language: Language) -> Iterator[Clause]:
    """The clauses of a sentence that are not questions."""
    sentence = normalised(sentence, language)
    asks = bool(language.part("question_end").search(sentence))
    pieces = language.part("clause_break").split(sentence.rstrip(".!?。！？~～… "))
    joints, texts = ["", *pieces[1::2]], pieces[::2]
    before, in_question, about_user = "", False, True
    for position, (joint, text) in enumerate(zip(joints, texts, strict=True), 1):
        if not (text := language.part("lead_in").sub("", text.strip())):
            continue
        gives_reason = bool(language.part("reason").search(joint))
        continues = in_question and bool(language.part("continuation").search(joint))
        ends_question = asks and position == len(texts) and not gives_reason and (continues or not in_question)
        in_question = continues or ends_question or bool(language.part("question").search(text))
        if about_user:
            text = _with_subject(text, language, follows=bool(before))
        text = language.part("adverbs").sub(r"\1", text)
        if not in_question:
            goes_on = bool(before) and not about_user and not language.part("own_subject").search(text)
            yield Clause(text, before, goes_on and bool(language.part("third_party").search(before)))
        if language.part("own_subject").match(text):
            about_user = True
        elif language.part("other_subject").search(text):
            about_user = False
        if language.part("introduces").search(text):
            about_user = False
        before += f"{text}, "


def _unquoted(match: re.Match[str], language: Language) -> str:
    """A quoted name or title stays; quoted speech goes."""
    inside = match[0][1:-1]
    return "…" if len(inside) > 40 or language.part("speech").search(inside) else inside


def normalised(sentence: str, language: Language) -> str:
    spelled_out = language.grammar["spelled_out"]
    sentence = language.part("short_form").sub(lambda match: spelled_out.get(match[0].lower(), match[0]), sentence)
    tokens = language.tokens(sentence)
    for cues, pattern, result in language.rewrites:
        if not cues.isdisjoint(tokens):
            sentence = language.regex(pattern).sub(result, sentence)
    return sentence


def _with_subject(text: str, language: Language, *, follows: bool) -> str:
    for omitted in language.grammar["omitted_subject"]:
        if (follows or not omitted.get("follows")) and language.regex(omitted["start"]).match(text):
            return f"{omitted['subject']}{text}"
    return text

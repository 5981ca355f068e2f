"""From the words of a question to what is searched for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from tiered_memory.language.cues import (
    Cue,
    asks,
    cues_of,
    first_person,
    is_small_talk,
    leans_on_earlier_turns,
)
from tiered_memory.language.dates import find_periods
from tiered_memory.language.framing import without_asking_words, without_frames
from tiered_memory.language.lexicon import STOP_CHARACTERS, STOP_WORDS
from tiered_memory.language.terms import fold, term_hash, terms
from tiered_memory.storage.columns import micros
from tiered_memory.text.scripts import CJK
from tiered_memory.text.sentences import sentences
from tiered_memory.types import Message

_LONGEST_QUERY = 4000
_MOST_TERMS = 256
_SHORT_FOLLOW_UP = 3
_BORROWED_CHARACTERS = 200
_BORROWED_WEIGHT = 0.6
_LEAD_UP_WEIGHT = 0.8
_WORD = re.compile(rf"([{CJK}]+)|([^\W{CJK}]+)")
_AFTER_A_NAME = re.compile(r"(?: [A-Z][a-z]+\b)?(['’]s\b)?")
_CJK_NAME_LENGTHS = (4, 3, 2)
_CJK_CHARACTER = re.compile(f"[{CJK}]")
_IDENTIFIER = re.compile(r"(?=.*\d)(?=.*[a-z]).{4,}|\d{5,}|.*[_@].*|\d+(?:[-.]\d+){2,}")
_MEASURE = re.compile(r"\d+-?[a-z]+(?:-[a-z]+)*")  # "10th", "500ms", "3-day"


class Names(NamedTuple):
    """The hashed names of those who speak in an archive."""

    first: frozenset[int] = frozenset()
    second: frozenset[int] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str
    """What is embedded."""
    terms: dict[int, float]
    """How much each hashed keyword counts."""
    identifiers: frozenset[int]
    pairs: frozenset[int]
    """The pairs of CJK characters that may be words."""
    speakers: tuple[int, ...]
    periods: tuple[tuple[int, int], ...]
    cues: Cue
    is_chinese: bool

    @property
    def pair_columns(self) -> list[int]:
        """Where `pairs` stand among the sorted terms."""
        return [column for column, term in enumerate(sorted(self.terms)) if term in self.pairs]


def shortened(question: str) -> str:
    """Both ends: what is asked stands before or after what is pasted."""
    half = _LONGEST_QUERY // 2
    return question if len(question) <= _LONGEST_QUERY else f"{question[:half]}\n{question[-half:]}"


def borrowed_from(question: str, recent: Sequence[Message]) -> str:
    """What the user last asked, if the question cannot stand without it."""
    if not recent or not _is_follow_up(question):
        return ""
    earlier: list[str] = []
    for message in reversed(recent):
        text = message.text[:_BORROWED_CHARACTERS]
        if message.role == "user" and not is_small_talk(text):
            earlier.insert(0, text)
            if len(earlier) == 2 or not _is_follow_up(text):
                break
    return " ".join(earlier)


def _is_follow_up(text: str) -> bool:
    words = sum(1 / 3 if _CJK_CHARACTER.match(term) else 1 for term in terms(text))
    return words <= _SHORT_FOLLOW_UP + 0.5 and leans_on_earlier_turns(text)


def rewrite(question: str, *, now: datetime, known_speakers: Names, borrowed: str = "") -> Query:
    text, speakers = _in_first_person(question, known_speakers) if known_speakers.first else (question, ())
    cues = cues_of(f"{question} {borrowed}")
    if (speakers or cues & (Cue.PERSONAL | Cue.PAST)) and terms(unframed := without_frames(text)):
        text = unframed
    weights = _weighted_terms(text) or dict.fromkeys(terms(question), 1.0)
    own = list(weights)
    periods = find_periods(question, now)
    if borrowed:
        weights = dict.fromkeys(terms(without_asking_words(borrowed)), _BORROWED_WEIGHT) | weights
        periods = periods or find_periods(borrowed, now)
    whole = f"{borrowed} {text}".strip()
    return Query(
        text=whole,
        terms={term_hash(term): weight for term, weight in list(weights.items())[-_MOST_TERMS:]},
        identifiers=frozenset(term_hash(term) for term in own if _is_identifier(term)),
        pairs=frozenset(term_hash(term) for term in own if _may_be_a_cjk_word(term)),
        speakers=speakers,
        periods=tuple((micros(period.start), micros(period.end)) for period in periods),
        cues=cues,
        is_chinese=_is_mostly_chinese(whole),
    )


def _weighted_terms(text: str) -> dict[str, float]:
    """What only leads up to the question counts for less than the question."""
    weights = dict.fromkeys(terms(without_asking_words(text)), 1.0)
    said = sentences(text)
    if len(said) < 2:
        return weights
    asked = {term for sentence in said if asks(sentence) for term in terms(without_asking_words(sentence))}
    return {term: 1.0 if term in asked else _LEAD_UP_WEIGHT for term in weights} if asked else weights


def _is_identifier(term: str) -> bool:
    return not term.isalpha() and bool(_IDENTIFIER.fullmatch(term)) and not _MEASURE.fullmatch(term)


def _may_be_a_cjk_word(term: str) -> bool:
    return len(term) == 2 and bool(_CJK_CHARACTER.match(term)) and STOP_CHARACTERS.isdisjoint(term)


def _is_mostly_chinese(text: str) -> bool:
    if text.isascii():
        return False
    found = _WORD.findall(text)
    return sum(len(run) for run, _ in found) > 1.5 * sum(bool(word) for _, word in found)


def _in_first_person(question: str, known_speakers: Names) -> tuple[str, tuple[int, ...]]:
    """People do not say their own names: "Ana's dog" was stored as "my dog", and "Ana" is what others said to her."""
    pieces, speakers, done = [], [], 0
    for start, end, word in _possible_names(question):
        speaker = term_hash(word)
        # Many second names are words too: "Baker", but not "baker".
        is_second_name = speaker in known_speakers.second and not question[start].islower()
        if start < done or not (speaker in known_speakers.first or is_second_name):
            continue
        rest = _AFTER_A_NAME.match(question, end)
        assert rest is not None
        pieces += [question[done:start], first_person(word, possessive=bool(rest[1]))]
        speakers.append(speaker)
        done = rest.end()
    return "".join(pieces) + question[done:], tuple(speakers)


def _possible_names(question: str) -> list[tuple[int, int, str]]:
    names = []
    for found in _WORD.finditer(question):
        start, end = found.span()
        if found[1]:
            spans = [(at, at + n) for at in range(start, end) for n in _CJK_NAME_LENGTHS if at + n <= end]
            names += [(first, last, question[first:last]) for first, last in spans]
        elif (word := fold(found[2])) not in STOP_WORDS or (start and found[2].istitle()):  # "Will", but not "will"
            names.append((start, end, word))
    return names

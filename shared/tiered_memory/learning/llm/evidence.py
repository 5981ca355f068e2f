"""Keeps of an LLM's notes only what their source messages bear out, so that a poor model cannot damage the store."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from tiered_memory.language.dates import find_periods
from tiered_memory.language.rules import dialogue
from tiered_memory.language.rules.dialogue import Assertion
from tiered_memory.language.rules.findings import key_part
from tiered_memory.language.secrets import MASK, mask_secrets
from tiered_memory.language.terms import terms
from tiered_memory.language.words import THE_USER
from tiered_memory.learning.llm.prompt import LONGEST_TURN, Turn, is_from_the_example
from tiered_memory.learning.llm.reply import Item
from tiered_memory.text.scripts import CJK
from tiered_memory.text.strings import well_formed
from tiered_memory.types import Finding

CONFIDENCE = 0.8
UNSURE = 0.5
"""For a built-in key that nothing in the message points to. Such a note never replaces a value unasked."""

_KINDS = ("fact", "preference", "instruction", "event", "task", "relation")
_KEYED_KINDS = ("fact", "preference", "instruction")
_LONGEST_TEXT = 300
_MOST_NOTES_A_TURN = 8
_MOST_INFERENCES = 3
_FURTHEST_DATE = timedelta(days=36_500)


@dataclass(frozen=True)
class Note:
    """`turn` is the source's place in the batch, and `label` the id that the model gave the note."""

    finding: Finding
    turn: int
    label: str


@dataclass(frozen=True)
class Inference:
    text: str
    bases: tuple[str, ...]
    confidence: float


def grounded_notes(items: Sequence[Item], turns: Sequence[Turn]) -> list[Note]:
    asserted = [dialogue.assertions(turn.text[:LONGEST_TURN]) for turn in turns]
    notes = []
    for item in items[: _MOST_NOTES_A_TURN * len(turns)]:
        number = re.fullmatch(r"[A-Za-z #]{0,10}([0-9]{1,4})", str(item.get("source")))
        place = int(number[1]) - 1 if number else -1
        if 0 <= place < len(turns) and (finding := _grounded(item, turns[place], asserted[place])):
            notes.append(Note(finding, place, _words(item.get("id"))))
    return notes


def plausible_inferences(items: Sequence[Item]) -> list[Inference]:
    """Those that are well formed. Whether their bases exist is for the caller to check."""
    found = []
    for item in items[:_MOST_INFERENCES]:
        text, bases, confidence = _words(item.get("text")), item.get("from"), item.get("confidence")
        sure = isinstance(confidence, int | float) and not isinstance(confidence, bool) and 0 < confidence <= 1
        if len(terms(text)) > 1 and not is_from_the_example(text) and isinstance(bases, list) and bases and sure:
            found.append(Inference(text, tuple(map(_words, bases)), min(item["confidence"], CONFIDENCE)))
    return found


def _grounded(item: Item, turn: Turn, asserted: Sequence[Assertion]) -> Finding | None:
    text, value, kind = _words(item.get("text")), _words(item.get("value")), item.get("kind") or "fact"
    basis = _basis(value or text, asserted, share=1 if value else 0.6)
    if not text or kind not in _KINDS or basis is None or MASK in text:
        return None
    ends = item.get("ended") is True
    if (basis.wished and kind not in ("task", "preference", "instruction")) or (
        ends and not (basis.negated or basis.announces_change)
    ):
        return None
    if not ends and basis.negated != dialogue.is_negated(text):
        return None
    says_whose = not basis.about_another or kind == "relation"
    if not (says_whose and _is_faithful(text, value, turn.text)):
        if len(basis.text) > _LONGEST_TEXT:
            return None
        text = basis.text  # the user's own words, in the user's own language
    finding = Finding(
        text, kind=kind, value=value or None, confidence=CONFIDENCE, ends=ends, announces_change=basis.announces_change
    )
    return _dated(_keyed(_related(finding, item, turn), item, basis), item, basis, turn.at)


def _basis(words: str, asserted: Sequence[Assertion], *, share: float) -> Assertion | None:
    """The statement that holds `words`, or at least that share of them."""
    wanted = _terms(words)
    best = max(asserted, key=lambda assertion: len(wanted & _terms(assertion.text)), default=None)
    if best is None or not wanted or len(_terms(best.text)) < 2:
        return None
    return best if len(wanted & _terms(best.text)) >= share * len(wanted) else None


def _is_faithful(text: str, value: str, message: str) -> bool:
    """It is in the message's script, holds the value, and brings in no name or number and few words of its own."""
    said, written = _terms(message), _terms(text)
    specifics = " ".join(re.findall(r"(?<=.)\b[A-Z]\w+|\d+", re.sub(r"\d{4}-\d\d-\d\d", "", text)))
    same_script = bool(re.search(f"[{CJK}]", text)) == bool(re.search(f"[{CJK}]", message))
    return same_script and _terms(value) <= written and _terms(specifics) <= said and len(written - said) <= 4


def _keyed(finding: Finding, item: Item, basis: Assertion) -> Finding:
    written = _words(item.get("key"))
    key = ":".join(filter(None, map(key_part, written.split(":")[:3])))
    if key in ("", "null", "none", "key") or finding.kind not in _KEYED_KINDS or basis.about_another:
        return finding
    topic = dialogue.topic_of(key)
    if key in ("allergy", "diet", "likes", "stack", "pet", "relative", "instruction"):  # a set needs a member
        key = f"{key}:{key_part(finding.value or finding.text)}"
    if basis.negated and not finding.ends and topic not in ("likes", "diet", "instruction"):
        return finding  # "Does not live in Paris" is no value for `city`
    unsure = topic in dialogue.built_in_topics(basis.text) and topic not in basis.topics
    value = not basis.negated if topic == "likes" else finding.value
    return replace(finding, key=key, value=value, confidence=UNSURE if unsure else CONFIDENCE)


def _related(finding: Finding, item: Item, turn: Turn) -> Finding:
    parts = [_words(part) for part in item["relation"]] if isinstance(item.get("relation"), list) else []
    if len(parts) != 3 or not all(parts):
        return finding
    subject, predicate, thing = ("user" if part.lower() in THE_USER else part for part in parts)
    if not _terms(f"{subject} {thing}") - {"user"} <= _terms(turn.text):
        return finding
    return replace(finding, metadata={"subject": subject, "predicate": predicate, "object": thing})


def _dated(finding: Finding, item: Item, basis: Assertion, at: datetime) -> Finding:
    """Models count days badly, so a date that the message names beats the model's."""
    if finding.kind not in ("event", "task"):
        return finding
    day = None
    with suppress(ValueError):
        day = date.fromisoformat(_words(item.get("date")))
    ahead = finding.kind == "task" or (day is not None and day > at.date())
    if periods := find_periods(basis.text, at, prefer="future" if ahead else "past"):
        day = periods[0].start.date()
    if day is None or abs(day - at.date()) > _FURTHEST_DATE:
        return finding
    undated = re.sub(r"(?: on)? ?\(?\d{4}-\d\d-\d\d\)?", "", finding.text).rstrip(".。")
    finding = replace(finding, text=f"{undated} ({day})")
    if finding.kind == "task" or day > at.date():
        return replace(
            finding, metadata=finding.metadata | {"due": datetime.combine(day, time(), at.tzinfo).isoformat()}
        )
    return replace(finding, at=min(datetime.combine(day, time(12), at.tzinfo), at))


def _terms(text: str) -> set[str]:
    """Pairs of Chinese characters are left out: a paraphrase joins the same words in other ways."""
    return {term for term in terms(dialogue.simplified(text)) if len(term) == 1 or not re.match(f"[{CJK}]", term)}


def _words(value: object) -> str:
    """A short printable string, or "" for anything else."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or len(str(value)) > _LONGEST_TEXT:
        return ""
    return mask_secrets("".join(filter(str.isprintable, " ".join(well_formed(str(value)).split()))))

"""Keeps of an LLM's notes only what their source messages bear out, so that a poor model cannot damage the store."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from tiered_memory.language.dates import find_periods
from tiered_memory.language.rules import dialogue
from tiered_memory.language.rules.claims import Claim
from tiered_memory.language.rules.findings import UNSURE, key_part
from tiered_memory.language.secrets import MASK, mask_secrets
from tiered_memory.language.terms import terms
from tiered_memory.language.words import THE_USER
from tiered_memory.learning.llm.grounds import Basis, Grounds, words_of
from tiered_memory.learning.llm.prompt import Turn, is_from_the_example
from tiered_memory.learning.llm.reply import Item
from tiered_memory.long_term import fields
from tiered_memory.text.strings import map_strings, well_formed
from tiered_memory.types import Finding, Memory

if TYPE_CHECKING:
    from pydantic import BaseModel

CONFIDENCE = 0.8

_KINDS = ("fact", "preference", "instruction", "event", "task", "relation")
_KEYED_KINDS = ("fact", "preference", "instruction")
_SETS = ("allergy", "diet", "likes", "stack", "pet", "relative", "instruction")
_LONGEST_TEXT = 300
_MOST_NOTES_A_TURN = 8
_MOST_INFERENCES = 3
_FURTHEST_DATE = timedelta(days=36_500)


@dataclass(frozen=True)
class Note:
    """`turn` is the source's place in the batch, and `label` the id that the model gave the note."""

    finding: Finding
    turn: int
    label: str = ""
    takes_up: bool = False
    """It has words of the turn before, which is then a source too."""
    ends: str | None = None
    """The label of the memory that it ends. Such a note says nothing else."""
    extends: str | None = None
    """The label of the known value whose members it keeps."""


@dataclass(frozen=True)
class Inference:
    text: str
    bases: tuple[str, ...]
    confidence: float


def grounded_notes(
    items: Sequence[Item],
    turns: Sequence[Turn],
    known: Mapping[str, Memory],
    profile: type[BaseModel] | None = None,
) -> list[Note]:
    """In the order of their turns, with each turn's endings first."""
    grounds = [Grounds(turn) for turn in turns]
    placed = [(_place(item), item) for item in items[: _MOST_NOTES_A_TURN * len(turns)]]
    cited: dict[str, Memory | Finding] = dict(known)
    notes: list[Note] = []
    for place, item in sorted((pair for pair in placed if 0 <= pair[0] < len(turns)), key=lambda pair: pair[0]):
        key = _words(item.get("key"))
        if turns[place].role != "user":
            note = _of_another_role(item, grounds[place], place)
        elif item.get("ended") is True:
            note = None
        elif profile is not None and key in fields.by_key(profile):
            note = _of_a_field(item, grounds[place], place, profile, cited)
        else:
            note = _of_the_user(item, grounds[place], place)
        if turns[place].role == "user":
            notes += _endings(item, grounds[place], place, cited, note)
        if note is not None:
            label = _words(item.get("id"))
            notes.append(replace(note, label=label if label not in known else ""))
            cited.setdefault(label, note.finding)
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


def _place(item: Item) -> int:
    number = re.fullmatch(r"[A-Za-z #]{0,10}([0-9]{1,4})", str(item.get("source")))
    return int(number[1]) - 1 if number else -1


def _of_the_user(item: Item, grounds: Grounds, place: int) -> Note | None:
    stated = _stated(item, grounds, _words(item.get("value")))
    if stated is None:
        return None
    finding, basis = stated
    finding = _keyed(finding, item, basis.claim)
    return Note(_dated(finding, item, basis.claim, grounds.turn.at), place, takes_up=basis.takes_up)


def _stated(item: Item, grounds: Grounds, value: str) -> tuple[Finding, Basis] | None:
    """The note with no key yet, in the model's words if they are faithful, and else in the user's own."""
    text = _words(item.get("text"))
    kind = item.get("kind") or "fact"
    if not text or kind not in _KINDS or MASK in text:
        return None
    basis = grounds.basis(text, value, as_order=kind == "instruction")
    if basis is None or (basis.takes_up and grounds.is_another_option(text)):
        return None
    claim = basis.claim
    if claim.wished and kind not in ("task", "preference", "instruction") and not basis.takes_up:
        return None
    turns_it_round = claim.negated is not None and claim.negated != dialogue.is_negated(text)
    if turns_it_round and (basis.takes_up or words_of(dialogue.affirmed(text)) <= words_of(claim.text)):
        return None
    holds_value = words_of(value) <= words_of(text)
    says_whose = not claim.about_another or kind == "relation" or words_of(claim.text) <= words_of(text)
    is_usable = says_whose and not turns_it_round and grounds.is_faithful(text, takes_up=basis.takes_up)
    if basis.takes_up and not is_usable:
        return None  # "the second" is no memory
    if not basis.takes_up and not (is_usable and holds_value):
        text = claim.sentence if len(claim.sentence) <= _LONGEST_TEXT else claim.text
    if len(text) > _LONGEST_TEXT:
        return None
    kept_value = value if value and (holds_value or not basis.takes_up) else None
    finding = Finding(text, kind=kind, value=kept_value, confidence=CONFIDENCE, announces_change=claim.changes is True)
    said = f"{grounds.turn.text} {grounds.turn.after if basis.takes_up else ''}"
    return _related(finding, item, said), basis


def _of_another_role(item: Item, grounds: Grounds, place: int) -> Note | None:
    """What a model or a tool wrote is marked as theirs, and is never an instruction, a taste or the value of a key."""
    stated = _stated(item, grounds, _words(item.get("value")))
    if stated is None or stated[0].kind not in ("fact", "event", "relation"):
        return None
    finding, basis = stated
    role = grounds.turn.role
    kind = "event" if finding.kind == "event" else "fact"
    marked = replace(finding, text=f"From the {role}: {finding.text}", kind=kind, metadata={"said_by": role})
    return Note(marked, place, takes_up=basis.takes_up)


def _of_a_field(
    item: Item, grounds: Grounds, place: int, profile: type[BaseModel], cited: Mapping[str, Memory | Finding]
) -> Note | None:
    """A flag, a number or one of the field's choices need not be in the user's words. Free text must."""
    key = _words(item.get("key"))
    value = fields.validated(profile, key, map_strings(item.get("value"), _words))
    if value is None:
        return None
    label = next((label for label in reversed(list(cited)) if cited[label].key == key), None)
    kept = _leaves(cited[label].value) if label and isinstance(value, list | dict) else []
    new = [leaf for leaf in _leaves(value) if leaf not in kept]
    choices = _leaves(profile.model_json_schema())
    free_text = [leaf for leaf in new if isinstance(leaf, str) and leaf not in choices and not _is_date(leaf)]
    stated = _stated(item | {"kind": "fact"}, grounds, " ".join(free_text))
    if stated is None or (stated[1].claim.about_another and dialogue.topic_of(key) in dialogue.built_in_topics("")):
        return None
    finding, basis = stated
    said = f"{grounds.turn.text} {grounds.turn.after if basis.takes_up else ''}"
    if not all(_could_be_meant(leaf, said) for leaf in new if type(leaf) in (int, float)):
        return None
    extends = label if len(new) < len(_leaves(value)) else None
    return Note(replace(finding, key=key, value=value), place, takes_up=basis.takes_up, extends=extends)


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, list | dict):
        return [leaf for member in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(member)]
    return [value]


def _is_date(text: str) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d(?:T.*)?", text))


def _could_be_meant(number: float, said: str) -> bool:
    """5000 may be written "5k" or "5,000". With no digits in the message, it was written in words."""

    def significant(digits: str) -> str:
        return re.sub(r"\D", "", digits).strip("0")

    written = {significant(each) for each in re.findall(r"\d[\d,.]*", said)}
    return not written or significant(str(number)) in written


def _endings(
    item: Item, grounds: Grounds, place: int, cited: Mapping[str, Memory | Finding], successor: Note | None
) -> list[Note]:
    """An ending needs two signs: the user speaks of that memory, and of a change. With one, it waits for their word."""
    listed = item.get("ends")
    labels = [_words(each) for each in (listed if isinstance(listed, list) else [listed])[:_MOST_NOTES_A_TURN]]
    if item.get("ended") is True and (key := _words(item.get("key"))):
        labels += [label for label, memory in cited.items() if memory.key in (key, _key_in(item))]
    notes = []
    for label in dict.fromkeys(label for label in labels if label and label in cited):
        old = cited[label]
        usable = [claim for claim in grounds.claims if old.kind == "instruction" or not claim.only_as_order]
        if not usable or (successor and old.key and successor.finding.key == old.key):
            continue
        words = words_of(f"{old.text} {old.value if isinstance(old.value, str) else ''}")
        claim = grounds.closest(usable, words, words_of(_words(item.get("text"))))
        speaks_of_it = grounds.mentions(words) or dialogue.topic_of(old.key or "") in (claim.topics or ())
        is_replaced = successor is not None and successor.finding.kind == old.kind
        speaks_of_change = is_replaced or claim.negated or claim.changes is not False
        if speaks_of_it or speaks_of_change:
            confidence = CONFIDENCE if speaks_of_it and speaks_of_change else UNSURE
            ending = Finding(claim.sentence[:_LONGEST_TEXT], confidence=confidence, announces_change=True, ends=True)
            notes.append(Note(ending, place, ends=label))
    return notes


def _key_in(item: Item) -> str:
    key = ":".join(filter(None, map(key_part, _words(item.get("key")).split(":")[:3])))
    if key in _SETS:  # a set needs a member
        return f"{key}:{key_part(_words(item.get('value')) or _words(item.get('text')))}"
    return "" if key in ("null", "none", "key") else key


def _keyed(finding: Finding, item: Item, claim: Claim) -> Finding:
    key = _key_in(item)
    if not key or finding.kind not in _KEYED_KINDS or (claim.about_another and finding.kind != "instruction"):
        return finding
    topic = dialogue.topic_of(key)
    if claim.negated and finding.kind != "instruction" and topic not in ("likes", "diet"):
        return finding  # "Does not live in Paris" is no value for `city`
    nothing_points_to_it = claim.topics is not None and topic not in claim.topics
    unsure = nothing_points_to_it and topic != "instruction" and topic in dialogue.built_in_topics(claim.text)
    is_liked = not claim.negated if claim.negated is not None else item.get("liked") is not False
    value = is_liked if topic == "likes" else finding.value
    return replace(finding, key=key, value=value, confidence=UNSURE if unsure else CONFIDENCE)


def _related(finding: Finding, item: Item, said: str) -> Finding:
    parts = [_words(part) for part in item["relation"]] if isinstance(item.get("relation"), list) else []
    if len(parts) != 3 or not all(parts):
        return finding
    subject, predicate, thing = ("user" if part.lower() in THE_USER else part for part in parts)
    if not words_of(f"{subject} {thing}") - {"user"} <= words_of(said):
        return finding
    return replace(finding, metadata={"subject": subject, "predicate": predicate, "object": thing})


def _dated(finding: Finding, item: Item, claim: Claim, at: datetime) -> Finding:
    """Models count days badly, so a date that the message names beats the model's."""
    if finding.kind not in ("event", "task"):
        return finding
    day = None
    with suppress(ValueError):
        day = date.fromisoformat(_words(item.get("date")))
    ahead = finding.kind == "task" or (day is not None and day > at.date())
    if periods := find_periods(claim.sentence, at, prefer="future" if ahead else "past"):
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


def _words(value: object) -> str:
    """A short printable string, or "" for anything else."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or len(str(value)) > _LONGEST_TEXT:
        return ""
    return mask_secrets("".join(filter(str.isprintable, " ".join(well_formed(str(value)).split()))))

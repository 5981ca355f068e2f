"""`correct`: a caller's text in the place of a wrong memory, with the key and value that the text calls for."""

import enum
import re
from dataclasses import replace
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language.rules import dialogue, extract
from tiered_memory.language.rules.findings import key_part
from tiered_memory.language.terms import terms
from tiered_memory.long_term import changes, ledger, removal
from tiered_memory.long_term.calls import existing
from tiered_memory.long_term.demotion import demote
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories
from tiered_memory.storage.columns import moment
from tiered_memory.storage.links import Statement
from tiered_memory.storage.memories import LASTING, StoredMemory
from tiered_memory.storage.write import Write
from tiered_memory.text.strings import map_strings
from tiered_memory.types import Finding, Memory


class _Follow(enum.Enum):
    THE_TEXT = enum.auto()

    def __repr__(self) -> str:
        return "..."


FOLLOW: Any = _Follow.THE_TEXT


def correct(scope: Scope, id: str, text: str, *, key: object, value: object) -> Memory:
    store = scope.store
    cleaned = store.clean(checks.text(text, "text"))
    given: dict[str, Any] = {}
    if key is not FOLLOW:
        given["key"] = checks.optional_identifier(key, "key")
    if value is not FOLLOW:
        value = map_strings(checks.json_value(value, "value"), store.clean)
        is_a_secret = isinstance(value, str) and value in text and value not in cleaned
        given["value"] = None if is_a_secret else value

    def work(write: Write) -> Memory:
        removal.expire(store, write)
        wrong = _correctable(write, id)
        right = replace(_following_its_text(write, wrong, cleaned), **given)
        has_moved = right.key != wrong.key
        if has_moved:
            chain = "" if right.key is None else memories.chain_of(right.key)
            # Under another key, nothing would take the wrong message's words from it when that is forgotten.
            learned = wrong.metadata.items() if wrong.sources and wrong.kind != "relation" else ()
            metadata = {name: each for name, each in right.metadata.items() if (name, each) not in learned}
            right = replace(right, chain=chain, ended_at=wrong.valid_to, metadata=metadata)
        ledger.reject(store, write, wrong)
        becomes_current = wrong.status == "pending" or (has_moved and wrong.valid_to is None)
        place = changes.accept if becomes_current else ledger.admit
        right = place(store, write, ledger.create(store, write, right))
        demote(store, write, wrong.sources)
        write.audit("correct", [wrong.id, right.id])
        return right.public()

    return scope.write(work)


def _correctable(write: Write, id: str) -> StoredMemory:
    memory = existing(write, id)
    if memory.status == "rejected":
        raise InvalidInput("That memory was already corrected or rejected. Correct the one that replaced it.")
    return memory


def _following_its_text(write: Write, wrong: StoredMemory, text: str) -> StoredMemory:
    """A pending memory in the wrong one's place in time, with none of its sources."""
    right = replace(
        wrong,
        text=text,
        value=_in_place_of_the_value(wrong, text),
        statements=[Statement(*each[:2]) for each in wrong.statements],
        status="pending",
        valid_to=None,
        confidence=1.0,
        derived_from=[],
        notes={LASTING: wrong.lasting} if wrong.is_note else {},
        # The parts of a learned relation were read from the wrong words.
        metadata={} if wrong.sources and wrong.kind == "relation" else wrong.metadata,
    )
    topic, _, member = (wrong.key or "").partition(":")
    if wrong.key is not None and topic not in dialogue.built_in_topics(text):
        return right  # the application's own key
    if read := _read_from(write, wrong, text):
        kind = wrong.kind if dialogue.topic_of(read.key or "") == topic else read.kind
        return replace(right, key=read.key, value=read.value, kind=kind, metadata=right.metadata | read.metadata)
    named = set(terms(member.rpartition(":")[2].replace("_", " ")))
    is_named_for_its_value = isinstance(wrong.value, bool) or _key_name(str(wrong.value)) in member.split(":")[-1]
    if not (named and is_named_for_its_value) or named <= set(terms(text)) or topic == "instruction":
        return replace(right, key=_instruction_key(wrong, text))
    if isinstance(right.value, str) and wrong.key is not None:
        return replace(right, key=wrong.key.replace(_key_name(str(wrong.value)), _key_name(right.value)))
    return right if str(wrong.value) in text else replace(right, key=None)


def _instruction_key(wrong: StoredMemory, text: str) -> str | None:
    """A learned instruction is keyed by its own words."""
    is_keyed_by_its_words = wrong.key == f"instruction:{key_part(wrong.text)}"
    return f"instruction:{key_part(text)}" if is_keyed_by_its_words else wrong.key


def _read_from(write: Write, wrong: StoredMemory, text: str) -> Finding | None:
    """A memory that had no key takes one only where that replaces nothing."""
    found = extract(dialogue.in_first_person(text), at=moment(wrong.valid_from))
    by_key = {finding.key: finding for finding in found if finding.key and not finding.ends}
    if wrong.key is None:
        free = [key for key in by_key if not memories.end_of_chain(write, memories.chain_of(key))]
        is_plain = wrong.kind in ("fact", "preference") and wrong.value is None
        return by_key[free[0]] if is_plain and len(free) == len(found) == 1 else None
    related = [key for key in by_key if dialogue.topic_of(key) == dialogue.topic_of(wrong.key)]
    if related:
        return by_key[wrong.key if wrong.key in related else related[0]]
    return next(iter(by_key.values())) if len(by_key) == 1 and wrong.kind != "instruction" else None


def _in_place_of_the_value(wrong: StoredMemory, text: str) -> Any:
    """ "Is on the gold plan" with the value "gold" gives "Is on the silver plan" the value "silver"."""
    if type(wrong.value) not in (str, int, float) or not str(wrong.value):
        return None
    before, held, after = wrong.text.partition(str(wrong.value))
    match = re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", text, re.IGNORECASE) if held else None
    if match is None:
        return None
    if isinstance(wrong.value, str):
        return match[1]
    if re.fullmatch(r"-?[0-9]{1,18}", match[1]):
        return int(match[1])
    return float(match[1]) if re.fullmatch(r"-?[0-9]{1,18}\.[0-9]+", match[1]) else None


def _key_name(value: str) -> str:
    return key_part(dialogue.canonical(value))

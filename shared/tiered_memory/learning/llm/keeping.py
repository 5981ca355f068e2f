"""Stores an LLM's checked notes, and ends the memories that they take back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tiered_memory.language.terms import terms
from tiered_memory.learning import endings
from tiered_memory.learning.extraction import Learner
from tiered_memory.learning.llm.evidence import Note
from tiered_memory.learning.recorder import Recorder
from tiered_memory.long_term import fields
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write
from tiered_memory.types import Finding


class Exchange(NamedTuple):
    source: StoredMessage
    before: StoredMessage | None


def keep(
    scope: Scope,
    write: Write,
    notes: Sequence[Note],
    exchanges: Sequence[Exchange],
    current: Mapping[str, StoredMessage],
    known: Mapping[str, str],
) -> dict[str, str]:
    """Gives the memory's id for each label, known or new. `current` holds the messages that are still as read."""
    usable = [(source, note) for note in notes if (source := _source(note, exchanges[note.turn], current))]
    recorder = Recorder(scope, write, [source.message.name for source, _ in usable])
    recorded = memories.resting_on(write, [source.source for source, _ in usable])
    ids = dict(known)
    for source, note in usable:
        label = note.ends or note.extends
        cited = memories.by_ids(write, [ids[label]]) if label in ids else []
        if label and not cited:
            continue
        if note.ends:
            if endings.can_end(recorder, source, cited[0]):
                endings.end(recorder, source, cited[0], note.finding)
            continue
        before = exchanges[note.turn].before
        quotes = [before.source] if before and note.takes_up else []
        quotes += cited[0].sources if cited else ()
        memory = _already_found(recorder, source, note.finding, recorded)
        memory = memory or recorder.record(source, note.finding, quotes=quotes)
        if memory is not None:
            recorded.append(memory)
        if memory is not None and source.message.role == "user":
            ids[note.label] = memory.id
    return ids


def _source(note: Note, exchange: Exchange, current: Mapping[str, StoredMessage]) -> StoredMessage | None:
    """None if a message that the note rests on has gone, or the user has corrected the turn."""
    source = current.get(exchange.source.key)
    if source is None or source.weight != 1 or source.learned & Learner.LLM:
        return None
    if note.takes_up and not (exchange.before and exchange.before.key in current):
        return None
    # The name of an agent or a tool is not that of a guest.
    return source if source.message.role == "user" else replace(source, message=replace(source.message, name=None))


def _already_found(
    recorder: Recorder, source: StoredMessage, finding: Finding, recorded: Sequence[StoredMemory]
) -> StoredMemory | None:
    profile = recorder.scope.store.policy.profile
    is_a_field = profile is not None and finding.key in fields.by_key(profile)
    key = recorder.attributed(source, finding).key
    words = set(terms(finding.value if isinstance(finding.value, str) else finding.text))
    for memory in recorded:
        if source.source not in memory.said_in or memory.is_ending or memory.kind == "note":
            continue
        if memory.key and memory.key == key:
            fits = not (profile and is_a_field) or fields.validated(profile, key, memory.value) is not None
            return memory if fits else None
        if not is_a_field and words <= set(terms(memory.text)):
            return memory
    return None

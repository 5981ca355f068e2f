"""Stating memories, and keeping each key's history in order. Nothing is overwritten."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from tiered_memory.archive import writing
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories
from tiered_memory.storage.memories import Statement, StoredMemory
from tiered_memory.storage.write import Write

IN_HISTORY = ("active", "superseded", "archived")


def statement(write: Write, at: int, source: tuple[str, str] | None = None) -> Statement:
    return Statement(at, write.next_item(), *(source or ()))


def timeline(chain: Sequence[StoredMemory]) -> list[StoredMemory]:
    """The values that were ever true, oldest first."""
    return sorted((each for each in chain if each.status in IN_HISTORY), key=lambda each: each.statements[0][:2])


def state(store: Store, write: Write, draft: StoredMemory) -> StoredMemory:
    """Record a draft with one statement: as a further source of what says the same, or else as a new value."""
    if draft.key is None:
        for known in memories.alike(write, draft.fingerprint):
            if known.key is None and known.status in ("active", "archived"):
                return _merge(store, write, known, draft)
        return create(store, write, draft)
    draft = replace(draft, chain=memories.chain_of(draft.key))
    values, when = timeline(memories.of_chains(write, [draft.chain])), draft.statements[0]
    before = next((each for each in reversed(values) if each.statements[0][:2] < when[:2]), None)
    after = next((each for each in values if each.statements[0][:2] > when[:2]), None)
    if before and _says_the_same(before, draft) and (before.ended_at is None or when.at < before.ended_at):
        stored = _merge(store, write, before, draft)
    elif before and (later := [each for each in before.statements if each[:2] > when[:2]]):
        _split(store, write, before, later)
        stored = create(store, write, replace(draft, status="superseded"))
    elif after and _says_the_same(after, draft):
        stored = _merge(store, write, after, draft)
    elif not values:
        return create(store, write, draft)
    else:
        stored = create(store, write, replace(draft, status="superseded"))
    return next(each for each in rechain(store, write, draft.chain) if each.id == stored.id)


def create(store: Store, write: Write, draft: StoredMemory) -> StoredMemory:
    id = f"mem_{uuid.uuid4().hex}"
    memory = replace(
        draft, id=id, item=write.next_item(), chain=draft.chain or id, changed_at=write.now, used_at=write.now
    )
    memories.insert(write, memory)
    writing.add_memories(store, write, [memory])
    return memory


def save(store: Store, write: Write, memory: StoredMemory) -> StoredMemory:
    memory = replace(memory, changed_at=write.now)
    memories.save(write, memory)
    writing.refresh_memory(store, write, memory)
    return memory


def rechain(store: Store, write: Write, chain: str) -> list[StoredMemory]:
    """Let each value end where the next begins, and the last be active. Gives the timeline."""
    values, result = timeline(memories.of_chains(write, [chain])), []
    # Oldest first, so that the old value stops being active before the new one starts.
    for value, following in zip_longest(values, values[1:]):
        ends = [time for time in (value.ended_at, following and following.valid_from) if time is not None]
        status = "superseded" if ends else "archived" if value.status == "archived" else "active"
        settled = replace(value, status=status, valid_to=min(ends, default=None))  # type: ignore[arg-type]
        result.append(value if settled == value else save(store, write, settled))
    return result


def correct(store: Store, write: Write, wrong: StoredMemory, text: str) -> StoredMemory:
    """The right text takes the wrong one's place in time. The messages that said the wrong thing are not its sources."""
    save(store, write, replace(wrong, status="rejected"))
    statements = [Statement(*each[:2]) for each in wrong.statements]
    right = replace(wrong, text=text, value=None, statements=statements, confidence=1.0, derived_from=[], notes={})
    stored = create(store, write, replace(right, status="superseded"))
    return next(each for each in rechain(store, write, wrong.chain) if each.id == stored.id)


def _says_the_same(known: StoredMemory, draft: StoredMemory) -> bool:
    if draft.statements[0].source and draft.value is not None and known.value == draft.value:
        return True  # learned from other words, or in another language
    return (known.text, known.value, known.kind) == (draft.text, draft.value, draft.kind) and (
        not draft.metadata or draft.metadata == known.metadata
    )


def _merge(store: Store, write: Write, known: StoredMemory, draft: StoredMemory) -> StoredMemory:
    new = draft.statements[0]
    if new.source in known.sources:
        return known
    merged = replace(
        known,
        statements=sorted([*known.statements, new], key=lambda each: each[:2]),
        status="active" if known.status == "archived" else known.status,
        pinned=known.pinned or draft.pinned,
        expires_at=known.expires_at if new.source and not known.expires_at else draft.expires_at,
        confidence=max(known.confidence, draft.confidence),
        derived_from=list(dict.fromkeys(known.derived_from + draft.derived_from)),
        used_at=write.now,
    )
    return save(store, write, merged)


def _split(store: Store, write: Write, value: StoredMemory, later: list[Statement]) -> None:
    """Another value turns out to have held between two statements of this one."""
    save(store, write, replace(value, statements=value.statements[: -len(later)], ended_at=None))
    create(store, write, replace(value, statements=later, status="superseded"))

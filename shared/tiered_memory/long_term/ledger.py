"""Stating memories, and keeping each key's history in order. Nothing is overwritten."""

import logging
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from tiered_memory.archive import contents
from tiered_memory.long_term import lasting
from tiered_memory.long_term.sameness import says_the_same
from tiered_memory.runtime.store import Store
from tiered_memory.storage import links, memories
from tiered_memory.storage.links import Statement
from tiered_memory.storage.memories import CONSOLIDATION, INFERENCE, StoredMemory
from tiered_memory.storage.write import Write
from tiered_memory.types import Memory, Source, Status

IN_HISTORY = ("active", "superseded", "archived")
_log = logging.getLogger(__name__)


def statement(write: Write, at: int, source: Source | None = None, *, quotes: Iterable[Source] = ()) -> Statement:
    """`quotes` are the further messages that it took words from. Forgetting any of them takes the statement."""
    session_id, message_id = source or (None, None)
    quoted = tuple(each for each in dict.fromkeys(quotes) if each != source)
    return Statement(at, write.next_item(), session_id, message_id, quoted)


def published(write: Write, abridged: StoredMemory) -> Memory:
    """For a caller, with all its sources."""
    return replace(abridged.public(), sources=links.sources_of_memory(write, abridged.item))


def timeline(chain: Sequence[StoredMemory]) -> list[StoredMemory]:
    """The values that were ever true, oldest first."""
    return sorted((each for each in chain if each.status in IN_HISTORY), key=lambda each: each.statements[0][:2])


def at_stake(write: Write, draft: StoredMemory) -> list[StoredMemory]:
    """The memories of a draft's key that it can affect, abridged. The latest word needs none of the history."""
    if draft.key is None:
        return []
    chain = memories.chain_of(draft.key)
    end = memories.end_of_chain(write, chain)
    is_latest = any(each.statements[-1][:2] < draft.statements[0][:2] for each in timeline(end))
    return end if is_latest else memories.abridged_chain(write, chain)


def state(store: Store, write: Write, draft: StoredMemory, chain: Sequence[StoredMemory]) -> StoredMemory:
    """Record a draft with one statement, as a further source or as a new value. `chain` is what is at stake.

    The result is abridged.
    """
    if draft.key is None:
        for known in memories.alike(write, draft.fingerprint):
            if known.key is None and known.status in ("active", "archived"):
                return merge(store, write, known, draft)
        return create(store, write, draft)
    draft = replace(draft, chain=memories.chain_of(draft.key))
    values, when = timeline(chain), draft.statements[0]
    before = next((each for each in reversed(values) if each.statements[0][:2] < when[:2]), None)
    after = next((each for each in values if each.statements[0][:2] > when[:2]), None)
    if before and says_the_same(before, draft) and (before.ended_at is None or when.at < before.ended_at):
        return merge(store, write, before, draft)
    if not values:
        return create(store, write, draft)
    if before and before.statements[-1][:2] > when[:2]:
        (whole,) = memories.by_ids(write, [before.id])
        values.append(split(store, write, whole, [each for each in whole.statements if each[:2] > when[:2]]))
        stored = create(store, write, replace(draft, status="superseded"))
    elif after and says_the_same(after, draft):
        stored = merge(store, write, after, draft)
    else:
        stored = create(store, write, replace(draft, status="superseded"))
    touched = memories.abridged(write, {each.id for each in (*values, stored)})
    return next(each for each in _link(store, write, touched) if each.id == stored.id)


def create(store: Store, write: Write, draft: StoredMemory) -> StoredMemory:
    id = f"mem_{uuid.uuid4().hex}"
    memory = replace(
        draft, id=id, item=write.next_item(), chain=draft.chain or id, changed_at=write.now, used_at=write.now
    )
    memory.notes = lasting.marked(memory)
    memory.weight = importance(store, memory)
    memories.insert(write, memory)
    contents.add_memories(store, write, [memory])
    return memory


def save(store: Store, write: Write, memory: StoredMemory) -> StoredMemory:
    """For any change but of its words, statements or bases."""
    memory = replace(memory, changed_at=write.now)
    memories.save(write, memory)
    contents.refresh_memory(store, write, memory)
    return memory


def relink(store: Store, write: Write, memory: StoredMemory) -> StoredMemory:
    """For a change of the statements or bases of a memory that was read whole. Its words follow its statements."""
    worded = in_its_own_words(memory)
    links.remove(write, [memory.item])
    links.add(write, memory.item, worded.statements, worded.derived_from)
    return save(store, write, worded) if worded.wording == memory.wording else reword(store, write, worded)


def reword(store: Store, write: Write, memory: StoredMemory) -> StoredMemory:
    """For a change of its text or metadata, which destroys the old ones."""
    contents.remove(store, write, [memory.item])
    contents.add_memories(store, write, [memory])
    write.destroyed_text = True
    return save(store, write, memory)


def in_its_own_words(memory: StoredMemory) -> StoredMemory:
    """If no statement that is left had the memory's words, those of the first take their place."""
    wording = memory.statements[0].wording
    if wording is None or any(each.wording is None for each in memory.statements):
        return memory
    statements = [each._replace(wording=None) if each.wording == wording else each for each in memory.statements]
    return replace(memory, statements=statements, **wording._asdict())


def rechain(store: Store, write: Write, chain: str) -> list[StoredMemory]:
    """Let each value end where the next begins, and the last be active. Gives the timeline."""
    return _link(store, write, memories.of_chains(write, [chain]))


def in_succession(values: Sequence[StoredMemory]) -> Iterator[StoredMemory]:
    """A timeline's values, each with the status and the end that the next one gives it."""
    for value, following in zip_longest(values, values[1:]):
        own_end = value.valid_from if value.is_ending else value.ended_at
        ends = [time for time in (own_end, following.valid_from if following else None) if time is not None]
        status: Status = "superseded" if ends else "archived" if value.status == "archived" else "active"
        yield replace(value, status=status, valid_to=min(ends, default=None))


def _link(store: Store, write: Write, chain: Sequence[StoredMemory]) -> list[StoredMemory]:
    values, result = timeline(chain), []
    # Oldest first, so that the old value stops being active before the new one starts.
    for value, settled in zip(values, in_succession(values), strict=True):
        result.append(value if settled == value else save(store, write, settled))
        if settled.status == "superseded" and value.status != "superseded":
            _retire_derived(store, write, settled)
    return result


def admit(store: Store, write: Write, memory: StoredMemory) -> StoredMemory:
    """Let a pending memory take its place in its chain's history."""
    save(store, write, replace(memory, status="superseded"))
    return next(each for each in rechain(store, write, memory.chain) if each.id == memory.id)


def reject(store: Store, write: Write, memory: StoredMemory) -> StoredMemory:
    """It was never true. A value that it had superseded returns."""
    rejected = save(store, write, replace(memory, status="rejected"))
    rechain(store, write, memory.chain)
    _retire_derived(store, write, rejected)
    return rejected


def merge(store: Store, write: Write, known: StoredMemory, draft: StoredMemory) -> StoredMemory:
    """Add the draft's statement to a memory, which may be abridged."""
    new = draft.statements[0]
    if new.source and known.item in links.said_in(write, new.source):
        return known
    if draft.wording != known.wording:
        new = new._replace(wording=draft.wording)
    new_bases = [base for base in draft.derived_from if base not in known.derived_from]
    links.add(write, known.item, [new], new_bases, first_place=len(known.derived_from))
    merged = replace(
        known,
        statements=sorted([*known.statements, new], key=lambda each: each[:2]),
        status="active" if known.status == "archived" else known.status,
        pinned=known.pinned or draft.pinned,
        expires_at=known.expires_at if new.source and not known.expires_at else draft.expires_at,
        confidence=max(known.confidence, draft.confidence),
        derived_from=known.derived_from + new_bases,
        used_at=write.now,
    )
    return save(store, write, merged)


def split(store: Store, write: Write, value: StoredMemory, later: list[Statement]) -> StoredMemory:
    """Another value turns out to have held between two statements of this one."""
    relink(store, write, replace(value, statements=value.statements[: -len(later)], ended_at=None))
    return create(store, write, in_its_own_words(replace(value, statements=later, status="superseded", valid_to=None)))


def followers(write: Write, base: StoredMemory) -> list[StoredMemory]:
    """The inferences and consolidations that were made from its words."""
    derived = memories.derived_from(write, [base.id])
    return [memory for memory in derived if memory.kind == INFERENCE or CONSOLIDATION in memory.notes]


def _retire_derived(store: Store, write: Write, base: StoredMemory) -> None:
    """Inferences, consolidations and notes that repeat it end when their base ends, and fall if it was never true."""
    for memory in [*followers(write, base), *lasting.notes_repeating(write, base)]:
        if memory.status == "rejected":
            continue
        if base.status == "rejected":
            reject(store, write, memory)
        elif memory.ended_at is None and base.valid_to is not None:
            save(store, write, replace(memory, ended_at=max(base.valid_to, memory.valid_from)))
            rechain(store, write, memory.chain)


def importance(store: Store, memory: StoredMemory) -> float:
    """A memory's initial weight."""
    if store.policy.importance is None:
        return memory.weight
    try:
        given = float(store.policy.importance(memory.detached()))
    except Exception as error:  # noqa: BLE001 - the user's hook must not lose the memory
        _log.warning("Policy.importance failed with %s, so the memory has full weight.", type(error).__name__)
        return 1.0
    return 0.0 if given < 0 else given if given < 1 else 1.0

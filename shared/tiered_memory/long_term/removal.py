"""Destroying memories, with all that stood on them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from tiered_memory.archive import contents
from tiered_memory.long_term import ledger
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories, tombstones
from tiered_memory.storage.memories import Statement, StoredMemory
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.storage.write import Write
from tiered_memory.types import Source


def with_derived(write: Write, bases: Iterable[StoredMemory]) -> list[StoredMemory]:
    found = {base.id: base for base in bases}
    candidates = memories.derived(write) if found else []
    while falling := [each for each in candidates if each.id not in found and found.keys() & set(each.derived_from)]:
        found |= {each.id: each for each in falling}
    return list(found.values())


def destroy(store: Store, write: Write, doomed: Iterable[StoredMemory]) -> list[StoredMemory]:
    """Gives all that went. A value that one of them had superseded returns."""
    gone = with_derived(write, doomed)
    if not gone:
        return []
    memories.remove(write, [each.item for each in gone])
    contents.remove(store, write, [each.item for each in gone])
    tombstones.add(write, [Tombstone(each.id) for each in gone])
    for chain in {each.chain for each in gone if each.key is not None or each.chain != each.id}:
        ledger.rechain(store, write, chain)
    write.destroyed_text = True
    return gone


def withdraw_sources(store: Store, write: Write, sources: Collection[Source], *, keep_memories: bool = False) -> None:
    """Memories with no other source go with their messages, unless the messages merely expired."""
    stated = {
        each.id: each for session in {source[0] for source in sources} for each in memories.stated_in(write, session)
    }
    doomed, changed = [], set()
    for memory in stated.values():
        remaining = [each for each in memory.statements if each.source not in sources]
        if len(remaining) == len(memory.statements):
            continue
        if keep_memories:
            remaining = [Statement(*each[:2]) if each.source in sources else each for each in memory.statements]
        if remaining:
            changed.add(ledger.save(store, write, replace(memory, statements=remaining)).chain)
        else:
            doomed.append(memory)
    destroy(store, write, doomed)
    for chain in changed:
        ledger.rechain(store, write, chain)


def expire(store: Store, write: Write) -> None:
    if write.state.memory_expiry is not None and write.state.memory_expiry <= write.now:
        if gone := destroy(store, write, memories.expired(write, write.now)):
            write.audit("expire", [each.id for each in gone])
        write.state.memory_expiry = memories.next_expiry(write)

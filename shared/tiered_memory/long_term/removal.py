"""Destroying memories, with all that stood on them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from tiered_memory.archive import contents
from tiered_memory.language.terms import terms
from tiered_memory.long_term import ledger
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories, tombstones
from tiered_memory.storage.links import Statement
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.storage.write import Write
from tiered_memory.types import Source


def with_derived(sql: Sql, bases: Iterable[StoredMemory]) -> list[StoredMemory]:
    found: dict[str, StoredMemory] = {}
    reached = {base.id: base for base in bases}
    while reached:
        found |= reached
        reached = {each.id: each for each in memories.derived_from(sql, reached) if each.id not in found}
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


def forget(store: Store, write: Write, doomed: Iterable[StoredMemory]) -> None:
    """Like `destroy`, and also takes their words from the corrections that outlive them."""
    for gone in destroy(store, write, doomed):
        if gone.status == "rejected":
            _disinherit(store, write, gone)


def withdraw_sources(store: Store, write: Write, sources: Collection[Source]) -> None:
    """Take away each statement that rests on one of these messages, and each memory that has no other."""
    doomed: list[StoredMemory] = []
    changed_chains = set()
    for memory in memories.resting_on(write, sources):
        remaining = [each for each in memory.statements if not any(source in sources for source in each.sources)]
        if not remaining:
            doomed.append(memory)
            continue
        kept = ledger.relink(store, write, replace(memory, statements=remaining))
        changed_chains.add(kept.chain)
        if kept.wording != memory.wording:
            doomed += ledger.followers(write, memory)
    forget(store, write, doomed)
    for chain in changed_chains:
        ledger.rechain(store, write, chain)


def detach_sources(store: Store, write: Write, sources: Collection[Source]) -> None:
    """For messages that merely expired: what they taught stays, and stops naming them."""

    def detached(statement: Statement) -> Statement:
        statement = statement._replace(quotes=tuple(each for each in statement.quotes if each not in sources))
        return statement._replace(session_id=None, message_id=None) if statement.source in sources else statement

    for memory in memories.resting_on(write, sources):
        ledger.relink(store, write, replace(memory, statements=[detached(each) for each in memory.statements]))


def _disinherit(store: Store, write: Write, wrong: StoredMemory) -> None:
    """A correction is the caller's own text, but took its key and metadata from the wrong memory, which is gone."""
    chain = memories.of_chains(write, [wrong.chain])
    times = {each[:2] for each in wrong.statements}
    heirs = [each for each in chain if each.statements[0][:2] in times]
    if not heirs:
        return
    still_said = {term for each in chain for term in terms(f"{each.text} {each.value or ''}")}
    lost = set(terms(f"{wrong.text} {wrong.value or ''}")) - still_said
    key = wrong.key
    topic, _, subject = (key or "").partition(":")
    if len(heirs) == len(chain) and lost & set(terms(subject)):
        key = f"{topic}:{heirs[0].id[-8:]}"
    for heir in heirs:
        metadata = {name: value for name, value in heir.metadata.items() if not lost & set(terms(str(value)))}
        if (key, metadata) != (heir.key, heir.metadata):
            new_chain = heir.chain if key is None else memories.chain_of(key)
            ledger.reword(store, write, replace(heir, key=key, chain=new_chain, metadata=metadata))


def expire(store: Store, write: Write) -> None:
    if write.state.memory_expiry is not None and write.state.memory_expiry <= write.now:
        if gone := destroy(store, write, memories.expired(write, write.now)):
            write.audit("expire", [each.id for each in gone])
        write.state.memory_expiry = memories.next_expiry(write)

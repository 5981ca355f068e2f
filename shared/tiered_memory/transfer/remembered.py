"""Writing the memories of another library, under ids that follow from theirs."""

from collections.abc import Iterator
from functools import partial

from tiered_memory.archive import contents
from tiered_memory.long_term import lasting, ledger
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories, tombstones
from tiered_memory.storage.columns import key_hash, micros
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.write import Write
from tiered_memory.transfer.entries import EXPIRED, Reading, Remembered
from tiered_memory.transfer.spool import Spool


def load(scope: Scope, spool: Spool[Remembered], reading: Reading) -> Iterator[tuple[int, int]]:
    """For each transaction, the number of memories that it handled and the number that it wrote."""
    for batch in spool.batches():
        written, expired = scope.write(partial(_write, scope, batch, reading))
        reading.skipped[EXPIRED] += expired
        yield len(batch), written


def _chain_of(given: Remembered) -> str:
    return f"mem_{key_hash('remembered', given.identity)}"


def _write(scope: Scope, batch: list[Remembered], reading: Reading, write: Write) -> tuple[int, int]:
    """How many were written, and how many had expired. One that was rewritten supersedes what it said before."""
    lasting_on = [given for given in batch if given.expires_at is None or micros(given.expires_at) > write.now]
    chains = {_chain_of(given) for given in batch}
    forgotten = tombstones.known(write, chains)
    known = {(memory.chain, memory.text) for memory in memories.of_chains(write, chains)}
    begun = {chain for chain, _ in known}
    new: list[StoredMemory] = []
    for given in lasting_on:
        chain = _chain_of(given)
        if chain in forgotten or (chain, given.text) in known:
            continue
        new.append(_stored(scope, write, given, reading, is_rewritten=chain in begun))
        known.add((chain, given.text))
        begun.add(chain)
    if new:
        for memory in new:
            memories.insert(write, memory)
        contents.add_memories(scope.store, write, new)
        for chain in {memory.chain for memory in new if memory.id != memory.chain}:
            ledger.rechain(scope.store, write, chain)
        write.audit("import", [memory.id for memory in new])
    return len(new), len(batch) - len(lasting_on)


def _stored(scope: Scope, write: Write, given: Remembered, reading: Reading, *, is_rewritten: bool) -> StoredMemory:
    chain = _chain_of(given)
    at = reading.times.settled(given.when)
    memory = StoredMemory(
        id=f"mem_{key_hash(chain, given.text)}" if is_rewritten else chain,
        chain=chain,
        status="superseded" if is_rewritten else "active",  # until it has its place in the chain
        kind=given.kind,
        text=given.text,
        value=given.value,
        metadata=given.metadata,
        statements=[ledger.statement(write, write.now if at is None else min(micros(at), write.now))],
        item=write.next_item(),
        expires_at=micros(given.expires_at) if given.expires_at else scope.expiry(given.kind, write.now),
        changed_at=write.now,
        used_at=write.now,
    )
    memory.notes = lasting.marked(memory)
    memory.weight = ledger.importance(scope.store, memory)
    return memory

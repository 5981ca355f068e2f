"""Writing imported notes and commits as memories whose ids follow from what they say."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tiered_memory.archive import writing
from tiered_memory.long_term import ledger
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories, tombstones
from tiered_memory.storage.columns import digest, micros
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.write import Write
from tiered_memory.transfer.reading import Passage
from tiered_memory.transfer.spool import Spool
from tiered_memory.transfer.times import Times

KIND = "passage"


def load(scope: Scope, spool: Spool[Passage], times: Times, document: Path | None) -> Iterator[tuple[int, int]]:
    """For each transaction, the number of passages that it handled and the number that it wrote."""
    for batch in spool.batches():
        yield len(batch), scope.write(partial(_write, scope, batch, times))


def _id_of(passage: Passage) -> str:
    return f"mem_{digest(KIND, passage.identity)}"


def _write(scope: Scope, batch: list[Passage], times: Times, write: Write) -> int:
    by_id, new = {_id_of(passage): passage for passage in batch}, []
    taken = {memory.id for memory in memories.by_ids(write, by_id)} | tombstones.known(write, by_id)
    for id, passage in by_id.items():
        if id not in taken:
            at = times.settled(passage.when)
            memory = StoredMemory(
                id=id,
                chain=id,
                kind=KIND,
                text=passage.text,
                metadata=passage.metadata,
                statements=[ledger.statement(write, write.now if at is None else micros(at))],
                item=write.next_item(),
                expires_at=scope.expiry(KIND, write.now),
                changed_at=write.now,
                used_at=write.now,
            )
            memories.insert(write, memory)
            new.append(memory)
    if new:
        writing.add_memories(scope.store, write, new)
        write.audit("import", [memory.id for memory in new])
    return len(new)

"""Writing imported notes and commits as memories whose ids follow from what they say."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from tiered_memory.archive import contents
from tiered_memory.long_term import ledger
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories, tombstones
from tiered_memory.storage.columns import key_hash, micros
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import batches
from tiered_memory.storage.write import Write
from tiered_memory.transfer.entries import Passage
from tiered_memory.transfer.spool import Spool
from tiered_memory.transfer.times import Times

KIND = "passage"
_DOCUMENT = "document"
_PAGE = 200


def load(scope: Scope, spool: Spool[Passage], times: Times, path: Path | None) -> Iterator[tuple[int, int]]:
    """For each transaction, the number of passages that it handled and the number that it wrote."""
    document = key_hash(str(path.resolve())) if path else None
    # First, while all that is stored of the note is of its earlier state.
    revised = _revised(scope, spool, document) if document else {}
    for ids in batches(revised):
        scope.write(partial(_revise, scope, {id: revised[id] for id in ids}))
    for batch in spool.batches():
        yield len(batch), scope.write(partial(_write, scope, batch, times, document))


def _id_of(passage: Passage) -> str:
    return f"mem_{key_hash(KIND, passage.identity)}"


def _write(scope: Scope, batch: list[Passage], times: Times, document: str | None, write: Write) -> int:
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
                notes={_DOCUMENT: document} if document else {},
                # A passage dated ahead would count as not true yet.
                statements=[ledger.statement(write, write.now if at is None else min(micros(at), write.now))],
                item=write.next_item(),
                expires_at=scope.expiry(KIND, write.now),
                changed_at=write.now,
                used_at=write.now,
            )
            memory.weight = ledger.importance(scope.store, memory)
            memories.insert(write, memory)
            new.append(memory)
    if new:
        contents.add_memories(scope.store, write, new)
        write.audit("import", [memory.id for memory in new])
    return len(new)


def _revised(scope: Scope, spool: Spool[Passage], document: str) -> dict[str, bool]:
    """The passages that an edited note has dropped (False) or has again (True).

    Nothing, unless half of its paragraphs still start as they did: a path may be used again for another file.
    """
    present = {_id_of(each): _opening(each) for batch in spool.batches() for each in batch}
    openings, changed, alike, after = set(present.values()), {}, 0, 0
    while page := memories.page(scope.sql, kind=KIND, after=after, limit=_PAGE):
        after = page[-1].item
        for memory in page:
            if memory.notes.get(_DOCUMENT) == document and memory.status != "rejected":
                is_current = memory.ended_at is None
                if is_current:
                    alike += 1 if _opening(memory) in openings else -1
                if is_current != (memory.id in present):
                    changed[memory.id] = not is_current
    return changed if alike >= 0 else {}


def _opening(passage: Passage | StoredMemory) -> int:
    """Stands for the headings and the first line under them."""
    return hash(tuple(passage.text.split("\n", 2)[: 2 if "heading" in passage.metadata else 1]))


def _revise(scope: Scope, is_back: dict[str, bool], write: Write) -> None:
    for memory in memories.by_ids(write, is_back):
        ledger.save(scope.store, write, replace(memory, ended_at=None if is_back[memory.id] else write.now))
        ledger.rechain(scope.store, write, memory.chain)
        write.audit("import", [memory.id])

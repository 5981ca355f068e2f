"""Writing imported notes and commits as memories whose ids follow from what they say.

Notes share a paragraph that they have in common, unless they state different dates. It lasts while one of them has it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from tiered_memory.archive import contents
from tiered_memory.language.terms import terms
from tiered_memory.long_term import ledger
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories, tombstones
from tiered_memory.storage.columns import key_hash, micros
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import Sql, batches
from tiered_memory.storage.write import Write
from tiered_memory.transfer.entries import Passage, Reading
from tiered_memory.transfer.spool import Spool
from tiered_memory.transfer.times import Times

KIND = "passage"
_DOCUMENT = "document"
_ALSO_IN = "also_in"
_PAGE = 200
_WORDS_KEPT = 2 / 3


def load(scope: Scope, spool: Spool[Passage], reading: Reading) -> Iterator[tuple[int, int]]:
    """For each transaction, the number of passages that it handled and the number that it wrote."""
    # First, while all that is stored of a note is of its earlier state.
    for dropped in batches(_dropped(scope, spool, reading)):
        scope.write(partial(_drop, scope, dropped))
    for batch in spool.batches():
        yield len(batch), scope.write(partial(_write, scope, batch, reading.times))


def _holders(memory: StoredMemory) -> list[str]:
    """The notes that have the paragraph or, if it has ended, the last that did."""
    return [memory.notes[_DOCUMENT], *memory.notes.get(_ALSO_IN, ())] if _DOCUMENT in memory.notes else []


def _held_by(memory: StoredMemory, holders: Sequence[str]) -> StoredMemory:
    notes = {name: note for name, note in memory.notes.items() if name != _ALSO_IN} | {_DOCUMENT: holders[0]}
    return replace(memory, notes=notes | ({_ALSO_IN: list(holders[1:])} if holders[1:] else {}))


def _ids(sql: Sql, batch: Sequence[Passage], times: Times) -> list[str]:
    plain = [f"mem_{key_hash(KIND, passage.identity)}" for passage in batch]
    if not any(passage.is_dated for passage in batch):
        return plain
    dated = [f"mem_{key_hash(KIND, passage.identity, str(times.settled(passage.when)))}" for passage in batch]
    stored = {memory.id: memory for memory in memories.by_ids(sql, {*plain, *dated})}
    taken = {id: (_holders(memory), memory.valid_from) for id, memory in stored.items()}
    in_use = stored.keys() | tombstones.known(sql, dated)
    ids = []
    for passage, plain_id, dated_id in zip(batch, plain, dated, strict=True):
        at = times.settled(passage.when)
        time = micros(at) if at else 0
        holders, their_time = taken.setdefault(plain_id, ([passage.document or ""], time))
        is_anothers = passage.document not in holders and their_time != time
        ids.append(dated_id if passage.is_dated and (is_anothers or dated_id in in_use) else plain_id)
    return ids


def _write(scope: Scope, batch: list[Passage], times: Times, write: Write) -> int:
    ids = _ids(write, batch, times)
    stored = {memory.id: memory for memory in memories.by_ids(write, set(ids))}
    forgotten = tombstones.known(write, set(ids))
    new: list[StoredMemory] = []
    for id, passage in zip(ids, batch, strict=True):
        if id not in stored and id not in forgotten:
            stored[id] = _insert(scope, write, id, passage, times)
            new.append(stored[id])
        elif id in stored and passage.document:
            stored[id] = _take_up(scope, write, stored[id], passage.document)
    if new:
        contents.add_memories(scope.store, write, new)
        write.audit("import", [memory.id for memory in new])
    return len(new)


def _insert(scope: Scope, write: Write, id: str, passage: Passage, times: Times) -> StoredMemory:
    at = times.settled(passage.when)
    memory = StoredMemory(
        id=id,
        chain=id,
        kind=KIND,
        text=passage.text,
        metadata=passage.metadata,
        notes={_DOCUMENT: passage.document} if passage.document else {},
        # A passage dated ahead would count as not true yet.
        statements=[ledger.statement(write, write.now if at is None else min(micros(at), write.now))],
        item=write.next_item(),
        expires_at=scope.expiry(KIND, write.now),
        changed_at=write.now,
        used_at=write.now,
    )
    memory.weight = ledger.importance(scope.store, memory)
    memories.insert(write, memory)
    return memory


def _take_up(scope: Scope, write: Write, memory: StoredMemory, document: str) -> StoredMemory:
    """A note has a paragraph that is stored already, perhaps as one that had ended."""
    if memory.ended_at is not None and memory.status != "rejected":
        return _set_end(scope, write, _held_by(memory, [document]), None)
    if document in _holders(memory):
        return memory
    memory = _held_by(memory, [*_holders(memory), document])
    memories.save(write, memory)
    return memory


def _dropped(scope: Scope, spool: Spool[Passage], reading: Reading) -> list[tuple[str, str]]:
    """Each passage that an edited note no longer has, with that note.

    In a folder, a note is known by its place. A single file's path may be used again, as for uploads, so it counts
    as edited only if half of its paragraphs still start as they did, or most of its words are still there.
    """
    present: dict[str, dict[str, int]] = defaultdict(dict, {document: {} for document in reading.notes_of_folder})
    for batch in spool.batches():
        for id, passage in zip(_ids(scope.sql, batch, reading.times), batch, strict=True):
            if passage.document:
                present[passage.document][id] = _opening(passage)
    openings = {document: set(passages.values()) for document, passages in present.items()}
    likeness: Counter[str] = Counter()
    dropped = []
    for memory in _current(scope) if present else ():
        for document in present.keys() & _holders(memory):
            likeness[document] += 1 if _opening(memory) in openings[document] else -1
            if memory.id not in present[document]:
                dropped.append((memory.id, document))
    doubted = {document for document, alike in likeness.items() if alike < 0} - reading.notes_of_folder
    replaced = {document for document in doubted if not _is_reworded(scope, spool, document)}
    return [(id, document) for id, document in dropped if document not in replaced]


def _is_reworded(scope: Scope, spool: Spool[Passage], document: str) -> bool:
    before = {term for memory in _current(scope) if document in _holders(memory) for term in terms(memory.text)}
    now = {term for batch in spool.batches() for passage in batch for term in terms(passage.text)}
    return len(before & now) >= _WORDS_KEPT * len(before)


def _current(scope: Scope) -> Iterator[StoredMemory]:
    after = 0
    while page := memories.page(scope.sql, kind=KIND, after=after, limit=_PAGE):
        after = page[-1].item
        yield from (memory for memory in page if memory.status != "rejected" and memory.ended_at is None)


def _opening(passage: Passage | StoredMemory) -> int:
    """Stands for the headings and the first line under them."""
    return hash(tuple(passage.text.split("\n", 2)[: 2 if "heading" in passage.metadata else 1]))


def _drop(scope: Scope, dropped: Sequence[tuple[str, str]], write: Write) -> None:
    leaving: dict[str, set[str]] = defaultdict(set)
    for id, document in dropped:
        leaving[id].add(document)
    for memory in memories.by_ids(write, leaving):
        if staying := [document for document in _holders(memory) if document not in leaving[memory.id]]:
            memories.save(write, _held_by(memory, staying))
        else:
            _set_end(scope, write, memory, write.now)


def _set_end(scope: Scope, write: Write, memory: StoredMemory, end: int | None) -> StoredMemory:
    ledger.save(scope.store, write, replace(memory, ended_at=end))
    write.audit("import", [memory.id])
    return next(each for each in ledger.rechain(scope.store, write, memory.chain) if each.id == memory.id)

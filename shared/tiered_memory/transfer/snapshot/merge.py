"""Writing the checked contents of an export into a user, who may have memories and may have forgotten some."""

from array import array
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from tiered_memory.archive.contents import add_memories
from tiered_memory.items import writes as item_writes
from tiered_memory.long_term import ledger, removal
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import working_memory
from tiered_memory.storage import items, links, memories, messages, outlines, sessions, tombstones
from tiered_memory.storage.items import StoredItem
from tiered_memory.storage.links import Statement
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.storage.write import Write
from tiered_memory.text.tokens import estimate_tokens
from tiered_memory.transfer.report import TransferReport
from tiered_memory.transfer.snapshot.records import SessionRecord
from tiered_memory.transfer.spool import Spool
from tiered_memory.turn import add


@dataclass
class Contents:
    sessions: Spool[SessionRecord]
    items: Spool[StoredMessage | StoredMemory]
    documents: Spool[StoredItem]
    """The items of a LangGraph store."""
    forgotten: Spool[Tombstone]
    taken_paths: set[str] = field(default_factory=set)
    timezone: str | None = None
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    """All that the records name."""


class Merge:
    """The file's positions follow all that the user has, so an item at or below `_base` was there before."""

    def __init__(self, scope: Scope, write: Write, contents: Contents) -> None:
        self._scope = scope
        self._store = scope.store
        self._write = write
        self._contents = contents
        self._base = write.state.next_item - 1
        self._positions = np.unique(contents.positions)
        self._written = Counter[str]()
        self._turns, self._tokens = Counter[str](), Counter[str]()
        self._digested_to = {each.id: each.digested_to for batch in contents.sessions.batches() for each in batch}
        self._thinned: set[str] = set()
        """Sessions of which a message was skipped: the file's summaries may quote what is forgotten here."""
        self._refused: set[str] = set()
        """The file's memories that are forgotten here, or stand only on what is."""
        self._edited: set[str] = set()
        """The keys of the messages that say something else here."""
        self._same_as: dict[str, str] = {}
        self._has_active: dict[str, bool] = {}
        self._joined_chains: set[str] = set()

    def run(self) -> TransferReport:
        self._write.state.next_item += len(self._positions)
        for batch in self._contents.items.batches():
            for kind, group in groupby(batch, type):
                same: list[Any] = list(group)
                self._add_messages(same) if kind is StoredMessage else self._add_memories(same)
        for saved in self._contents.sessions.batches():
            self._add_sessions(saved)
        for documents in self._contents.documents.batches():
            self._add_documents(documents)
        for stones in self._contents.forgotten.batches():
            self._add_tombstones(stones)
        for chain in sorted(self._joined_chains):
            self._interleave(chain)
        removal.expire(self._store, self._write)
        held_by_others = len(self._contents.taken_paths)
        return TransferReport(
            format="export",
            messages=self._written["messages"],
            memories=self._written["memories"],
            items=self._written["items"],
            skipped=self._contents.items.count + self._contents.documents.count - self._written.total(),
            reasons={"held by another user": held_by_others} if held_by_others else {},
        )

    def _item(self, position: int) -> int:
        """Without the file's gaps, which would double at each merge between two stores."""
        return self._base + 1 + int(self._positions.searchsorted(position))

    def _add_messages(self, batch: list[StoredMessage]) -> None:
        write, keys = self._write, [stored.key for stored in batch]
        here = {each.key: each.fingerprint for each in outlines.by_keys(write, keys)}
        forgotten = tombstones.known(write, [*keys, *(stored.copy_of for stored in batch if stored.copy_of)])
        taken = here.keys() | forgotten
        new = []
        for key, stored in zip(keys, batch, strict=True):
            if key in here and here[key] != messages.fingerprint(stored.message):
                self._edited.add(key)
            if key in taken or stored.copy_of in forgotten:
                self._thinned.add(stored.session_id)
                continue
            taken.add(key)
            new.append(replace(stored, item=self._item(stored.item)))
            self._count_if_open(stored)
        add.insert(self._store, write, new)
        self._written["messages"] += len(new)

    def _count_if_open(self, stored: StoredMessage) -> None:
        role, session = stored.message.role, stored.session_id
        is_open = not stored.cleared and stored.item > self._digested_to[session]
        self._turns[session] += is_open and role == "user"  # even a zero marks the session as added to
        self._tokens[session] += estimate_tokens(stored.message.text) if is_open and role != "tool" else 0

    def _add_memories(self, batch: list[StoredMemory]) -> None:
        write, ids = self._write, [memory.id for memory in batch]
        self._refused |= tombstones.known(write, [*ids, *(id for memory in batch for id in memory.derived_from)])
        known, new = {memory.id for memory in memories.by_ids(write, ids)}, []
        for memory in batch:
            if memory.id not in known and (kept := self._as_it_fits(memory)):
                known.add(memory.id)
                memories.insert(write, kept)
                new.append(kept)
        add_memories(self._store, write, new)
        self._written["memories"] += len(new)

    def _as_it_fits(self, memory: StoredMemory) -> StoredMemory | None:
        statements = self._unforgotten(memory.statements)
        if not statements or self._refused & {memory.id, *memory.derived_from} or self._is_stale_episode(memory):
            self._refused.add(memory.id)
            self._joined_chains.add(memory.chain)  # a value that it had superseded returns
            return None
        if len(statements) < len(memory.statements):
            self._joined_chains.add(memory.chain)
        bases = [self._same_as.get(id, id) for id in memory.derived_from]
        chain = self._same_as.get(memory.chain, memory.chain)
        kept = replace(memory, item=self._item(memory.item), chain=chain, statements=statements, derived_from=bases)
        kept = ledger.in_its_own_words(kept)
        if kept.wording != memory.wording:
            self._refused.add(memory.id)  # for what was derived from its old words
        if twin := self._twin_of(kept):
            self._same_as[kept.id] = twin.id
            return None
        return self._in_its_chain(kept)

    def _in_its_chain(self, memory: StoredMemory) -> StoredMemory:
        """Where two histories meet, which value is active is decided at the end."""
        chain, is_active = memory.chain, memory.status == "active"
        was_there = chain not in self._has_active and self._base and memories.of_chains(self._write, [chain])
        if was_there or (is_active and self._has_active.get(chain)):
            self._joined_chains.add(chain)
        self._has_active[chain] = is_active or self._has_active.get(chain, False)
        return replace(memory, status="superseded") if is_active and chain in self._joined_chains else memory

    def _unforgotten(self, statements: list[Statement]) -> list[Statement]:
        keys = [messages.key_of(*source) for source in links.sources_of(statements)] if self._base else []
        known = messages.by_keys(self._write, keys).items()
        gone = {key for key, stored in known if stored.item <= self._base and not stored.recallable}
        gone |= tombstones.known(self._write, keys) | self._edited
        kept = [each for each in statements if not any(messages.key_of(*source) in gone for source in each.sources)]
        return [each._replace(order=self._item(each.order)) for each in kept]

    def _is_stale_episode(self, memory: StoredMemory) -> bool:
        """It may quote what is forgotten here, or lack what was said here."""
        session = memory.summed_up
        if session is None:
            return False
        return session in self._thinned or sessions.read(self._write, sessions.key_of(session)) is not None

    def _twin_of(self, memory: StoredMemory) -> StoredMemory | None:
        """Two stores that read the same messages learned the same under different ids."""
        stated = {(each.at, each.source) for each in memory.statements}
        alike = memories.alike(self._write, memory.fingerprint) if self._base else []
        for other in memories.by_ids(self._write, [each.id for each in alike]):
            same = other.key == memory.key and stated <= {(each.at, each.source) for each in other.statements}
            if same and other.item <= self._base:
                return other
        return None

    def _add_sessions(self, batch: list[SessionRecord]) -> None:
        keys = (sessions.key_of(each.id) for each in batch)
        known = {row.session_id for row in sessions.read_many(self._write, keys)}
        for saved in batch:
            named = {} if saved.id in known else {"goal": saved.goal, "title": saved.title, "metadata": saved.metadata}
            if saved.id not in known and saved.id not in self._thinned:
                self._add_session(saved, **named, **self._working_memory(saved))
            elif saved.id in self._turns:
                self._add_session(saved, **named)

    def _add_session(self, saved: SessionRecord, **values: Any) -> None:
        write, key = self._write, sessions.key_of(saved.id)
        sessions.touch(write, saved.id, turns=self._turns[saved.id], tokens=self._tokens[saved.id])
        if saved.working_memory and "digest" not in values:  # it could not be taken over, so it is made again
            values["digest_due"] = True
            write.enqueue(queues.digesting(self._store), 0)
        if values:
            sessions.change(write, key, **values)
        (row,) = sessions.read_many(write, [key])
        working_memory.queue_if_due(self._store, write, key, row)

    def _working_memory(self, saved: SessionRecord) -> dict[str, Any]:
        return {
            "summaries_after": saved.summaries_after and self._item(saved.summaries_after),
            "written_at": saved.written_at,
            "digest": saved.working_memory and asdict(saved.working_memory.stored()),
            "digested_to": self._item(saved.digested_to) if saved.digested_to else 0,
            "episode_due": saved.episode_due,
        }

    def _add_documents(self, batch: list[StoredItem]) -> None:
        write = self._write
        by_id = {item.id: item for item in batch if item.path not in self._contents.taken_paths}
        taken = {item.id for item in items.by_ids(write, by_id)} | tombstones.known(write, by_id)
        new = [
            item._replace(owner=write.owner, item=write.next_item()) for id, item in by_id.items() if id not in taken
        ]
        item_writes.insert(self._scope, write, new)
        self._written["items"] += len(new)

    def _add_tombstones(self, batch: list[Tombstone]) -> None:
        """A merge destroys nothing, so what lives here stays although the file has forgotten it."""
        write, stones = self._write, {stone.key: stone for stone in batch}
        alive = {each.key for each in outlines.by_keys(write, stones)} | {
            item.id for item in items.by_ids(write, stones)
        }
        taken = alive | {memory.id for memory in memories.by_ids(write, stones)} | tombstones.known(write, stones)
        new = (stone for key, stone in stones.items() if key not in taken)
        tombstones.add(write, (stone._replace(item=stone.item and self._item(stone.item)) for stone in new))

    def _interleave(self, chain: str) -> None:
        """Join two histories of one key. A value that was stated again after another began comes back after it."""
        store, write = self._store, self._write
        while True:
            for value, following in pairwise(ledger.timeline(memories.of_chains(write, [chain]))):
                if later := [each for each in value.statements if each[:2] > following.statements[0][:2]]:
                    ledger.split(store, write, value, later)
                    break
            else:
                ledger.rechain(store, write, chain)
                return

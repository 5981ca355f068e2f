"""Destroying messages and memories completely, across the tiers."""

from collections.abc import Iterable, Sequence

from tiered_memory.archive import contents
from tiered_memory.errors import NotFound
from tiered_memory.items import writes as item_writes
from tiered_memory.long_term import removal
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.short_term import working_memory
from tiered_memory.storage import items, memories, messages, sessions, tombstones
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sql import Row
from tiered_memory.storage.write import Write

_EXPIRED_AT_ONCE = 5000


def forget(scope: Scope, id: str) -> None:
    def work(write: Write) -> bool:
        key = messages.key_in(scope.owner, id)
        if key is not None and (rows := messages.outline_of(write, [key])):
            destroy_messages(scope.store, write, rows)
        elif id.isprintable() and (found := memories.by_ids(write, [id])):
            _forget_memory(scope.store, write, found[0])
        elif id.isprintable() and (held := items.by_ids(write, [id])):
            item_writes.destroy(scope.store, write, {held[0].item: id})
        else:
            return False
        write.audit("forget", [id])
        return True

    if not scope.write_if_known(work):
        raise NotFound("This user has no message or memory with that id. It may already be forgotten.")


def delete_session(scope: Scope, session_id: str) -> None:
    def work(write: Write) -> None:
        session = sessions.key_of(session_id)
        if sessions.read(write, session) is not None:
            rows = messages.outline(write, session)
            destroy_messages(scope.store, write, rows)
            working_memory.void(scope.store, write, {session: 0})
            sessions.remove(write, session)
            write.destroyed_text = True
            write.audit("delete", [messages.hit_id(scope.owner, row.key) for row in rows])

    scope.write_if_known(work)


def erase(scope: Scope) -> None:
    def work(write: Write) -> None:
        write.erase()
        write.audit("erase")

    scope.write_if_known(work)
    scope.purge_caches()  # also when the user is gone already: an earlier erase may not have reached Redis
    scope.store.database.scrub()


def expire_messages(store: Store, write: Write) -> bool:
    """What was learned from them stays: memories have their own TTL. True if more may be left."""
    if rows := messages.expired(write, now=write.now, limit=_EXPIRED_AT_ONCE):
        destroy_messages(store, write, rows, keep_memories=True)
        write.audit("expire", [messages.hit_id(write.owner, row.key) for row in rows])
    return len(rows) == _EXPIRED_AT_ONCE


def destroy_messages(store: Store, write: Write, rows: Sequence[Row], *, keep_memories: bool = False) -> None:
    """`rows` are from the messages' outline."""
    _withdraw(store, write, [((row.session_id, row.message_id), row.item) for row in rows], keep_memories=keep_memories)
    tombstones.add(
        write,
        (
            tombstones.of_message(
                row.key, session=row.session, item=row.item, fingerprint=row.fingerprint, cleared=row.cleared
            )
            for row in rows
        ),
    )


def make_way_for_edits(scope: Scope, write: Write, old: Sequence[StoredMessage]) -> None:
    _withdraw(scope.store, write, [(stored.source, stored.item) for stored in old], keep_memories=False)


def _withdraw(store: Store, write: Write, gone: Sequence[tuple[tuple[str, str], int]], *, keep_memories: bool) -> None:
    _unindex(store, write, ((source[0], item) for source, item in gone))
    follow_links = removal.detach_sources if keep_memories else removal.withdraw_sources
    follow_links(store, write, {source for source, _ in gone})
    messages.remove(write, [item for _, item in gone])


def _unindex(store: Store, write: Write, places: Iterable[tuple[str, int]]) -> None:
    """Take messages, given as session id and item, out of recall and summaries."""
    newest_first = sorted(places, key=lambda place: -place[1])
    contents.remove(store, write, [item for _, item in newest_first])
    working_memory.void(store, write, {sessions.key_of(session): item for session, item in dict(newest_first).items()})


def _forget_memory(store: Store, write: Write, memory: StoredMemory) -> None:
    history = memories.of_chains(write, [memory.chain])
    removal.destroy(store, write, history)
    sources = messages.outline_of(write, {messages.key_of(*source) for each in history for source in each.sources})
    messages.change(write, [row.item for row in sources], recallable=False)
    _unindex(store, write, ((row.session_id, row.item) for row in sources))
    for session_id in {each.summed_up for each in history if each.summed_up}:
        working_memory.stop_summing_up(store, write, session_id)

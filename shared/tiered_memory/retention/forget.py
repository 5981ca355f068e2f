"""Destroying messages and memories completely, across the tiers."""

from collections.abc import Collection, Sequence
from functools import partial

from tiered_memory.archive import contents
from tiered_memory.errors import NotFound
from tiered_memory.items import writes as item_writes
from tiered_memory.long_term import removal
from tiered_memory.retention import echoes
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.short_term import working_memory
from tiered_memory.storage import items, memories, messages, outlines, sessions, tombstones
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.outlines import Outline
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.storage.write import Write

_EXPIRED_AT_ONCE = 5000


def forget(scope: Scope, id: str, *, history: bool = True) -> None:
    if not scope.write_if_known(partial(destroy_named, scope, id=id, history=history)):
        raise NotFound("This user has no message or memory with that id. It may already be forgotten.")


def destroy_named(scope: Scope, write: Write, id: str, *, history: bool) -> bool:
    """False if the id names no message, memory or item."""
    key = messages.key_in(scope.owner, id)
    if key is not None and (named := _named(write, key)):
        _destroy(scope.store, write, named)
    elif id.isprintable() and (found := memories.by_ids(write, [id])):
        _forget_versions(scope.store, write, memories.of_chains(write, [found[0].chain]) if history else found)
    elif id.isprintable() and (held := items.by_ids(write, [id])):
        item_writes.destroy(scope.store, write, {held[0].item: id})
    else:
        return False
    write.audit("forget", [id])
    return True


def delete_session(scope: Scope, session_id: str) -> None:
    def work(write: Write) -> None:
        session = sessions.key_of(session_id)
        if sessions.read(write, session) is not None:
            said = outlines.of_session(write, session)
            _destroy(scope.store, write, said)
            working_memory.void(scope.store, write, {session: 0})
            sessions.remove(write, session)
            write.audit("delete", [messages.hit_id(scope.owner, each.key) for each in said])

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
    if expired := outlines.expired(write, now=write.now, limit=_EXPIRED_AT_ONCE):
        removal.detach_sources(store, write, {each.source for each in expired})
        _destroy(store, write, expired)
        write.audit("expire", [messages.hit_id(write.owner, each.key) for each in expired])
    return len(expired) == _EXPIRED_AT_ONCE


def make_way_for_edits(scope: Scope, write: Write, keys: Collection[str]) -> None:
    """Destroy these messages' old content, and leave their ids free."""
    _destroy(scope.store, write, outlines.with_copies(write, outlines.by_keys(write, keys)), reusable=keys)


def _destroy(store: Store, write: Write, doomed: Sequence[Outline], *, reusable: Collection[str] = ()) -> None:
    """The one way in which a message goes: with its chunks, the summaries over it and all that is linked to it."""
    _unindex(store, write, doomed)
    removal.withdraw_sources(store, write, {each.source for each in doomed})
    messages.remove(write, [each.item for each in doomed])
    tombstones.add(write, (_tombstone(each) for each in doomed if each.key not in reusable))


def _tombstone(gone: Outline) -> Tombstone:
    return Tombstone(gone.key, gone.session, gone.item, wide_mark=gone.fingerprint, cleared=gone.cleared)


def _unindex(store: Store, write: Write, hidden: Sequence[Outline]) -> None:
    """Take messages out of recall and summaries."""
    contents.remove(store, write, [each.item for each in hidden])
    first_items = {each.session: each.item for each in sorted(hidden, reverse=True)}
    working_memory.void(store, write, first_items)


def _named(write: Write, key: str) -> list[Outline]:
    """The message with that key and its copies, which may have outlived it."""
    return outlines.with_copies(write, outlines.by_keys(write, [key]) or outlines.copies_of(write, [key]))


def _forget_versions(store: Store, write: Write, history: Sequence[StoredMemory]) -> None:
    stored = messages.by_keys(write, {messages.key_of(*source) for each in history for source in each.sources})
    hidden = set(stored)
    doomed = list(history)
    for version in history:
        sources = [stored[key] for source in version.sources if (key := messages.key_of(*source)) in stored]
        replies = echoes.in_replies(write, version, sources)
        hidden.update(reply.key for reply in replies)
        doomed += echoes.in_memories(write, version, [*sources, *replies])
    unrecallable = outlines.with_copies(write, outlines.by_keys(write, hidden))
    doomed += [each for each in memories.resting_on(write, [each.source for each in unrecallable]) if each.is_note]
    removal.forget(store, write, doomed)
    messages.withdraw(write, [each.item for each in unrecallable])
    _unindex(store, write, unrecallable)
    for session_id in {each.summed_up for each in history if each.summed_up}:
        working_memory.stop_summing_up(store, write, session_id)

"""Putting, deleting, renewing and expiring items."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from tiered_memory.archive import contents
from tiered_memory.errors import StorageUnavailable
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage import items, tombstones, users
from tiered_memory.storage.columns import has_expired
from tiered_memory.storage.items import Namespace, StoredItem
from tiered_memory.storage.links import Statement
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.storage.users import Identity
from tiered_memory.storage.write import Write
from tiered_memory.text.strings import map_strings

NOBODY = ""
"""Holds the items that belong to no user. No caller can give this id."""

_log = logging.getLogger(__name__)
_VIA = "store"
_EXPIRED_AT_ONCE = 5000


class Put(NamedTuple):
    user_id: str
    namespace: Namespace
    key: str
    value: dict[str, Any] | None
    """None deletes."""
    texts: list[str] | None = None
    ttl: int | None = None
    times: tuple[int, int] | None = None
    """When it was created and last updated, if it comes from another store."""

    @property
    def path(self) -> str:
        return items.path_of(self.namespace, self.key)


def apply(store: Store, tenant: str, puts: Iterable[Put]) -> None:
    """The last put of a key wins. Each user's puts are one transaction."""
    latest = {put.path: _redacted(store, put) for put in puts}
    by_user: dict[str, list[Put]] = defaultdict(list)
    for put in latest.values():
        by_user[put.user_id].append(put)
    held = items.at_paths(store.database, tenant, latest)
    written: set[tuple[str, str]] = set()
    for user_id, own in by_user.items():
        scope = Scope(store, Identity(tenant, user_id), via=_VIA)
        only_deletes = all(put.value is None for put in own)
        (scope.write_if_known if only_deletes else scope.write)(partial(_write, scope, own))
        written.update((scope.owner, put.path) for put in own)
    # Held by another user, since the application's rule of ownership has changed.
    for scope, strays in _by_holder(store, [each for each in held if (each.owner, each.path) not in written]):
        scope.write_if_known(partial(_write, scope, [Put(NOBODY, each.namespace, each.key, None) for each in strays]))


def apply_if_newer(store: Store, tenant: str, puts: Sequence[Put]) -> int:
    """Of puts that carry their times, those whose item is older, or missing and never destroyed. Gives their number."""
    held = {each.path: each.updated_at for each in items.at_paths(store.database, tenant, [put.path for put in puts])}
    newer = {put.path: put for put in puts if put.times and (put.path not in held or held[put.path] < put.times[1])}
    for path in _destroyed(store, tenant, [put for path, put in newer.items() if path not in held]):
        del newer[path]
    apply(store, tenant, newer.values())
    return len(newer)


def _destroyed(store: Store, tenant: str, puts: Iterable[Put]) -> Iterator[str]:
    """The paths of those whose item was deleted, was forgotten or has expired."""
    by_user: dict[str, dict[str, str]] = defaultdict(dict)
    for put in puts:
        by_user[put.user_id][items.id_of(put.namespace, put.key)] = put.path
    for user_id, paths in by_user.items():
        scope = Scope(store, Identity(tenant, user_id), via=_VIA)
        yield from (paths[id] for id in tombstones.known(scope.sql, paths))


def insert(scope: Scope, write: Write, new: Sequence[StoredItem]) -> None:
    items.insert(write, scope.identity.tenant, new)
    contents.add_memories(scope.store, write, (text for each in new for text in _as_memories(scope.store, each)))


def destroy(store: Store, write: Write, ids_by_number: dict[int, str]) -> None:
    """The tombstones keep an older export from bringing them back."""
    _remove(store, write, list(ids_by_number))
    ids = set(ids_by_number.values())
    tombstones.add(write, map(Tombstone, ids - tombstones.known(write, ids)))


def renew(store: Store, read: Iterable[StoredItem]) -> None:
    """A read never needs a write, so a failure only leaves the expiry as it was."""

    def work(ids: list[str], write: Write) -> None:
        for each in items.by_ids(write, ids):
            if each.ttl is not None:
                items.set_expiry(write, [each.item], write.now + each.ttl)
                contents.change_heads(store, write, [each.item], expires_at=write.now + each.ttl)

    try:
        for scope, own in _by_holder(store, [each for each in read if each.ttl is not None]):
            scope.write_if_known(partial(work, [each.id for each in own]))
    except StorageUnavailable as error:
        _log.warning("The TTL of items that were read was not renewed. %s", error)


def expire(store: Store, write: Write) -> bool:
    """True if more may be left."""
    if due := items.expired(write, now=write.now, limit=_EXPIRED_AT_ONCE):
        destroy(store, write, due)
        write.audit("expire", due.values())
    return len(due) == _EXPIRED_AT_ONCE


def _write(scope: Scope, puts: Sequence[Put], write: Write) -> None:
    old = {each.path: each for each in items.by_ids(write, [items.id_of(put.namespace, put.key) for put in puts])}
    deleted = {old[put.path].item: old[put.path].id for put in puts if put.value is None and put.path in old}
    if deleted:
        destroy(scope.store, write, deleted)
        write.audit("forget", deleted.values())
    _remove(scope.store, write, [each.item for each in old.values() if each.item not in deleted])
    new = [_stored(write, put, put.value, old.get(put.path)) for put in puts if put.value is not None]
    if new:
        items.unforget(write, [each.id for each in new if each.path not in old])
        insert(scope, write, new)
        write.audit("put", [each.id for each in new])


def _stored(write: Write, put: Put, value: dict[str, Any], old: StoredItem | None) -> StoredItem:
    continued = old is not None and not has_expired(old.expires_at, write.now)
    created_at, updated_at = put.times or (old.created_at if old and continued else write.now, write.now)
    return StoredItem(
        owner=write.owner,
        item=write.next_item(),
        namespace=put.namespace,
        key=put.key,
        value=value,
        texts=put.texts,
        created_at=created_at,
        updated_at=updated_at,
        expires_at=None if put.ttl is None else write.now + put.ttl,
        ttl=put.ttl,
    )


def _remove(store: Store, write: Write, numbers: list[int]) -> None:
    if numbers:
        contents.remove(store, write, numbers)
        items.remove(write, numbers)


def _redacted(store: Store, put: Put) -> Put:
    if store.policy.redact is None:
        return put
    return put._replace(value=map_strings(put.value, store.redact), texts=map_strings(put.texts, store.redact))


def _as_memories(store: Store, item: StoredItem) -> Iterator[StoredMemory]:
    """To the archive, each of an item's texts is like a memory that never changes."""
    stated = [Statement(item.updated_at, 0)]
    for text in item.texts if item.texts is not None else ["\n".join(_fields(item.value))]:
        yield StoredMemory(
            text=store.mask(text), kind=items.KIND, statements=stated, item=item.item, expires_at=item.expires_at
        )


def _fields(value: Any, name: str = "") -> Iterator[str]:
    """Lines such as "diet: vegan", which embedders and models read better than JSON."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields(each, key)
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        for each in value:
            yield from _fields(each, name)
    elif value not in (None, "", []):
        yield f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}"


def _by_holder(store: Store, found: Iterable[StoredItem]) -> Iterator[tuple[Scope, list[StoredItem]]]:
    by_owner: dict[str, list[StoredItem]] = defaultdict(list)
    for each in found:
        by_owner[each.owner].append(each)
    for owner, own in by_owner.items():
        if identity := users.identity(Sql(store.database, owner)):
            yield Scope(store, identity, via=_VIA), own

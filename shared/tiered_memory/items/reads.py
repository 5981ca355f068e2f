"""Reading items: by key, by namespace, or all of one user's. Namespaces may span a tenant's users."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from tiered_memory.errors import NotFound
from tiered_memory.inputs import checks
from tiered_memory.items.scores import scores
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage import items
from tiered_memory.storage.columns import has_expired
from tiered_memory.storage.items import Namespace, Place, StoredItem
from tiered_memory.types import Item

_MOST_AT_ONCE = 512


class Match(NamedTuple):
    item: StoredItem
    score: float | None


def get(store: Store, tenant: str, namespace: Namespace, key: str) -> StoredItem | None:
    now = store.now()
    found = items.at_paths(store.database, tenant, [items.path_of(namespace, key)])
    return next((each for each in found if not has_expired(each.expires_at, now)), None)


def search(
    store: Store,
    tenant: str,
    prefix: Namespace,
    *,
    query: str | None,
    keep: Callable[[dict[str, Any]], bool] | None,
    limit: int,
    offset: int,
) -> list[Match]:
    """The nearest to the query first, then those that are not indexed. Otherwise, and among equals, the newest."""
    wanted = offset + limit
    places = items.places(store.database, tenant, prefix, now=store.now(), limit=None if query or keep else wanted)
    score_of = scores(store, query, places) if query and places else {}
    places.sort(key=lambda place: -score_of.get(place.path, float("-inf")))
    if keep is None:
        found = _fetched(store, tenant, places[offset:wanted], first=limit)
    else:
        kept = (each for each in _fetched(store, tenant, places, first=wanted) if keep(each.value))
        found = islice(kept, offset, wanted)
    return [Match(each, score_of.get(each.path)) for each in found]


def namespaces(store: Store, tenant: str, prefix: Namespace) -> list[Namespace]:
    return items.namespaces(store.database, tenant, prefix, now=store.now())


def page(scope: Scope, *, limit: object, after: object) -> list[Item]:
    most = checks.optional_count(limit, "limit")
    start = 0
    if after is not None:
        id = checks.identifier(after, "after")
        if not id.isprintable() or not (last := items.by_ids(scope.sql, [id])):
            raise NotFound("after names no item of this user. It may have been deleted: start from the first page.")
        start = last[0].item
    return [each.public() for each in items.page(scope.sql, now=scope.store.now(), after=start, limit=most)]


def _fetched(store: Store, tenant: str, places: Sequence[Place], *, first: int) -> Iterator[StoredItem]:
    """In that order, in growing batches: values may be large, and a filter may be met soon."""
    start, size = 0, max(first, 1)
    while batch := places[start : start + min(size, _MOST_AT_ONCE)]:
        found = {each.path: each for each in items.at_paths(store.database, tenant, [place.path for place in batch])}
        yield from (found[place.path] for place in batch if place.path in found)
        start += len(batch)
        size *= 4

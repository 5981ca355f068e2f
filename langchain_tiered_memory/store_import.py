"""`import_store`: moving in from another LangGraph store."""

from collections.abc import Iterator

from langgraph.store.base import BaseStore, Item, PutOp

from langchain_tiered_memory.store import TieredStore
from tiered_memory import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.items import writes
from tiered_memory.items.writes import Put
from tiered_memory.storage.columns import micros
from tiered_memory.storage.sql import batches

__all__ = ["import_store"]

_FIRST_LIMIT = 1000


def import_store(source: BaseStore, target: TieredStore) -> int:
    """Copy every item of any LangGraph store into `target`, with its times, and return how many were written.

    An item that `target` has in the same or a newer state stays, and one that was deleted or forgotten there stays
    out, so repeating or resuming it is harmless. A store does not tell an item's TTL or indexed fields, so the copies
    get the defaults of `target`.

    Raises:
        InvalidInput: If `target` refuses one of the items. All are read and checked before any is written.
    """
    if not isinstance(source, BaseStore) or not isinstance(target, TieredStore):
        raise InvalidInput("import_store takes a LangGraph BaseStore to read, then the TieredStore to fill.")
    puts = [_copy(item, target) for item in _all_items(source)]
    puts.sort(key=lambda put: put.user_id)  # so that a user's items share transactions
    store, tenant = target._memory._store, target._memory._tenant
    return sum(writes.apply_if_newer(store, tenant, batch) for batch in batches(puts))


def _all_items(source: BaseStore) -> Iterator[Item]:
    """In one answer: LangGraph's SQL stores order by time alone, so pages by offset would skip items that tie."""
    limit = _FIRST_LIMIT
    while len(found := source.search((), limit=limit, refresh_ttl=False)) == limit:
        limit *= 8
    yield from found
    # A store that serves a remote one may answer with fewer than were asked for.
    offset = len(found)
    while found := source.search((), limit=limit, offset=offset, refresh_ttl=False):
        yield from found
        offset += len(found)


def _copy(item: Item, target: TieredStore) -> Put:
    ttl = (target.ttl_config or {}).get("default_ttl")
    try:
        put = target._put(PutOp(item.namespace, item.key, item.value, ttl=ttl))
    except InvalidInput as error:
        raise InvalidInput(
            f"An item in the namespace {item.namespace!r} was refused, so none was copied. {error}"
        ) from None
    created_at = checks.moment(item.created_at, "created_at")
    updated_at = checks.moment(item.updated_at, "updated_at")
    return put._replace(times=(micros(created_at), micros(updated_at)))

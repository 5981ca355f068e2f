"""`TieredStore`: a LangGraph `BaseStore` whose items belong to users."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast

from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
)

from langchain_tiered_memory import store_checks
from langchain_tiered_memory.store_checks import BadNamespace
from langchain_tiered_memory.store_filters import fits_conditions, fixed_prefix, value_filter
from tiered_memory import InvalidInput, TieredMemory
from tiered_memory.concurrency.twins import twin
from tiered_memory.inputs import checks
from tiered_memory.items import reads, writes
from tiered_memory.items.writes import NOBODY, Put
from tiered_memory.runtime.telemetry import span
from tiered_memory.storage.columns import moment
from tiered_memory.storage.items import Namespace, StoredItem
from tiered_memory.types import Id

__all__ = ["TieredStore"]

Method = TypeVar("Method", bound=Callable[..., Any])
_WHOLE_VALUE = "$"


def _with_our_errors(method: Method) -> Method:
    """LangGraph's methods check the namespace themselves, before `batch` sees it."""

    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except InvalidNamespaceError:
            raise BadNamespace from None

    @wraps(method)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        try:
            return await method(*args, **kwargs)
        except InvalidNamespaceError:
            raise BadNamespace from None

    return cast(Method, acall if iscoroutinefunction(method) else call)


class TieredStore(BaseStore):
    """A store for `graph.compile(store=...)`, in the database and tenant of `memory`, searched with its embedder.

    Args:
        memory: An open `TieredMemory`, or a tenant's view of one.
        owner: Gives the id of the user that a namespace belongs to, or None. That user's items are exported and
            erased with the user, and indexed ones are recalled into the user's contexts.
        fields: The JSON paths that are indexed where a put names none. By default it is the whole value.
        ttl: LangGraph's `default_ttl` (in minutes) and `refresh_on_read`. Expired items are never returned.

    Raises:
        InvalidInput: From any method, for a bad namespace, filter or value. Nothing of that batch is written.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: TieredMemory,
        *,
        owner: Callable[[Namespace], Id | None] | None = None,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        if not isinstance(memory, TieredMemory):
            raise InvalidInput("memory must be a TieredMemory, as in TieredStore(TieredMemory('memory.db')).")
        if owner is not None and not callable(owner):
            raise InvalidInput("owner must be a function, such as lambda namespace: namespace[1].")
        self._memory = memory
        self._owner = owner
        self._fields = [_WHOLE_VALUE] if fields is None else store_checks.paths(fields, "fields")
        self.ttl_config = store_checks.ttl_config(ttl)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Answer the operations in order. The reads see the store as it was before the puts."""
        operations = list(ops)
        with span("store"):
            puts = [self._put(op) for op in operations if isinstance(op, PutOp)]
            to_renew: list[StoredItem] = []
            results = [None if isinstance(op, PutOp) else self._read(op, to_renew) for op in operations]
            writes.renew(self._memory._store, to_renew)
            writes.apply(self._memory._store, self._memory._tenant, puts)
            return results

    _abatch = twin(batch)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, on a thread."""
        return await self._abatch(ops)

    get = _with_our_errors(BaseStore.get)
    aget = _with_our_errors(BaseStore.aget)
    put = _with_our_errors(BaseStore.put)
    aput = _with_our_errors(BaseStore.aput)
    delete = _with_our_errors(BaseStore.delete)
    adelete = _with_our_errors(BaseStore.adelete)
    search = _with_our_errors(BaseStore.search)
    asearch = _with_our_errors(BaseStore.asearch)
    list_namespaces = _with_our_errors(BaseStore.list_namespaces)
    alist_namespaces = _with_our_errors(BaseStore.alist_namespaces)

    def _read(self, op: Op, to_renew: list[StoredItem]) -> Result:
        store, tenant = self._memory._store, self._memory._tenant
        if isinstance(op, GetOp):
            found = reads.get(store, tenant, store_checks.namespace(op.namespace), store_checks.key(op.key))
            to_renew += [found] if found and op.refresh_ttl else []
            return found and Item(**_item_fields(found))
        if isinstance(op, SearchOp):
            matches = reads.search(
                store,
                tenant,
                store_checks.namespace(op.namespace_prefix),
                query=None if op.query is None else checks.text(op.query, "query", may_be_blank=True),
                keep=value_filter(op.filter),
                limit=store_checks.count(op.limit, "limit"),
                offset=store_checks.count(op.offset, "offset"),
            )
            to_renew += [match.item for match in matches if op.refresh_ttl]
            return [SearchItem(**_item_fields(match.item), score=match.score) for match in matches]
        if isinstance(op, ListNamespacesOp):
            conditions = store_checks.conditions(op.match_conditions)
            depth = checks.optional_count(op.max_depth, "max_depth")
            known = reads.namespaces(store, tenant, fixed_prefix(conditions))
            listed = sorted({namespace[:depth] for namespace in known if fits_conditions(namespace, conditions)})
            return listed[store_checks.count(op.offset, "offset") :][: store_checks.count(op.limit, "limit")]
        raise InvalidInput("A batch takes GetOp, PutOp, SearchOp and ListNamespacesOp. Nothing of it was written.")

    def _put(self, op: PutOp) -> Put:
        namespace = store_checks.namespace(op.namespace, to_write=op.value is not None)
        put = Put(self._user_of(namespace), namespace, store_checks.key(op.key), None)
        if op.value is None:
            return put
        value = checks.metadata(op.value, "The item's value", limit=checks.MAX_TEXT_BYTES)
        lifetime = store_checks.minutes(op.ttl, "ttl")
        ttl = None if lifetime is None else lifetime // timedelta(microseconds=1)
        return put._replace(value=value, texts=self._texts(value, op.index), ttl=ttl)

    def _texts(self, value: dict[str, Any], index: object) -> list[str] | None:
        paths = [] if index is False else self._fields if index in (None, True) else store_checks.paths(index, "index")
        if _WHOLE_VALUE in paths:
            return None
        return [text for path in paths for text in get_text_at_path(value, path)]

    def _user_of(self, namespace: Namespace) -> str:
        try:
            user_id = self._owner(namespace) if self._owner else None
        except IndexError:  # too short to name anyone, as ("settings",) is beside ("memories", user)
            return NOBODY
        return NOBODY if user_id is None else checks.identifier(user_id, "The user id that owner gave")


def _item_fields(item: StoredItem) -> dict[str, Any]:
    times = {"created_at": moment(item.created_at), "updated_at": moment(item.updated_at)}
    return {"namespace": item.namespace, "key": item.key, "value": item.value, **times}

"""The items table: JSON documents under a namespace and a key, as a LangGraph store holds them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, and_, bindparam, delete, select, update

from tiered_memory.storage.chunks import Space
from tiered_memory.storage.columns import key_hash, moment
from tiered_memory.storage.database import Database
from tiered_memory.storage.sql import Sql, among, mine, unexpired
from tiered_memory.storage.tables import chunks, items, tombstones, vectors
from tiered_memory.storage.write import Write
from tiered_memory.types import Item

Namespace = tuple[str, ...]
KIND = "item"
"""Of an item, as a hit."""
_ID_PREFIX = "item_"
_ALL = 2**62


class StoredItem(NamedTuple):
    owner: str
    item: int
    namespace: Namespace
    key: str
    value: dict[str, Any]
    texts: list[str] | None
    """What search reads. None stands for the whole value."""
    created_at: int
    updated_at: int
    expires_at: int | None
    ttl: int | None
    """How far a read moves the expiry."""

    @property
    def id(self) -> str:
        return id_of(self.namespace, self.key)

    @property
    def path(self) -> str:
        return path_of(self.namespace, self.key)

    def public(self) -> Item:
        return Item(
            id=self.id,
            namespace=self.namespace,
            key=self.key,
            value=self.value,
            created_at=moment(self.created_at),
            updated_at=moment(self.updated_at),
            expires_at=None if self.expires_at is None else moment(self.expires_at),
        )


class Place(NamedTuple):
    """Where an item is, without its value."""

    path: str
    owner: str
    item: int


class ItemChunk(NamedTuple):
    item: int
    text: str
    terms: bytes
    vector: bytes | None


def id_of(namespace: Namespace, key: str) -> str:
    return _ID_PREFIX + key_hash(*namespace, key)


def path_of(namespace: Namespace, key: str) -> str:
    """Labels hold no dots, so the paths under a prefix are one range."""
    return f"{_dotted(namespace)}.{id_of(namespace, key)}"


def _dotted(namespace: Namespace) -> str:
    return "".join(f"{label}." for label in namespace)


def _range(prefix: Namespace) -> dict[str, str]:
    start = _dotted(prefix)
    return {"start": start, "stop": f"{start[:-1]}/"} if prefix else {}


_c = items.c
_STORED = select(*(_c[name] for name in StoredItem._fields))
_UNEXPIRED = unexpired(items)
_IN_TENANT = _c.tenant_key == bindparam("tenant")
_IN_RANGE = and_(_c.path >= bindparam("start"), _c.path < bindparam("stop"))
_AT_PATHS = _STORED.where(_IN_TENANT, among(_c.path))
_BY_ID = _STORED.where(mine(items), among(_c.id))
_PAGE = _STORED.where(mine(items), _UNEXPIRED, _c.item > bindparam("after")).order_by(_c.item).limit(bindparam("most"))
_EXPIRED = select(_c.item, _c.id).where(mine(items), _c.expires_at <= bindparam("now")).limit(bindparam("most"))
_DELETE = delete(items).where(mine(items), among(_c.item))
_RENEW = update(items).where(mine(items), among(_c.item))
_UNFORGET = delete(tombstones).where(mine(tombstones), among(tombstones.c.key))
_VECTOR = select(vectors.c.vector).where(
    mine(vectors),
    vectors.c.owner == chunks.c.owner,
    vectors.c.number == chunks.c.number,
    vectors.c.embedder == bindparam("embedder"),
    vectors.c.dimension == bindparam("dimension"),
)
_CHUNKS = select(chunks.c.item, chunks.c.text, chunks.c.terms, _VECTOR.scalar_subquery()).where(
    mine(chunks), among(chunks.c.item)
)
_OF_CHUNKS = select(chunks.c.number, chunks.c.text, _c.id, _c.value).where(
    mine(chunks), among(chunks.c.number), mine(items), _c.owner == chunks.c.owner, _c.item == chunks.c.item
)


def _with_and_without_range(query: Select[Any]) -> dict[bool, Select[Any]]:
    live = query.where(_IN_TENANT, _UNEXPIRED)
    return {False: live, True: live.where(_IN_RANGE)}


_NEWEST_FIRST = (_c.updated_at.desc(), _c.owner, _c.item.desc())
_PLACES = _with_and_without_range(select(_c.path, _c.owner, _c.item).order_by(*_NEWEST_FIRST).limit(bindparam("most")))
_NAMESPACES = _with_and_without_range(select(_c.namespace).distinct())


def _stored(rows: Iterable[Sequence[Any]]) -> list[StoredItem]:
    return [StoredItem(owner, item, tuple(namespace), *rest) for owner, item, namespace, *rest in rows]


def insert(write: Write, tenant: str, new: Iterable[StoredItem]) -> None:
    tenant_key = key_hash(tenant)
    write.insert(items, (each._asdict() | {"id": each.id, "path": each.path, "tenant_key": tenant_key} for each in new))


def remove(write: Write, numbers: Iterable[int]) -> None:
    write.run_among(_DELETE, numbers)


def unforget(write: Write, ids: Iterable[str]) -> None:
    """Unlike a message's id, a key that was deleted may be used again."""
    write.run_among(_UNFORGET, ids)


def set_expiry(write: Write, numbers: Iterable[int], expires_at: int) -> None:
    write.run_among(_RENEW, numbers, expires_at=expires_at)


def by_ids(sql: Sql, ids: Iterable[str]) -> list[StoredItem]:
    return _stored(sql.rows_among(_BY_ID, ids))


def chunks_of(sql: Sql, space: Space, numbers: Iterable[int]) -> list[ItemChunk]:
    return [ItemChunk(*row) for row in sql.rows_among(_CHUNKS, numbers, **space._asdict())]


def of_chunks(sql: Sql, chunk_numbers: Iterable[int]) -> list[tuple[int, str, str, dict[str, Any]]]:
    """Each chunk's number and text, with its item's id and value."""
    return [(row.number, row.text, row.id, row.value) for row in sql.rows_among(_OF_CHUNKS, chunk_numbers)]


def page(sql: Sql, *, now: int, after: int = 0, limit: int | None = None) -> list[StoredItem]:
    """One user's items in the order written."""
    return _stored(sql.rows(_PAGE, now=now, after=after, most=_ALL if limit is None else limit))


def expired(sql: Sql, *, now: int, limit: int) -> dict[int, str]:
    """Their ids, by item number."""
    return {row.item: row.id for row in sql.rows(_EXPIRED, now=now, most=limit)}


def at_paths(database: Database, tenant: str, paths: Iterable[str]) -> list[StoredItem]:
    """Of any of the tenant's users, expired ones too."""
    return _stored(Sql(database, "").rows_among(_AT_PATHS, paths, tenant=key_hash(tenant)))


def places(database: Database, tenant: str, prefix: Namespace, *, now: int, limit: int | None) -> list[Place]:
    """Of any of the tenant's users, the latest written first."""
    values = {"tenant": key_hash(tenant), "now": now, "most": _ALL if limit is None else limit, **_range(prefix)}
    return [Place(*row) for row in Sql(database, "").rows(_PLACES[bool(prefix)], **values)]


def namespaces(database: Database, tenant: str, prefix: Namespace, *, now: int) -> list[Namespace]:
    rows = Sql(database, "").rows(_NAMESPACES[bool(prefix)], tenant=key_hash(tenant), now=now, **_range(prefix))
    return [tuple(row.namespace) for row in rows]

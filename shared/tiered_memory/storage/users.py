"""The users table: the lock, the revision and the counters of each user."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Integer, Text, bindparam, delete, or_, select, text, update

from tiered_memory.storage.columns import AnyText, Json, key_hash
from tiered_memory.storage.database import Database
from tiered_memory.storage.sql import Row, Sql, mine
from tiered_memory.storage.tables import PER_USER, users

_PAGE = 500
_LONGEST_STEP = 100
_REVISIONS_KEPT = 32
_CHANGES_KEPT = 12


def random_stamp() -> int:
    return secrets.randbits(62) + 1


@dataclass
class UserState:
    """What readers check their caches against, and writers count with."""

    epoch: int = field(default_factory=random_stamp)
    """Changes when chunks are destroyed: a cached index must then be loaded anew, not caught up."""
    index_revision: int = 0
    memory_revision: int = 0
    next_item: int = 1
    next_chunk: int = 0
    archive_rows: int = 0
    archive_bytes: int = 0
    memory_expiry: int | None = None
    """No memory expires before this time."""
    dimensions: dict[str, int] = field(default_factory=dict)
    index_history: list[int] = field(default_factory=list)
    """The latest values of `index_revision`. A cache that is at none of them may be of a history that was lost."""
    memory_log: list[list[int]] = field(default_factory=list)
    """The latest changes to memories, since the last removal: `memory_revision` before each, and the item."""

    def note_memory_change(self, item: int, revision: int) -> None:
        self.memory_log = [*self.memory_log, [self.memory_revision, item]][-_CHANGES_KEPT:]
        self.memory_revision = revision

    def memories_changed_since(self, revision: int) -> set[int] | None:
        """None if the log doesn't reach back to it."""
        for place, (before, _) in enumerate(self.memory_log):
            if before == revision:
                return {item for _, item in self.memory_log[place:]}
        return None

    def note_index_revision(self) -> None:
        if self.index_revision not in self.index_history:
            self.index_history = [*self.index_history, self.index_revision][-_REVISIONS_KEPT:]


@dataclass
class User:
    revision: int
    timezone: str | None
    embedder: str
    maintain_after: int
    state: UserState


class Identity(NamedTuple):
    tenant: str
    user_id: str


COLUMNS = (users.c.revision, users.c.timezone, users.c.embedder, users.c.maintain_after, users.c.state)
_READ = select(*COLUMNS).where(mine(users))
_IDENTITY = select(users.c.tenant, users.c.user_id).where(mine(users))
_LOCK = update(users).where(mine(users)).values(revision=users.c.revision + 1).returning(*COLUMNS)
_CREATE_OR_LOCK = (
    text("""
        INSERT INTO tm_users (owner, tenant_key, tenant, user_id, revision, state, embedder, dimension, maintain_after)
        VALUES (:me, :tenant_key, :tenant, :user_id, 0, '{}', '', 0, :never)
        ON CONFLICT (owner) DO UPDATE SET revision = tm_users.revision + 1
        RETURNING revision, timezone, embedder, maintain_after, state
    """)
    .bindparams(bindparam("tenant", type_=AnyText), bindparam("user_id", type_=AnyText))
    .columns(revision=BigInteger, timezone=Text, embedder=Text, maintain_after=BigInteger, state=Json)
)
_SAVE = update(users).where(mine(users))
_NEVER = 2**62
# Each is one step into an index, which cannot serve `!=`.
_FIRST = select(users.c.dimension).order_by(users.c.embedder, users.c.dimension).limit(1)
_OF_EMBEDDER = _FIRST.where(users.c.embedder == bindparam("embedder"))
_ANY_DIMENSION = _OF_EMBEDDER.where(users.c.dimension > 0)
_OTHER_EMBEDDERS = [
    _FIRST.where(users.c.embedder < bindparam("embedder")),
    _FIRST.where(users.c.embedder > bindparam("embedder")),
]
_OTHER_DIMENSIONS = [
    _ANY_DIMENSION.where(users.c.dimension < bindparam("dimension")),
    _OF_EMBEDDER.where(users.c.dimension > bindparam("dimension")),
]


def user_of(row: Row) -> User:
    return User(row.revision, row.timezone, row.embedder, row.maintain_after, UserState(**row.state))


def read(sql: Sql) -> User | None:
    row = sql.row(_READ)
    return row and user_of(row)


def lock(sql: Sql, identity: Identity | None) -> User | None:
    """Take the user's write lock and a new revision. With an identity, a user who is missing is created."""
    if identity is None:
        row = sql.row(_LOCK)
    else:
        row = sql.row(_CREATE_OR_LOCK, **identity._asdict(), tenant_key=key_hash(identity.tenant), never=_NEVER)
    if row is None:
        return None
    user = user_of(row)
    # By the real time, revisions rise across an erase, and never repeat those that a fail-over or a restore has lost.
    # The random step is for when another machine's clock has run ahead.
    user.revision = max(user.revision + secrets.randbelow(_LONGEST_STEP), time.time_ns() // 1000)
    return user


def save(sql: Sql, user: User) -> None:
    user.state.note_index_revision()
    dimension = user.state.dimensions.get(user.embedder, 0)
    sql.send(_SAVE, **{**vars(user), "state": vars(user.state)}, dimension=dimension)


def identity(sql: Sql) -> Identity | None:
    row = sql.row(_IDENTITY)
    return row and Identity(*row)


def delete_all(sql: Sql, *, keep: tuple[str, ...] = ()) -> None:
    for table in PER_USER:
        if table.name not in keep:
            sql.run(delete(table).where(mine(table)))


def claim_maintenance(sql: Sql, *, now: int, until: int) -> bool:
    """Of several workers, one gets True."""
    due = update(users).where(mine(users), users.c.maintain_after <= now).values(maintain_after=until)
    return sql.run(due) == 1


def ids(database: Database, tenant: str, *, limit: int | None, after: str | None) -> list[str]:
    query = select(users.c.user_id).where(users.c.tenant_key == key_hash(tenant)).order_by(users.c.user_id).limit(limit)
    query = query.where(users.c.user_id > (after or ""))  # the id "" holds the items that belong to no user
    return database.read(lambda connection: list(connection.execute(query).scalars()))


def everyone(database: Database, *, tenant: str | None = None, due_by: int | None = None) -> Iterator[Identity]:
    conditions = []
    if tenant is not None:
        conditions.append(users.c.tenant_key == key_hash(tenant))
    if due_by is not None:
        conditions.append(users.c.maintain_after <= due_by)
    return _paged(database, *conditions)


def embedded_otherwise(database: Database, embedder: str, dimension: int | None) -> Iterator[Identity]:
    """The users whose chunks are not yet embedded or queued for this embedder."""
    if not _any_embedded_otherwise(database, embedder, dimension):
        return iter(())
    other = users.c.embedder != embedder
    if dimension is not None:
        other = or_(other, users.c.dimension.not_in([0, bindparam("dimension", dimension, Integer)]))
    return _paged(database, other)


def _any_embedded_otherwise(database: Database, embedder: str, dimension: int | None) -> bool:
    sql = Sql(database, "")
    probes = _OTHER_EMBEDDERS if dimension is None else _OTHER_EMBEDDERS + _OTHER_DIMENSIONS
    values = {"embedder": embedder, "dimension": dimension}
    sql.read_ahead(lambda ahead: [ahead.row(probe, **values) for probe in probes[1:]])
    return any(sql.row(probe, **values) for probe in probes)


def stored_dimension(database: Database, embedder: str) -> int | None:
    """The size of this embedder's vectors, as one of its users has them."""
    row = Sql(database, "").row(_ANY_DIMENSION, embedder=embedder)
    return row and int(row.dimension)


def _paged(database: Database, *conditions: ColumnElement[bool]) -> Iterator[Identity]:
    query = select(users.c.owner, users.c.tenant, users.c.user_id).where(users.c.owner > bindparam("me"), *conditions)
    after = ""
    while page := Sql(database, after).rows(query.order_by(users.c.owner).limit(_PAGE)):
        yield from (Identity(row.tenant, row.user_id) for row in page)
        after = page[-1].owner

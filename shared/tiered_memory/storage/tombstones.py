"""The ids of what was forgotten, kept so that a replay cannot bring it back."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, select

from tiered_memory.storage.sql import Sql, among, mine
from tiered_memory.storage.tables import tombstones


class Tombstone(NamedTuple):
    key: str
    session: str | None = None
    item: int | None = None
    mark: int | None = None


def mark_of(fingerprint: int) -> int:
    """16 bits: enough to know a resent message in its old place, too few to tell what it said."""
    return fingerprint & 0xFFFF


def of_message(key: str, *, session: str, item: int, fingerprint: int, cleared: bool) -> Tombstone:
    """A cleared message has no place in the transcript to keep."""
    return Tombstone(key) if cleared else Tombstone(key, session, item, mark_of(fingerprint))


_ALL = select(*(tombstones.c[name] for name in Tombstone._fields)).where(mine(tombstones))
_AMONG = select(tombstones.c.key).where(mine(tombstones), among(tombstones.c.key))
_OF_SESSION = _ALL.where(tombstones.c.session == bindparam("session"))


def add(sql: Sql, stones: Iterable[Tombstone]) -> None:
    sql.insert(tombstones, (stone._asdict() for stone in stones))


def known(sql: Sql, keys: Iterable[str]) -> set[str]:
    return {row.key for row in sql.rows_among(_AMONG, keys)}


def of_session(sql: Sql, session: str) -> list[Tombstone]:
    return [Tombstone(*row) for row in sql.rows(_OF_SESSION, session=session)]


def page(sql: Sql, *, after: str, limit: int) -> list[Tombstone]:
    return [Tombstone(*row) for row in sql.rows(_ALL.where(tombstones.c.key > after).order_by("key").limit(limit))]

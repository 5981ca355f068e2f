"""What is kept of a forgotten message or memory, so that a replay cannot bring it back."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, false, select, update

from tiered_memory.storage.sql import Sql, among, mine
from tiered_memory.storage.tables import tombstones


class Tombstone(NamedTuple):
    key: str
    session: str | None = None
    item: int | None = None
    mark: int | None = None
    """From the first schema: 16 bits of the message's fingerprint, which another message may share by chance."""
    wide_mark: int | None = None
    """The whole fingerprint."""
    cleared: bool = False
    """Its place has left the transcript."""


def narrow_mark(fingerprint: int) -> int:
    return fingerprint & 0xFFFF


_c = tombstones.c
_ALL = select(*(_c[name] for name in Tombstone._fields)).where(mine(tombstones))
_IN_SESSION = _c.session == bindparam("of_session")
_AMONG = _ALL.where(among(_c.key))
_NEWEST = _ALL.where(_IN_SESSION, _c.cleared == false()).order_by(_c.item.desc()).limit(bindparam("most"))
_MARKED = _ALL.where(among(_c.wide_mark))
_NARROW = _ALL.where(_IN_SESSION, _c.wide_mark.is_(None))
_OF_SESSION = _ALL.where(_IN_SESSION)
_PAGE = _ALL.where(_c.key > bindparam("after")).order_by(_c.key).limit(bindparam("most"))
_CHANGE = update(tombstones).where(mine(tombstones), _c.key == bindparam("of_key"))
_CLEAR = (
    update(tombstones)
    .where(mine(tombstones), _IN_SESSION, _c.cleared == false(), _c.item >= bindparam("start"))
    .values(cleared=True)
)


def add(sql: Sql, stones: Iterable[Tombstone]) -> None:
    sql.insert(tombstones, (stone._asdict() for stone in stones))


def save(sql: Sql, stone: Tombstone) -> None:
    sql.send(_CHANGE, of_key=stone.key, item=stone.item, mark=None, wide_mark=stone.wide_mark, cleared=stone.cleared)


def clear(sql: Sql, session: str, *, start: int = 0) -> None:
    sql.send(_CLEAR, of_session=session, start=start)


def by_keys(sql: Sql, keys: Iterable[str]) -> list[Tombstone]:
    return [Tombstone(*row) for row in sql.rows_among(_AMONG, keys)]


def known(sql: Sql, keys: Iterable[str]) -> set[str]:
    return {stone.key for stone in by_keys(sql, keys)}


def newest(sql: Sql, session: str, *, limit: int) -> list[Tombstone]:
    """The last places of a transcript, newest first."""
    return [Tombstone(*row) for row in sql.rows(_NEWEST, of_session=session, most=limit)]


def marked(sql: Sql, session: str, fingerprints: Iterable[int]) -> list[Tombstone]:
    """The session is compared here, so that the database goes by the marks and not through all its tombstones."""
    return [Tombstone(*row) for row in sql.rows_among(_MARKED, fingerprints) if row.session == session]


def narrow(sql: Sql, session: str) -> list[Tombstone]:
    return [Tombstone(*row) for row in sql.rows(_NARROW, of_session=session)]


def of_session(sql: Sql, session: str) -> list[Tombstone]:
    return [Tombstone(*row) for row in sql.rows(_OF_SESSION, of_session=session)]


def page(sql: Sql, *, after: str, limit: int) -> list[Tombstone]:
    return [Tombstone(*row) for row in sql.rows(_PAGE, after=after, most=limit)]

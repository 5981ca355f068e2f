"""Messages without their content: enough to line a history up with them, or to destroy them."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, false, select, true

from tiered_memory.storage.sql import Row, Sql, among, mine
from tiered_memory.storage.tables import messages
from tiered_memory.types import Source


class Outline(NamedTuple):
    item: int
    key: str
    session: str
    session_id: str
    message_id: str
    role: str
    fingerprint: int
    tool_step: bool
    cleared: bool
    expires_at: int | None
    copy_of: str | None

    @property
    def source(self) -> Source:
        return self.session_id, self.message_id

    @property
    def original(self) -> str:
        """The key that a message shares with its copies."""
        return self.copy_of or self.key


_c = messages.c
_ALL = select(*(_c[name] for name in Outline._fields)).where(mine(messages))
_IN_SESSION = _ALL.where(_c.session == bindparam("of_session"))
_OF_SESSION = _IN_SESSION.order_by(_c.item)
_ANY = _IN_SESSION.limit(1)
_NEWEST = _IN_SESSION.where(_c.cleared == false()).order_by(_c.item.desc()).limit(bindparam("most"))
_BY_KEY = _ALL.where(among(_c.key))
_COPIES = _ALL.where(among(_c.copy_of))
_CLEARED = _ALL.where(_c.cleared == true(), among(_c.fingerprint))
_EXPIRED = _ALL.where(_c.expires_at <= bindparam("time")).order_by(_c.item).limit(bindparam("most"))


def _outlines(rows: Iterable[Row]) -> list[Outline]:
    return [Outline(*row) for row in rows]


def of_session(sql: Sql, session: str) -> list[Outline]:
    """In order, cleared ones too."""
    return _outlines(sql.rows(_OF_SESSION, of_session=session))


def any_in(sql: Sql, session: str) -> bool:
    return bool(sql.rows(_ANY, of_session=session))


def newest(sql: Sql, session: str, *, limit: int) -> list[Outline]:
    """The end of the transcript, newest first."""
    return _outlines(sql.rows(_NEWEST, of_session=session, most=limit))


def by_keys(sql: Sql, keys: Iterable[str]) -> list[Outline]:
    return _outlines(sql.rows_among(_BY_KEY, keys))


def copies_of(sql: Sql, keys: Iterable[str]) -> list[Outline]:
    return _outlines(sql.rows_among(_COPIES, keys))


def with_copies(sql: Sql, found: Iterable[Outline]) -> list[Outline]:
    """These messages, their originals and all the copies of those."""
    originals = {each.original for each in found}
    return [*by_keys(sql, originals), *copies_of(sql, originals)]


def cleared(sql: Sql, session: str, fingerprints: Iterable[int]) -> list[Outline]:
    """The session is compared here, so that the database goes by the fingerprints and not through the session."""
    return [each for each in _outlines(sql.rows_among(_CLEARED, fingerprints)) if each.session == session]


def expired(sql: Sql, *, now: int, limit: int) -> list[Outline]:
    return _outlines(sql.rows(_EXPIRED, time=now, most=limit))

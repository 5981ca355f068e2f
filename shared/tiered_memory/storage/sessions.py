"""The sessions table: a conversation's goal and working memory."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import and_, bindparam, delete, func, select, text, update

from tiered_memory.storage.columns import AnyText, key_hash
from tiered_memory.storage.sql import Sql, among, mine
from tiered_memory.storage.tables import sessions
from tiered_memory.storage.users import random_stamp
from tiered_memory.storage.write import Write


class StoredSession(NamedTuple):
    """The table's columns are explained in tables.py."""

    session: str
    session_id: str
    stamp: int
    previous_stamp: int = 0
    version: int = 0
    written_at: int = 0
    goal: str | None = None
    digest: dict[str, Any] | None = None
    digested_to: int = 0
    open_turns: int = 0
    open_tokens: int = 0
    digest_due: bool = False
    episode_due: bool = True
    summaries_after: int | None = None
    title: str | None = None
    metadata: dict[str, Any] | None = None


class Named(NamedTuple):
    session_id: str
    goal: str | None


_STORED = select(*(sessions.c[name] for name in StoredSession._fields))
_THIS = and_(mine(sessions), sessions.c.session == bindparam("of_session"))
_READ = _STORED.where(_THIS)
_TOUCH = text("""
    INSERT INTO tm_sessions (owner, session, session_id, stamp, previous_stamp, version, written_at, digested_to,
                             open_turns, open_tokens, digest_due, episode_due)
    VALUES (:me, :session, :session_id, :stamp, 0, :stamp, :now, 0, :turns, :tokens, FALSE, TRUE)
    ON CONFLICT (owner, session) DO UPDATE SET
        previous_stamp = tm_sessions.stamp, stamp = excluded.stamp, written_at = excluded.written_at,
        episode_due = TRUE, open_turns = tm_sessions.open_turns + excluded.open_turns,
        open_tokens = tm_sessions.open_tokens + excluded.open_tokens
""").bindparams(bindparam("session_id", type_=AnyText))
_CHANGE = update(sessions).where(_THIS)
_DROP_DIGEST = _CHANGE.values(digested_to=func.coalesce(sessions.c.summaries_after, 0))
_DIGEST_DUE = _STORED.where(mine(sessions), sessions.c.digest_due).limit(2)
_AMONG = _STORED.where(mine(sessions), among(sessions.c.session))


def key_of(session_id: str) -> str:
    return key_hash(session_id)


def read(sql: Sql, session: str) -> StoredSession | None:
    row = sql.row(_READ, of_session=session)
    return row and StoredSession(*row)


def read_many(sql: Sql, keys: Iterable[str]) -> list[StoredSession]:
    return [StoredSession(*row) for row in sql.rows_among(_AMONG, keys)]


def touch(write: Write, session_id: str, *, turns: int = 0, tokens: int = 0) -> StoredSession:
    """Create the session or give it a new stamp, and count what was added."""
    session, stamp = key_of(session_id), random_stamp()
    # Not by RETURNING: a read can go with the lock, and then this change with the commit.
    before = read(write, session) or StoredSession(session, session_id, stamp=0, version=stamp)
    write.send(_TOUCH, session=session, session_id=session_id, turns=turns, tokens=tokens, stamp=stamp, now=write.now)
    return before._replace(
        stamp=stamp,
        previous_stamp=before.stamp,
        written_at=write.now,
        episode_due=True,
        open_turns=before.open_turns + turns,
        open_tokens=before.open_tokens + tokens,
    )


def touch_after_change(write: Write, session_id: str) -> StoredSession:
    """For anything but an append: a job that is summarising the old messages must discard its work."""
    row = touch(write, session_id)
    change(write, key_of(session_id), version=row.stamp)
    return row


def change(write: Write, session: str, **values: Any) -> None:
    write.send(_CHANGE, of_session=session, **values)


def drop_digest(write: Write, session: str, **values: Any) -> None:
    """The next one starts from the beginning, or after what a forgotten summary held."""
    write.send(_DROP_DIGEST, of_session=session, digest=None, **values)


def remove(write: Write, session: str) -> None:
    write.run(delete(sessions).where(_THIS), of_session=session)


def page(sql: Sql, *, limit: int | None, after: str | None) -> list[Named]:
    query = select(sessions.c.session_id, sessions.c.goal).where(mine(sessions))
    if after is not None:
        query = query.where(sessions.c.session_id > after)
    return [Named(*row) for row in sql.rows(query.order_by(sessions.c.session_id).limit(limit))]


def to_digest(sql: Sql) -> list[StoredSession]:
    """The next one, and one more if there is."""
    return [StoredSession(*row) for row in sql.rows(_DIGEST_DUE)]


def ended(sql: Sql, *, silent_since: int, limit: int) -> list[StoredSession]:
    """Sessions that fell silent and have no episode of their present state."""
    query = _STORED.where(mine(sessions), sessions.c.episode_due, sessions.c.written_at <= silent_since)
    return [StoredSession(*row) for row in sql.rows(query.limit(limit))]

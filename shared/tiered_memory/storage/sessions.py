"""The sessions table: a conversation's goal and working memory."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import and_, bindparam, delete, func, select, text, update

from tiered_memory.storage import users
from tiered_memory.storage.columns import AnyText, key_hash
from tiered_memory.storage.sql import Row, Sql, among, mine
from tiered_memory.storage.tables import sessions
from tiered_memory.storage.tables import users as users_table
from tiered_memory.storage.users import User, random_stamp
from tiered_memory.storage.write import Write

_THIS = and_(mine(sessions), sessions.c.session == bindparam("of_session"))
_READ = select(sessions).where(_THIS)
_WITH_USER = (
    select(*users.COLUMNS, sessions.c.stamp, sessions.c.goal, sessions.c.digest)
    .select_from(users_table.outerjoin(sessions, and_(sessions.c.owner == users_table.c.owner, _THIS)))
    .where(mine(users_table))
)
_TOUCH = text("""
    INSERT INTO tm_sessions (owner, session, session_id, stamp, previous_stamp, version, written_at, digested_to,
                             open_turns, open_tokens, digest_due, episode_due)
    VALUES (:me, :session, :session_id, :stamp, 0, :stamp, :now, 0, :turns, :tokens, FALSE, TRUE)
    ON CONFLICT (owner, session) DO UPDATE SET
        previous_stamp = tm_sessions.stamp, stamp = excluded.stamp, written_at = excluded.written_at,
        episode_due = TRUE, open_turns = tm_sessions.open_turns + excluded.open_turns,
        open_tokens = tm_sessions.open_tokens + excluded.open_tokens
    RETURNING stamp, previous_stamp, digested_to, open_turns, open_tokens, digest_due
""").bindparams(bindparam("session_id", type_=AnyText))
_CHANGE = update(sessions).where(_THIS)
_DROP_DIGEST = _CHANGE.values(digested_to=func.coalesce(sessions.c.summaries_after, 0))
_DIGEST_DUE = select(sessions).where(mine(sessions), sessions.c.digest_due).limit(1)
_AMONG = select(sessions).where(mine(sessions), among(sessions.c.session))


def key_of(session_id: str) -> str:
    return key_hash(session_id)


def read(sql: Sql, session: str) -> Row | None:
    return sql.row(_READ, of_session=session)


def read_many(sql: Sql, keys: Iterable[str]) -> list[Row]:
    return sql.rows_among(_AMONG, keys)


def read_with_user(sql: Sql, session: str) -> tuple[User, Row] | None:
    """In one round trip. The session's fields are None if it does not exist."""
    row = sql.row(_WITH_USER, of_session=session)
    return row and (users.user_of(row), row)


def touch(write: Write, session_id: str, *, turns: int = 0, tokens: int = 0) -> Row:
    """Create the session or give it a new stamp, and count what was added."""
    values = {"session": key_of(session_id), "session_id": session_id, "turns": turns, "tokens": tokens}
    return write.row(_TOUCH, **values, stamp=random_stamp(), now=write.now)


def touch_after_change(write: Write, session_id: str) -> Row:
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


def page(sql: Sql, *, limit: int | None, after: str | None) -> list[Row]:
    query = select(sessions.c.session_id, sessions.c.goal).where(mine(sessions))
    if after is not None:
        query = query.where(sessions.c.session_id > after)
    return list(sql.rows(query.order_by(sessions.c.session_id).limit(limit)))


def next_to_digest(sql: Sql) -> Row | None:
    return sql.row(_DIGEST_DUE)


def ended(sql: Sql, *, silent_since: int, limit: int) -> list[Row]:
    """Sessions that fell silent and have no episode of their present state."""
    query = select(sessions).where(mine(sessions), sessions.c.episode_due, sessions.c.written_at <= silent_since)
    return list(sql.rows(query.limit(limit)))

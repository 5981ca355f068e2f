"""Counts and newest-first pages, for a person who looks through one user's memory."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, or_, select

from tiered_memory.storage import memories, messages, tables
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sql import Row, Sql, mine


class Counts(NamedTuple):
    conversations: int
    memories: int
    archived: int


def counts(sql: Sql, *, now: int) -> Counts:
    def count(table: Any, *conditions: ColumnElement[bool]) -> int:
        return int(sql.rows(select(func.count()).select_from(table).where(mine(table), *conditions))[0][0])

    return Counts(
        conversations=count(tables.sessions),
        memories=count(tables.memories, _unexpired(tables.memories, now)),
        archived=count(tables.messages, tables.messages.c.recallable, _unexpired(tables.messages, now)),
    )


def latest_sessions(sql: Sql, *, skip: int, limit: int) -> list[Row]:
    c = tables.sessions.c
    query = select(c.session_id, c.written_at).where(mine(tables.sessions)).order_by(c.written_at.desc(), c.session)
    return list(sql.rows(query.offset(skip).limit(limit)))


def archived_messages(sql: Sql, *, now: int, before: int, limit: int) -> list[StoredMessage]:
    """Those that recall can find, in all sessions."""
    c = tables.messages.c
    query = select(c.key).where(mine(tables.messages), c.recallable, c.item < before, _unexpired(tables.messages, now))
    keys = [row[0] for row in sql.rows(query.order_by(c.item.desc()).limit(limit))]
    return sorted(messages.by_keys(sql, keys).values(), key=lambda stored: -stored.item)


def latest_memories(
    sql: Sql, *, now: int, before: int, limit: int, status: str | None = None, standing: bool | None = None
) -> list[StoredMemory]:
    c = tables.memories.c
    query = select(c.id).where(mine(tables.memories), c.item < before, _unexpired(tables.memories, now))
    if status is not None:
        query = query.where(c.status == status)
    if standing is not None:
        query = query.where(c.standing == standing)
    ids = [row[0] for row in sql.rows(query.order_by(c.item.desc()).limit(limit))]
    return sorted(memories.by_ids(sql, ids), key=lambda stored: -stored.item)


def _unexpired(table: Any, now: int) -> ColumnElement[bool]:
    return or_(table.c.expires_at.is_(None), table.c.expires_at > now)

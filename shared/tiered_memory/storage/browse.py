"""Counts and pages, for a person who looks through one user's memory."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, func, or_, select

from tiered_memory.storage import memories, messages, tables
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sql import Sql, mine

END = 2**62


class Span(NamedTuple):
    """The rows next to a number, nearest first: those above it if `rising`, else those below."""

    edge: int
    rising: bool
    limit: int


class Totals(NamedTuple):
    conversations: int
    archived: int
    items: int


def totals(sql: Sql, *, now: int) -> Totals:
    def count(table: Table, *conditions: ColumnElement[bool]) -> Any:
        return select(func.count()).select_from(table).where(mine(table), *conditions).scalar_subquery()

    query = select(
        count(tables.sessions).label("conversations"),
        count(tables.messages, tables.messages.c.recallable, _unexpired(tables.messages, now)).label("archived"),
        count(tables.items, _unexpired(tables.items, now)).label("items"),
    )
    return Totals(*sql.rows(query)[0])


def kinds(sql: Sql, *, now: int) -> dict[str, int]:
    table = tables.memories
    query = select(table.c.kind, func.count().label("memories")).where(mine(table), _unexpired(table, now))
    return dict(sorted(tuple(row) for row in sql.rows(query.group_by(table.c.kind))))


def messages_in(sql: Sql, span: Span, *, now: int, **equal: object) -> list[StoredMessage]:
    """`equal` gives values of columns. None stands for any."""
    keys = _names(sql, tables.messages, "key", span, now, equal)
    found = messages.by_keys(sql, keys)
    return [found[key] for key in keys if key in found]


def memories_in(sql: Sql, span: Span, *, now: int, **equal: object) -> list[StoredMemory]:
    ids = _names(sql, tables.memories, "id", span, now, equal)
    found = {each.id: each for each in memories.by_ids(sql, ids)}
    return [found[id] for id in ids if id in found]


class Census(NamedTuple):
    """All that a user has, by name alone."""

    recallable: dict[str, bool]
    """For each message's key."""
    statuses: dict[str, str]
    """For each memory's id."""
    items: set[str]


def census(sql: Sql) -> Census:
    def rows(table: Table, *columns: str) -> list[Any]:
        return [tuple(row) for row in sql.rows(select(*(table.c[name] for name in columns)).where(mine(table)))]

    return Census(
        recallable=dict(rows(tables.messages, "key", "recallable")),
        statuses=dict(rows(tables.memories, "id", "status")),
        items={id for (id,) in rows(tables.items, "id")},
    )


def _names(sql: Sql, table: Table, name: str, span: Span, now: int, equal: dict[str, object]) -> list[str]:
    number = table.c.item
    conditions = [table.c[column] == value for column, value in equal.items() if value is not None]
    conditions.append(number > span.edge if span.rising else number < span.edge)
    query = select(table.c[name]).where(mine(table), _unexpired(table, now), *conditions)
    return [row[0] for row in sql.rows(query.order_by(number if span.rising else number.desc()).limit(span.limit))]


def _unexpired(table: Table, now: int) -> ColumnElement[bool]:
    return or_(table.c.expires_at.is_(None), table.c.expires_at > now)

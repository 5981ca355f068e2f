"""The link tables: the messages that each memory was stated in or quotes, and the memories that it derives from."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, Text, and_, bindparam, delete, false, func, select, type_coerce

from tiered_memory.storage import messages, sessions
from tiered_memory.storage.sql import Sql, among, mine
from tiered_memory.storage.tables import derivations, memories, sources
from tiered_memory.types import Source


class Wording(NamedTuple):
    text: str
    value: Any
    metadata: dict[str, Any]


class Statement(NamedTuple):
    """One time that a memory was stated. The memory lives for as long as one of its statements does."""

    at: int
    order: int
    """Breaks a tie in `at`: the later write wins."""
    session_id: str | None = None
    """None for a call of `remember`."""
    message_id: str | None = None
    """None with a session: the memory is an episode, which sums up that whole conversation."""
    quotes: tuple[Source, ...] = ()
    """Further messages that it took words from, such as the question before a "yes". It goes with any of them."""
    wording: Wording | None = None
    """What it said, where that differs from the memory's text."""

    @property
    def source(self) -> Source | None:
        return None if self.session_id is None or self.message_id is None else (self.session_id, self.message_id)

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.quotes if self.source is None else (*self.quotes, self.source)


def _of_the_memory(table: Table) -> ColumnElement[bool]:
    return and_(mine(table), table.c.owner == memories.c.owner, table.c.memory == memories.c.item)


_c = sources.c
_STATEMENT = type_coerce(_c.statement, Text)
_OWN = _c.quoted == false()
_EACH = select(_STATEMENT).where(_of_the_memory(sources), _OWN)
_FIRST = _EACH.order_by(_c.at, _c.position).limit(1).scalar_subquery()
_LAST = _EACH.order_by(_c.at.desc(), _c.position.desc()).limit(1).scalar_subquery()

# Columns for a query of the memories table: one statement reads a memory and its links as of one moment.
STATEMENTS = _EACH.with_only_columns(func.aggregate_strings(_STATEMENT, ",")).scalar_subquery().label("statements")
FIRST_AND_LAST = (_FIRST + "," + _LAST).label("statements")
BASES = (
    select(func.aggregate_strings(derivations.c.place.cast(Text) + ":" + derivations.c.base, ","))
    .where(_of_the_memory(derivations))
    .scalar_subquery()
    .label("derived_from")
)

_RESTING_ON = select(_c.memory).where(mine(sources), among(_c.base))
_DERIVED_FROM = select(derivations.c.memory).where(mine(derivations), among(derivations.c.base))
_OWN_OF_ONE = select(_STATEMENT).where(mine(sources), _c.memory == bindparam("of_memory"), _OWN)
_IN_MESSAGES = _OWN_OF_ONE.where(_c.base != "")
_SAID_THERE = select(_c.memory).where(mine(sources), _c.base == bindparam("of_base"), _OWN)
_DELETE = [delete(table).where(mine(table), among(table.c.memory)) for table in (sources, derivations)]


def memories_resting_on(key: ColumnElement[Any], owner: ColumnElement[Any]) -> ColumnElement[Any]:
    """A column for a query of messages: the items of the memories that were stated in each, or quote it."""
    items = select(func.aggregate_strings(_c.memory.cast(Text), ","))
    return items.where(mine(sources), _c.owner == owner, _c.base == key).scalar_subquery()


def statements_in(column: str | None) -> list[Statement]:
    """Reads `STATEMENTS` or `FIRST_AND_LAST`. Oldest first."""
    by_time = {(each[0], each[1]): each for each in json.loads(f"[{column or ''}]")}
    return [_statement(*by_time[time]) for time in sorted(by_time)]


def sources_in(column: str | None) -> tuple[Source, ...]:
    """Reads `STATEMENTS`."""
    return sources_of(statements_in(column))


def sources_of(statements: Iterable[Statement]) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(source for statement in statements for source in statement.sources))


def bases_in(column: str | None) -> list[str]:
    """Reads `BASES`."""
    places = [each.split(":") for each in column.split(",")] if column else []
    return [base for _, base in sorted(places, key=lambda each: int(each[0]))]


def add(sql: Sql, item: int, statements: Iterable[Statement], bases: Sequence[str], *, first_place: int = 0) -> None:
    sql.insert(sources, (row | {"memory": item} for statement in statements for row in _rows(statement)))
    numbered = enumerate(dict.fromkeys(bases), first_place)
    sql.insert(derivations, ({"memory": item, "base": base, "place": place} for place, base in numbered))


def remove(sql: Sql, items: Sequence[int]) -> None:
    for statement in _DELETE:
        sql.run_among(statement, items)


def resting_on(sql: Sql, keys: Iterable[str]) -> set[int]:
    """The memories with a link to any of these messages or sessions."""
    return {row.memory for row in sql.rows_among(_RESTING_ON, keys)}


def derived_from(sql: Sql, ids: Iterable[str]) -> set[int]:
    return {row.memory for row in sql.rows_among(_DERIVED_FROM, ids)}


def said_in(sql: Sql, source: Source) -> set[int]:
    """The memories that were stated in that message."""
    return {row.memory for row in sql.rows(_SAID_THERE, of_base=messages.key_of(*source))}


def sources_of_memory(sql: Sql, item: int) -> tuple[Source, ...]:
    return sources_in(",".join(row[0] for row in sql.rows(_IN_MESSAGES, of_memory=item)))


def _statement(
    at: int,
    order: int,
    session_id: str | None,
    message_id: str | None,
    quotes: Sequence[Sequence[str]] = (),
    wording: Sequence[Any] | None = None,
) -> Statement:
    quoted = tuple((session, message) for session, message in quotes)
    return Statement(at, order, session_id, message_id, quoted, Wording(*wording) if wording else None)


def _rows(statement: Statement) -> Iterator[dict[str, Any]]:
    when = {"at": statement.at, "position": statement.order}
    if statement.source:
        own = messages.key_of(*statement.source)
    else:
        own = "" if statement.session_id is None else sessions.key_of(statement.session_id)
    yield when | {"base": own, "quoted": False, "statement": statement}
    for base in {messages.key_of(*source) for source in statement.quotes} - {own}:
        yield when | {"base": base, "quoted": True, "statement": None}

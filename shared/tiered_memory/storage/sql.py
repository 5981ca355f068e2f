"""Running statements for one user. Every query module goes through this, so none can forget the owner."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Executable, Table, bindparam, or_

from tiered_memory.storage import driver, tables
from tiered_memory.storage.database import Database
from tiered_memory.storage.driver import Batch, Query, Result

T = TypeVar("T")
Row = Any
"""A named tuple of a statement's columns. It stays in storage: what leaves has a type of its own."""
Reads = Callable[["Sql"], object]
"""Makes the reads that some work is expected to make, for `Sql.read_ahead`."""

_MOST_VALUES = 512
_MOST_HELD = 256


def mine(table: Table) -> ColumnElement[bool]:
    return table.c.owner == bindparam("me")


def unexpired(table: Table) -> ColumnElement[bool]:
    return or_(table.c.expires_at.is_(None), table.c.expires_at > bindparam("now"))


def among(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """For `Sql.rows_among` and `Sql.run_among`."""
    return column.in_(bindparam(driver.AMONG, expanding=True))


def batches(values: Iterable[T], size: int = _MOST_VALUES) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def padded_batches(values: Iterable[T]) -> Iterator[list[T]]:
    """Lists for `among`. Each length is compiled on its own, so they keep to a few lengths."""
    for batch in batches(values):
        step = 1 << max(0, len(batch).bit_length() - 2)
        yield batch + batch[-1:] * (-len(batch) % step)


class Sql:
    """Runs on the given connection, or else borrows one for each round trip."""

    def __init__(self, database: Database, owner: str, connection: Connection | None = None) -> None:
        self.database = database
        self.owner = owner
        self.longest_text: int | None = None
        """With it, a large message is read as so many characters of its text, without pictures or other parts."""
        self._connection = connection
        self._expected: list[Query] = []
        self._answers: list[tuple[Query, list[Row]]] = []

    def read_ahead(self, reads: Reads) -> None:
        """Send these reads along with the next statement, after it. Each then answers one read that is the same.

        `reads` is called on a stand-in that finds nothing. A wrong guess costs time, and never changes a result.
        """
        if not self.database.is_sqlite:  # it has no round trips to save
            reads(_Rehearsal(self.database, self.owner, self._expected))

    def take_answers(self, other: "Sql") -> None:
        """What another has read ahead."""
        self._answers, other._answers = other._answers, []

    def rows(self, statement: Executable, **values: Any) -> Sequence[Row]:
        query = Query(statement, self._owned(values))
        for place, (asked, answer) in enumerate(self._answers):
            if _is_same(asked, query):
                del self._answers[place]
                return answer
        return self._ask(query).rows

    def row(self, statement: Executable, **values: Any) -> Row | None:
        found = self.rows(statement, **values)
        return found[0] if found else None

    def run(self, statement: Executable, **values: Any) -> int:
        """Gives the number of rows changed."""
        return self._ask(Query(statement, self._owned(values))).changed

    def send(self, statement: Executable, **values: Any) -> None:
        """For a change whose outcome is not needed, so that a transaction may send several together."""
        self._send(Query(statement, self._owned(values)))

    def rows_among(self, statement: Executable, wanted: Iterable[Any], **values: Any) -> list[Row]:
        return [row for batch in padded_batches(wanted) for row in self.rows(statement, among=batch, **values)]

    def run_among(self, statement: Executable, wanted: Iterable[Any], **values: Any) -> None:
        for batch in padded_batches(wanted):
            self.send(statement, among=batch, **values)

    def insert(self, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
        """All rows must name the same columns. They are not sent by COPY, which row-level security refuses."""
        owned: list[Mapping[str, Any]] = [{**row, "owner": self.owner} for row in rows]
        if owned:
            self._send(Query(_insert(table), owned if len(owned) > 1 else owned[0]))

    def _owned(self, values: dict[str, Any]) -> dict[str, Any]:
        return values if "owner" in values else {"me": self.owner, **values}

    def _ask(self, query: Query) -> Result:
        if self._answers and tables.users.name in driver.tables_of(query, self.database.dialect):
            self._answers = []  # caches take what is read after a user's revision to be at least as new
        expected, self._expected = self._expected, []
        result, *ahead = self._exchange([query, *expected])
        self._answers += [(asked, answer.rows) for asked, answer in zip(expected, ahead, strict=True)]
        return result

    def _send(self, query: Query) -> None:
        self._ask(query)

    def _exchange(self, queries: Sequence[Query]) -> list[Result]:
        if self._connection is not None:
            return driver.exchange(self._connection, queries)
        return self.database.read(lambda connection: driver.exchange(connection, queries))


class Transaction(Sql):
    """Holds back what is sent, until something is read or the transaction commits."""

    def __init__(self, database: Database, owner: str, batch: Batch) -> None:
        super().__init__(database, owner)
        self._batch = batch

    def _ask(self, query: Query) -> Result:
        if not query.statement.is_select:
            self._drop_answers(query)
        return super()._ask(query)

    def _send(self, query: Query) -> None:
        self._drop_answers(query)
        self._batch.held.append(query)
        if len(self._batch.held) >= _MOST_HELD:
            self._batch.exchange()

    def _exchange(self, queries: Sequence[Query]) -> list[Result]:
        return self._batch.exchange(queries)

    def _drop_answers(self, change: Query) -> None:
        """What was read ahead from a table is out of date once the table is written."""
        if self._answers:
            dialect = self.database.dialect
            written = driver.tables_of(change, dialect)
            self._answers = [each for each in self._answers if written.isdisjoint(driver.tables_of(each[0], dialect))]


class _Rehearsal(Sql):
    def __init__(self, database: Database, owner: str, asked: list[Query]) -> None:
        super().__init__(database, owner)
        self._asked = asked

    def _ask(self, query: Query) -> Result:
        assert query.statement.is_select, "only reads can be made ahead"
        self._asked.append(query)
        return Result([], 0)


def _is_same(asked: Query, query: Query) -> bool:
    """`now` only hides what has expired, and may be a moment old."""
    if asked.statement is not query.statement or isinstance(asked.values, list) or isinstance(query.values, list):
        return False
    return {**asked.values, "now": None} == {**query.values, "now": None}


@cache
def _insert(table: Table) -> Executable:
    return table.insert()

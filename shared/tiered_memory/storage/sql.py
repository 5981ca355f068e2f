"""Running statements for one user. Every query module goes through this, so none can forget the owner."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Executable, Table, bindparam

from tiered_memory.storage.database import Database

T = TypeVar("T")
Row = Any  # SQLAlchemy's named tuples, opaque outside storage
_MOST_VALUES = 500


def mine(table: Table) -> ColumnElement[bool]:
    return table.c.owner == bindparam("me")


def among(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """For `Sql.rows_among` and `Sql.run_among`."""
    return column.in_(bindparam("among", expanding=True))


def batches(values: Iterable[T], size: int = _MOST_VALUES) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


class Sql:
    """Runs on the given connection, or else borrows one for each statement."""

    def __init__(self, database: Database, owner: str, connection: Connection | None = None) -> None:
        self.database = database
        self.owner = owner
        self._connection = connection

    def rows(self, statement: Executable, **values: Any) -> Sequence[Row]:
        return self._on_connection(lambda connection: connection.execute(statement, {"me": self.owner, **values}).all())

    def row(self, statement: Executable, **values: Any) -> Row | None:
        found = self.rows(statement, **values)
        return found[0] if found else None

    def run(self, statement: Executable, **values: Any) -> int:
        """Gives the number of rows changed."""
        return self._on_connection(
            lambda connection: connection.execute(statement, {"me": self.owner, **values}).rowcount
        )

    def rows_among(self, statement: Executable, wanted: Iterable[Any], **values: Any) -> list[Row]:
        return [row for batch in batches(wanted) for row in self.rows(statement, among=batch, **values)]

    def run_among(self, statement: Executable, wanted: Iterable[Any], **values: Any) -> None:
        for batch in batches(wanted):
            self.run(statement, among=batch, **values)

    def insert(self, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
        if owned := [{**row, "owner": self.owner} for row in rows]:
            self._on_connection(lambda connection: connection.execute(_insert(table), owned))

    def _on_connection(self, work: Callable[[Connection], T]) -> T:
        return self.database.read(work) if self._connection is None else work(self._connection)


@cache
def _insert(table: Table) -> Executable:
    return table.insert()

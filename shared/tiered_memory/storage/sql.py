"""Running statements for one user. Every query module goes through this, so none can forget the owner."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Executable, Table, bindparam

from tiered_memory.storage import driver
from tiered_memory.storage.database import Database

T = TypeVar("T")
Row = Any  # named tuples, opaque outside storage
_MOST_VALUES = 512
_MOST_HELD = 64
_FEW_ROWS = 4


def mine(table: Table) -> ColumnElement[bool]:
    return table.c.owner == bindparam("me")


def among(column: ColumnElement[Any]) -> ColumnElement[bool]:
    """For `Sql.rows_among` and `Sql.run_among`."""
    return column.in_(bindparam(driver.AMONG, expanding=True))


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
        return self._on_connection(lambda connection: driver.rows(connection, statement, self._owned(values)))

    def row(self, statement: Executable, **values: Any) -> Row | None:
        found = self.rows(statement, **values)
        return found[0] if found else None

    def run(self, statement: Executable, **values: Any) -> int:
        """Gives the number of rows changed."""
        return self._on_connection(lambda connection: driver.run(connection, statement, self._owned(values)))

    def send(self, statement: Executable, **values: Any) -> None:
        """For a change whose outcome is not needed, so that a transaction may send several together."""
        self.run(statement, **values)

    def rows_among(self, statement: Executable, wanted: Iterable[Any], **values: Any) -> list[Row]:
        return [row for batch in batches(wanted) for row in self.rows(statement, among=_padded(batch), **values)]

    def run_among(self, statement: Executable, wanted: Iterable[Any], **values: Any) -> None:
        for batch in batches(wanted):
            self.send(statement, among=_padded(batch), **values)

    def insert(self, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
        owned = [{**row, "owner": self.owner} for row in rows]
        if len(owned) > _FEW_ROWS:
            self._on_connection(lambda connection: driver.insert_many(connection, table, _insert(table), owned))
        else:
            for row in owned:
                self.send(_insert(table), **row)

    def _owned(self, values: dict[str, Any]) -> dict[str, Any]:
        return values if "owner" in values else {"me": self.owner, **values}

    def _on_connection(self, work: Callable[[Connection], T]) -> T:
        return self.database.read(work) if self._connection is None else work(self._connection)


class Batching(Sql):
    """In a transaction: holds back what is sent until something else runs, or `flush` is called."""

    def __init__(self, database: Database, owner: str, connection: Connection) -> None:
        super().__init__(database, owner, connection)
        self._held: list[tuple[Executable, dict[str, Any]]] = []

    def send(self, statement: Executable, **values: Any) -> None:
        self._held.append((statement, self._owned(values)))
        if len(self._held) == _MOST_HELD:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, []
        if held:
            super()._on_connection(lambda connection: driver.run_all(connection, held))

    def _on_connection(self, work: Callable[[Connection], T]) -> T:
        self.flush()
        return super()._on_connection(work)


def _padded(values: list[T]) -> list[T]:
    """Each length of list is compiled on its own, so keep to a few lengths."""
    step = 1 << max(0, len(values).bit_length() - 2)
    return values + values[-1:] * (-len(values) % step)


@cache
def _insert(table: Table) -> Executable:
    return table.insert()

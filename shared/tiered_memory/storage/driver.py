"""Sending statements that SQLAlchemy compiled once straight to the driver, which halves the cost of a round trip."""

from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Executable, Table
from sqlalchemy.engine import Dialect
from sqlalchemy.exc import DBAPIError

from tiered_memory.storage.columns import Int8Vector, pgvector_binary

Values = Mapping[str, Any]
AMONG = "among"
"""The one parameter that takes a list."""

_MOST_FORMS = 64
_COPY_TYPES = {"BIGINT": "int8", "INTEGER": "int4", "BOOLEAN": "bool", "DOUBLE PRECISION": "float8", "BYTEA": "bytea"}


class _Compiled:
    """A statement for one dialect, one set of parameter names and one length of list."""

    def __init__(self, statement: Any, dialect: Dialect, values: Values) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(values))
        state = compiled.construct_expanded_state(dict(values))
        self.text = state.statement
        self._order = state.positiontup
        # An insert has but one plan. A query's, once prepared, could go stale as the tables grow.
        inserts = dialect.name == "postgresql" and self.text.lstrip().startswith("INSERT")
        self._options = {"prepare": True} if inserts else {}
        self._listed = list(state.parameter_expansion.get(AMONG, ()))
        self._constants = {name: value for name, value in state.parameters.items() if name not in values}
        self._constants |= dict.fromkeys(self._listed)
        binders = {
            name: bind.type.dialect_impl(dialect).bind_processor(dialect) for bind, name in compiled.bind_names.items()
        }
        for name, listed in state.parameter_expansion.items():
            binders |= dict.fromkeys(listed, binders.pop(name))
        self._binders = [(name, binder) for name, binder in binders.items() if binder]
        self._types = [column.type.dialect_impl(dialect) for column in getattr(statement, "exported_columns", ())]
        self._dialect = dialect
        self._shape: tuple[Any, list[tuple[int, Callable[[Any], Any]]]] | None = None

    def parameters(self, values: Values) -> Any:
        bound = {**self._constants, **values}
        if self._listed:
            bound.update(zip(self._listed, bound.pop(AMONG), strict=True))
        for name, binder in self._binders:
            bound[name] = binder(bound[name])
        return bound if self._order is None else [bound[name] for name in self._order]

    def execute(self, raw: Any, values: Values) -> Any:
        return raw.execute(self.text, self.parameters(values), **self._options)

    def rows(self, cursor: Any) -> list[Any]:
        if self._shape is None:
            described = cursor.description
            readers = [
                kind.result_processor(self._dialect, column[1])
                for kind, column in zip(self._types, described, strict=False)
            ]
            row = namedtuple("row", [column[0] for column in described], rename=True)  # type: ignore[misc]
            self._shape = row._make, [(place, reader) for place, reader in enumerate(readers) if reader]
        make, readers_by_place = self._shape
        rows = []
        for fetched in cursor.fetchall():
            fields = list(fetched)
            for place, reader in readers_by_place:
                fields[place] = reader(fields[place])
            rows.append(make(fields))
        return rows


_forms: WeakKeyDictionary[Executable, dict[object, _Compiled]] = WeakKeyDictionary()


def _compiled(statement: Executable, dialect: Dialect, values: Values) -> _Compiled:
    forms = _forms.get(statement) or _forms.setdefault(statement, {})
    form = dialect.name, len(values.get(AMONG, ())), *values
    if (found := forms.get(form)) is None:
        if len(forms) >= _MOST_FORMS:
            forms.clear()
        found = forms[form] = _Compiled(statement, dialect, values)
    return found


@contextmanager
def _driver(connection: Connection) -> Iterator[Any]:
    """The driver's connection. Its errors come out as SQLAlchemy's, and a lost one takes the pool along."""
    raw = connection.connection.driver_connection
    try:
        yield raw
    except connection.dialect.loaded_dbapi.Error as error:
        if getattr(raw, "closed", False):
            connection.exec_driver_sql("SELECT 1")  # fails, and lets SQLAlchemy do the invalidating
        raise DBAPIError(None, None, error) from None


def command(connection: Connection, text: str) -> None:
    with _driver(connection) as raw:
        raw.execute(text)


def roll_back(connection: Connection) -> None:
    """By the driver's own call, so that psycopg forgets the statements that it failed to prepare."""
    with _driver(connection) as raw:
        raw.rollback()


def rows(connection: Connection, statement: Executable, values: Values) -> list[Any]:
    compiled = _compiled(statement, connection.dialect, values)
    with _driver(connection) as raw:
        return compiled.rows(compiled.execute(raw, values))


def run(connection: Connection, statement: Executable, values: Values) -> int:
    compiled = _compiled(statement, connection.dialect, values)
    with _driver(connection) as raw:
        return int(compiled.execute(raw, values).rowcount)


def run_all(connection: Connection, statements: Sequence[tuple[Executable, Values]]) -> None:
    """In order. PostgreSQL gets them in one round trip."""
    forms = [(_compiled(statement, connection.dialect, values), values) for statement, values in statements]
    with _driver(connection) as raw:
        if len(forms) > 1 and hasattr(raw, "pipeline"):
            _pipelined(raw, forms)
        else:
            for form, values in forms:
                form.execute(raw, values)


def _pipelined(raw: Any, forms: Sequence[tuple[_Compiled, Values]]) -> None:
    failure = None
    with raw.pipeline():
        try:
            for form, values in forms:
                form.execute(raw, values)
        except raw.Error as error:  # raised through the pipeline, it would also be logged, rows and all
            failure = error
    if failure:
        raise failure


def insert_many(connection: Connection, table: Table, insert: Executable, new: Sequence[Values]) -> None:
    dialect = connection.dialect
    with _driver(connection) as raw:
        if dialect.name != "postgresql":
            compiled = _compiled(insert, dialect, new[0])
            raw.executemany(compiled.text, map(compiled.parameters, new))
            return
        names, types, binders = zip(*(_copy_column(table, name, dialect) for name in new[0]), strict=True)
        quoted = ", ".join(map(dialect.identifier_preparer.quote, names))
        with raw.cursor().copy(f"COPY {table.name} ({quoted}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(types)
            for row in new:
                copy.write_row(
                    [binder(row[name]) if binder else row[name] for name, binder in zip(names, binders, strict=True)]
                )


def _copy_column(table: Table, name: str, dialect: Dialect) -> tuple[str, str, Callable[[Any], Any] | None]:
    kind = table.c[name].type
    if isinstance(kind, Int8Vector):
        return name, "bytea", pgvector_binary  # COPY passes the bytes on, and the column reads them
    if plain := _COPY_TYPES.get(kind.compile(dialect)):
        return name, plain, None
    return name, "text", kind.dialect_impl(dialect).bind_processor(dialect)

"""Statements that SQLAlchemy compiled once, sent straight to the driver: many in one round trip, which it can't do."""

import re
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Executable, text
from sqlalchemy.engine import Dialect
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]
AMONG = "among"
"""The one parameter that takes a list."""

_MOST_FORMS = 64
_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
_TABLE_NAME = re.compile(r"\btm_\w+")


class Query(NamedTuple):
    statement: Executable
    values: Values | list[Values]
    """A list runs the statement once for each."""


_COMMIT = Query(text("COMMIT"), {})


class Result(NamedTuple):
    rows: list[Any]
    changed: int


class _Compiled:
    """A statement for one dialect, one set of parameter names and one length of list."""

    def __init__(self, statement: Any, dialect: Dialect, values: Values) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(values))
        state = compiled.construct_expanded_state(dict(values))
        self.text: str = state.statement
        self.tables = frozenset(_TABLE_NAME.findall(self.text))
        self.runs = 0
        self._order = state.positiontup
        if self._order is None:  # psycopg's placeholders, which become PostgreSQL's own
            self._order = list(dict.fromkeys(_PLACEHOLDER.findall(self.text)))
            self.text %= {name: f"${number}" for number, name in enumerate(self._order, start=1)}
        self.encoded = self.text.encode()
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

    def parameters(self, values: Values) -> list[Any]:
        bound = {**self._constants, **values}
        if self._listed:
            bound.update(zip(self._listed, bound.pop(AMONG), strict=True))
        for name, binder in self._binders:
            bound[name] = binder(bound[name])
        return [bound[name] for name in self._order]

    def rows(self, describe: Callable[[], Sequence[Sequence[Any]]], found: Sequence[Sequence[Any]]) -> list[Any]:
        if not found:
            return []
        if self._shape is None:
            described = describe()
            readers = [
                kind.result_processor(self._dialect, column[1])
                for kind, column in zip(self._types, described, strict=False)
            ]
            row = namedtuple("row", [column[0] for column in described], rename=True)  # type: ignore[misc]
            self._shape = row._make, [(place, reader) for place, reader in enumerate(readers) if reader]
        make, readers_by_place = self._shape
        rows = []
        for fetched in found:
            fields = list(fetched)
            for place, reader in readers_by_place:
                fields[place] = reader(fields[place])
            rows.append(make(fields))
        return rows


_forms: WeakKeyDictionary[Executable, dict[object, _Compiled]] = WeakKeyDictionary()


def _compiled(query: Query, dialect: Dialect) -> _Compiled:
    values = query.values[0] if isinstance(query.values, list) else query.values
    forms = _forms.get(query.statement) or _forms.setdefault(query.statement, {})
    form = dialect.name, len(values.get(AMONG, ())), *values
    found = forms.get(form)
    if found is None:
        if len(forms) >= _MOST_FORMS:
            forms.clear()
        found = forms[form] = _Compiled(query.statement, dialect, values)
    return found


def tables_of(query: Query, dialect: Dialect) -> frozenset[str]:
    return _compiled(query, dialect).tables


@contextmanager
def _driver(connection: Connection) -> Iterator[Any]:
    """The driver's connection. Its errors come out as SQLAlchemy's, and a lost one takes the pool along."""
    raw = connection.connection.driver_connection
    try:
        yield raw
    except connection.dialect.loaded_dbapi.Error as error:
        if getattr(raw, "closed", False):
            with suppress(DBAPIError):
                connection.exec_driver_sql("SELECT 1")  # fails, and lets SQLAlchemy do the invalidating
        raise DBAPIError(None, None, error, connection_invalidated=connection.invalidated) from None


def command(connection: Connection, statement: str) -> list[Any]:
    """For SQLite's pragmas."""
    with _driver(connection) as raw:
        return list(raw.execute(statement))


def roll_back(connection: Connection) -> None:
    with _driver(connection) as raw:
        raw.rollback()


def exchange(connection: Connection, queries: Sequence[Query]) -> list[Result]:
    """Run them in order, up to the first that fails. PostgreSQL gets them in one round trip."""
    forms = [(_compiled(query, connection.dialect), query.values) for query in queries]
    with _driver(connection) as raw:
        if connection.dialect.name == "postgresql":
            return _on_postgres(raw, forms)
        return [_on_sqlite(raw, form, values) for form, values in forms]


def _on_sqlite(raw: Any, form: _Compiled, values: Values | list[Values]) -> Result:
    if isinstance(values, list):
        return Result([], raw.executemany(form.text, map(form.parameters, values)).rowcount)
    cursor = raw.execute(form.text, form.parameters(values))
    return Result(form.rows(lambda: cursor.description, cursor.fetchall()), cursor.rowcount)


def _on_postgres(raw: Any, forms: Sequence[tuple[_Compiled, Values | list[Values]]]) -> list[Result]:
    requests = []
    last_of_each = []
    for form, values in forms:
        runs = values if isinstance(values, list) else [values]
        form.runs += len(runs)
        recurs = form.runs > 1 and bool(runs[0])  # one with no parameters, such as COMMIT, has no plan to keep
        for each in runs:
            requests.append((form.encoded, form.parameters(each), recurs))
        last_of_each.append((form, len(requests) - 1))
    answers = raw.exchange(requests)
    results = []
    for form, last in last_of_each:
        answer = answers[last]
        rows = form.rows(partial(raw.columns_of, answer), raw.rows_of(answer)) if answer.ntuples else []
        results.append(Result(rows, answer.command_tuples or 0))
    return results


class Batch:
    """A transaction's connection, and the statements held back to go with its next round trip."""

    def __init__(self, connection: Connection, opening: Sequence[Query]) -> None:
        self.connection = connection
        self.held = list(opening)
        self.committing = False
        """The commit is among the held statements, or has been sent."""

    def exchange(self, queries: Sequence[Query] = ()) -> list[Result]:
        held, self.held = self.held, []
        return exchange(self.connection, [*held, *queries])[len(held) :] if held or queries else []

    def hold_commit(self) -> None:
        if not self.committing:
            self.committing = True
            self.held.append(_COMMIT)

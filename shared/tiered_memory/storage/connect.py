"""From a URL to an engine, and from a driver's error to ours."""

import os
import re
import sqlite3
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.pool import StaticPool

from tiered_memory.errors import InvalidInput, StorageUnavailable, missing_extra
from tiered_memory.storage import wal

POOL_SIZE = 16

_WAIT_SECONDS = 30.0
_LONGEST_WAIT = 24 * 24 * 3600  # both databases count it in milliseconds, in 32 bits
_GRACE_SECONDS = 5.0  # for the server to say that a lock's wait is over
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_URL_FORMS = "Give a file path, ':memory:', 'sqlite:///path' or 'postgresql://user:password@host/database'."
# The engine is in autocommit, so that a read is one round trip; `Database` begins and ends transactions itself.
_ENGINE_OPTIONS: dict[str, Any] = {
    "isolation_level": "AUTOCOMMIT",
    "pool_reset_on_return": None,
    "hide_parameters": True,
}
# The overflow is a SQLite checkpoint's second connection.
_POOL_OPTIONS: dict[str, Any] = {"pool_size": POOL_SIZE, "max_overflow": 1, "pool_use_lifo": True}
_POSTGRES_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",
    "fallback_application_name": "tiered-memory",
}
_SQLITE_CURES = {
    "SQLITE_BUSY": "Another program holds it locked. End that program's transaction, and try again.",
    "SQLITE_FULL": "The disk is full. Free some space, and try again.",
    "SQLITE_IOERR": "Check that the disk is healthy and not full, and try again.",
    "SQLITE_NOTADB": "That file is not a SQLite database. Give the path of a store, or of a new file.",
    "SQLITE_CORRUPT": "The file is damaged. Restore it from a backup.",
    "SQLITE_READONLY": "Give this user the right to write the file and its folder.",
    "SQLITE_CANTOPEN": "Check the path, and that this user may write the file and its folder.",
}
_POSTGRES_CURES = {
    "42501": "The role lacks a privilege. Have an administrator GRANT it USAGE and CREATE on the schema, "
    "and SELECT, INSERT, UPDATE and DELETE on the tm_ tables. Under row-level security it also needs a policy.",
    "3F000": "Create the schema named in the search_path, and GRANT USAGE and CREATE on it to this role.",
    "53100": "The server's disk is full. Free some space, and try again.",
    "55P03": "Another transaction holds this user's rows. Find it in pg_stat_activity, and end it if it is stuck.",
    "53300": "The server has no connection to spare. Raise max_connections, or put PgBouncer in front of it.",
    "53200": "The server is out of memory. Lighten its load, or give it more.",
    "57014": "The server cancelled the statement. Raise this role's statement_timeout, if that was the cause.",
    "25006": "The server is read-only. Connect to the primary.",
    "42P01": "A table is missing. Run: tiered-memory migrate",
}


class Locked(StorageUnavailable):
    """The wait for another writer is over."""


def parse_url(location: object) -> URL:
    if isinstance(location, os.PathLike):
        location = os.fspath(location)
    if not isinstance(location, str) or not location.strip() or "\0" in location:
        raise InvalidInput(f"The database URL is empty or is not text. {_URL_FORMS}")
    if "://" not in location:
        if re.match(r"(postgres(ql)?|sqlite):|(host|dbname|user)=", location):
            raise InvalidInput(f"The database URL is malformed. {_URL_FORMS}")
        return URL.create("sqlite", database=location)
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise InvalidInput(f"The database URL is malformed. {_URL_FORMS}") from None
    backend = url.get_backend_name()
    if backend in ("postgresql", "postgres"):
        if "@" in (url.host or ""):
            raise InvalidInput("The database URL has more than one '@'. Write the one in the password as %40.")
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite" or url.host:
        raise InvalidInput(f"The URL names neither a SQLite file nor a PostgreSQL database. {_URL_FORMS}")
    return url.set(drivername="sqlite", database=url.database or ":memory:")


def wait_of(url: URL) -> float:
    """How many seconds a call waits for a lock or a connection."""
    try:
        seconds = float(str(url.query.get("timeout", _WAIT_SECONDS)))
    except ValueError:
        seconds = -1
    if not seconds >= 0:
        raise InvalidInput("The database URL's timeout must be a number of seconds, as in ?timeout=10.")
    return min(seconds, _LONGEST_WAIT)


def open_engine(url: URL) -> Engine:
    return _sqlite_engine(url) if url.drivername == "sqlite" else _postgres_engine(url)


def _sqlite_engine(url: URL) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StorageUnavailable(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a store needs 3.35 or later. "
            "Use a Python with a newer SQLite, such as one from uv or conda-forge, or use PostgreSQL."
        )
    if url.database == ":memory:":
        pool: dict[str, Any] = {"poolclass": StaticPool}
    else:
        url, pool = url.set(database=str(_private_file(str(url.database)))), _POOL_OPTIONS
    arguments = {"check_same_thread": False, "timeout": wait_of(url)}
    engine = create_engine(url, connect_args=arguments, **pool, **_ENGINE_OPTIONS)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA wal_autocheckpoint = 0")  # see wal.py
        connection.execute(f"PRAGMA journal_size_limit = {wal.LONGEST}")

    return engine


def _private_file(name: str) -> Path:
    """Create the file before SQLite does, which then gives its log files the same permissions."""
    path = Path(name).expanduser().absolute()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing any descriptor of an open database would drop this process's locks on it
            path.touch(mode=0o600)
    except OSError as error:
        raise StorageUnavailable(
            f"Cannot create {path}: {error.strerror}. Choose a path in a folder that this user may write."
        ) from None
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder. Give the path of a file, such as {path / 'memory.db'}.")
    return path


def _postgres_engine(url: URL) -> Engine:
    try:
        import pgvector  # noqa: F401

        from tiered_memory.storage import postgres
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None

    patience = wait_of(url) + _GRACE_SECONDS
    url = url.difference_update_query(["timeout"])
    arguments: dict[str, Any] = {name: value for name, value in _POSTGRES_DEFAULTS.items() if name not in url.query}
    arguments |= {"prepare_threshold": None}
    engine = create_engine(url, connect_args=arguments, use_native_hstore=False, **_POOL_OPTIONS, **_ENGINE_OPTIONS)

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, given: list[Any], named: dict[str, Any]) -> postgres.Connection:
        connection = postgres.Connection.connect(*given, **named)
        connection.patience = patience
        return connection

    @event.listens_for(engine, "connect")
    def meet_the_server(connection: Any, _: object) -> None:
        # A prepared statement belongs to a server session, which a pooler may swap. Poolers give themselves away by
        # announcing a process id of their own making.
        asking = "SELECT pg_backend_pid(), current_setting('citus.version', true)"
        process, citus_version = connection.execute(asking).fetchone()
        connection.keeps_its_session = process == connection.info.backend_pid
        connection.reaches_citus = bool(citus_version)

    return engine


def describe(url: URL) -> str:
    """Where the database is, with no password and no options, which may hold one."""
    if url.drivername == "sqlite":
        return f"SQLite at {url.database}"
    return f"PostgreSQL at {url.host or 'a local socket'}:{url.port or 5432}/{url.database or ''}"


def unavailable(url: URL, cause: BaseException, outcome: str = "") -> StorageUnavailable:
    """Only the first line of the driver's message is used: its details can quote a row."""
    reason = (str(cause).splitlines() or [type(cause).__name__])[0]
    if url.drivername == "sqlite":
        code = "_".join(getattr(cause, "sqlite_errorname", "").split("_")[:2])
        cure = _SQLITE_CURES.get(code, "Check the file with: tiered-memory doctor")
    else:
        cure = _postgres_cure(cause)
    kind = Locked if getattr(cause, "sqlstate", None) == "55P03" else StorageUnavailable
    return kind(" ".join(filter(None, [f"{describe(url)} failed: {reason}.", outcome, cure])))


def is_silence(cause: BaseException | None) -> bool:
    return isinstance(cause, TimeoutError)


def _postgres_cure(cause: BaseException) -> str:
    if is_silence(cause):
        return "The server, or a proxy before it, is frozen or overloaded. To wait longer, add ?timeout=SECONDS."
    state = getattr(cause, "sqlstate", None)
    if state is None or state.startswith(("08", "57P")):  # it never reached the server, or the server went away
        return "Check that the server runs, and the URL's host, port, database, user and password."
    return _POSTGRES_CURES.get(state, f"The server's log has the details of this error, SQLSTATE {state}.")

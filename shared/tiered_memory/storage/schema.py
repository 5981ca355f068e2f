"""Creating, upgrading and checking the schema."""

import logging
import re
import sqlite3
import time
from pathlib import Path

from sqlalchemy import Connection, inspect, select, text
from sqlalchemy.exc import DBAPIError

from tiered_memory.errors import StorageUnavailable
from tiered_memory.storage import access
from tiered_memory.storage.database import Database
from tiered_memory.storage.tables import store

_log = logging.getLogger(__name__)
_MIGRATIONS = Path(__file__).with_name("migrations")
VERSION = max(script.name[:4] for script in _MIGRATIONS.glob("versions/0*.py"))
VERSION_TABLE = "tm_version"
_INDEX_FORMAT = "index_format"
_SCHEMA_NAME = re.compile(r'"(?:[^"]|"")*"|[^",\s]+')
_MIGRATION_LOCK = 0x746D_6D69_6772


def prepare(database: Database, *, migrate: bool) -> str:
    """Make sure that the schema is this release's, and give the store's id."""
    current = database.read(_is_current)
    if not current and not migrate:
        raise StorageUnavailable(
            f"The schema in {database.description} is missing or older than this release. "
            "Run `tiered-memory migrate`, or open it with migrate=True."
        )
    if database.is_sqlite:
        # On every opening, because a backup may have lost it.
        database.read(lambda connection: _use_write_ahead_log(connection, database.wait_seconds))
    if not current:
        database.transact(_upgrade)
    identity = select(store.c.value).where(store.c.name == "id")
    return str(database.read(lambda connection: connection.execute(identity).scalar_one()))


def index_format(database: Database) -> int:
    """How the stored keywords were read from their texts. A store that does not say has the first format."""
    query = select(store.c.value).where(store.c.name == _INDEX_FORMAT)
    return int(database.read(lambda connection: connection.execute(query).scalar()) or 1)


def set_index_format(database: Database, number: int) -> None:
    upsert = text("INSERT INTO tm_store VALUES (:name, :value) ON CONFLICT (name) DO UPDATE SET value = excluded.value")
    database.transact(lambda connection: connection.execute(upsert, {"name": _INDEX_FORMAT, "value": str(number)}))


def _home(connection: Connection) -> str | None:
    """The store's schema on PostgreSQL: the first of the search_path, whatever the later ones hold."""
    if connection.dialect.name != "postgresql":
        return None
    home, path = connection.exec_driver_sql("SELECT current_schema(), current_setting('search_path')").one()
    # PostgreSQL passes over a schema that is missing or closed to the role, and would land in another's store.
    listed = [name for name in _SCHEMA_NAME.findall(path) if name != '""']
    first = next(iter(listed), "")
    named = first[1:-1].replace('""', '"') if first.startswith('"') else first.lower()
    if home is None or named not in (home, "$user"):
        raise StorageUnavailable(
            f"The search_path is '{path}', and its first schema is missing or closed to this role. "
            "Create it and GRANT USAGE and CREATE on it to this role, or put the store's schema first."
        )
    return str(home)


def _is_current(connection: Connection) -> bool:
    home = _home(connection)
    if not inspect(connection).has_table(VERSION_TABLE, schema=home):
        return False
    found = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if found is None and home and connection.exec_driver_sql(f"SELECT row_security_active('{VERSION_TABLE}')").scalar():
        raise StorageUnavailable(
            "Row-level security hides the store from this role. Connect as the tables' owner, or on each tm_ table "
            "run: CREATE POLICY memory ON <table> TO <role> USING (true)."
        )
    if found is not None and found > VERSION:
        raise StorageUnavailable(
            f"The store's schema is newer than this release's ({VERSION}), so it was left untouched. "
            "Upgrade llm-tiered-memory."
        )
    return bool(found == VERSION)


def _use_write_ahead_log(connection: Connection, wait: float) -> None:
    """The switch does not wait for other processes as other statements do, so wait here."""
    deadline = time.monotonic() + wait
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_READONLY:  # such a copy can still be read
                return
            if code != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _upgrade(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL lock_timeout = '10min'")  # another process may be migrating
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
    if _is_current(connection):
        return
    if connection.dialect.name != "postgresql":
        _run_migrations(connection)
        return
    _require_pgvector(connection)
    old = access.tables(connection)
    if VERSION_TABLE not in old and inspect(connection).has_table(VERSION_TABLE):
        _log.warning("A new store is made in the first schema of the search_path. A later one has a store of its own.")
    _run_migrations(connection)
    access.extend_grants(connection, old=old)
    access.close_new_tables(connection, old=old)


def _run_migrations(connection: Connection) -> None:
    """Alembic's own commands keep their state in globals, which two stores opening at once would share."""
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(_MIGRATIONS))
    options = {"version_table": VERSION_TABLE, "version_table_schema": _home(connection)}
    context = MigrationContext.configure(connection, opts=options)
    for script in reversed(list(scripts.iterate_revisions(VERSION, context.get_current_revision()))):
        script.module.upgrade(Operations(context))
    context.stamp(scripts, VERSION)


def _require_pgvector(connection: Connection) -> None:
    found = connection.exec_driver_sql(
        "SELECT installed_version IS NOT NULL, to_regtype('vector') IS NOT NULL "
        "FROM pg_available_extensions WHERE name = 'vector'"
    ).first()
    if found is None:
        raise StorageUnavailable(
            "This PostgreSQL server has no pgvector. Install it on the server "
            "(the package postgresql-<version>-pgvector, or the image pgvector/pgvector), then open the store again."
        )
    installed, visible = found
    if installed and not visible:
        raise StorageUnavailable("pgvector is installed in a schema outside the search_path. Add that schema to it.")
    if not installed:
        try:
            connection.exec_driver_sql("CREATE EXTENSION vector")
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) != "42501":
                raise
            raise StorageUnavailable(
                "This role lacks the privilege to switch pgvector on. "
                "Have a superuser run `CREATE EXTENSION vector;` in this database."
            ) from None

"""Empty places for stores on a PostgreSQL server: a database, or more cheaply a schema."""

import sqlite3
import uuid
from contextlib import closing, contextmanager
from urllib.parse import quote, urlsplit

import psycopg

from tiered_memory.storage.database import Database
from tiered_memory.storage.distribute import distribute
from tiered_memory.storage.schema import prepare


def execute(url, statement, parameters=None):
    """Run one statement, and return its rows if it has any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def locked(url, table="tm_users"):
    """Another program holds the rows that exist now. On SQLite that is the whole file."""
    is_postgres = url.startswith("postgres")
    with closing(psycopg.connect(url) if is_postgres else sqlite3.connect(url)) as other:
        if is_postgres:
            for (owner,) in other.execute(f"SELECT owner FROM {table}").fetchall():  # Citus locks one at a time
                other.execute(f"SELECT 1 FROM {table} WHERE owner = %s FOR UPDATE", [owner])
        else:
            other.execute("BEGIN IMMEDIATE")
        yield


def has_citus(url):
    return bool(execute(url, "SELECT 1 FROM pg_extension WHERE extname = 'citus'"))


@contextmanager
def fresh_database(url):
    """The URL of a new database, which has no extension yet."""
    name = _new_name()
    execute(url, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(url)._replace(path=f"/{name}").geturl()
    finally:
        execute(url, f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def fresh_schema(url):
    """A URL under which tables are made in a new schema. pgvector is found in `public`."""
    name = _new_name()
    execute(url, f"CREATE SCHEMA {name}")
    try:
        options = quote(f"-csearch_path={name},public", safe="")
        yield f"{url}{'&' if '?' in url else '?'}options={options}"
    finally:
        execute(url, f"SET lock_timeout = '20s'; DROP SCHEMA {name} CASCADE")


def create_distributed_store(url):
    with closing(Database(url)) as database:
        prepare(database, migrate=True)
        assert distribute(database)


def drop_tables(url):
    """All those in a fresh schema."""
    [(name,)] = execute(url, "SELECT current_schema()")
    assert name.startswith("test_")
    execute(url, f"DROP SCHEMA {name} CASCADE; CREATE SCHEMA {name}")


def _new_name():
    return f"test_{uuid.uuid4().hex[:16]}"

"""The state of database, cache, models and background work, each fault with its fix."""

import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tiered_memory.archive import unread
from tiered_memory.errors import StorageUnavailable
from tiered_memory.runtime import queues
from tiered_memory.runtime.store import Store
from tiered_memory.storage import access, jobs, wal
from tiered_memory.storage.database import Database
from tiered_memory.storage.jobs import Count, Queue
from tiered_memory.types import Check, Health

_STALLED_SECONDS = 300
_LEAST_FREE_BYTES = 2 * wal.LONGEST
"""Room for the log, and for the file to take it in."""


def health(store: Store) -> Health:
    census: Sequence[Count] = []
    try:
        census = jobs.census(store.database)
        checks = [Check(name="database", ok=True, detail=store.database.description), *_jobs(store, census)]
        checks += _obstacles_to_writing(store.database)
        checks += _safety(store)
        checks += filter(None, [unread.check(store)])
    except StorageUnavailable as error:
        checks = [
            Check(name="database", ok=False, detail=str(error), fix="Bring the database back: every call needs it.")
        ]
    checks += [part.check() for part in (store.redis, store.embedder, store.llm, store.reranker) if part is not None]
    return Health(
        ok=all(check.ok for check in checks),
        checks=tuple(checks),
        backlog=sum(row.jobs for row in census if not row.parked),
        parked=sum(row.jobs for row in census if row.parked),
    )


def _obstacles_to_writing(database: Database) -> Iterator[Check]:
    """Reads go on despite them, so nothing else would show that `add`, `forget` and `erase` fail."""
    if database.is_sqlite_file and (free := _free_bytes(database)) < _LEAST_FREE_BYTES:
        detail = f"The disk has {free / 2**20:.1f} MiB free"
        yield Check(name="writes", ok=False, detail=detail, fix="Free some space. Even forget and erase need it.")
    if database.is_sqlite:
        return
    if access.is_read_only(database):
        fix = "Connect to the primary, and check that default_transaction_read_only is off."
        yield Check(name="writes", ok=False, detail="The server is read-only", fix=fix)
    if grant := access.missing_grant(database):
        detail = "This role lacks privileges on some tables"
        yield Check(name="privileges", ok=False, detail=detail, fix=f"As their owner, run: {grant}")


def _free_bytes(database: Database) -> int:
    file = database.read(lambda connection: connection.exec_driver_sql("PRAGMA database_list").all())[0].file
    try:
        return shutil.disk_usage(Path(file).parent).free
    except OSError as error:
        raise StorageUnavailable(f"The folder of {database.description} cannot be read: {error.strerror}.") from None


def _safety(store: Store) -> Iterator[Check]:
    tables, roles = access.exposure(store.database)
    if tables:
        yield Check(
            name="access",
            ok=False,
            detail=f"{len(tables)} tables are open to {', '.join(roles)}, with no row-level security",
            fix=f"As their owner, run: REVOKE ALL ON {', '.join(tables)} FROM {', '.join(roles)};",
        )
    if store.database.is_sqlite_file and wal.has_reset_fault():
        yield Check(
            name="SQLite version",
            ok=True,
            detail=f"SQLite {sqlite3.sqlite_version} has the WAL-reset fault, which this library's checkpoints avoid",
            fix="Let no other program write or checkpoint the open file, unless its SQLite is 3.51.3 or later.",
        )


def _jobs(store: Store, census: Sequence[Count]) -> Iterator[Check]:
    waiting, parked = [row for row in census if not row.parked], [row for row in census if row.parked]
    oldest = max(((time.time_ns() - row.since) / 1e9 for row in waiting), default=0)
    detail, fix = f"{sum(row.jobs for row in waiting)} jobs wait", ""
    if failing := next((row for row in waiting if row.error), None):
        detail, fix = (
            f"{detail}; one to {failing.kind} failed: {failing.error}",
            "Mend the cause. It is retried by itself.",
        )
    elif oldest > _STALLED_SECONDS:
        lacking = sorted({row.model for row in waiting if Queue(row.kind, row.model) not in queues.workable(store)})
        detail = f"{detail}, the oldest for {oldest / 60:.0f} minutes"
        fix = "Run `tiered-memory worker`" + (
            f" with these models: {', '.join(lacking)}." if lacking else ", or more of them."
        )
    yield Check(name="backlog", ok=not fix, detail=detail, fix=fix)
    reasons = "; ".join(f"{row.jobs} to {row.kind}: {row.error}" for row in parked)
    fix = "Mend the cause, then call maintain(). Workers also retry them every ten minutes." if parked else ""
    yield Check(name="parked jobs", ok=not parked, detail=reasons or "none", fix=fix)

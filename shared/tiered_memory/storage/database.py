"""The connection pool, with transactions, reconnection and fork safety."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from tiered_memory.concurrency.forks import ForkAware
from tiered_memory.errors import StorageUnavailable, TieredMemoryError
from tiered_memory.storage import driver
from tiered_memory.storage.connect import POOL_SIZE, WAIT_SECONDS, describe, open_engine, parse_url, unavailable

T = TypeVar("T")
_log = logging.getLogger(__name__)
_ATTEMPTS = 3
_NOT_WRITTEN = "Nothing of this call was written."
_MAYBE_WRITTEN = "The connection was cut during the commit, so the write may have gone through."
# The level is stated, since writers rely on seeing what was committed while they waited for the user's lock.
# The limits keep a writer that has frozen or vanished from holding that lock, and filling the pool, for ever.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {wait}; "
    "SET LOCAL idle_in_transaction_session_timeout = '5min'"
)


@contextmanager
def _without_fsync(connection: Connection) -> Iterator[None]:
    """SQLite's setting belongs to the connection, which must never go back to the pool with it."""
    try:
        driver.command(connection, "PRAGMA synchronous = NORMAL")
        yield
    finally:
        try:
            driver.command(connection, "PRAGMA synchronous = FULL")
        except BaseException:
            connection.invalidate()
            raise


class Database(ForkAware):
    def __init__(self, location: object) -> None:
        self._url = parse_url(location)
        self._engine = open_engine(self._url)
        self.is_sqlite = self._url.drivername == "sqlite"
        self.description = describe(self._url)
        self._in_memory = self.is_sqlite and self._url.database == ":memory:"
        self._size = 1 if self._in_memory else POOL_SIZE
        self._closed = self._scrub_on_close = False
        self._make_locks()
        self.watch_forks()

    def _make_locks(self) -> None:
        self._slots = threading.Semaphore(self._size)
        self._held_for_fork = 0
        # SQLite's own wait polls, which lets one thread starve the others.
        self._one_writer = threading.Lock()

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run statements outside a transaction, again on a new connection if the old one was dead."""
        attempt = 0
        while True:
            attempt += 1
            try:
                with self._connection() as connection:
                    return work(connection)
            except DBAPIError as error:
                if not error.connection_invalidated or attempt == _ATTEMPTS:
                    raise self._failure(error) from None

    def transact(self, work: Callable[[Connection], T], *, durable: bool = True) -> T:
        """Run `work` in a write transaction. After a lost connection it runs again, even if it had committed.

        A commit that is not `durable` doesn't wait for the disk: a crash may undo it, until the next durable one.
        """
        outcome, attempt = _NOT_WRITTEN, 0
        while True:
            attempt += 1
            committing = False
            try:
                with self._write_transaction(durable) as connection:
                    result = work(connection)
                    committing = True
                return result
            except DBAPIError as error:
                if error.connection_invalidated and committing:
                    outcome = _MAYBE_WRITTEN
                deadlocked = getattr(error.orig, "sqlstate", None) == "40P01"
                if not (error.connection_invalidated or deadlocked) or attempt == _ATTEMPTS:
                    raise self._failure(error, outcome) from None

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see one moment, without holding up writers."""
        self.read(lambda connection: connection.exec_driver_sql("SELECT 1"))  # finds a dead pool while it can retry
        try:
            with self._transaction(
                "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ"
            ) as connection:
                yield connection
        except DBAPIError as error:
            raise self._failure(error) from None

    def scrub(self) -> None:
        """Clear erased text out of SQLite's log now, and out of any unused space in the file on closing."""
        self._scrub_on_close = self.is_sqlite
        if self.is_sqlite:
            self._try("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._closed:
            return
        if self._scrub_on_close:
            self._try("VACUUM")
            self._try("PRAGMA wal_checkpoint(TRUNCATE)")
        self._closed = True
        self._engine.dispose()

    def _try(self, statement: str) -> None:
        try:
            self.read(lambda connection: connection.exec_driver_sql(statement).close())
        except StorageUnavailable as error:
            _log.warning("Erased text may linger in unused parts of the file until the next VACUUM. %s", error)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if self._closed:
            raise StorageUnavailable("This TieredMemory is closed. Open a new one.")
        slots = self._slots
        if not slots.acquire(timeout=WAIT_SECONDS):
            raise StorageUnavailable(
                f"All connections to {self.description} stayed busy for {WAIT_SECONDS:.0f} s. "
                "Check the database's load and locks, or run more processes."
            )
        try:
            with self._engine.connect() as connection:
                yield connection
        finally:
            slots.release()

    @contextmanager
    def _write_transaction(self, durable: bool) -> Iterator[Connection]:
        if not self.is_sqlite:
            begin = _BEGIN.format(wait=round(WAIT_SECONDS * 1000))
            with self._transaction(begin if durable else f"{begin}; SET LOCAL synchronous_commit = off") as connection:
                yield connection
            return
        one_writer = self._one_writer
        if not one_writer.acquire(timeout=WAIT_SECONDS):
            raise StorageUnavailable(
                f"{self.description} stayed locked for {WAIT_SECONDS:.0f} s. {_NOT_WRITTEN} "
                "Let the other writer finish, and try again."
            )
        try:
            with self._transaction("BEGIN IMMEDIATE", nullcontext if durable else _without_fsync) as connection:
                yield connection
        finally:
            one_writer.release()

    @contextmanager
    def _transaction(
        self, begin: str, setting: Callable[[Connection], AbstractContextManager[object]] = nullcontext
    ) -> Iterator[Connection]:
        with self._connection() as connection, setting(connection):
            try:
                driver.command(connection, begin)
                yield connection
                driver.command(connection, "COMMIT")
            except BaseException:
                if not connection.invalidated:
                    with suppress(DBAPIError):  # the first error is the one to tell
                        driver.roll_back(connection)
                raise

    def _failure(self, error: DBAPIError, outcome: str = "") -> TieredMemoryError:
        return unavailable(self._url, error.orig or error, outcome)

    def before_fork(self) -> None:
        # A child that inherits an open SQLite file believes that it holds the parent's locks.
        if self.is_sqlite:
            while self._held_for_fork < self._size and self._slots.acquire(timeout=WAIT_SECONDS):
                self._held_for_fork += 1
            if not self._in_memory:
                self._engine.dispose()

    def after_fork_in_parent(self) -> None:
        held, self._held_for_fork = self._held_for_fork, 0
        if held:
            self._slots.release(held)

    def after_fork_in_child(self) -> None:
        self._make_locks()
        if not self._in_memory:
            self._engine.dispose(close=False)

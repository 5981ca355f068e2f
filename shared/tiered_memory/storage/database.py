"""The connection pool, with transactions, reconnection and fork safety."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from typing import TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from tiered_memory.concurrency.forks import ForkAware
from tiered_memory.errors import StorageUnavailable, TieredMemoryError
from tiered_memory.storage import driver
from tiered_memory.storage.connect import (
    POOL_SIZE,
    Locked,
    describe,
    is_silence,
    open_engine,
    parse_url,
    unavailable,
    wait_of,
)
from tiered_memory.storage.driver import Batch, Query
from tiered_memory.storage.wal import WriteAheadLog

T = TypeVar("T")
_log = logging.getLogger(__name__)
_ATTEMPTS = 3
_KEPT_FOR_READS = 4
_SCRUB_SECONDS = 0.5
_LEAST_QUEUE_SECONDS = 5.0  # a short `timeout` is meant for others' locks, not for this process's own traffic
_NOT_WRITTEN = "Nothing of this call was written."
_MAYBE_WRITTEN = "The connection was cut during the commit, so the write may have gone through."
_BEGIN_SQLITE = Query(text("BEGIN IMMEDIATE"), {})
# The level is stated, since writers rely on seeing what was committed while they waited for the user's lock.
_BEGIN = Query(text("BEGIN ISOLATION LEVEL READ COMMITTED"), {})
# These keep a writer that has frozen or vanished from holding that lock, and filling the pool, for ever.
_LIMITS = text(
    "SELECT set_config('lock_timeout', :wait, true), set_config('idle_in_transaction_session_timeout', '5min', true)"
)
_NO_FSYNC = Query(text("SET LOCAL synchronous_commit = off"), {})


def _opening_on_postgres(connection: Connection, wait_ms: int, durable: bool) -> list[Query]:
    opening = [_BEGIN, Query(_LIMITS, {"wait": str(wait_ms)})]
    if getattr(connection.connection.driver_connection, "reaches_citus", False):
        opening += _wait_on_shards(wait_ms)
    return opening if durable else [*opening, _NO_FSYNC]


@lru_cache(maxsize=64)
def _wait_on_shards(wait_ms: int) -> tuple[Query, ...]:
    """Rows are locked on Citus's workers, which hear only of a SET LOCAL, and only when asked."""
    settings = "citus.propagate_set_commands = 'local'", f"lock_timeout = {wait_ms}"
    return tuple(Query(text(f"SET LOCAL {setting}"), {}) for setting in settings)


@contextmanager
def _with_pragma(connection: Connection, name: str, value: object, *, usual: object) -> Iterator[None]:
    """SQLite's setting belongs to the connection, which must never go back to the pool with it."""
    try:
        driver.command(connection, f"PRAGMA {name} = {value}")
        yield
    finally:
        try:
            driver.command(connection, f"PRAGMA {name} = {usual}")
        except BaseException:
            connection.invalidate()
            raise


@contextmanager
def _rolled_back_on_error(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if not connection.invalidated:
            try:
                driver.roll_back(connection)
            except DBAPIError:  # the first error is the one to tell
                connection.invalidate()
        raise


class Database(ForkAware):
    def __init__(self, location: object) -> None:
        self._url = parse_url(location)
        self.wait_seconds = wait_of(self._url)
        self._queue_seconds = max(self.wait_seconds, _LEAST_QUEUE_SECONDS)
        self._engine = open_engine(self._url)
        self.dialect = self._engine.dialect
        self.is_sqlite = self._url.drivername == "sqlite"
        self.description = describe(self._url)
        self._in_memory = self.is_sqlite and self._url.database == ":memory:"
        self._size = 1 if self._in_memory else POOL_SIZE
        self.is_sqlite_file = self.is_sqlite and not self._in_memory
        self._wal: WriteAheadLog | None = None
        if self.is_sqlite_file:
            self._wal = WriteAheadLog(str(self._engine.url.database), self._engine.connect)
        self._closed = False
        self._scrub_on_close = False
        self._make_locks()
        self.watch_forks()

    def _make_locks(self) -> None:
        self._slots = threading.Semaphore(self._size)
        self._held_for_fork = 0
        # SQLite's own wait polls, which lets one thread starve the others.
        self._writers = threading.Semaphore(1 if self.is_sqlite else POOL_SIZE - _KEPT_FOR_READS)
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._finding_turn = threading.Lock()
        self._at_hand: list[Connection] = []
        """Idle connections to PostgreSQL. Taking one from the pool, and giving it back, costs as much as a query."""

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run statements outside a transaction, again on a new connection if the old one was dead."""
        attempt = 0
        while True:
            attempt += 1
            try:
                with self._connection() as connection:
                    return work(connection)
            except DBAPIError as error:
                if not _was_cut(error) or attempt == _ATTEMPTS:
                    raise self._failure(error) from None

    def write(self, owner: str, work: Callable[[Batch], T], *, durable: bool = True, wait: float | None = None) -> T:
        """Run `work` in a write transaction. After a lost connection it runs again, even if it had committed.

        BEGIN goes with the first statement that is sent, and COMMIT with the last. `wait` is for locks, in seconds.
        A commit that is not `durable` doesn't wait for the disk: a crash may undo it, until the next durable one.
        """
        outcome = _NOT_WRITTEN
        attempt = 0
        with self._turn_to_write(owner, self._queue_seconds if wait is None else wait) as time_left:
            while True:
                attempt += 1
                batch = None
                try:
                    with self._transaction(durable, min(time_left, self.wait_seconds)) as batch:
                        return work(batch)
                except DBAPIError as error:
                    if error.connection_invalidated and batch and batch.committing:
                        outcome = _MAYBE_WRITTEN
                    deadlocked = getattr(error.orig, "sqlstate", None) == "40P01"
                    if not (_was_cut(error) or deadlocked) or attempt == _ATTEMPTS:
                        raise self._failure(error, outcome) from None

    def transact(self, work: Callable[[Connection], T], *, durable: bool = True) -> T:
        """Like `write`, for work on the whole store. A statement, such as a migration's, may take any time."""

        def begun(batch: Batch) -> T:
            batch.exchange()
            if self.is_sqlite:
                return work(batch.connection)
            raw = batch.connection.connection.driver_connection
            assert raw is not None
            with raw.unhurried():
                return work(batch.connection)

        return self.write("", begun, durable=durable)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see one moment, without holding up writers."""
        self.read(lambda connection: connection.exec_driver_sql("SELECT 1"))  # finds a dead pool while it can retry
        try:
            with self._connection() as connection, _rolled_back_on_error(connection):
                connection.exec_driver_sql("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
                yield connection
                connection.exec_driver_sql("COMMIT")
        except DBAPIError as error:
            raise self._failure(error) from None

    def scrub(self) -> None:
        """Clear erased text out of SQLite's log now, and out of any unused space in the file on closing."""
        self._scrub_on_close = self.is_sqlite
        if self._wal is None:
            return
        self._wal.holds_erased = True
        give_up = time.monotonic() + _SCRUB_SECONDS
        while not self.finish_scrub():
            if time.monotonic() > give_up:
                _log.warning("Erased text stays in SQLite's files for as long as a reader, such as a backup, needs it.")
                return
            time.sleep(0.02)

    def finish_scrub(self) -> bool:
        """Try again what a reader was in the way of, as each write does. True if the log holds no erased text."""
        if self._wal is None or not self._wal.holds_erased:
            return True
        with suppress(StorageUnavailable):
            self.write("", lambda batch: None)
        return not self._wal.holds_erased

    def close(self) -> None:
        if self._closed:
            return
        if self._scrub_on_close:
            try:
                self.read(lambda connection: driver.command(connection, "VACUUM"))
            except StorageUnavailable as error:
                _log.warning("Erased text may linger in unused parts of the file until the next VACUUM. %s", error)
            self.scrub()
        self._closed = True
        self._hand_back()
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if self._closed:
            raise StorageUnavailable("This TieredMemory is closed. Open a new one.")
        slots = self._slots
        if not slots.acquire(timeout=self._queue_seconds):
            raise StorageUnavailable(
                f"All connections to {self.description} stayed busy for {self._queue_seconds:g} s. "
                "Check the database's load and locks, or run more processes."
            )
        try:
            connection = self._borrow()
            try:
                yield connection
            finally:
                self._put_aside(connection)
        finally:
            slots.release()

    def _borrow(self) -> Connection:
        try:
            return self._at_hand.pop()
        except IndexError:
            return self._engine.connect()

    def _put_aside(self, connection: Connection) -> None:
        if connection.invalidated:  # the others are probably lost too, and the pool will replace them
            self._hand_back()
        if self.is_sqlite or self._closed or connection.invalidated or connection.in_transaction():
            connection.close()
        else:
            self._at_hand.append(connection)

    def _hand_back(self) -> None:
        with suppress(IndexError):
            while True:
                self._at_hand.pop().close()

    @contextmanager
    def _turn_to_write(self, owner: str, wait: float) -> Iterator[float]:
        """A user's writes queue here, so that however many wait they hold one connection. Gives the time left."""
        give_up = time.monotonic() + wait
        with self._finding_turn:
            turn = self._turns.setdefault(owner, threading.Lock())
        with ExitStack() as taken:
            for lock in (turn, self._writers):
                if not lock.acquire(timeout=max(give_up - time.monotonic(), 0)):
                    where = "" if self.is_sqlite else " If it is stuck, find it in pg_stat_activity and end it."
                    raise Locked(
                        f"{self.description} stayed locked for {wait:g} s. {_NOT_WRITTEN} "
                        f"Let the other writer finish, and try again.{where}"
                    )
                taken.callback(lock.release)
            yield give_up - time.monotonic()

    @contextmanager
    def _transaction(self, durable: bool, wait: float) -> Iterator[Batch]:
        with self._connection() as connection, ExitStack() as settings:
            if self.is_sqlite:
                if self._wal:
                    self._wal.tend(connection)
                if not durable:
                    settings.enter_context(_with_pragma(connection, "synchronous", "NORMAL", usual="FULL"))
                if wait < self.wait_seconds / 2:
                    usual = round(self.wait_seconds * 1000)
                    settings.enter_context(_with_pragma(connection, "busy_timeout", round(wait * 1000), usual=usual))
                opening = [_BEGIN_SQLITE]
            else:
                opening = _opening_on_postgres(connection, max(round(wait * 1000), 1), durable)
            batch = Batch(connection, opening)
            with _rolled_back_on_error(connection):
                yield batch
                batch.hold_commit()
                batch.exchange()

    def _failure(self, error: DBAPIError, outcome: str = "") -> TieredMemoryError:
        return unavailable(self._url, error.orig or error, outcome)

    def before_fork(self) -> None:
        self._hand_back()
        # A child that inherits an open SQLite file believes that it holds the parent's locks.
        if self.is_sqlite:
            while self._held_for_fork < self._size and self._slots.acquire(timeout=self._queue_seconds):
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


def _was_cut(error: DBAPIError) -> bool:
    """Then a new connection may do. A server that fell silent has had its time."""
    return error.connection_invalidated and not is_silence(error.orig)

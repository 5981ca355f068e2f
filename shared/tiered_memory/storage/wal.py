"""Checkpoints of SQLite's write-ahead log, which wait for no reader and never race a writer.

Before 3.51.3, a checkpoint that starts just as another connection resets the log can corrupt the file
(sqlite.org/wal.html#walresetbug). SQLite's automatic checkpoints run without the write lock, and so does a truncating
one that finds the lock taken. Here one connection holds that lock while a second one checkpoints.
"""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from tiered_memory.storage import driver

LONGEST = 4 * 2**20
"""In bytes, about SQLite's own 1,000 pages. The file is cut back to it at each reset, so a longer one is due."""
_HEADERS = 100


def has_reset_fault() -> bool:
    version = sqlite3.sqlite_version_info
    return not (version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45))


class WriteAheadLog:
    def __init__(self, database_file: str, borrow: Callable[[], AbstractContextManager[Connection]]) -> None:
        self._file = Path(f"{Path(database_file).resolve()}-wal")
        self._borrow = borrow
        self.holds_erased = False

    def tend(self, writer: Connection) -> None:
        """Call it outside a transaction, as this process's one writer."""
        if self.holds_erased:
            self.holds_erased = not (self._checkpoint(writer) and self._empty(writer))
        elif self._size() > LONGEST:
            self._checkpoint(writer)

    def _checkpoint(self, writer: Connection) -> bool:
        """True if the whole log is in the database file."""
        driver.command(writer, "BEGIN IMMEDIATE")
        try:
            # On a full disk it fails, and must not fail the write that would make room.
            with suppress(DBAPIError), self._borrow() as second:
                [(busy, frames, copied)] = driver.command(second, "PRAGMA wal_checkpoint(PASSIVE)")
                return not busy and frames == copied
            return False
        finally:
            driver.roll_back(writer)

    def _empty(self, writer: Connection) -> bool:
        """A write of one page resets the log, unless a reader is in it, and the limit cuts off all the rest."""
        driver.command(writer, "PRAGMA journal_size_limit = 0")
        try:
            driver.command(writer, "BEGIN IMMEDIATE")
            [(version,)] = driver.command(writer, "PRAGMA user_version")
            [(page_size,)] = driver.command(writer, "PRAGMA page_size")
            driver.command(writer, f"PRAGMA user_version = {version}")
            driver.command(writer, "COMMIT")
        finally:
            driver.roll_back(writer)
            driver.command(writer, f"PRAGMA journal_size_limit = {LONGEST}")
        return bool(self._size() <= 2 * page_size + _HEADERS)

    def _size(self) -> int:
        try:
            return self._file.stat().st_size
        except FileNotFoundError:
            return 0

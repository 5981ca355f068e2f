"""A SQLite file that is full, locked or not what it should be."""

import shutil
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.faults import actors
from tests.faults.intact import assert_intact, notes, query, said
from tests.support.processes import finish
from tiered_memory import StorageUnavailable
from tiered_memory.storage import driver, wal
from tiered_memory.storage.database import Database


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "memory.db")


@pytest.fixture
def other_program(path, open_store):
    open_store(path)
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as connection:
        yield connection


def test_a_full_disk_refuses_the_write_keeps_reading_and_recovers(path, open_store):
    with actors.actor(actors.fill_the_disk, {"url": path, "redis_url": None}) as process:
        acknowledged = finish(process).splitlines()

    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert_intact(open_store(path), path, acknowledged)


@pytest.mark.parametrize(("free", "faults"), [(0, ["writes"]), (2**20, ["writes"]), (2**26, [])])
def test_health_fails_on_a_disk_that_is_full_or_nearly(path, open_store, monkeypatch, free, faults):
    memory = open_store(path)
    usage = shutil.disk_usage(path)._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    assert [check.name for check in memory.health().checks if not check.ok] == faults


def test_a_short_lock_is_waited_out(path, open_store, other_program):
    memory = open_store(path)
    other_program.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.3, other_program.rollback).start()

    memory.user("ana").session("chat").add(said("note ax0"))

    assert_intact(memory, path, notes("a", 1))


def test_a_lasting_lock_fails_writes_with_the_cure_and_spares_reads(path, open_store, other_program):
    memory = open_store(f"sqlite:///{path}?timeout=0.2")
    chat = memory.user("ana").session("chat")
    chat.add(said("note ax0"))

    other_program.execute("BEGIN EXCLUSIVE")
    with ThreadPoolExecutor(8) as pool:
        errors = [call.exception() for call in [pool.submit(chat.add, said("note refused")) for _ in range(8)]]
    assert all(isinstance(error, StorageUnavailable) and "locked" in str(error) for error in errors)
    assert open_store(path).user("ana").session("chat").context("note").messages
    other_program.rollback()

    chat.add(said("note ax1"))
    assert_intact(memory, path, notes("a", 2))


def test_a_backup_taken_while_open_is_a_whole_store(path, open_store, tmp_path):
    backup = str(tmp_path / "backup.db")
    open_store(path).user("ana").session("chat").add(said("note ax0"))

    query(path, f"VACUUM INTO '{backup}'")

    assert_intact(open_store(backup), backup, notes("a", 1))
    assert query(backup, "PRAGMA journal_mode") == [("wal",)]


def test_commits_wait_for_the_disk_again_after_one_that_need_not(path):
    def synchronous(connection):
        return connection.exec_driver_sql("PRAGMA synchronous").scalar()

    with closing(Database(path)) as database:
        assert database.transact(synchronous, durable=False) == 1  # NORMAL
        with pytest.raises(ZeroDivisionError):
            database.transact(lambda _: 1 / 0, durable=False)

        assert database.transact(synchronous) == 2  # FULL


def test_a_sqlite_that_is_too_old_is_refused_on_opening(path, open_store, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))

    with pytest.raises(StorageUnavailable, match=r"3\.35 or later\. Use a Python with a newer SQLite"):
        open_store(path)
    assert not Path(path).exists()


@pytest.mark.parametrize(
    ("version", "warned"),
    [("3.40.1", True), ("3.44.6", False), ("3.45.0", True), ("3.50.7", False), ("3.51.2", True), ("3.51.3", False)],
)
def test_health_warns_of_the_wal_reset_fault(path, open_store, monkeypatch, version, warned):
    memory = open_store(path)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))

    health = memory.health()

    assert health.ok
    assert any("WAL-reset" in check.detail and check.fix for check in health.checks) == warned


def test_the_log_stays_short_by_checkpoints_that_no_writer_can_race(path, open_store, other_program, monkeypatch):
    command, checkpoints = driver.command, []
    other_program.execute("PRAGMA busy_timeout = 0")

    def watched(connection, statement):
        if "wal_checkpoint" in statement:
            assert command(connection, "PRAGMA wal_autocheckpoint") == [(0,)]
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                other_program.execute("BEGIN IMMEDIATE")
            checkpoints.append(statement)
        return command(connection, statement)

    monkeypatch.setattr(driver, "command", watched)
    ana = open_store(path).user("ana")
    for _ in range(16):
        ana.session("chat").add(said("x" * 2**20), learn=False)
    assert Path(f"{path}-wal").stat().st_size < 2 * wal.LONGEST
    ana.erase()

    assert len(checkpoints) >= 4


def test_a_file_of_another_kind_is_refused_and_left_alone(path, open_store):
    Path(path).write_text("These are somebody's notes.\n" * 100)

    with pytest.raises(StorageUnavailable, match="not a SQLite database"):
        open_store(path)
    assert Path(path).read_text() == "These are somebody's notes.\n" * 100


def test_the_file_and_its_log_are_private(path, open_store, tmp_path):
    open_store(path).user("ana").remember("Likes tea")

    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["memory.db", "memory.db-wal", "memory.db-shm"], 0o600)

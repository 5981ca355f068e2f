"""A PostgreSQL of the tests' own, which they stop, crash and cut off."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.faults import actors
from tests.faults.cutting_proxy import CuttingProxy
from tests.faults.intact import assert_indexed, assert_intact, count, notes, said, say_each, transcript
from tests.support.databases import execute, fresh_database
from tests.support.processes import finish
from tests.support.services import PgBouncer, wait_until
from tiered_memory import NotFound, StorageUnavailable


@pytest.fixture
def server(own_postgres):
    return own_postgres


@pytest.fixture
def url(server):
    with fresh_database(server.url) as url:
        yield url


@pytest.fixture
def proxy(server, url):
    with CuttingProxy(server.port) as proxy:
        proxy.url = url.replace(f":{server.port}/", f":{proxy.port}/")
        yield proxy


def test_the_call_after_a_restart_reconnects(server, url, open_store):
    memory = open_store(url)
    chat = memory.user("ana").session("chat")
    with ThreadPoolExecutor(4) as pool:  # leaves several connections in the pool
        list(pool.map(lambda name: say_each(chat, notes(name, 3)), "abcd"))

    server.restart()
    chat.add(said("note afterwards"))
    server.restart()

    assert chat.context().messages[-1].text == "note afterwards"
    assert_intact(memory, url, ["note afterwards"], *(notes(name, 3) for name in "abcd"))


def test_an_outage_raises_shows_in_health_and_is_survived_by_the_worker(server, url, open_store, clock):
    memory = open_store(url.replace("postgres@", "postgres:secret@"), worker=True)
    chat = memory.user("ana").session("chat")
    chat.add(said("note ax0"))

    server.stop()
    try:
        with pytest.raises(StorageUnavailable, match="Nothing of this call was written") as error:
            chat.add(said("note refused"))
        with pytest.raises(StorageUnavailable):
            chat.context("note")
        health = memory.health()
    finally:
        server.start()

    assert not health.ok and any(check.fix for check in health.checks)
    assert "secret" not in f"{error.value} {health}"
    clock.advance(minutes=10)  # ends the lease of a job that the outage interrupted
    chat.add(said("note ax1"))
    wait_until(lambda: count(url, "tm_vectors") >= 2)
    assert_intact(memory, url, notes("a", 2))


def test_a_crash_under_live_writers_loses_nothing(server, url, open_store, clock):
    memory = open_store(url, worker=True)
    chat = memory.user("ana").session("chat")
    recovered = threading.Event()

    def write(name):
        acknowledged, after_recovery = [], 0
        while after_recovery < 3:
            [text] = notes(name, 1, len(acknowledged))
            try:
                chat.add(said(text) | {"id": text})  # with an id, trying again is always safe
            except StorageUnavailable:
                time.sleep(0.05)
            else:
                acknowledged.append(text)
                after_recovery += recovered.is_set()
        return acknowledged

    with ThreadPoolExecutor(4) as pool:
        writers = pool.map(write, "abcd")
        try:
            wait_until(lambda: len(transcript(memory)) > 20)
            server.crash()
            server.start()
        finally:
            recovered.set()

    clock.advance(minutes=10)
    assert_intact(memory, url, *writers)


@pytest.mark.parametrize("cuts", [["before"], ["after"], ["after", "after"], ["before", "after"]], ids="+".join)
def test_a_connection_cut_at_commit_writes_once(url, proxy, open_store, cuts):
    memory = open_store(proxy.url)
    ana = memory.user("ana")

    for text in notes("a", 3):
        proxy.cuts.extend(cuts)
        assert [message.text for message in ana.session("chat").add(said(text))] == [text]
        assert not proxy.cuts
    proxy.cuts.extend(cuts)
    kept = ana.remember("Lives in Porto", key="city")

    assert [value.id for value in ana.history("city")] == [kept.id]
    assert_intact(memory, url, notes("a", 3))


@pytest.mark.parametrize("size", [1, 10])
def test_a_connection_cut_at_any_point_of_a_write_writes_once(url, proxy, open_store, size, caplog):
    memory = open_store(proxy.url)
    proxy.marker = b""
    written = []

    for packets_before in range(100):
        proxy.cuts.extend([None] * packets_before + ["before"])
        written += notes("a", size, len(written))
        memory.user("ana").session("chat").add([said(text) for text in written[-size:]])
        if proxy.cuts:  # the write was over before the cut
            break
    proxy.cuts.clear()

    assert packets_before >= 2
    assert "note" not in caplog.text
    assert_intact(memory, url, written)


@pytest.mark.parametrize("commits_before", range(4))
def test_a_connection_cut_at_a_workers_commit_does_its_job_once(url, proxy, open_store, commits_before):
    memory = open_store(proxy.url)
    memory.user("ana").session("chat").add(said("I live in Porto"))
    proxy.cuts.extend([None] * commits_before + ["after"])

    assert_indexed(memory, url)

    assert not proxy.cuts
    assert [len(value.sources) for value in memory.user("ana").history("city")] == [1]


def test_a_cut_at_the_commit_of_a_forget_or_an_erase_is_no_error(url, proxy, open_store):
    memory = open_store(proxy.url)
    ana = memory.user("ana")
    kept, forgotten = ana.remember("Likes tea"), ana.remember("Likes coffee")

    proxy.cuts.append("after")
    ana.forget(forgotten.id)
    assert [value.id for value in ana.memories()] == [kept.id]

    proxy.cuts.append("after")
    ana.erase()
    assert not proxy.cuts
    assert memory.users() == []


def test_an_unknown_outcome_is_not_reported_as_nothing_written(server, url, proxy, open_store):
    chat = open_store(proxy.url).user("ana").session("chat")
    message = said("note ax0") | {"id": "first"}
    proxy.cuts.append("after")
    proxy.after_cut = server.stop

    try:
        with pytest.raises(StorageUnavailable, match="may have gone through"):
            chat.add(message)
    finally:
        server.start()

    assert chat.add(message) == []
    assert_intact(open_store(url), url, notes("a", 1))


def test_a_stuck_transaction_holds_up_its_own_user_for_a_bounded_time(url, open_store):
    memory = open_store(f"{url}?timeout=0.3")
    chat = memory.user("ana").session("chat")
    chat.add(said("note ax0"))

    with psycopg.connect(url) as stuck:
        stuck.execute("UPDATE tm_users SET revision = revision")
        with pytest.raises(StorageUnavailable, match="pg_stat_activity"):
            chat.add(said("note refused"))
        memory.user("ben").session("chat").add(said("note bx0"))
        assert chat.context("note").messages

    assert_intact(memory, url, notes("a", 1))


def test_a_server_that_accepts_and_never_answers_is_given_up_on(server, url, open_store, monkeypatch):
    monkeypatch.setattr("tiered_memory.storage.connect._GRACE_SECONDS", 0)
    reader, writer = (open_store(f"{url}?timeout=1&connect_timeout=2") for _ in range(2))
    chat = writer.user("ana").session("chat")

    with ThreadPoolExecutor() as pool, server.frozen():
        calls = [
            pool.submit(transcript, reader),
            pool.submit(chat.add, said("note refused")),
            pool.submit(open_store, f"{url}?connect_timeout=2"),
        ]
        errors = [call.exception(30) for call in calls]

    assert all(isinstance(error, StorageUnavailable) for error in errors)
    assert "no answer for 1 s" in str(errors[0])
    assert "Nothing of this call was written" in str(errors[1])
    chat.add(said("note ax0"))
    assert_intact(open_store(url), url, notes("a", 1))


@pytest.mark.parametrize(
    ("table", "state", "cure"),
    [("sessions", "53100", "disk is full"), ("chunks", "53200", "out of memory"), ("audit", "XX001", "XX001")],
)
def test_an_error_among_statements_sent_together_keeps_its_cause(url, open_store, caplog, table, state, cure):
    memory = open_store(url)
    chat = memory.user("ana").session("chat")
    execute(
        url,
        f"CREATE FUNCTION fail() RETURNS trigger AS $$ BEGIN RAISE 'the cause' USING ERRCODE = '{state}'; END $$ "
        f"LANGUAGE plpgsql; CREATE TRIGGER fail BEFORE INSERT ON tm_{table} FOR EACH ROW EXECUTE FUNCTION fail()",
    )

    for size in (1, 1, 1, 300):
        with pytest.raises(StorageUnavailable, match=f"the cause. Nothing of this call was written. .*{cure}"):
            chat.add([said(text) for text in notes("refused", size)])
    execute(url, "DROP FUNCTION fail CASCADE")
    say_each(chat, notes("a", 4))

    assert "note" not in caplog.text
    assert_intact(memory, url, notes("a", 4))


@pytest.mark.parametrize(("limit", "value"), [("_PLAN_SECONDS", 0), ("_MOST_PREPARED", 3)])
def test_plans_and_prepared_statements_are_dropped_unnoticed(url, open_store, monkeypatch, limit, value):
    monkeypatch.setattr(f"tiered_memory.storage.postgres.{limit}", value)
    memory = open_store(f"{url}?options=-cdefault_transaction_isolation%3Dserializable")

    say_each(memory.user("ana").session("chat"), notes("a", 5))

    assert_intact(memory, url, notes("a", 5))


def test_pgvector_outside_the_search_path_names_its_fix(url, open_store):
    execute(url, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")

    with pytest.raises(StorageUnavailable, match="search_path"):
        open_store(url)
    assert open_store(f"{url}?options=-csearch_path%3Dpublic,extensions").health().ok


def test_a_server_without_pgvector_names_the_package(url, open_store):
    # The server has pgvector, so a view that comes first in the search path hides it.
    execute(url, "CREATE VIEW pg_available_extensions AS SELECT * FROM pg_available_extensions WHERE name <> 'vector'")

    with pytest.raises(StorageUnavailable, match="postgresql-<version>-pgvector"):
        open_store(f"{url}?options=-csearch_path%3Dpublic,pg_catalog")


def test_each_missing_privilege_names_its_fix(url, open_store):
    execute(url, "CREATE ROLE application LOGIN")
    limited = url.replace("postgres@", "application@")

    with pytest.raises(StorageUnavailable, match="CREATE EXTENSION vector"):
        open_store(limited)
    execute(url, "CREATE EXTENSION vector")
    with pytest.raises(StorageUnavailable, match="GRANT"):
        open_store(limited)

    open_store(url)
    execute(url, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO application")
    memory = open_store(limited, migrate=False)
    say_each(memory.user("ana").session("chat"), notes("a", 2))
    assert_intact(memory, url, notes("a", 2))


def test_pgbouncer_in_transaction_mode_serves_migration_writers_and_workers(server, url, open_store):
    with PgBouncer(server) as bouncer:
        pooled = bouncer.url(url.rpartition("/")[2])
        with actors.at_once(
            actors.open_and_write_on_two_threads, {"url": pooled, "redis_url": None}, "pqr"
        ) as processes:
            assert len({finish(process) for process in processes}) == 1

        memory = open_store(pooled)
        assert_intact(memory, url, *(notes(name + thread, 15) for name in "pqr" for thread in "ab"))
        bouncer.restart()
        memory.user("ana").erase()
        assert count(url, "tm_messages") == 0


def test_a_write_that_fails_half_way_leaves_its_connection_usable(url, open_store):
    memory = open_store(url)
    ana = memory.user("ana")
    with pytest.raises(NotFound):
        ana.correct("mem_unknown", "Lives in Graz")
    execute(url, "ALTER TABLE tm_messages ADD CONSTRAINT refuse CHECK (role <> 'user')")
    with pytest.raises(StorageUnavailable, match="Nothing of this call was written"):
        ana.session("s").add({"role": "user", "content": "refused"})
    execute(url, "ALTER TABLE tm_messages DROP CONSTRAINT refuse")

    ana.session("s").add({"role": "user", "content": "taken"})

    assert [message.text for message in ana.session("s").messages()] == ["taken"]


def test_a_user_whom_the_statistics_have_not_seen_is_still_read_by_key(url, open_store):
    def load(user):
        memory = open_store(url)
        memory.user(user).session("s").add([said(text) for text in notes(user, 1000)])
        assert memory.flush()
        memory.close()

    def entries_read():
        others = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        wait_until(lambda: not execute(url, others))  # a server process reports its counts as it ends
        return execute(url, "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes")[0][0]

    load("a")
    load("b")
    execute(url, "ANALYZE")
    before = entries_read()
    load("c")

    assert 1000 < entries_read() - before < 30 * 1000

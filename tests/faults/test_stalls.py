"""One user's lock, a backup or a slow model holds up nobody else, and piles up no threads."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from tests.faults.intact import count, notes, query, said, transcript
from tests.support.databases import locked
from tests.support.misbehaving import MoodyEmbedder
from tests.support.services import wait_until
from tiered_memory import InvalidInput, Policy
from tiered_memory.concurrency.twins import THREADS
from tiered_memory.storage import jobs

SOON = 15  # half of the time for which a write waits for a lock


def on_postgres(test):
    return pytest.mark.parametrize("store_args", ["postgres"], indirect=True)(test)


@on_postgres
def test_many_writes_that_wait_for_one_user_leave_the_others_served(store_args, memory):
    ana, ben = (memory.user(name).session("chat") for name in ("ana", "ben"))
    ana.add(said("note first"))

    with ThreadPoolExecutor(41) as pool, locked(store_args["url"]):
        waiting = [pool.submit(ana.add, said(text)) for text in notes("a", 40)]
        wait_until(lambda: sum(call.running() for call in waiting) == 40)
        served = pool.submit(lambda: (ben.add(said("note bx0")), ben.context(), ana.context())).result(SOON)
        assert not any(call.done() for call in waiting)

    assert [context.messages[-1].text for context in served[1:]] == ["note bx0", "note first"]
    assert len(transcript(memory)) == 41


@on_postgres
@pytest.mark.parametrize("table", ["tm_users", "tm_jobs"])
def test_the_worker_passes_a_locked_user_and_comes_back(store_args, open_memory, table):
    memory = open_memory()
    memory.user("ana").session("chat").add(said("I live in Porto"))

    with locked(store_args["url"], table):
        memory.user("ben").session("chat").add(said("I live in Graz"))
        open_memory(worker=True)
        wait_until(lambda: memory.user("ben").facts() and count(store_args["url"], "tm_vectors"), timeout=SOON)

    assert wait_until(memory.user("ana").facts, timeout=SOON)["city"].value == "Porto"


async def test_async_reads_pass_any_number_of_waiting_writes(store_args, memory):
    chats = [memory.user(f"user{number}").session("chat") for number in range(THREADS + 10)]
    for chat in chats:
        chat.add(said("note first"))

    with locked(store_args["url"]):
        waiting = [asyncio.create_task(chat.aadd(said("note second"))) for chat in chats]
        await asyncio.sleep(0.1)
        context = await asyncio.wait_for(chats[0].acontext(), SOON)
        assert not any(call.done() for call in waiting)

    assert context.messages[-1].text == "note first"
    assert all(await asyncio.gather(*waiting))


@pytest.mark.parametrize("call", ["update", "would_forget"])
async def test_async_reads_pass_the_other_calls_that_wait_for_a_lock(store_args, memory, call):
    ana = memory.user("ana")
    chat = ana.session("chat")
    chat.add(said("note first"))
    known = ana.remember("Keeps bees")
    calls = {"update": lambda: chat.aupdate(title="Bees"), "would_forget": lambda: ana.browse().awould_forget(known.id)}

    with locked(store_args["url"]):
        waiting = [asyncio.create_task(calls[call]()) for _ in range(THREADS + 10)]
        await asyncio.sleep(0.1)
        context = await asyncio.wait_for(chat.acontext(), SOON)
        assert not any(each.done() for each in waiting)

    assert context.messages[-1].text == "note first"
    await asyncio.gather(*waiting)


async def test_calls_that_time_out_in_a_stall_take_few_threads_and_are_not_written_later(store_args, memory):
    chat = memory.user("ana").session("chat")
    chat.add(said("note first"))
    threads = threading.active_count()

    with locked(store_args["url"]):
        for wave in "abc":
            calls = [asyncio.wait_for(chat.aadd(said(text)), 0.05) for text in notes(wave, 100)]
            outcomes = await asyncio.gather(*calls, return_exceptions=True)
            assert all(isinstance(outcome, TimeoutError) for outcome in outcomes)
        assert threading.active_count() - threads <= 2

    await chat.aadd(said("note last"))
    assert set(transcript(memory)) <= {"note first", *notes("a", 2), "note last"}  # those two had begun


def test_an_erase_during_a_backup_holds_up_no_writer_and_is_finished_after_it(tmp_path, open_store, caplog):
    path = str(tmp_path / "memory.db")
    memory = open_store(path)
    memory.user("ana").session("chat").add(said("note zanzibar"))

    with ThreadPoolExecutor(2) as pool, closing(sqlite3.connect(path, isolation_level=None)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM tm_messages").fetchall()
        pool.submit(memory.user("ana").erase).result(SOON)
        pool.submit(open_store(path).user("ben").session("chat").add, said("note bx0")).result(SOON)
        assert "backup" in caplog.text

    memory.user("ben").session("chat").add(said("note bx1"))
    assert b"zanzibar" not in Path(f"{path}-wal").read_bytes()
    assert query(path, "SELECT user_id FROM tm_users") == [("ben",)]


@pytest.fixture
def hung_embedder():
    embedder = MoodyEmbedder()
    embedder.fault = "hangs"
    yield embedder
    embedder.recover()


def test_a_hung_embedder_holds_up_nobodys_learning(open_memory, hung_embedder):
    memory = open_memory(embedder=hung_embedder, worker=True, policy=Policy(catch_up=timedelta(0)))

    for name, city in [("ana", "Porto"), ("ben", "Graz"), ("ana", "Lima")]:
        memory.user(name).session("chat").add(said(f"I moved to {city}"))
        wait_until(lambda: city in str(memory.user(name).facts()), timeout=SOON)  # noqa: B023
    hung_embedder.recover()


@pytest.mark.parametrize(("seconds", "most_looks"), [(0, 0), (0.4, 5)])
def test_a_context_waits_for_a_slow_embedder_once_and_without_polling(
    tmp_path, open_store, hung_embedder, monkeypatch, seconds, most_looks
):
    looks, look = [], jobs.untried
    monkeypatch.setattr(jobs, "untried", lambda *arguments: looks.append(1) or look(*arguments))
    policy = Policy(catch_up=timedelta(seconds=seconds), learn=False)
    ana = open_store(tmp_path / "memory.db", embedder=hung_embedder, worker=True, policy=policy).user("ana")
    ana.session("monday").add(said("The kayak is red"))

    began = time.monotonic()
    assert ana.session("friday").context("What colour is the kayak?").hits
    assert time.monotonic() - began >= seconds
    assert len(looks) <= most_looks

    looks.clear()
    ana.session("friday").context("And the paddle?")
    assert not looks
    hung_embedder.recover()


def test_a_context_waits_no_longer_than_the_work_takes(open_memory):
    ana = open_memory(worker=True, policy=Policy(catch_up=timedelta(hours=1))).user("ana")
    ana.session("monday").add(said("I live in Porto"))

    assert "city" in ana.session("friday").context("Any tips for the weekend?").facts


@pytest.mark.parametrize("wrong", [1, None, timedelta(seconds=-1)])
def test_the_wait_must_be_a_span_of_time(wrong):
    with pytest.raises(InvalidInput, match="catch_up"):
        Policy(catch_up=wrong)

"""Threads and event loops on one open store."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.intact import assert_indexed, assert_intact, notes, said, say_each, transcript
from tests.support.services import wait_until
from tiered_memory import Policy


def test_32_concurrent_users_are_served_beside_the_worker(store_args, open_memory):
    memory = open_memory(worker=True)

    def converse(user):
        chat = memory.user(user).session("chat")
        for text in notes(user, 3):
            chat.add(said(text))
            assert chat.context().messages[-1].text == text
        return transcript(memory, user)

    users = [f"user{number}" for number in range(32)]
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(converse, users)) == [notes(user, 3) for user in users]
    assert_indexed(memory, store_args["url"])


def test_eight_threads_open_a_new_store_at_once(store_args, open_memory):
    together = threading.Barrier(8)

    def open_and_write(name):
        together.wait()
        memory = open_memory()
        say_each(memory.user("ana").session("chat"), notes(name, 3))
        return memory.id

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(open_and_write, "abcdefgh"))) == 1
    assert_intact(open_memory(), store_args["url"], *(notes(name, 3) for name in "abcdefgh"))


def test_eight_workers_make_one_fact_of_one_statement(store_args, open_memory):
    workers = [open_memory() for _ in range(8)]
    workers[0].user("ana").session("chat").add(said("I live in Porto"))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda memory: memory.flush(timeout=60), workers))

    assert [len(value.sources) for value in workers[0].user("ana").history("city")] == [1]
    assert_indexed(workers[0], store_args["url"])


def test_one_store_serves_two_event_loops_and_sync_calls_inside_them(store_args, memory):
    chat = memory.user("ana").session("chat")

    async def turn(first, second):
        await chat.aadd(said(first))
        chat.add(said(second))
        assert (await chat.acontext()).messages[-1].text == second

    asyncio.run(turn(*notes("a", 2)))
    asyncio.run(turn(*notes("a", 2, 2)))

    assert_intact(memory, store_args["url"], notes("a", 4))


async def test_a_call_cancelled_in_the_middle_is_written_whole(store_args, open_memory):
    entered, released = threading.Event(), threading.Event()

    def hold_the_second(text):
        if text == "note ax1":
            entered.set()
            released.wait(60)
        return text

    memory = open_memory(policy=Policy(redact=hold_the_second))
    chat = memory.user("ana").session("chat")
    call = asyncio.create_task(chat.aadd([said(text) for text in notes("a", 3)]))
    await asyncio.to_thread(entered.wait)

    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    released.set()

    assert wait_until(lambda: transcript(memory)) == notes("a", 3)
    await chat.aadd(said("note ax3"))
    assert_intact(memory, store_args["url"], notes("a", 4))


async def test_many_cancelled_calls_leak_no_connection(store_args, memory):
    chat = memory.user("ana").session("chat")
    await chat.aadd(said("note ax0"))

    for _ in range(40):
        call = asyncio.create_task(chat.acontext("note"))
        await asyncio.sleep(0.001)
        call.cancel()

    await chat.aadd(said("note ax1"))
    assert_intact(memory, store_args["url"], notes("a", 2))

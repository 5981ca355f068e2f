"""What a turn costs on PostgreSQL, counted on the wire."""

import threading
from itertools import count

import pytest

from tests.faults.cutting_proxy import CuttingProxy
from tests.faults.intact import said
from tests.support.databases import fresh_database
from tests.support.services import wait_until
from tiered_memory import Policy
from tiered_memory.storage.redis_cache import RedisCache

WARMING = 4


@pytest.fixture
def proxy(own_postgres):
    with fresh_database(own_postgres.url) as url, CuttingProxy(own_postgres.port) as proxy:
        proxy.direct_url = url
        proxy.url = url.replace(f":{own_postgres.port}/", f":{proxy.port}/")
        yield proxy


def trips(proxy, call, *arguments):
    before = proxy.round_trips
    call(*arguments)
    return proxy.round_trips - before


def exchange(number, *, with_ids=False):
    question = said(f"What colour is the kayak in shed {number}?")
    answer = {"role": "assistant", "content": f"The kayak in shed {number} is red."}
    return [question | {"id": f"q{number}"}, answer | {"id": f"a{number}"}] if with_ids else [question, answer]


def old_friend(memory):
    ana = memory.user("ana")
    ana.session("earlier").add([said("I live in Porto"), said("I keep a green kayak in the shed")])
    assert memory.flush()
    return ana.session("chat")


@pytest.mark.parametrize("with_redis", [False, True])
@pytest.mark.parametrize("with_ids", [False, True])
def test_a_warm_context_and_an_add_take_two_round_trips_each(proxy, open_store, redis_url, with_redis, with_ids):
    memory = open_store(proxy.url, redis_url=redis_url if with_redis else None)
    chat = old_friend(memory)
    counts = []

    for number in range(WARMING + 12):  # far enough for turns to leave the window
        turn = exchange(number, with_ids=with_ids)
        counts.append((trips(proxy, chat.context, turn[0]["content"]), trips(proxy, chat.add, turn)))
        assert memory.flush()

    assert set(counts[WARMING:]) == {(2, 2)}
    assert chat.context("What colour is my kayak?").hits


def test_a_turn_with_its_background_work_takes_at_most_twelve(proxy, open_store, monkeypatch):
    monkeypatch.setattr("tiered_memory.worker.threads._POLL_SECONDS", 600)  # what goes by time is no turn's cost
    monkeypatch.setattr("tiered_memory.worker.threads._HELP_AFTER_SECONDS", 600)  # nor is a slow test machine
    monkeypatch.setattr("tiered_memory.worker.steps._EMBEDDER_SECONDS", 600)
    watcher = open_store(proxy.direct_url)
    old_friend(watcher)
    chat = open_store(proxy.url, worker=True).user("ana").session("chat")
    numbers = count()

    def turn():
        messages = exchange(next(numbers))
        chat.context(messages[0]["content"])
        chat.add(messages)
        wait_until(lambda: not watcher.health().backlog)

    counts = [trips(proxy, turn) for _ in range(WARMING + 18)][WARMING:]  # with two updates of the summary

    assert sum(counts) <= 12 * len(counts)
    assert min(counts) == 8


def test_masking_and_redis_wait_for_no_lock_and_hold_none(open_store, tmp_path, redis_url, monkeypatch):
    memory = open_store(tmp_path / "memory.db", redis_url=redis_url, policy=Policy(learn=False))
    chat = memory.user("ana").session("chat")
    chat.add(said("note first"))
    others_got_through = []

    def after_another_write(function):
        def call(*arguments, **keywords):
            other = threading.Thread(target=chat.set_goal, args=(None,))
            other.start()
            other.join(5)
            others_got_through.append(not other.is_alive())
            return function(*arguments, **keywords)

        return call

    monkeypatch.setattr(RedisCache, "prepend", after_another_write(RedisCache.prepend))
    monkeypatch.setattr("tiered_memory.runtime.store.mask_secrets", after_another_write(str))
    chat.add(said("note second"))

    assert others_got_through == [True, True]


def test_a_search_that_meets_an_ended_instruction_reads_it_only_once(proxy, open_store):
    memory = open_store(proxy.url)
    ana = memory.user("ana")
    for text in ("Always answer in French.", "Stop answering in French."):
        ana.session(text).add(said(text))
        assert memory.flush()
    ana.recall("Portuguese")

    assert [trips(proxy, ana.recall, "answer in French") for _ in range(3)] == [3, 2, 2]

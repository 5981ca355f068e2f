"""A fail-over or a restore loses the last writes, and another process writes on. Warm caches must notice."""

import sqlite3
from contextlib import closing

import pytest

from tests.faults.intact import said
from tests.support.databases import execute
from tests.support.services import Postgres, Replica, wait_until


def say(memory, *texts):
    for text in texts:
        memory.user("ana").session("chat").add(said(text))
        assert memory.flush()


def answers(memory):
    ana = memory.user("ana")
    context = ana.session("chat").context("Where do I live?")
    return {
        "window": [message.text for message in context.messages],
        "facts": {key: fact.value for key, fact in ana.facts().items()},
        "hits": {word: [hit.text for hit in ana.recall(word)] for word in ("Porto", "Graz", "kayak", "violin")},
    }


def assert_follows_the_new_history(warm, fresh):
    assert answers(warm) == answers(fresh)
    assert answers(warm)["facts"]["city"] == "Graz"
    assert not any("Porto" in text or "kayak" in text for hits in answers(warm)["hits"].values() for text in hits)


@pytest.mark.parametrize("more", [[], ["The violin is old"], ["The violin is old", "The violin is loud"]], ids=len)
def test_a_file_put_back_to_an_earlier_state_is_noticed(tmp_path, open_store, more):
    path = str(tmp_path / "memory.db")
    warm = open_store(path)
    say(warm, "The garden needs water")
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as earlier:
        live.backup(earlier)
        say(warm, "I live in Porto", "The kayak is red")
        assert answers(warm)["facts"]["city"] == "Porto"
        earlier.backup(live)

    say(open_store(path), "I live in Graz", *more)

    assert_follows_the_new_history(warm, open_store(path))


def test_a_fail_over_to_a_lagging_replica_is_noticed(open_store, redis_url):
    with Postgres() as primary, Replica(primary) as replica:
        warm = open_store(primary.url, redis_url=redis_url)
        say(warm, "The garden needs water")
        [(written,)] = execute(primary.url, "SELECT pg_current_wal_lsn()::text")
        wait_until(lambda: execute(replica.url, f"SELECT pg_last_wal_replay_lsn() >= '{written}'")[0][0])
        replica.stop()
        say(warm, "I live in Porto", "The kayak is red")
        assert answers(warm)["facts"]["city"] == "Porto"

        replica.take_over()
        say(open_store(primary.url, redis_url=redis_url), "I live in Graz", "The violin is old")

        assert_follows_the_new_history(warm, open_store(primary.url))

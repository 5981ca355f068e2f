"""The cache by itself, on a Redis that the test may break."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
import redis

from tests.support.services import Redis, wait_until
from tiered_memory.errors import InvalidInput
from tiered_memory.storage import redis_cache
from tiered_memory.storage.redis_cache import RedisCache

HOUR = timedelta(hours=1)


@pytest.fixture
def server():
    with Redis() as server:
        yield server


@pytest.fixture
def cache(server):
    with closing(RedisCache(server.url, "store")) as cache:
        yield cache


def test_a_purge_drops_one_owner_of_one_store_without_scanning(server, cache):
    owners = ["a", "a:b", "a}", "{a}", "a*", "", "安娜"]
    for owner in owners:
        cache.put(owner, "window", owner.encode() + b"\0", HOUR)
    for number in range(600):
        cache.put("a", f"vector:{number}", b"gone", HOUR)
    with closing(RedisCache(server.url, "other")) as other:
        other.put("a", "window", b"kept", HOUR)

        cache.purge("a")

        assert other.get("a", "window") == b"kept"
    assert not {"cmdstat_scan", "cmdstat_keys"} & set(server.client.info("commandstats"))
    assert [cache.get(owner, "window") for owner in owners] == [None, *(o.encode() + b"\0" for o in owners[1:])]
    assert server.client.keys("*store:{a}*") == []


def test_every_key_expires_and_use_renews_it(server, cache):
    cache.put("a", "window", b"value", timedelta(minutes=1))
    assert [0 < server.client.ttl(key) <= 60 for key in server.client.scan_iter()] == [True, True]

    assert cache.get("a", "window", renew=HOUR) == b"value"

    assert [server.client.ttl(key) > 3000 for key in server.client.scan_iter()] == [True, True]


def test_an_entry_that_a_purge_could_not_find_is_not_served(server, cache):
    cache.put("a", "window", b"value", HOUR)
    server.client.delete("tiered-memory:store:{a}")  # as eviction would

    cache.purge("a")

    assert cache.get("a", "window") is None
    assert server.client.keys() == []


def test_a_purge_during_an_outage_happens_when_redis_returns(server, cache):
    cache.put("a", "window", b"value", HOUR)
    server.client.save()
    server.stop()

    cache.purge("a")
    assert cache.problem and not cache.check().ok and cache.check().fix
    server.start()

    wait_until(lambda: cache.problem is None)
    assert server.client.keys("*{a}*") == []


def test_a_frozen_redis_gets_one_request_and_is_then_skipped(server, cache, caplog):
    cache.put("a", "window", b"value", HOUR)

    with server.frozen():
        assert cache.get("a", "window") is None
        for number in range(50):
            cache.put("a", f"skipped:{number}", b"value", HOUR)

    wait_until(lambda: cache.get("a", "window") == b"value")
    assert server.client.keys("*skipped*") == []
    assert len(caplog.records) == 1


def test_a_full_redis_is_reported(server, cache):
    server.client.config_set("maxmemory", 1)

    cache.put("a", "window", b"value", HOUR)

    assert cache.problem and not cache.check().ok


def test_a_wrong_password_is_reported_and_not_shown(caplog):
    with Redis("--requirepass", "right") as server:
        with closing(RedisCache(server.url.replace("//", "//:secret@"), "store")) as cache:
            check = cache.check()
        with closing(RedisCache(server.url.replace("//", "//:right@"), "store")) as cache:
            assert cache.check().ok

    assert "Authentication" in check.detail
    assert "secret" not in f"{check} {caplog.text}"


def test_a_unix_socket_works():
    with Redis("--unixsocket", "redis.sock") as server:
        with closing(RedisCache(f"unix://{server.folder}/redis.sock", "store")) as cache:
            cache.put("a", "window", b"value", HOUR)
        assert redis.Redis.from_url(server.url).get("tiered-memory:store:{a}:window") == b"value"


@pytest.mark.parametrize("url", ["", "localhost:6379", "http://localhost", "redis://:secret@localhost:port", 6379])
def test_a_wrong_url_is_refused_without_quoting_it(url):
    with pytest.raises(InvalidInput, match="redis://localhost:6379/0") as error:
        RedisCache(url, "store")
    assert "secret" not in str(error.value)


def test_threads_that_connect_at_once_keep_their_connections(server, cache, monkeypatch):
    connect, all_connected = redis_cache._connect, threading.Barrier(4)

    def together(url):
        client = connect(url)
        all_connected.wait(10)
        return client

    monkeypatch.setattr(redis_cache, "_connect", together)
    monkeypatch.setattr(redis_cache, "TIMEOUT", 10)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: cache.put("a", name, b"value", HOUR), "abcd"))
    gc.collect()

    assert len({id(each.connection_pool) for each in cache._link().connected}) == 1
    assert [cache.get("a", name) for name in "abcd"] == [b"value"] * 4
    assert cache.problem is None

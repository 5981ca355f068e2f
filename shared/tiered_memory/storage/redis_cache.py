"""An optional cache in Redis or Redis Cluster. Losing it loses nothing, so no failure of it is ever raised."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from tiered_memory.concurrency.breaker import Breaker
from tiered_memory.concurrency.deadline import Overdue, Runner
from tiered_memory.concurrency.forks import PerProcess
from tiered_memory.errors import InvalidInput, require
from tiered_memory.types import Check

T = TypeVar("T")
log = logging.getLogger("tiered_memory.cache")

TIMEOUT = 0.5
LARGEST = 2**20
_PROBE_TIMEOUT = 2.0
_PURGE_BATCH = 500
_MEANWHILE = "Meanwhile the database serves every read, and nothing is lost."
RIGHTS = "~tiered-memory:* +eval +time +get +set +unlink +pttl +pexpire +zadd +zrange +zrem +zscore +zremrangebyscore"
_MORE_RIGHTS = "+select for a database other than 0, and +cluster|keyslot +cluster|slots +command on a cluster"
_REFUSED = re.compile(r"no permissions|ACL failure|can't (run|access)", re.IGNORECASE)

# Each owner has an index of its keys, scored by their expiry, so that a purge needs no SCAN. KEYS: entry, index.
_KEEP = """
local now, ttl = redis.call('TIME')[1] * 1000, tonumber(ARGV[1])
redis.call('ZADD', KEYS[2], now + ttl + 1000, KEYS[1])
if redis.call('PTTL', KEYS[2]) < ttl then redis.call('PEXPIRE', KEYS[2], ARGV[1]) end
"""
_PUT = f"""{_KEEP}
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, now)
"""
# ARGV: the expiry, the new first lines, the first line that they replace, and the most lines to keep after it.
_PREPEND = f"""
local old = redis.call('GET', KEYS[1])
if not old or string.sub(old, 1, #ARGV[3]) ~= ARGV[3] or not redis.call('ZSCORE', KEYS[2], KEYS[1]) then return end
local stop = #ARGV[3]
for _ = 1, tonumber(ARGV[4]) do stop = string.find(old, '\\n', stop + 1, true) or stop end
local new = ARGV[2] .. string.sub(old, #ARGV[3] + 1, stop)
if #new > {LARGEST} then return end
{_KEEP}
redis.call('SET', KEYS[1], new, 'PX', ARGV[1])
"""
# An entry whose index was evicted may have missed a purge, so it is dropped instead of served.
_GET = f"""
local value = redis.call('GET', KEYS[1])
if not value then return false end
if not redis.call('ZSCORE', KEYS[2], KEYS[1]) then redis.call('UNLINK', KEYS[1]) return false end
if ARGV[1] == '0' then return value end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
{_KEEP}
return value
"""


class _Link:
    """One process's connections, and its thread that waits for Redis to return."""

    def __init__(self) -> None:
        self.client: Any = None
        self.connected: list[Any] = []
        """Idle clients with one open connection each, to a server that is no cluster."""
        self.lock = threading.Lock()
        self.watcher: threading.Thread | None = None
        self.closed = threading.Event()


class RedisCache:
    """A failure costs one short timeout. Then requests skip Redis, and a background thread probes it."""

    def __init__(self, url: str, store_id: str) -> None:
        check_url(url)
        self._url = url
        self._prefix = f"tiered-memory:{quote(store_id, safe='')}"
        self._breaker = Breaker(cool_down=0.25, longest=5)
        self._runner = Runner("redis")
        self._link = PerProcess(_Link)
        self._unpurged: set[str] = set()
        self._fix = ""

    @property
    def problem(self) -> str | None:
        """Why Redis is being skipped, or None."""
        return self._breaker.problem

    def get(self, owner: str, name: str, *, renew: timedelta | None = None) -> bytes | None:
        if owner in self._unpurged:
            self._watch()
            return None
        arguments = (*self._keys(owner, name), 0 if renew is None else _milliseconds(renew))
        value = self._request(lambda client: client.eval(_GET, 2, *arguments))
        return value if isinstance(value, bytes) else None

    def put(self, owner: str, name: str, value: bytes, ttl: timedelta) -> None:
        self._request(lambda client: client.eval(_PUT, 2, *self._keys(owner, name), _milliseconds(ttl), value))

    def prepend(self, owner: str, name: str, lines: bytes, ttl: timedelta, *, replacing: bytes, keep: int) -> None:
        """Put `lines` in place of an entry's first line, and keep `keep` of its others.

        Nothing happens unless that line is `replacing`, so this cannot undo a purge.
        """
        arguments = (*self._keys(owner, name), _milliseconds(ttl), lines, replacing, keep)
        self._request(lambda client: client.eval(_PREPEND, 2, *arguments))

    def purge(self, owner: str) -> None:
        """Drop all of an owner's entries: now, or when Redis returns."""
        if not self._request(lambda client: self._drop(client, owner)):
            self._unpurged.add(owner)
            self._watch()

    def check(self) -> Check:
        """Asks Redis, breaker or not."""
        if self._attempt(self._catch_up, TIMEOUT):
            self._recovered()
            return Check(name="cache", ok=True, detail="Redis answers")
        self._watch()
        return Check(
            name="cache", ok=False, detail=self.problem or "The Redis cache is closed", fix=self._fix or _cure(None)
        )

    def close(self) -> None:
        link = self._link()
        if self._unpurged and not link.closed.is_set() and not self._attempt(self._catch_up, TIMEOUT):
            log.warning("Redis is away, so the cached entries of %d users are left to expire.", len(self._unpurged))
        link.closed.set()
        self._runner.close()
        if (watcher := link.watcher) is not None:
            watcher.join(TIMEOUT)
        self._disconnect()

    def _keys(self, owner: str, name: str) -> tuple[str, str]:
        index = f"{self._prefix}:{{{quote(owner, safe='', errors='surrogatepass') or '%'}}}"
        return f"{index}:{name}", index

    def _drop(self, client: Any, owner: str) -> bool:
        index = self._keys(owner, "")[1]
        while keys := client.zrange(index, 0, _PURGE_BATCH - 1):
            client.eval(
                "redis.call('ZREM', KEYS[1], unpack(KEYS, 2)) redis.call('UNLINK', unpack(KEYS, 2))",
                len(keys) + 1,
                index,
                *keys,
            )
        return True

    def _catch_up(self, client: Any) -> bool:
        """The probe uses every command, because a Redis that is full, read-only or restricted still answers PING."""
        probe = self._keys("", "probe")
        client.eval(_PUT, 2, *probe, 1000, b"")
        client.eval(_GET, 2, *probe, 1000)
        self._drop(client, "")
        for owner in self._unpurged.copy():
            self._unpurged.discard(owner)  # first, so that a purge asked for meanwhile is kept
            try:
                self._drop(client, owner)
            except BaseException:
                self._unpurged.add(owner)
                raise
        return True

    def _request(self, command: Callable[[Any], T]) -> T | None:
        result = self._attempt(command, TIMEOUT) if self.problem is None else None
        if self.problem is not None:
            self._watch()
        return result

    def _attempt(self, command: Callable[[Any], T], timeout: float) -> T | None:
        try:
            return self._run(command, timeout)
        except Overdue:
            problem = f"Redis did not answer within {TIMEOUT:g} s"
            self._fix = _cure(None)
        except Exception as error:  # noqa: BLE001 - the cache boundary; its text can hold keys and addresses
            problem = f"Redis failed with {type(error).__name__}"
            self._fix = _cure(error)
        if not self._link().closed.is_set() and self._breaker.fail(problem):
            log.warning("%s, and is skipped until it recovers. %s", problem, self._fix)
        return None

    def _run(self, command: Callable[[Any], T], timeout: float) -> T:
        import redis  # here, so that a slow import is not taken for a slow server

        try:
            # On an open connection the socket's timeout is enough, which saves two changes of thread.
            with suppress(IndexError, redis.ConnectionError):  # none is idle, or the server has closed it
                return self._run_on(self._link().connected.pop(), command)
            # Connecting needs a deadline: that timeout misses DNS, and a cluster client spends one on each node.
            return self._runner.run(lambda: self._connect_and_run(command), timeout)
        except redis.TimeoutError:
            raise Overdue from None

    def _connect_and_run(self, command: Callable[[Any], T]) -> T:
        import redis

        client = self._client()
        return command(client) if isinstance(client, redis.RedisCluster) else self._run_on(client.client(), command)

    def _run_on(self, single: Any, command: Callable[[Any], T]) -> T:
        connected = self._link().connected  # the list is replaced on disconnecting, and this client dropped with it
        result = command(single)
        connected.append(single)
        return result

    def _client(self) -> Any:
        link = self._link()
        if (client := link.client) is None:
            new = _connect(self._url)
            with link.lock:  # the first one stays: a client that is replaced closes connections that are in use
                client = link.client = link.client or new
        return client

    def _disconnect(self) -> None:
        link = self._link()
        client, link.client = link.client, None
        link.connected = []
        if client is not None:
            with suppress(OSError):
                client.close()

    def _watch(self) -> None:
        link = self._link()
        with link.lock:
            if link.watcher is None and not link.closed.is_set():
                link.watcher = threading.Thread(target=self._wait_for_redis, name="tiered-memory-redis", daemon=True)
                link.watcher.start()

    def _wait_for_redis(self) -> None:
        link = self._link()
        while not link.closed.wait(0.1):
            if self._breaker.allow():
                if self.problem is not None:
                    self._disconnect()  # a new client also learns a cluster's new layout
                if self._attempt(self._catch_up, _PROBE_TIMEOUT):
                    self._recovered()
            with link.lock:
                if self.problem is None and not self._unpurged:
                    link.watcher = None
                    return

    def _recovered(self) -> None:
        if self._breaker.succeed():
            log.info("Redis answers again.")


def _cure(error: Exception | None) -> str:
    kind = type(error).__name__
    if kind.startswith("Authentication"):
        cure = "Correct the user and the password in redis_url."
    elif kind in ("NoPermissionError", "MovedError") or _REFUSED.search(str(error)):
        cure = f"Give the Redis user these rights: {RIGHTS}. Add {_MORE_RIGHTS}."
    elif kind == "OutOfMemoryError":
        cure = "Redis is full. Set its maxmemory-policy to allkeys-lru."
    elif kind == "ReadOnlyError":
        cure = "That Redis is a replica. Name the primary in redis_url."
    else:
        cure = "Start Redis, or correct redis_url."
    return f"{cure} {_MEANWHILE}"


def check_url(url: str) -> None:
    """Raise `InvalidInput` unless this URL can be used here. It does no I/O."""
    try:
        parts = urlsplit(url) if isinstance(url, str) and "://" in url else urlsplit("")
        usable = parts.scheme in ("redis", "rediss", "unix") and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInput(
            "redis_url is not a Redis address. Write it like redis://localhost:6379/0, rediss://HOST:PORT "
            "or unix:///PATH. For a cluster, name any one node."
        )
    require("redis", feature="redis_url", extra="redis")


def _connect(url: str) -> Any:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    options: dict[str, Any] = {
        "socket_timeout": TIMEOUT,
        "socket_connect_timeout": TIMEOUT,
        "retry": Retry(NoBackoff(), 0),
        "max_connections": 10_000,  # running out would look like an outage
        "protocol": 2,
    }
    client: Any = redis.Redis.from_url(url, **options)
    try:
        client.execute_command("CLUSTER", "KEYSLOT", "probe")
    except redis.ResponseError:  # not a cluster
        return client
    except redis.RedisError:
        client.close()
        raise
    client.close()
    return redis.RedisCluster.from_url(url, require_full_coverage=False, **options)


def _milliseconds(span: timedelta) -> int:
    return max(span // timedelta(milliseconds=1), 1)

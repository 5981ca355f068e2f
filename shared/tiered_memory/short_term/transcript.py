"""Reading a conversation from its end, through Redis if there is one."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta

from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import messages, sessions
from tiered_memory.storage.columns import has_expired, to_json
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.redis_cache import LARGEST
from tiered_memory.storage.sql import Sql

_WINDOW_TTL = timedelta(minutes=30)


def first_reads(scope: Scope, sql: Sql, session: str) -> None:
    """What `newest_first` is expected to read."""
    redis = scope.store.redis
    if redis is None or redis.problem:
        messages.newest(sql, session, now=scope.store.now(), limit=_page_size(scope))


def newest_first(scope: Scope, session: str, stamp: int, now: int) -> Iterator[StoredMessage]:
    """Page by page, for as long as the caller reads on. `stamp` is the session's, just read."""
    size = _page_size(scope)
    page = _cached(scope, session, stamp)
    if page is None:
        page = messages.newest(scope.sql, session, now=now, limit=size)
        if scope.store.redis and _cache(scope, session, stamp, page):
            current = sessions.read(scope.sql, session)
            if current is None or current.stamp != stamp:  # an erase may have purged Redis just before that put
                scope.store.redis.purge(scope.owner)
    while True:
        yield from (stored for stored in page if not has_expired(stored.expires_at, now))
        if len(page) < size:
            return
        size *= 2
        page = messages.newest(scope.sql, session, now=now, limit=size, before=page[-1].item)


def extend_cached(
    scope: Scope, session: str, *, previous_stamp: int, stamp: int, added: Sequence[StoredMessage]
) -> None:
    """After the commit. It only extends the entry of the moment before, which any purge since has dropped."""
    redis, size = scope.store.redis, _page_size(scope)
    if redis is None or not previous_stamp:
        return
    page = added[::-1][:size]
    packed = _packed(stamp, page)
    if len(packed) <= LARGEST:
        name, replacing = _name(scope, session), _packed(previous_stamp, [])
        redis.prepend(scope.owner, name, packed, _WINDOW_TTL, replacing=replacing, keep=size - len(page))


def _page_size(scope: Scope) -> int:
    return 2 * scope.store.policy.max_turns + 2


def _name(scope: Scope, session: str) -> str:
    return f"window:{_page_size(scope)}:{session}"


def _cached(scope: Scope, session: str, stamp: int) -> list[StoredMessage] | None:
    redis = scope.store.redis
    packed = redis.get(scope.owner, _name(scope, session), renew=_WINDOW_TTL) if redis else None
    prefix = _packed(stamp, [])
    if packed is None or not packed.startswith(prefix):
        return None
    try:
        return [messages.from_row(row) for row in json.loads(b"[%s]" % packed[len(prefix) : -1].replace(b"\n", b","))]
    except (ValueError, TypeError):  # damaged in Redis: the database has the truth
        return None


def _cache(scope: Scope, session: str, stamp: int, page: Sequence[StoredMessage]) -> bool:
    packed = _packed(stamp, page)
    if scope.store.redis is None or len(packed) > LARGEST:
        return False
    scope.store.redis.put(scope.owner, _name(scope, session), packed, _WINDOW_TTL)
    return True


def _packed(stamp: int, page: Sequence[StoredMessage]) -> bytes:
    """The stamp, then a line of JSON for each message, so that Redis can add and drop messages without parsing."""
    lines = [str(stamp), *(to_json(list(messages.as_row(stored).values())) for stored in page), ""]
    return "\n".join(lines).encode()

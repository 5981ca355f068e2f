"""Reading a conversation from its end, through Redis if there is one."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta

from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import messages, sessions
from tiered_memory.storage.columns import to_json
from tiered_memory.storage.messages import StoredMessage

_WINDOW_TTL = timedelta(minutes=30)
_LARGEST_CACHED = 2**20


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
        yield from (stored for stored in page if stored.expires_at is None or stored.expires_at > now)
        if len(page) < size:
            return
        size *= 2
        page = messages.newest(scope.sql, session, now=now, limit=size, before=page[-1].item)


def extend_cached(
    scope: Scope, session: str, *, previous_stamp: int, stamp: int, added: Sequence[StoredMessage]
) -> None:
    """Call it under the user's lock, so that an erase comes wholly before it or after it."""
    earlier = _cached(scope, session, previous_stamp) if previous_stamp else []
    if scope.store.redis and earlier is not None:
        _cache(scope, session, stamp, [*reversed(added), *earlier][: _page_size(scope)])


def _page_size(scope: Scope) -> int:
    return 2 * scope.store.policy.max_turns + 2


def _name(scope: Scope, session: str) -> str:
    return f"window:{_page_size(scope)}:{session}"


def _cached(scope: Scope, session: str, stamp: int) -> list[StoredMessage] | None:
    redis = scope.store.redis
    packed = redis.get(scope.owner, _name(scope, session), renew=_WINDOW_TTL) if redis else None
    prefix = b"%d:" % stamp
    if packed is None or not packed.startswith(prefix):
        return None
    try:
        return [messages.from_row(row) for row in json.loads(packed[len(prefix) :])]
    except (ValueError, TypeError):  # damaged in Redis: the database has the truth
        return None


def _cache(scope: Scope, session: str, stamp: int, page: Sequence[StoredMessage]) -> bool:
    packed = f"{stamp}:{to_json([list(messages.as_row(stored).values()) for stored in page])}".encode()
    if scope.store.redis is None or len(packed) > _LARGEST_CACHED:
        return False
    scope.store.redis.put(scope.owner, _name(scope, session), packed, _WINDOW_TTL)
    return True

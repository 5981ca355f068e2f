"""What is true of the user now: the memories that every block may show."""

import logging
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tiered_memory.archive.heads import NEVER
from tiered_memory.errors import StorageUnavailable
from tiered_memory.long_term import expiry, lasting, removal
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories, users
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.users import User

_log = logging.getLogger(__name__)
_SWEEP_WAIT_SECONDS = 0.02
_CACHE_NAME = "profile"
_BYTES_A_MEMORY = 3000
_BYTES_A_CHARACTER = 24  # with its line and keywords, which the memo holds
_KIND_ORDER = {"instruction": 0, "fact": 1}


@dataclass(frozen=True)
class Profile:
    current: list[StoredMemory]
    """The most important first."""
    pending: list[StoredMemory]
    memo: dict[Hashable, Any] = field(default_factory=dict, compare=False)
    """For what is worked out once a profile."""
    earlier_memo: dict[Hashable, Any] = field(default_factory=dict, compare=False)
    """That of the profile before, unless something has been destroyed since."""


class _Cached(NamedTuple):
    version: tuple[int, int]
    since: int
    until: int
    """When a memory next begins or ends with no write."""
    profile: Profile


def settled(scope: Scope, user: User | None) -> User | None:
    """The user after expired memories are swept away, if that can be done at once. Reads are right either way."""
    if not expiry.is_due(user, scope.store.now()):
        return user
    try:
        scope.write_if_known(lambda write: removal.expire(scope.store, write), wait=_SWEEP_WAIT_SECONDS)
    except StorageUnavailable as error:
        _log.debug("Expired memories are hidden, and will be swept away later. %s", error)
        return user
    return users.read(scope.sql)


def profile(scope: Scope, user: User, now: int) -> Profile:
    """Shared through the cache: copy a memory before it reaches a caller."""
    if not user.state.memory_revision:
        return Profile([], [])
    version = user.state.epoch, user.state.memory_revision
    cached: _Cached | None = scope.store.cache.get(scope.owner, _CACHE_NAME)
    if cached and cached.version == version and cached.since <= now < cached.until and not expiry.is_due(user, now):
        return cached.profile
    standing = sorted(_standing(scope, user, not_ended_by=now), key=_importance)
    found = Profile(
        current=[each for each in standing if _holds_now(each, now)],
        pending=[each for each in standing if each.status == "pending"],
        earlier_memo=cached.profile.memo if cached and cached.version[0] == user.state.epoch else {},
    )
    turning_points = (time for each in standing for time in (each.valid_from, each.valid_to) if time and time > now)
    cached = _Cached(version, now, min(turning_points, default=NEVER), found)
    size = sum(
        _BYTES_A_MEMORY + _BYTES_A_CHARACTER * len(f"{each.text}{each.value}{each.metadata}") for each in standing
    )
    scope.store.cache.put(scope.owner, _CACHE_NAME, cached, _BYTES_A_MEMORY + size)
    return found


def as_of(scope: Scope, user: User, time: int) -> list[StoredMemory]:
    standing = _standing(scope, user, not_ended_by=time)
    return [each for each in standing if each.status not in ("pending", "rejected") and each.valid_from <= time]


def _standing(scope: Scope, user: User, *, not_ended_by: int) -> list[StoredMemory]:
    sweep = expiry.due(scope.sql, user, scope.store.now())
    stored = memories.standing(scope.sql, not_ended_by=not_ended_by)
    found = {each.id: each for each in sweep.over(stored)} | sweep.changed
    return [
        each for each in found.values() if each.in_profile and (each.valid_to is None or each.valid_to > not_ended_by)
    ]


def _holds_now(memory: StoredMemory, now: int) -> bool:
    # Another machine's clock may run ahead of ours: only what was dated after its own writing is in the future.
    now = max(now, memory.changed_at)
    if memory.status == "active":
        return memory.valid_from <= now or memory.kind in ("event", "task")
    return memory.status == "superseded" and memory.valid_from <= now < (memory.valid_to or now)


def _importance(memory: StoredMemory) -> tuple[bool, bool, int, int, int]:
    harmless = not lasting.is_about_safety(memory)
    return not memory.pinned, harmless, _KIND_ORDER.get(memory.kind, 2), -memory.statements[-1].at, memory.item

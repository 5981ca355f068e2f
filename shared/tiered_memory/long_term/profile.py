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
_BYTES_A_MEMORY = 5000  # with its vector, which the memo holds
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
    stored: list[StoredMemory]
    """What it was made from."""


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
    if cached and cached.version[0] != user.state.epoch:
        cached = None
    stored = _caught_up(scope, user, cached, now)
    standing = sorted(_swept(scope, user, stored, not_ended_by=now), key=_importance)
    found = Profile(
        current=[each for each in standing if _holds_now(each, now)],
        pending=[each for each in standing if each.status == "pending"],
        earlier_memo=cached.profile.memo if cached else {},
    )
    turning_points = (time for each in standing for time in (each.valid_from, each.valid_to) if time and time > now)
    cached = _Cached(version, now, min(turning_points, default=NEVER), found, stored)
    size = sum(
        _BYTES_A_MEMORY + _BYTES_A_CHARACTER * len(f"{each.text}{each.value}{each.metadata}") for each in standing
    )
    scope.store.cache.put(scope.owner, _CACHE_NAME, cached, _BYTES_A_MEMORY + size)
    return found


def as_of(scope: Scope, user: User, time: int) -> list[StoredMemory]:
    standing = _swept(scope, user, memories.standing(scope.sql, not_ended_by=time), not_ended_by=time)
    return [each for each in standing if each.status not in ("pending", "rejected") and each.valid_from <= time]


def _caught_up(scope: Scope, user: User, cached: _Cached | None, now: int) -> list[StoredMemory]:
    """Only what has changed is read, where that is known, so that a new note costs no reading of all the others."""
    changed = user.state.memories_changed_since(cached.version[1]) if cached and cached.since <= now else None
    if cached is None or changed is None:
        return memories.standing(scope.sql, not_ended_by=now)
    stored = [each for each in cached.stored if each.item not in changed] + memories.by_items(scope.sql, changed)
    return [each for each in stored if _stands(each, now)]


def _stands(memory: StoredMemory, time: int) -> bool:
    return memory.in_profile and (memory.valid_to is None or memory.valid_to > time)


def _swept(scope: Scope, user: User, stored: list[StoredMemory], *, not_ended_by: int) -> list[StoredMemory]:
    sweep = expiry.due(scope.sql, user, scope.store.now())
    found = {each.id: each for each in sweep.over(stored)} | sweep.changed
    return [each for each in found.values() if _stands(each, not_ended_by)]


def _holds_now(memory: StoredMemory, now: int) -> bool:
    # Another machine's clock may run ahead of ours: only what was dated after its own writing is in the future.
    now = max(now, memory.changed_at)
    if memory.status == "active":
        return memory.valid_from <= now or memory.kind in ("event", "task")
    return memory.status == "superseded" and memory.valid_from <= now < (memory.valid_to or now)


def _importance(memory: StoredMemory) -> tuple[bool, bool, int, int, int]:
    harmless = not lasting.is_about_safety(memory)
    return not memory.pinned, harmless, _KIND_ORDER.get(memory.kind, 2), -memory.statements[-1].at, memory.item

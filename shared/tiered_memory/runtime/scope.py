"""One user of one tenant in one store: the only way to their data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta, tzinfo
from functools import cached_property
from typing import TypeVar

from tiered_memory.inputs import checks
from tiered_memory.runtime.store import Store
from tiered_memory.storage.columns import key_hash
from tiered_memory.storage.sql import Reads, Sql
from tiered_memory.storage.users import Identity, User
from tiered_memory.storage.write import Write, run_write

T = TypeVar("T")
_MAINTAIN_WITHIN = timedelta(hours=1)


def in_micros(span: timedelta) -> int:
    return span // timedelta(microseconds=1)


@dataclass(frozen=True)
class Scope:
    store: Store
    identity: Identity
    timezone: str | None = None
    via: str = "api"

    @cached_property
    def owner(self) -> str:
        return key_hash(*self.identity)

    @cached_property
    def sql(self) -> Sql:
        """For reads."""
        return Sql(self.store.database, self.owner)

    def reading_ahead(self, reads: Reads) -> "Scope":
        """A scope for one call, whose first read takes these along in its round trip."""
        scope = replace(self)
        scope.sql.read_ahead(reads)
        return scope

    def zone(self, user: User | None) -> tzinfo:
        """The handle's zone, else the one last written with, else UTC."""
        return checks.zone_of(self.timezone or (user.timezone if user else None))

    def expiry(self, kind: str, now: int, ttl: timedelta | None = None) -> int | None:
        ttl = ttl or self.store.policy.ttl.get(kind)
        return None if ttl is None else now + in_micros(ttl)

    def write(self, work: Callable[[Write], T], *, reads: Reads | None = None) -> T:
        """Run `work` in one transaction, under the user's lock. It is run again if the connection is lost.

        `reads` makes the reads that `work` is expected to make, which then share the lock's round trip.
        """

        def as_the_user(write: Write) -> T:
            write.user.timezone = self.timezone or write.user.timezone
            write.user.maintain_after = min(write.user.maintain_after, write.now + in_micros(_MAINTAIN_WITHIN))
            return work(write)

        done = self._run(self.identity, as_the_user, reads, None)
        assert done is not None
        return done[0]

    def write_if_known(
        self, work: Callable[[Write], T], *, reads: Reads | None = None, wait: float | None = None
    ) -> T | None:
        """Like `write`, but never creates the user: background work must not bring back one who was erased."""
        done = self._run(None, work, reads, wait)
        return done[0] if done else None

    def _run(
        self, identity: Identity | None, work: Callable[[Write], T], reads: Reads | None, wait: float | None
    ) -> tuple[T, Write] | None:
        store = self.store
        done = run_write(
            store.database, self.owner, identity, work, reads=reads, wait=wait, now=store.now(), via=self.via
        )
        if done is None:
            return None
        write = done[1]
        for follow_up in write.after_commit:
            follow_up()
        if write.destroyed_text:
            self.purge_caches()
        if write.queued:
            store.activity.wake()
        return done

    def purge_caches(self) -> None:
        self.store.cache.purge(self.owner)
        if self.store.redis:
            self.store.redis.purge(self.owner)

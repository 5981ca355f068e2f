"""`TieredMemory`: an open store."""

from __future__ import annotations

import copy
import enum
import logging
import os
import uuid
from collections.abc import Callable
from datetime import datetime, tzinfo
from itertools import islice
from typing import Any, Self
from weakref import WeakValueDictionary

from tiered_memory.archive.reindex import reindex
from tiered_memory.concurrency.twins import twin
from tiered_memory.errors import InvalidInput, StorageUnavailable
from tiered_memory.inputs import checks
from tiered_memory.policy import Policy
from tiered_memory.retention import old_corrections
from tiered_memory.runtime import settings
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.startup import open_store
from tiered_memory.runtime.telemetry import span
from tiered_memory.storage import users
from tiered_memory.storage.distribute import distribute
from tiered_memory.storage.users import Identity
from tiered_memory.types import Health, Id
from tiered_memory.user import UserMemory
from tiered_memory.worker import health, maintenance
from tiered_memory.worker.flush import flush
from tiered_memory.worker.threads import Worker

__all__ = ["TieredMemory"]

_log = logging.getLogger(__name__)
_USERS_SAMPLED = 20

OPEN: WeakValueDictionary[str, TieredMemory] = WeakValueDictionary()
"""The stores open in this process, through which a serialised adapter finds its own again."""


class _Unset(enum.Enum):
    FROM_ENVIRONMENT = enum.auto()

    def __repr__(self) -> str:
        return "<from the environment>"


_UNSET: Any = _Unset.FROM_ENVIRONMENT


class TieredMemory:
    """Make one for the application. An argument left out comes from TIERED_MEMORY_<ARGUMENT>, then its default.

    Args:
        url: A SQLite file's path, ":memory:", or a PostgreSQL URL.
        embedder: "local" (the default), "multilingual", "openai:MODEL", a framework's embedder, or None for keywords.
        llm: A model that learns and summarises in the background. Without one, rules and the notes filter learn.
        reranker: A model or function that orders the best hits once more.
        redis_url: A Redis to cache in. Losing it loses nothing.
        policy: A `Policy`, or a preset's name.
        worker: False leaves background work to `flush` or to another process.
        migrate: False refuses a store whose schema is missing or old, instead of upgrading it.
        clock: Gives the current time, for tests.

    Raises:
        InvalidInput: For a bad setting, before the database is touched.
        StorageUnavailable: If the database cannot be reached.
    """

    def __init__(
        self,
        url: str | os.PathLike[str] | None = _UNSET,
        *,
        embedder: object = _UNSET,
        llm: object = _UNSET,
        reranker: object = _UNSET,
        redis_url: str | None = _UNSET,
        policy: Policy | str | None = _UNSET,
        worker: bool = _UNSET,
        migrate: bool = _UNSET,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        models = {"embedder": embedder, "llm": llm, "reranker": reranker}
        given = {"url": url, "redis_url": redis_url, "policy": policy, "worker": worker, "migrate": migrate, **models}
        chosen = settings.resolve({name: value for name, value in given.items() if value is not _UNSET})
        with_worker = checks.flag(chosen.pop("worker") or False, "worker")
        self._store = open_store(**chosen, clock=clock)
        try:
            old_corrections.link_in_store(self._store)
            reindex(self._store)
        except BaseException:
            self._store.database.close()
            raise
        self._tenant = ""
        self._worker = Worker(self._store) if with_worker else None
        self._parent: TieredMemory | None = None
        self._opening = uuid.uuid4().hex
        OPEN[self._opening] = self

    @property
    def id(self) -> str:
        """Names the database, whatever its URL. It holds no secret."""
        return self._store.id

    @property
    def location(self) -> str:
        """Which database this is, in words for a person. It holds no secret."""
        return self._store.database.description

    @property
    def tenant_id(self) -> str | None:
        """The id that `tenant` was given, or None."""
        return self._tenant or None

    @property
    def policy(self) -> Policy:
        """The settings in force."""
        return self._store.policy

    def __repr__(self) -> str:
        tenant = f", tenant {self._tenant!r}" if self._tenant else ""
        return f"<TieredMemory on {self._store.database.description}{tenant}>"

    def user(self, id: Id, *, timezone: str | tzinfo | None = None, via: str = "api") -> UserMemory:
        """A user's handle. The zone gives "yesterday" its meaning; `via` names the writer in the audit trail."""
        identity = Identity(self._tenant, checks.identifier(id, "The user id"))
        zone = None if timezone is None else checks.zone_name(timezone)
        return UserMemory(Scope(self._store, identity, zone, checks.identifier(via, "via")))

    def users(self, *, limit: int | None = None, after: Id | None = None) -> list[str]:
        """The ids of this tenant's users, sorted. `after` is the last id of the page before."""
        limit, after = checks.optional_count(limit, "limit"), checks.optional_identifier(after, "after")
        return users.ids(self._store.database, self._tenant, limit=limit, after=after)

    def tenant(self, id: Id) -> Self:
        """A view with users of its own. It shares the pool and the worker, and closing it closes nothing."""
        view = copy.copy(self)
        view._tenant = checks.identifier(id, "The tenant id")
        view._parent = self  # keeps it in OPEN
        return view

    def flush(self, timeout: float | None = None) -> bool:
        """Finish the background work that waits, other workers' too. False if some remains after `timeout` seconds."""
        if timeout is not None and (not isinstance(timeout, int | float) or not timeout >= 0):
            raise InvalidInput("timeout must be a number of seconds, or None to wait as long as it takes.")
        with span("flush"):
            maintenance.store_uses(self._store)
            maintenance.adopt_embedder(self._store)
            return flush(self._store, timeout)

    def maintain(self) -> None:
        """Expire, fade, consolidate, look for contradictions and retry parked jobs. Workers do so on a schedule."""
        with span("maintain"):
            maintenance.maintain(self._store, tenant=self._tenant or None)

    def health(self) -> Health:
        """The state of database, cache, models and background work, each fault with its fix."""
        return health.health(self._store)

    def other_embedder(self) -> str | None:
        """The name of another embedder that stored texts were embedded by, if any. A worker embeds those anew."""
        store = self._store
        others = islice(users.embedded_otherwise(store.database, store.embedder_name, None), _USERS_SAMPLED)
        found = (users.read(Scope(store, identity).sql) for identity in others)
        return next((user.embedder for user in found if user and user.embedder), None)

    def distribute(self) -> list[str]:
        """Spread the tables over a Citus cluster, by user. Gives those that were not spread before.

        Raises:
            InvalidInput: If the database has no Citus.
        """
        return distribute(self._store.database)

    def close(self) -> None:
        """Stop the worker and close connections. Unfinished background work stays queued in the database."""
        if self._tenant:
            return
        OPEN.pop(self._opening, None)
        if self._worker:
            self._worker.stop()
        try:
            maintenance.store_uses(self._store)
        except StorageUnavailable as error:
            _log.warning("The latest uses of memories were not noted. %s", error)
        self._store.close()

    ausers = twin(users)
    aflush = twin(flush)
    amaintain = twin(maintain)
    ahealth = twin(health)
    aother_embedder = twin(other_embedder)
    adistribute = twin(distribute)
    aclose = twin(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

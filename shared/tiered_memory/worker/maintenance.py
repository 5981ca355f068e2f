"""Upkeep that no single write causes."""

import logging
from datetime import timedelta
from functools import partial

from tiered_memory.archive import contents, job
from tiered_memory.errors import ModelError
from tiered_memory.items import writes as item_writes
from tiered_memory.long_term import removal
from tiered_memory.models.embedder import Embedder
from tiered_memory.retention import forget
from tiered_memory.retention.upkeep import tend_memories
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope, in_micros
from tiered_memory.runtime.store import Store
from tiered_memory.short_term.job import keep_episodes
from tiered_memory.storage import jobs, memories, users
from tiered_memory.storage.jobs import Queue
from tiered_memory.storage.users import Identity
from tiered_memory.storage.write import Write
from tiered_memory.worker import steps

_log = logging.getLogger(__name__)
_EVERY = timedelta(days=1)


def maintain(store: Store, *, tenant: str | None = None) -> None:
    store_uses(store)
    steps.retry_parked(store, queues.workable(store))
    adopt_embedder(store)
    for identity in users.everyone(store.database, tenant=tenant):
        maintain_user(Scope(store, identity, via="maintain"))


def maintain_if_due(store: Store, identity: Identity) -> None:
    scope, now = Scope(store, identity, via="maintain"), store.now()
    if users.claim_maintenance(scope.sql, now=now, until=now + in_micros(_EVERY)):
        maintain_user(scope)


def maintain_user(scope: Scope) -> None:
    def expire(write: Write) -> bool:
        removal.expire(scope.store, write)
        more_items = item_writes.expire(scope.store, write)
        return forget.expire_messages(scope.store, write) or more_items

    while scope.write_if_known(expire):
        pass
    steps.abridge(scope.store, scope.sql)
    while True:
        step = keep_episodes(scope)
        scope.write_if_known(step.commit)
        if step.resume_from is None:
            break
    tend_memories(scope)


def store_uses(store: Store) -> None:
    def work(uses: dict[str, int], write: Write) -> None:
        for at in set(uses.values()):
            memories.note_use(write, [id for id, time in uses.items() if time == at], at)

    for identity, uses in store.activity.take_uses().items():
        Scope(store, identity, via=steps.VIA).write_if_known(partial(work, uses))


def adopt_embedder(store: Store) -> None:
    """Queue the users whose chunks were embedded by another model, or by none."""
    if store.embedder is None:
        return
    dimension = _dimension(store, store.embedder)

    def work(write: Write) -> None:
        if write.user.embedder != store.embedder_name:
            jobs.drop(write, Queue(queues.INDEX, write.user.embedder))
        contents.adopt_embedder(store, write)
        if dimension is not None:
            job.set_dimension(store, write, dimension)

    for identity in users.embedded_otherwise(store.database, store.embedder.name, dimension):
        Scope(store, identity, via=steps.VIA).write_if_known(work)


def _dimension(store: Store, embedder: Embedder) -> int | None:
    """Where vectors are stored under its name, the embedder is asked whether it still has their size."""
    if (stored := users.stored_dimension(store.database, embedder.name)) is not None:
        embedder.expect(stored)
        if embedder.dimensions != stored and embedder.check().ok:
            try:
                embedder.embed_query(job.PROBE)
            except ModelError as error:
                _log.debug("The embedder's size is not known yet: %s", error)
    return embedder.dimensions

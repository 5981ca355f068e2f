"""Waiting a moment for this process's worker, so that a script can add and then ask with no `flush()`."""

import time

from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import jobs
from tiered_memory.storage.jobs import Queue

_PATIENCE_SECONDS = 1.5
_FIRST_PATIENCE_SECONDS = 10.0  # the rules are loaded on first use


def catch_up(scope: Scope, *, in_session: str | None = None, embedded_too: bool = False) -> None:
    """What was just said in the session itself is in its window, and is not waited for."""
    store, activity = scope.store, scope.store.activity
    if not activity.has_worker or not activity.may_lag(scope.owner, in_session):
        return
    patience = _PATIENCE_SECONDS if activity.has_waited else _FIRST_PATIENCE_SECONDS
    activity.has_waited |= _wait(scope, queues.learning(store)[0], patience)
    if embedded_too:
        if store.embedder and store.embedder.check().ok:
            _wait(scope, queues.indexing(store), _PATIENCE_SECONDS)
        activity.note_caught_up(scope.owner)


def _wait(scope: Scope, queue: Queue, seconds: float) -> bool:
    """True if there was something to wait for."""
    deadline, waited = time.monotonic() + seconds, False
    while jobs.any_waiting_for(scope.sql, [queue]) and time.monotonic() < deadline:
        time.sleep(0.01)
        waited = True
    return waited

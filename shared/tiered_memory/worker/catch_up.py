"""Waiting a moment for this process's worker, so that a script can add and then ask with no `flush()`."""

import time
from collections.abc import Callable
from threading import Event

from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import jobs
from tiered_memory.storage.jobs import Queue

_LOADING_SECONDS = 10.0
_OTHERS_SECONDS = 0.5


def catch_up(scope: Scope, *, in_session: str | None = None, embedded_too: bool = False) -> None:
    """What was just said in the session itself is in its window, and is not waited for."""
    store, activity = scope.store, scope.store.activity
    patience = store.policy.catch_up.total_seconds()
    if not patience or not activity.has_worker or not activity.may_lag(scope.owner, in_session):
        return
    rules = queues.learning(store)[0]
    embedder = store.embedder if embedded_too and store.embedder and store.embedder.check().ok else None
    wanted = [rules, queues.indexing(store)] if embedder else [rules]
    with activity.watching(scope.owner) as progress:
        waiting = jobs.untried(scope.sql, wanted)
        # Loading happens once in a process, and is not counted.
        if rules in waiting and rules not in activity.warm:
            waiting = _wait(
                scope,
                wanted,
                progress,
                _LOADING_SECONDS,
                until=lambda left: rules not in left or rules in activity.warm,
            )
        if embedder and waiting - {rules}:
            embedder.load()
        if waiting:
            _wait(scope, wanted, progress, patience, until=lambda left: not left)
    if embedded_too:
        activity.note_caught_up(scope.owner)


def _wait(
    scope: Scope, wanted: list[Queue], progress: Event, seconds: float, *, until: Callable[[set[Queue]], bool]
) -> set[Queue]:
    """Gives the queues that still have work. Another process's worker sends no event, so it is asked after."""
    deadline = time.monotonic() + seconds
    while True:
        progress.wait(min(deadline - time.monotonic(), _OTHERS_SECONDS))
        progress.clear()
        left = jobs.untried(scope.sql, wanted)
        if until(left) or time.monotonic() >= deadline:
            return left

"""Telling a caller how far a user's background work has come."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tiered_memory.errors import StorageUnavailable
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import jobs, users

_LOOK_SECONDS = 0.5


@contextmanager
def reported(scope: Scope, progress: Callable[[int, int], object]) -> Iterator[None]:
    """Progress is read from the queue, since other workers may do a part."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_LOOK_SECONDS):
            with suppress(StorageUnavailable):
                progress(*_indexed(scope))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _indexed(scope: Scope) -> tuple[int, int]:
    waiting = jobs.waiting(scope.store.database, [queues.indexing(scope.store)], owner=scope.owner)
    user = users.read(scope.sql)
    total = user.state.next_chunk if user else 0
    return next((job.start for job in waiting), total), total

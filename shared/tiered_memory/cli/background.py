"""Finishing a user's background work before a command ends, so that the next command sees the result."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tiered_memory.cli import terminal
from tiered_memory.errors import StorageUnavailable
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import jobs, users
from tiered_memory.user import UserMemory
from tiered_memory.worker.flush import flush

_TASK = "Indexing and learning"
_LOOK_SECONDS = 0.5


def finish_work(user: UserMemory) -> None:
    with _progress_shown(user._scope):
        finished = flush(user._scope.store, None, owner=user._scope.owner)
    if not finished:
        terminal.note(
            "All is stored and can be found by keyword, but some background work failed and stays queued. "
            "`tiered-memory doctor` tells why, and `tiered-memory worker` finishes it.",
            "yellow",
        )


@contextmanager
def _progress_shown(scope: Scope) -> Iterator[None]:
    """Progress is read from the queue, since other workers may do a part."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_LOOK_SECONDS):
            with suppress(StorageUnavailable):
                advance(*_stage(scope))

    with terminal.progress(_TASK) as advance:
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()


def _stage(scope: Scope) -> tuple[str, int, int]:
    waiting = jobs.waiting(scope.store.database, [queues.indexing(scope.store)], owner=scope.owner)
    job, user = next(iter(waiting), None), users.read(scope.sql)
    total = user.state.next_chunk if user else 0
    return ("Learning", total, total) if job is None else (_TASK, job.start, total)

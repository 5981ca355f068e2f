"""`flush`: finishing the waiting work on the caller's thread."""

import time
from collections import Counter
from contextlib import closing
from contextvars import copy_context
from functools import partial

from tiered_memory.concurrency.deadline import Overdue, Runner
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import in_micros
from tiered_memory.runtime.store import Store
from tiered_memory.storage import jobs
from tiered_memory.storage.jobs import Queue, Waiting
from tiered_memory.worker import steps

_FLUSH_ATTEMPTS = 3
_FOR_EVER = 1e6  # seconds; a thread cannot wait for infinity


def flush(store: Store, timeout: float | None, *, owner: str | None = None) -> bool:
    """Finish the work of one user, or of all who have any now. Failed jobs are tried at once, a few times.

    A step that outlasts the timeout finishes in the background.
    """
    with closing(Runner("flush")) as runner:
        try:
            return _Flush(store, runner, timeout).run(owner)
        except Overdue:
            return False


class _Flush:
    def __init__(self, store: Store, runner: Runner, timeout: float | None) -> None:
        self._store = store
        self._runner = runner
        self._deadline = None if timeout is None or timeout > _FOR_EVER else time.monotonic() + timeout
        self._failures: Counter[tuple[str, Queue]] = Counter()
        self._first_seen: dict[int, float] = {}

    def run(self, owner: str | None) -> bool:
        store, workable = self._store, queues.workable(self._store)
        owners: set[str] | None = None
        while True:
            now = store.now()
            found = jobs.waiting(store.database, workable, owner=owner, or_leased_at=now)
            # A user who has been seen without work is done with, or on a busy store this would never end.
            waiting = [job for job in found if owners is None or job.owner in owners]
            owners = {job.owner for job in waiting}
            hopeful = [job for job in waiting if self._failures[job.owner, job.queue] < _FLUSH_ATTEMPTS]
            if not hopeful:
                return not waiting
            ours = [job for job in hopeful if job.queue in workable and self._is_free(job, now)]
            claimed = [self._step(group) for group in steps.in_groups(ours)]
            if not any(claimed):
                time.sleep(min(0.02, self._time_left() or 1))

    def _is_free(self, job: Waiting, now: int) -> bool:
        """Another worker's lease is waited for, but in real time: the store's clock may stand still."""
        if job.leased_until <= now:
            return True
        held_for = time.monotonic() - self._first_seen.setdefault(job.lease, time.monotonic())
        return bool(held_for * 1e6 > job.leased_until - now + in_micros(self._store.policy.lease))

    def _step(self, group: list[Waiting]) -> bool:
        step = partial(steps.run_steps, self._store, group, urgent=True)
        left = self._time_left()
        outcome = step() if left is None else self._runner.run(partial(copy_context().run, step), left)
        self._failures.update((group[0].owner, queue) for queue in outcome.failed)
        return outcome.claimed

    def _time_left(self) -> float | None:
        if self._deadline is None:
            return None
        if (left := self._deadline - time.monotonic()) <= 0:
            raise Overdue
        return left

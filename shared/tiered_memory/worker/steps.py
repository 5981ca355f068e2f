"""Claiming a job, running one step of it, and dealing with its failure."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing
from contextvars import copy_context
from datetime import timedelta
from functools import partial

from tiered_memory.archive.job import index
from tiered_memory.concurrency.deadline import Overdue, Runner
from tiered_memory.errors import ModelError, StorageUnavailable
from tiered_memory.learning.job import learn
from tiered_memory.models.failures import Failure
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope, in_micros
from tiered_memory.runtime.step import Step
from tiered_memory.runtime.store import Store
from tiered_memory.runtime.telemetry import span
from tiered_memory.short_term.job import digest_session, keep_episodes
from tiered_memory.storage import jobs, users
from tiered_memory.storage.jobs import Job, Queue
from tiered_memory.storage.sql import Row, Sql
from tiered_memory.storage.write import Write

MOST_ATTEMPTS = 8
VIA = "worker"
_FLUSH_ATTEMPTS = 3
_FOR_EVER = 1e6  # seconds; a thread cannot wait for infinity
_log = logging.getLogger(__name__)
_HANDLERS: dict[str, Callable[[Scope, Job], Step]] = {
    queues.INDEX: index,
    queues.LEARN: learn,
    queues.DIGEST: digest_session,
    queues.EPISODES.kind: lambda scope, job: keep_episodes(scope),
}


def scope_of(store: Store, owner: str) -> Scope | None:
    identity = users.identity(Sql(store.database, owner))
    return identity and Scope(store, identity, via=VIA)


def run_step(store: Store, seen: Row, *, urgent: bool = False, abandoned: threading.Event | None = None) -> bool | None:
    """True if the step succeeded, False if it failed, None if it is left to another worker.

    Once `abandoned` is set, model calls are being cut short: the step's result is dropped, and the job handed back.
    """
    # A step that outlasts its lease gets a longer one next time, or two workers would swap the job for ever.
    lease = in_micros(store.policy.lease) * (4 if seen.model == queues.LLM else 1) * 2 ** min(seen.attempts, 3)
    job = jobs.claim(store.database, seen, until=store.now() + lease, urgent=urgent)
    if job is None or (scope := scope_of(store, job.owner)) is None:
        return None
    abandoned = abandoned or threading.Event()
    try:
        with span(f"job.{job.queue.kind}"):
            if job.attempts > MOST_ATTEMPTS:
                raise ModelError("Each worker that took this job stopped before finishing it")
            step = _HANDLERS[job.queue.kind](scope, job)
            if not abandoned.is_set():
                scope.write_if_known(lambda write: _commit(write, job, step))
                return True
    except Exception as error:
        if not abandoned.is_set():
            scope.write_if_known(partial(_fail, job=job, error=error))
            if isinstance(error, StorageUnavailable):
                raise
            return False
    scope.write_if_known(lambda write: jobs.hand_back(write, job))
    return None


def _commit(write: Write, job: Job, step: Step) -> None:
    if jobs.holds(write, job):
        step.commit(write)
        run_after = write.now + in_micros(step.wait) if step.wait else 0
        jobs.finish(write, job, resume_from=step.resume_from, run_after=run_after)
        if step.parked:
            start, reason = step.parked
            _log.warning("Part of a job to %s is parked until maintain() retries it: %s", job.queue.kind, reason)
            jobs.enqueue(write, {job.queue: start}, parked_for=reason)


def _fail(write: Write, *, job: Job, error: Exception) -> None:
    if not jobs.holds(write, job):
        return
    # Only our own messages are known to hold no text of a user's.
    reason = str(error) if isinstance(error, ModelError | StorageUnavailable) else type(error).__name__
    # A model's outage is logged once where it is noticed, not again for each user.
    level = logging.INFO if isinstance(error, Failure) else logging.WARNING
    if job.attempts >= MOST_ATTEMPTS:
        _log.log(level, "A job to %s is parked until maintain() retries it: %s", job.queue.kind, reason)
        jobs.finish(write, job, resume_from=None)
        jobs.enqueue(write, {job.queue: job.start}, parked_for=reason)
    else:
        _log.log(level if job.attempts == 1 else logging.DEBUG, "A job to %s failed: %s", job.queue.kind, reason)
        pause = timedelta(seconds=2 ** (job.attempts - 1))
        jobs.retry_later(write, job, error=reason, run_after=write.now + in_micros(pause))


def retry_parked(store: Store, wanted: Collection[Queue]) -> None:
    def work(write: Write) -> None:
        for queue, start in jobs.take_parked(write, wanted).items():
            write.enqueue(queue, start)

    for owner in jobs.parked_owners(store.database, wanted):
        if scope := scope_of(store, owner):
            scope.write_if_known(work)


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
        self._failures: Counter[tuple[str, str, str]] = Counter()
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
            hopeful = [job for job in waiting if self._failures[job.owner, job.kind, job.model] < _FLUSH_ATTEMPTS]
            if not hopeful:
                return not waiting
            ours = (job for job in hopeful if Queue(job.kind, job.model) in workable)
            outcomes = [self._step(job) for job in ours if self._is_free(job, now)]
            if all(outcome is None for outcome in outcomes):
                time.sleep(min(0.02, self._time_left() or 1))

    def _is_free(self, job: Row, now: int) -> bool:
        """Another worker's lease is waited for, but in real time: the store's clock may stand still."""
        if job.leased_until <= now:
            return True
        held_for = time.monotonic() - self._first_seen.setdefault(job.lease, time.monotonic())
        return bool(held_for * 1e6 > job.leased_until - now + in_micros(self._store.policy.lease))

    def _step(self, job: Row) -> bool | None:
        step, left = partial(run_step, self._store, job, urgent=True), self._time_left()
        outcome = step() if left is None else self._runner.run(partial(copy_context().run, step), left)
        self._failures[job.owner, job.kind, job.model] += outcome is False
        return outcome

    def _time_left(self) -> float | None:
        if self._deadline is None:
            return None
        if (left := self._deadline - time.monotonic()) <= 0:
            raise Overdue
        return left

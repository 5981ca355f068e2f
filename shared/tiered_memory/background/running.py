"""Claiming a job, running one step of it, and dealing with its failure."""

import logging
import time
from collections.abc import Callable, Collection
from datetime import timedelta

from tiered_memory.background.digesting import digest_session, keep_episodes
from tiered_memory.background.indexing import index
from tiered_memory.background.learning import learn
from tiered_memory.background.step import Step
from tiered_memory.errors import ModelError, StorageUnavailable
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope, in_micros
from tiered_memory.runtime.store import Store
from tiered_memory.runtime.telemetry import span
from tiered_memory.storage import jobs, users
from tiered_memory.storage.jobs import Job, Queue
from tiered_memory.storage.sql import Row, Sql
from tiered_memory.storage.write import Write

MOST_ATTEMPTS = 8
VIA = "worker"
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


def run_step(store: Store, seen: Row, *, urgent: bool = False) -> bool | None:
    """True if the step succeeded, False if it failed, None if another worker took the job first."""
    # A step that outlasts its lease gets a longer one next time, or two workers would take it from each other for ever.
    lease = in_micros(store.policy.lease) * (4 if seen.model == queues.LLM else 1) * 2 ** min(seen.attempts, 3)
    job = jobs.claim(store.database, seen, until=store.now() + lease, urgent=urgent)
    if job is None or (scope := scope_of(store, job.owner)) is None:
        return None
    try:
        with span(f"job.{job.queue.kind}"):
            if job.attempts > MOST_ATTEMPTS:
                raise ModelError("Each worker that took this job stopped before finishing it")
            step = _HANDLERS[job.queue.kind](scope, job)
            scope.write_if_known(lambda write: _commit(write, job, step))
    except Exception as error:
        # Only our own messages are known to hold no text of a user's.
        reason = str(error) if isinstance(error, ModelError | StorageUnavailable) else type(error).__name__
        _log.log(
            logging.WARNING if job.attempts == 1 else logging.DEBUG, "A job to %s failed: %s", job.queue.kind, reason
        )
        scope.write_if_known(lambda write: _fail(write, job, reason))
        if isinstance(error, StorageUnavailable):
            raise
        return False
    return True


def _commit(write: Write, job: Job, step: Step) -> None:
    if jobs.holds(write, job):
        step.commit(write)
        run_after = write.now + in_micros(step.wait) if step.wait else 0
        jobs.finish(write, job, resume_from=step.resume_from, run_after=run_after)
        if step.parked:
            _park(write, job, *step.parked)


def _fail(write: Write, job: Job, reason: str) -> None:
    if not jobs.holds(write, job):
        return
    if job.attempts >= MOST_ATTEMPTS:
        jobs.finish(write, job, resume_from=None)
        _park(write, job, job.start, reason)
    else:
        pause = timedelta(seconds=2 ** (job.attempts - 1))
        jobs.retry_later(write, job, error=reason, run_after=write.now + in_micros(pause))


def _park(write: Write, job: Job, start: int, reason: str) -> None:
    _log.warning("A job to %s is parked until maintain() retries it: %s", job.queue.kind, reason)
    jobs.enqueue(write, {job.queue: start}, parked_for=reason)


def retry_parked(store: Store, wanted: Collection[Queue]) -> None:
    def work(write: Write) -> None:
        for queue, start in jobs.take_parked(write, wanted).items():
            write.enqueue(queue, start)

    for owner in jobs.parked_owners(store.database, wanted):
        if scope := scope_of(store, owner):
            scope.write_if_known(work)


def flush(store: Store, timeout: float | None) -> bool:
    """Failed jobs are tried at once, a few times. A lease is waited for, but no longer than it lasts in real time."""
    deadline = None if timeout is None else time.monotonic() + timeout
    failures: dict[tuple[str, str, str], int] = {}
    first_seen: dict[int, float] = {}
    workable = queues.workable(store)
    while True:
        waiting, now = jobs.waiting(store.database, workable), store.now()
        hopeful = [job for job in waiting if failures.get((job.owner, job.kind, job.model), 0) < 3]
        if not hopeful and (waiting or not jobs.any_leased(store.database, now)):
            return not waiting
        progressed = False
        for job in hopeful:
            if deadline is not None and time.monotonic() >= deadline:
                return False
            held_for = time.monotonic() - first_seen.setdefault(job.lease, time.monotonic())
            if job.leased_until <= now or held_for * 1e6 > job.leased_until - now + in_micros(store.policy.lease):
                outcome = run_step(store, job, urgent=True)
                progressed = progressed or bool(outcome)
                if outcome is False:
                    failures[job.owner, job.kind, job.model] = failures.get((job.owner, job.kind, job.model), 0) + 1
        if deadline is not None and time.monotonic() >= deadline and not progressed:
            return False
        if not progressed:
            time.sleep(0.02)

"""Claiming a user's jobs, running one step of each, and committing those together."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent import futures
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import NamedTuple, TypeVar

from tiered_memory.archive import job as indexing
from tiered_memory.errors import ModelError, StorageUnavailable
from tiered_memory.learning import job as learning
from tiered_memory.models.failures import Failure
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope, in_micros
from tiered_memory.runtime.step import Step
from tiered_memory.runtime.store import Store
from tiered_memory.runtime.telemetry import span
from tiered_memory.short_term.job import digest_session, keep_episodes
from tiered_memory.storage import jobs, sessions, users
from tiered_memory.storage.connect import Locked
from tiered_memory.storage.jobs import Job, Queue, Waiting
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.write import Write

T = TypeVar("T")
MOST_ATTEMPTS = 8
VIA = "worker"
_EMBEDDER_SECONDS = 0.1  # how long finished steps wait to share a commit with the embedder's
_LOCK_SECONDS = 0.25  # how long all other users wait for one who is locked
_LONGEST_TEXT = 32_000
_CHARACTERS_A_TOKEN = 4
_log = logging.getLogger(__name__)


class _Handler(NamedTuple):
    run: Callable[[Scope, Job], Step]
    first_reads: Callable[[Store, Sql, Job], object] = lambda store, sql, job: None
    """What `run` is expected to read, which then shares the claim's round trip."""


_HANDLERS = {
    queues.INDEX: _Handler(indexing.index, indexing.first_reads),
    queues.LEARN: _Handler(learning.learn, learning.first_reads),
    queues.DIGEST: _Handler(digest_session, lambda store, sql, job: sessions.to_digest(sql)),
    queues.EPISODES.kind: _Handler(lambda scope, job: keep_episodes(scope)),
}
_Results = dict[Job, Step | Exception]


@dataclass
class Outcome:
    claimed: bool = False
    failed: list[Queue] = field(default_factory=list)
    unfinished: bool = False
    """A job went back to the queue with more to do."""


def scope_of(store: Store, owner: str) -> Scope | None:
    identity = users.identity(Sql(store.database, owner))
    return identity and Scope(store, identity, via=VIA)


def abridge(store: Store, sql: Sql) -> None:
    """Bound a step's messages in bytes. Jobs read no more of a text than this, or than a window could show."""
    sql.longest_text = max(_LONGEST_TEXT, _CHARACTERS_A_TOKEN * store.policy.max_tokens)


def in_groups(waiting: Iterable[Waiting]) -> list[list[Waiting]]:
    """A user's jobs go together. One that waits for an LLM goes alone, and so does one that may fail again."""
    groups: defaultdict[object, list[Waiting]] = defaultdict(list)
    for job in waiting:
        alone = job.queue.model == queues.LLM or job.attempts > 0
        groups[job if alone else job.owner].append(job)
    return list(groups.values())


def run_steps(
    store: Store, group: Sequence[Waiting], *, urgent: bool = False, abandoned: threading.Event | None = None
) -> Outcome:
    """Once `abandoned` is set, model calls are being cut short: results are dropped, and their jobs handed back."""
    sql = Sql(store.database, group[0].owner)
    lock_wait = None if urgent or store.database.is_sqlite else _LOCK_SECONDS
    until = {seen: store.now() + _lease(store, seen) for seen in group}

    def reads(ahead: Sql, job: Job) -> None:
        abridge(store, ahead)
        if job.queue == group[0].queue:
            users.identity(ahead)
        _HANDLERS[job.queue.kind].first_reads(store, ahead, job)

    try:
        claimed = jobs.claim(sql, until, urgent=urgent, reads=reads, wait=lock_wait)
    except Locked:
        if lock_wait is None:
            raise
        return Outcome()
    identity = users.identity(sql) if claimed else None
    if identity is None:
        return Outcome()
    scope = Scope(store, identity, via=VIA)
    abridge(store, scope.sql)
    scope.sql.take_answers(sql)
    return _Claim(scope, lock_wait, abandoned or threading.Event()).run(claimed)


def _lease(store: Store, seen: Waiting) -> int:
    """A step that outlasts its lease gets a longer one next time, or two workers would swap the job for ever."""
    lease = in_micros(store.policy.lease) << min(seen.attempts, 3)
    return 4 * lease if seen.queue.model == queues.LLM else lease


class _Claim:
    def __init__(self, scope: Scope, lock_wait: float | None, abandoned: threading.Event) -> None:
        self._scope = scope
        self._lock_wait = lock_wait
        self._abandoned = abandoned
        self._outcome = Outcome(claimed=True)

    def run(self, claimed: Sequence[Job]) -> Outcome:
        results: _Results = {}
        for job in sorted(claimed, key=lambda job: job.queue.model):
            if not (results and job.queue.model):
                results[job] = self._attempt(job)
                continue
            embedding = _on_a_thread(partial(self._attempt, job))
            if not futures.wait([embedding], _EMBEDDER_SECONDS).done:
                self._store_soon(results)
                results = {}
            results[job] = embedding.result()
        self._store_soon(results)
        return self._outcome

    def _attempt(self, job: Job) -> Step | Exception:
        try:
            with span(f"job.{job.queue.kind}"):
                if job.attempts > MOST_ATTEMPTS:
                    raise ModelError("Each worker that took this job stopped before finishing it")
                return _HANDLERS[job.queue.kind].run(self._scope, job)
        except Exception as error:  # noqa: BLE001 - the job boundary
            return error

    def _store_soon(self, results: _Results) -> None:
        try:
            self._store(results, self._lock_wait)
        except Locked:
            if self._lock_wait is None:
                raise
            _on_a_thread(partial(self._store, results, None))  # if that fails too, the lease runs out

    def _store(self, results: _Results, wait: float | None) -> None:
        if self._abandoned.is_set():
            for job in results:
                self._scope.write_if_known(partial(jobs.hand_back, job=job), wait=wait)
            return
        try:
            self._commit(results, wait)
        except Locked:
            raise
        except Exception as error:  # noqa: BLE001 - the job boundary; each is tried alone next time
            results = dict.fromkeys(results, error)
            self._commit(results, wait)
        self._scope.store.activity.note_progress(self._scope.owner, [job.queue for job in results])
        for job, result in results.items():
            if isinstance(result, StorageUnavailable):
                raise result
            if isinstance(result, Exception):
                self._outcome.failed.append(job.queue)

    def _commit(self, results: _Results, wait: float | None) -> None:
        lease = next(iter(results)).lease

        def reads(sql: Sql) -> None:
            abridge(self._scope.store, sql)
            jobs.still_held(sql, lease)
            for result in results.values():
                if isinstance(result, Step):
                    result.reads(sql)

        def work(write: Write) -> None:
            abridge(self._scope.store, write)
            more_queued = jobs.still_held(write, lease)
            for job, result in results.items():
                if job.queue not in more_queued:  # another worker has taken it over
                    continue
                if isinstance(result, Exception):
                    _fail(write, job, result, more_queued=more_queued[job.queue])
                else:
                    result.commit(write)
                    _finish(write, job, result, more_queued=more_queued[job.queue])
                    self._outcome.unfinished |= more_queued[job.queue] or result.resume_from is not None

        self._scope.write_if_known(work, reads=reads, wait=wait)


def _on_a_thread(function: Callable[[], T]) -> futures.Future[T]:
    """An executor's threads are joined at exit, so a model that hangs would hang the process."""
    future: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 - raised again by `result`
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="tiered-memory-step", daemon=True).start()
    return future


def _finish(write: Write, job: Job, step: Step, *, more_queued: bool) -> None:
    if step.resume_from is None and not more_queued:
        jobs.remove(write, job)
    else:
        run_after = write.now + in_micros(step.wait) if step.wait and not more_queued else 0
        jobs.requeue(write, job, resume_from=step.resume_from, run_after=run_after)
    if step.parked:
        start, reason = step.parked
        _log.warning("Part of a job to %s is parked until maintain() retries it: %s", job.queue.kind, reason)
        jobs.enqueue(write, {job.queue: start}, parked_for=reason)


def _fail(write: Write, job: Job, error: Exception, *, more_queued: bool) -> None:
    # Only our own messages are known to hold no text of a user's.
    reason = str(error) if isinstance(error, ModelError | StorageUnavailable) else type(error).__name__
    # A model's outage is logged once where it is noticed, not again for each user.
    level = logging.INFO if isinstance(error, Failure) else logging.WARNING
    if job.attempts >= MOST_ATTEMPTS:
        _log.log(level, "A job to %s is parked until maintain() retries it: %s", job.queue.kind, reason)
        _finish(write, job, Step(), more_queued=more_queued)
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

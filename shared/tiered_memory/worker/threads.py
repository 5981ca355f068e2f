"""The worker's threads: one for the LLM, one for the rest, and one that helps out while the embedder holds that up."""

import atexit
import logging
import threading
import time
import weakref
from collections.abc import Callable
from functools import partial

from tiered_memory.concurrency.forks import ForkAware
from tiered_memory.errors import StorageUnavailable
from tiered_memory.runtime import queues
from tiered_memory.runtime.store import Store
from tiered_memory.storage import jobs, users
from tiered_memory.storage.jobs import Queue
from tiered_memory.worker import maintenance, steps

_log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0
_GATHER_SECONDS = 0.05
_HELP_AFTER_SECONDS = 0.1
_UPKEEP_SECONDS = 60.0
_RETRY_PARKED_SECONDS = 600.0
_FINISH_SECONDS = 1.0
_STOP_SECONDS = 5.0

Round = Callable[[Store, threading.Event], bool]
"""Does some work, and tells whether more may be waiting."""


class _Lane:
    thread: threading.Thread

    def __init__(self, one_round: Round) -> None:
        self.one_round = one_round
        self.woken = threading.Event()
        self.resting = threading.Event()


class Worker(ForkAware):
    """Holds the store weakly: one that is dropped without `close()` takes its threads along."""

    def __init__(self, store: Store) -> None:
        self._store = weakref.ref(store)
        self._stopping = threading.Event()
        self._reset()
        self.watch_forks()
        store.activity.wake, store.activity.has_worker = self.wake, True
        atexit.register(self.stop)
        self.wake()

    def _reset(self) -> None:
        self._starting = threading.Lock()
        self._abandoned = threading.Event()
        self._lanes: list[_Lane] = []

    def wake(self) -> None:
        if not self._lanes:
            self._start()
        for lane in self._lanes[:-1]:  # the last is for upkeep, which goes by time
            lane.woken.set()

    def stop(self) -> None:
        """Steps under way get a moment to finish. Then their model calls are cut short, and their jobs handed back."""
        atexit.unregister(self.stop)
        self._stopping.set()
        for lane in self._lanes:
            lane.woken.set()
        if not self._join(_FINISH_SECONDS) and (store := self._store()) is not None:
            self._abandoned.set()
            for model in (store.embedder, store.llm):
                if model is not None:
                    model.close()
            self._join(_STOP_SECONDS)

    def _join(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        others = [lane.thread for lane in self._lanes if lane.thread is not threading.current_thread()]
        for thread in others:
            thread.join(max(0.0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in others)

    def after_fork_in_child(self) -> None:
        stopped, self._stopping = self._stopping.is_set(), threading.Event()
        if stopped:
            self._stopping.set()
        self._reset()  # the child's first write starts its own threads

    def _start(self) -> None:
        with self._starting:
            if self._lanes or self._stopping.is_set() or (store := self._store()) is None:
                return
            lanes = _lanes(queues.workable(store), self._abandoned)
            for lane in lanes:
                lane.thread = threading.Thread(
                    target=self._loop, args=(lane,), name="tiered-memory-worker", daemon=True
                )
                lane.thread.start()
            self._lanes = lanes

    def _loop(self, lane: _Lane) -> None:
        failing = False
        while not self._stopping.is_set() and (store := self._store()) is not None:
            lane.woken.clear()
            try:
                busy = lane.one_round(store, self._stopping)
                failing = False
            except Exception as error:  # noqa: BLE001 - the thread must outlive any fault
                if not failing and not self._stopping.is_set():
                    reason = str(error) if isinstance(error, StorageUnavailable) else type(error).__name__
                    _log.warning("Background work is paused, and will be tried again: %s", reason)
                busy = False
                failing = True
            del store
            if not busy:
                self._rest(lane)

    def _rest(self, lane: _Lane) -> None:
        if not lane.woken.is_set():
            lane.resting.set()
        woken = lane.woken.wait(_POLL_SECONDS)
        lane.resting.clear()
        if woken:
            self._stopping.wait(_GATHER_SECONDS)  # a burst of writes is then one batch, and is not held up


def _lanes(workable: list[Queue], abandoned: threading.Event) -> list[_Lane]:
    def running(wanted: list[Queue]) -> Round:
        return partial(_run_jobs, wanted, abandoned)

    for_the_llm = [queue for queue in workable if queue.model == queues.LLM]
    others = [queue for queue in workable if queue not in for_the_llm]
    for_no_model = [queue for queue in others if not queue.model]
    lanes = [_Lane(running(others))]
    if for_no_model != others:
        lanes.append(_Lane(_HelpingRounds(lanes[0], running(for_no_model))))
    if for_the_llm:
        lanes.append(_Lane(running(for_the_llm)))
    return [*lanes, _Lane(_UpkeepRounds())]


def _run_jobs(wanted: list[Queue], abandoned: threading.Event, store: Store, stopping: threading.Event) -> bool:
    """One step of each job, for each user who waits, longest wait first."""
    due = jobs.due(store.database, wanted, store.now())
    groups = steps.in_groups(due)
    outcomes = [steps.run_steps(store, group, abandoned=abandoned) for group in groups if not stopping.is_set()]
    progressed = any(outcome.claimed and not outcome.failed for outcome in outcomes)
    # With several users at work, other processes have probably queued more, and they cannot wake this one.
    busy = any(outcome.unfinished for outcome in outcomes) or (progressed and len(groups) > 1)
    if busy:
        stopping.wait(_GATHER_SECONDS / 10)
    return busy


class _HelpingRounds:
    """Stays out of the way of a lane that keeps up, so that a user's jobs share one claim and one commit."""

    def __init__(self, helped: _Lane, one_round: Round) -> None:
        self._helped = helped
        self._one_round = one_round
        self._busy = False

    def __call__(self, store: Store, stopping: threading.Event) -> bool:
        keeps_up = not self._busy and self._helped.resting.wait(_HELP_AFTER_SECONDS)
        self._busy = not keeps_up and self._one_round(store, stopping)
        return self._busy


class _UpkeepRounds:
    def __init__(self) -> None:
        self._next_upkeep = self._next_retry = self._next_uses = 0.0
        self._embedder_state: tuple[bool, int | None] = (True, None)

    def __call__(self, store: Store, stopping: threading.Event) -> bool:
        now = time.monotonic()
        if now >= self._next_uses:
            self._next_uses = now + _POLL_SECONDS
            maintenance.store_uses(store)
        if self._embedder_changed(store):
            steps.retry_parked(store, [queues.indexing(store)])
            maintenance.adopt_embedder(store)
        if now >= self._next_retry:
            steps.retry_parked(store, queues.workable(store))
            maintenance.adopt_embedder(store)
            self._next_retry = now + _RETRY_PARKED_SECONDS
        if now >= self._next_upkeep:
            self._next_upkeep = now + _UPKEEP_SECONDS
            for identity in users.everyone(store.database, due_by=store.now()):
                if stopping.is_set():
                    break
                maintenance.maintain_if_due(store, identity)
        return False

    def _embedder_changed(self, store: Store) -> bool:
        """It has come back, or shown a new size. What was parked or embedded otherwise need not wait any longer."""
        if store.embedder is None:
            return False
        before, self._embedder_state = self._embedder_state, (store.embedder.check().ok, store.embedder.dimensions)
        return self._embedder_state[0] and self._embedder_state != before

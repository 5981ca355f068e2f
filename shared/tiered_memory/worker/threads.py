"""The worker's threads: one for each model, so that a slow or hung one holds up nothing else."""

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
_UPKEEP_SECONDS = 60.0
_RETRY_PARKED_SECONDS = 600.0
_FINISH_SECONDS = 1.0
_STOP_SECONDS = 5.0

Round = Callable[[Store, threading.Event], bool]
"""Does some work, and tells whether there was any."""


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
        self._lanes: list[tuple[threading.Thread, threading.Event]] = []

    def wake(self) -> None:
        if not self._lanes:
            self._start()
        for _, woken in self._lanes[:-1]:  # the last is for upkeep, which goes by time
            woken.set()

    def stop(self) -> None:
        """Steps under way get a moment to finish. Then their model calls are cut short, and their jobs handed back."""
        atexit.unregister(self.stop)
        self._stopping.set()
        for _, woken in self._lanes:
            woken.set()
        if not self._join(_FINISH_SECONDS) and (store := self._store()) is not None:
            self._abandoned.set()
            for model in (store.embedder, store.llm):
                if model is not None:
                    model.close()
            self._join(_STOP_SECONDS)

    def _join(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        others = [thread for thread, _ in self._lanes if thread is not threading.current_thread()]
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
            workable = queues.workable(store)
            rounds: list[Round] = [
                partial(_run_jobs, [queue for queue in workable if queue.model == model], self._abandoned)
                for model in dict.fromkeys(queue.model for queue in workable)
            ]
            rounds.append(_UpkeepRounds())
            lanes = []
            for one_round in rounds:
                woken = threading.Event()
                loop = partial(self._loop, one_round, woken)
                lanes.append((threading.Thread(target=loop, name="tiered-memory-worker", daemon=True), woken))
                lanes[-1][0].start()
            self._lanes = lanes

    def _loop(self, one_round: Round, woken: threading.Event) -> None:
        failing = False
        while not self._stopping.is_set() and (store := self._store()) is not None:
            woken.clear()
            try:
                busy, failing = one_round(store, self._stopping), False
            except Exception as error:  # noqa: BLE001 - the thread must outlive any fault
                if not failing and not self._stopping.is_set():
                    reason = str(error) if isinstance(error, StorageUnavailable) else type(error).__name__
                    _log.warning("Background work is paused, and will be tried again: %s", reason)
                busy, failing = False, True
            del store
            if not busy and woken.wait(_POLL_SECONDS):
                self._stopping.wait(_GATHER_SECONDS)  # a burst of writes is then one batch, and is not held up


def _run_jobs(lane: list[Queue], abandoned: threading.Event, store: Store, stopping: threading.Event) -> bool:
    """One step for each user who waits, longest wait first."""
    progressed = False
    for seen in jobs.due(store.database, lane, store.now()):
        if stopping.is_set():
            break
        progressed |= steps.run_step(store, seen, abandoned=abandoned) is not False
    if progressed:
        stopping.wait(_GATHER_SECONDS / 10)
    return progressed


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

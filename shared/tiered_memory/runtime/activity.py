"""What requests and this process's worker tell each other."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tiered_memory.concurrency.forks import ForkAware
from tiered_memory.storage.jobs import Queue
from tiered_memory.storage.users import Identity

_MOST_USERS = 10_000
_FRESH_SECONDS = 5.0


class Activity(ForkAware):
    def __init__(self) -> None:
        self.wake: Callable[[], None] = lambda: None
        self.has_worker = False
        self.warm: set[Queue] = set()
        """The queues of which this process has run a step, and so has loaded what they need."""
        self._opened_at = time.monotonic()
        self._reset()
        self.watch_forks()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._uses: dict[Identity, dict[str, int]] = {}
        self._additions: OrderedDict[str, tuple[set[str], float]] = OrderedDict()
        self._watchers: dict[threading.Event, str] = {}

    def note_use(self, identity: Identity, memory_ids: Iterable[str], at: int) -> None:
        """Kept here and stored later, so that a read never waits for a write."""
        with self._lock:
            if identity in self._uses or len(self._uses) < _MOST_USERS:
                self._uses.setdefault(identity, {}).update(dict.fromkeys(memory_ids, at))

    def take_uses(self) -> dict[Identity, dict[str, int]]:
        with self._lock:
            uses, self._uses = self._uses, {}
        return uses

    def note_addition(self, owner: str, session: str) -> None:
        now = time.monotonic()
        with self._lock:
            sessions, at = self._additions.pop(owner, (set(), now))
            self._additions[owner] = (sessions if now - at < _FRESH_SECONDS else set()) | {session}, now
            while now - next(iter(self._additions.values()))[1] > _FRESH_SECONDS:
                self._additions.popitem(last=False)

    def may_lag(self, owner: str, session: str | None) -> bool:
        """This process has just added to another of the user's conversations, or has just opened the store."""
        now = time.monotonic()
        with self._lock:
            if owner in self._additions:
                sessions, at = self._additions[owner]
                return not sessions <= {session} and now - at <= _FRESH_SECONDS
            return now - self._opened_at <= _FRESH_SECONDS  # the process before may have left work behind

    def note_caught_up(self, owner: str) -> None:
        with self._lock:
            self._additions.pop(owner, None)
            self._additions[owner] = set(), time.monotonic()

    @contextmanager
    def watching(self, owner: str) -> Iterator[threading.Event]:
        """An event that is set whenever this process has committed a step of the user's."""
        progress = threading.Event()
        with self._lock:
            self._watchers[progress] = owner
        try:
            yield progress
        finally:
            with self._lock:
                del self._watchers[progress]

    def note_progress(self, owner: str, queues: Iterable[Queue]) -> None:
        with self._lock:
            self.warm.update(queues)
            for progress, watched in self._watchers.items():
                if watched == owner:
                    progress.set()

    def after_fork_in_child(self) -> None:
        self._reset()

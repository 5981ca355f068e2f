"""A bounded number of threads, shared so that one key's calls cannot take them all."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable

from tiered_memory.concurrency.deadline import Runner

_Call = tuple[Hashable, Callable[[], None]]


class Pool:
    """Calls start in the order given, as far as the limits allow. They must not raise."""

    def __init__(self, name: str, *, most: int, most_for_a_key: int) -> None:
        self._runner = Runner(name)
        self._spare_threads = most
        self._most_for_a_key = most_for_a_key
        self._lock = threading.Lock()
        self._admitted: Counter[Hashable] = Counter()
        self._ready: deque[_Call] = deque()
        self._held_back: defaultdict[Hashable, deque[_Call]] = defaultdict(deque)

    def submit(self, key: Hashable, call: Callable[[], None]) -> None:
        with self._lock:
            if self._admitted[key] == self._most_for_a_key:
                self._held_back[key].append((key, call))
                return
            if self._spare_threads:
                self._runner.start(self._work)
                self._spare_threads -= 1
            self._admitted[key] += 1
            self._ready.append((key, call))

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._ready:
                    self._spare_threads += 1
                    return
                key, call = self._ready.popleft()
            call()
            with self._lock:
                self._pass_on(key)

    def _pass_on(self, key: Hashable) -> None:
        if key in self._held_back:
            self._ready.append(self._held_back[key].popleft())
            if not self._held_back[key]:
                del self._held_back[key]
        else:
            self._admitted[key] -= 1
            if not self._admitted[key]:
                del self._admitted[key]

"""The in-process cache: the least recently used entries go when it outgrows its size."""

import threading
from collections import OrderedDict
from typing import Any

from tiered_memory.concurrency.forks import ForkAware


class SizedCache(ForkAware):
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._reset()
        self.watch_forks()

    def _reset(self) -> None:
        self.size = 0
        self._entries: OrderedDict[tuple[str, str], tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, owner: str, name: str) -> Any:
        with self._lock:
            if (entry := self._entries.get((owner, name))) is None:
                return None
            self._entries.move_to_end((owner, name))
            return entry[0]

    def put(self, owner: str, name: str, value: Any, size: int) -> None:
        with self._lock:
            self._drop((owner, name))
            if size > self.limit:
                return
            self._entries[owner, name] = value, size
            self.size += size
            while self.size > self.limit:
                self._drop(next(iter(self._entries)))

    def purge(self, owner: str) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] == owner]:
                self._drop(key)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.size = 0

    def _drop(self, key: tuple[str, str]) -> None:
        self.size -= self._entries.pop(key, (None, 0))[1]

    def after_fork_in_child(self) -> None:
        self._reset()  # another thread may have been half way through an entry

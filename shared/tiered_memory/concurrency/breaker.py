"""A circuit breaker: after one failure a service is skipped, and probed less and less often."""

import threading
import time
from collections.abc import Callable

from tiered_memory.concurrency.forks import PerProcess


class Breaker:
    """Ask `allow()` before a call and report how it went. `problem` says why it is open, and is None when closed."""

    def __init__(
        self, *, cool_down: float = 1.0, longest: float = 30.0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.problem: str | None = None
        self._shortest = cool_down
        self._longest = longest
        self._clock = clock
        self._cool_down = cool_down
        self._probe_at = 0.0
        self._lock = PerProcess(threading.Lock)

    def allow(self) -> bool:
        """True while closed, and for one caller after each cool-down."""
        if self.problem is None:
            return True
        with self._lock():
            now = self._clock()
            if now < self._probe_at:
                return False
            # The next probe is booked now, so one that never reports back cannot keep the breaker open.
            self._cool_down = min(self._cool_down * 2, self._longest)
            self._probe_at = now + self._cool_down
            return True

    def fail(self, problem: str) -> bool:
        """Open the breaker. True if it was closed, so that callers log an outage once."""
        with self._lock():
            was_closed = self.problem is None
            if was_closed:
                self._cool_down = self._shortest
            self._probe_at = self._clock() + self._cool_down
            self.problem = problem
            return was_closed

    def succeed(self) -> bool:
        """Close the breaker. True if it was open."""
        was_open, self.problem = self.problem is not None, None
        return was_open

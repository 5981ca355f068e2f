"""A limit on requests a minute, kept by spacing them evenly."""

import threading
import time

from tiered_memory.concurrency.forks import PerProcess
from tiered_memory.models.failures import Failure


class Pace:
    """Urgent callers book the next free turn. The others take only a turn that is free now, so they never get ahead."""

    def __init__(self, per_minute: float) -> None:
        self._interval = 60 / per_minute
        self._free_at = 0.0
        self._lock = PerProcess(threading.Lock)

    def wait(self, timeout: float, *, urgent: bool) -> None:
        give_up = time.monotonic() + timeout
        while True:
            with self._lock():
                now = time.monotonic()
                turn = max(self._free_at, now)
                if turn > give_up:
                    raise Failure("is at its limit of requests a minute")
                booked = urgent or turn == now
                if booked:
                    self._free_at = turn + self._interval
            time.sleep(turn - now)
            if booked:
                return

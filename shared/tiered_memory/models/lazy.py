"""Loads a model on first use, on a thread of its own, so that each caller can choose how long to wait."""

import concurrent.futures.thread  # noqa: F401 - model libraries import it, which fails once the process is exiting
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from tiered_memory.concurrency.breaker import Breaker
from tiered_memory.concurrency.forks import PerProcess
from tiered_memory.models.failures import Failure

T = TypeVar("T")
log = logging.getLogger("tiered_memory.models")

_LOAD_WAIT = 120.0
_DOWNLOAD_WAIT = 3.0
_POLL = 0.05

Announce = Callable[[str], None]
"""A loading function calls it, with a notice for the user, before it starts a download."""


def exiting() -> bool:
    """Then threads and imports may be refused, which is not the model's fault and not worth a warning."""
    return not threading.main_thread().is_alive()


class _Attempt:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.thread: threading.Thread | None = None
        self.requests_wait_until = 0.0


class Loader(Generic[T]):
    """A failed load is reported once, and tried again after a growing pause."""

    _model: T

    def __init__(self, name: str, load: Callable[[Announce], T], *, fix: str) -> None:
        self.fix = fix
        self.ready = False
        self._name = name
        self._load = load
        self._breaker = Breaker(longest=300)
        self._attempt = PerProcess(_Attempt)

    @property
    def problem(self) -> str | None:
        return self._breaker.problem

    def get(self, *, patient: bool = True, cancelled: threading.Event | None = None) -> T:
        """The model. Impatient callers wait for a first load from disk, briefly for a download, never for a retry."""
        if self.ready:
            return self._model
        attempt = self._start()
        thread, give_up = attempt.thread, time.monotonic() + _LOAD_WAIT
        while thread is not None and thread.is_alive() and not (cancelled and cancelled.is_set()):
            if time.monotonic() >= (give_up if patient else attempt.requests_wait_until):
                break
            thread.join(_POLL)
        if not self.ready:
            raise Failure(self.problem or "is still being downloaded or loaded")
        return self._model

    def _start(self) -> _Attempt:
        attempt = self._attempt()
        with attempt.lock:
            running = attempt.thread is not None and attempt.thread.is_alive()
            if not running and not self.ready and self._breaker.allow():
                attempt.requests_wait_until = time.monotonic() + (_POLL if self.problem else _LOAD_WAIT)
                attempt.thread = threading.Thread(target=self._run, name="tiered-memory-load", daemon=True)
                with suppress(RuntimeError):  # from Python 3.12 on, no thread starts while the process exits
                    attempt.thread.start()
        return attempt

    def _announce(self, notice: str) -> None:
        if self.problem is None:
            self._attempt().requests_wait_until = time.monotonic() + _DOWNLOAD_WAIT
            log.warning("%s", notice)

    def _run(self) -> None:
        try:
            self._model = self._load(self._announce)
        except Exception as error:  # noqa: BLE001 - the model boundary
            reason = str(error) if isinstance(error, Failure) else type(error).__name__
            if self._breaker.fail(f"could not be loaded ({reason})") and not exiting():
                log.warning(
                    "%s %s. Going on without it, and trying again later. %s", self._name, self.problem, self.fix
                )
        else:
            self.ready = True
            self._breaker.succeed()

"""The one boundary around every model call: time limits, the breaker, back-off and safe errors."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from tiered_memory.concurrency.breaker import Breaker
from tiered_memory.concurrency.deadline import Overdue, Runner
from tiered_memory.concurrency.forks import PerProcess
from tiered_memory.models.failures import Failure, as_failure
from tiered_memory.models.lazy import Loader, exiting
from tiered_memory.types import Check

T = TypeVar("T")
log = logging.getLogger("tiered_memory.models")

REQUEST_TIMEOUT = 2.0
BACKGROUND_TIMEOUT = 120.0
_PROBE_WAIT = 0.05
_RATE_LIMIT_PAUSES = (0.5, 1.0, 2.0)
_FIX = "Check that the model is reachable and answers when called directly. It is tried again by itself."


class Guard:
    """Runs calls of one model. Whatever they do, it raises only `ModelError`, and in time."""

    def __init__(self, role: str, name: str, loader: Loader[Any] | None = None) -> None:
        self._role = role
        self._name = name
        self._subject = f"The {role}"
        self._loader = loader
        self._breaker = Breaker()
        self._runner = Runner(role.lower())
        self._closed = PerProcess(threading.Event)
        self._last_failure: Failure | None = None
        self._has_answered = False

    def request(self, call: Callable[[], T], timeout: float, *, inline: bool = False) -> T:
        """A call that a user waits for. `inline` spares the thread for code that is known not to hang."""
        self._load(patient=False)
        if (problem := self._breaker.problem) is not None:
            return self._probe(call, timeout, problem)
        try:
            result = self._run(call, None if inline else timeout)
        except Failure as failure:
            self._note_failure(failure, trip=not failure.blames_input)
            raise
        self._note_success(close=False)
        return result

    def background(self, call: Callable[[], T], timeout: float) -> T:
        """A call that nobody waits for. It passes the breaker, and backs off when the server says 429."""
        self._load(patient=True)
        pauses = iter(_RATE_LIMIT_PAUSES)
        while True:
            started = time.monotonic()
            try:
                result = self._run(call, timeout)
            except Failure as failure:
                pause = next(pauses, None) if failure.status == 429 else None
                if pause is None or self._closed().wait(pause if failure.retry_after is None else failure.retry_after):
                    self._note_failure(failure, trip=False)
                    raise
            else:
                # A slow answer doesn't show that requests would be served in time; their own probe finds that out.
                self._note_success(close=time.monotonic() - started < REQUEST_TIMEOUT)
                return result

    def check(self) -> Check:
        """The last known state. It calls no model."""
        name = self._role.lower()
        if self._loader is not None and self._loader.problem:
            detail = f"{self._name} {self._loader.problem}"
            return Check(name=name, ok=False, detail=detail, fix=self._loader.fix)
        failure = self._last_failure
        if problem := (str(failure) if failure else self._breaker.problem):
            return Check(name=name, ok=False, detail=f"{self._name}: {problem}", fix=(failure and failure.fix) or _FIX)
        return Check(name=name, ok=True, detail=self._name if self._has_answered else f"{self._name} (not called yet)")

    def close(self) -> None:
        self._closed().set()
        self._runner.close()

    def _load(self, *, patient: bool) -> None:
        if self._loader is not None and not self._loader.ready:
            try:
                self._loader.get(patient=patient, cancelled=self._closed())
            except Failure as failure:
                raise as_failure(self._subject, failure) from None

    def _run(self, call: Callable[[], T], timeout: float | None) -> T:
        try:
            return call() if timeout is None else self._runner.run(call, timeout)
        except Overdue:
            reason = "was closed" if self._closed().is_set() else f"did not answer within {timeout:g} s"
            failure = Failure(f"{self._subject} {reason}")
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # noqa: BLE001 - the model boundary; SystemExit and CancelledError stop here too
            failure = as_failure(self._subject, error)
        raise failure  # outside the handler, so that the foreign exception is not chained to it

    def _probe(self, call: Callable[[], T], timeout: float, problem: str) -> T:
        """When a probe is due, this request is it. It waits only a moment; a later answer still closes the breaker."""

        def attempt() -> T:
            started = time.monotonic()
            result = call()
            if time.monotonic() - started <= timeout:
                self._note_success(close=True)
            return result

        if self._breaker.allow():
            with suppress(Failure):
                return self._run(attempt, min(timeout, _PROBE_WAIT))
        raise Failure(f"{problem}, and is skipped until it recovers")

    def _note_failure(self, failure: Failure, *, trip: bool) -> None:
        if self._closed().is_set():
            return
        if self._last_failure is None and not exiting():
            log.warning("%s. %s", failure, failure.fix or _FIX)
        self._last_failure = Failure(str(failure), status=failure.status)  # a copy holds no frames, so no user text
        if trip:
            self._breaker.fail(str(failure))

    def _note_success(self, *, close: bool) -> None:
        if self._last_failure is not None:
            log.info("%s answers again.", self._subject)
        self._last_failure, self._has_answered = None, True
        if close:
            self._breaker.succeed()

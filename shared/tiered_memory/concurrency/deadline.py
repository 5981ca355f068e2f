"""Calls with a time limit, even into code that hangs.

They run on daemon threads. `concurrent.futures` joins its threads at exit, so one hung call would hang the process.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from tiered_memory.concurrency.forks import PerProcess

T = TypeVar("T")

_IDLE_SECONDS = 30.0


class Overdue(Exception):
    """The call has not finished. It is left to run on."""


class _Call(Generic[T]):
    value: T

    def __init__(self, function: Callable[[], T]) -> None:
        self.function = function
        self.error: BaseException | None = None
        self.finished: SimpleQueue[bool] = SimpleQueue()

    def run(self) -> None:
        try:
            self.value = self.function()
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            self.error = error


_Inbox = SimpleQueue[_Call[Any] | None]


class _Crew:
    def __init__(self) -> None:
        self.idle: list[tuple[threading.Thread, _Inbox]] = []
        self.awaited: set[_Call[Any]] = set()


class Runner:
    """Reuses its threads, and starts another whenever all are busy: no call waits for another."""

    def __init__(self, name: str) -> None:
        self._name = f"tiered-memory-{name}"
        self._crew = PerProcess(_Crew)
        self._closed = False

    def run(self, function: Callable[[], T], timeout: float) -> T:
        """What `function` returns or raises; `Overdue` after `timeout` seconds, or as soon as the runner closes."""
        crew, call = self._crew(), _Call(function)
        crew.awaited.add(call)
        try:
            if self._closed:
                raise Overdue
            self._inbox(crew).put(call)
            if not call.finished.get(timeout=max(timeout, 0)):
                raise Overdue
        except Empty:
            raise Overdue from None
        finally:
            crew.awaited.discard(call)
        if call.error is not None:
            raise call.error
        return call.value

    def start(self, function: Callable[[], None]) -> None:
        """Run `function` without waiting for it. What it raises is lost."""
        self._inbox(self._crew()).put(_Call(function))

    def close(self) -> None:
        """Release all who wait, and end the idle threads. A busy thread ends when its call does."""
        self._closed = True
        crew = self._crew()
        for call in crew.awaited.copy():
            call.finished.put(False)
        with suppress(IndexError):
            while True:
                thread, inbox = crew.idle.pop()
                inbox.put(None)
                if thread is not threading.current_thread():
                    thread.join(1)

    def _inbox(self, crew: _Crew) -> _Inbox:
        try:
            return crew.idle.pop()[1]
        except IndexError:
            inbox: _Inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(crew, inbox), name=self._name, daemon=True).start()
            return inbox

    def _serve(self, crew: _Crew, inbox: _Inbox) -> None:
        me = (threading.current_thread(), inbox)
        call = inbox.get()
        while call is not None:
            call.run()
            crew.idle.append(me)  # before the caller wakes, so that its next call finds this thread
            call.finished.put(True)
            del call  # an idle thread must not keep a user's text alive
            try:
                call = inbox.get(timeout=0 if self._closed else _IDLE_SECONDS)
            except Empty:
                try:
                    crew.idle.remove(me)
                    return
                except ValueError:  # a caller took this thread just now
                    call = inbox.get()

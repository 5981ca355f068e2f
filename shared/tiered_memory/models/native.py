"""Keeps `fork` and interpreter exit from cutting into a model's native code.

A child forked in the middle of a run inherits locks that nobody will release, and a daemon thread that comes back from
C++ while the interpreter shuts down aborts the process. So both wait, briefly, for the runs in flight.
"""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from tiered_memory.concurrency.forks import ForkAware, PerProcess
from tiered_memory.models.failures import Failure

_LONGEST_WAIT = 5.0


class _Gate:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.inside: set[int] = set()
        self.forks = 0
        self.exiting = False

    def drain(self) -> None:
        self.changed.wait_for(lambda: self.inside <= {threading.get_ident()}, _LONGEST_WAIT)


_gate = PerProcess(_Gate)


@contextmanager
def native_code() -> Iterator[None]:
    """Any number of threads may be inside at once."""
    install_hooks()
    gate = _gate()
    with gate.changed:
        gate.changed.wait_for(lambda: not gate.forks)
        if gate.exiting and threading.current_thread() is not threading.main_thread():
            raise Failure("was stopped because the process is exiting")
        gate.inside.add(threading.get_ident())
    try:
        yield
    finally:
        with gate.changed:
            gate.inside.discard(threading.get_ident())
            gate.changed.notify_all()


class _ForkHooks(ForkAware):
    def before_fork(self) -> None:
        gate = _gate()
        with gate.changed:
            gate.forks += 1
            gate.drain()

    def after_fork_in_parent(self) -> None:
        gate = _gate()
        with gate.changed:
            gate.forks = max(gate.forks - 1, 0)
            gate.changed.notify_all()


_fork_hooks = _ForkHooks()


@cache
def install_hooks() -> None:
    """Call it as soon as a model is named: a hook that is added while the process exits would not run."""
    atexit.register(_before_exit)
    _fork_hooks.watch_forks()


def _before_exit() -> None:
    gate = _gate()
    with gate.changed:
        gate.exiting = True
        gate.drain()

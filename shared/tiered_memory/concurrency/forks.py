"""Lets objects with threads, locks or connections survive `fork`."""

import os
import weakref
from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """Call it for this process's own value, made on first use.

    A child keeps the parent's value referenced, so that no finaliser closes what the parent still uses.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def __call__(self) -> T:
        pid = os.getpid()
        try:
            return self._values[pid]
        except KeyError:
            return self._values.setdefault(pid, self._make())


class ForkAware:
    """For objects that must act at the fork itself. Call `watch_forks` once, and override the hooks that matter."""

    def watch_forks(self) -> None:
        _watched().add(self)

    def before_fork(self) -> None:
        """Runs in the parent."""

    def after_fork_in_parent(self) -> None:
        """Undoes `before_fork`."""

    def after_fork_in_child(self) -> None:
        """The parent's threads are gone here, and any lock may be held for ever."""


@cache
def _watched() -> weakref.WeakSet[ForkAware]:
    watched: weakref.WeakSet[ForkAware] = weakref.WeakSet()

    def call(hook: str) -> None:
        for each in list(watched):
            getattr(each, hook)()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lambda: call("before_fork"),
            after_in_parent=lambda: call("after_fork_in_parent"),
            after_in_child=lambda: call("after_fork_in_child"),
        )
    return watched

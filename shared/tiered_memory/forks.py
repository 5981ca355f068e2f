"""Lets objects with threads, locks or connections survive `fork`."""

import os
import weakref
from functools import cache


class ForkAware:
    """Call `watch_forks` once, and override the hooks that matter."""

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

"""Async twins: the logic is written once, and runs on a thread so that it never blocks the event loop."""

from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def twin(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """A call that is cancelled once it has begun still finishes whole, or not at all."""

    @wraps(method)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        from anyio import to_thread

        return await to_thread.run_sync(partial(method, *args, **kwargs), abandon_on_cancel=True)

    run.__name__ = f"a{method.__name__}"
    run.__qualname__ = f"{method.__qualname__.rpartition('.')[0]}.{run.__name__}"
    return run

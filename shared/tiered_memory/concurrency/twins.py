"""Async twins: the logic is written once, and runs on a thread so that it never blocks the event loop.

anyio's threads won't do: a cancelled call gives its place back while its thread runs on, so that time-outs during a
stall pile up threads without end. And writes that wait for a lock would take the places of everybody's reads.
"""

import sys
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from tiered_memory.concurrency.forks import PerProcess
from tiered_memory.concurrency.pool import Pool

P = ParamSpec("P")
T = TypeVar("T")

THREADS = 40
_READS = PerProcess(lambda: Pool("read", most=THREADS, most_for_a_key=THREADS))
# A user's writes take turns anyway. The second thread lets them pass a long one, such as an import.
_WRITES = PerProcess(lambda: Pool("write", most=THREADS, most_for_a_key=2))


def twin(method: Callable[P, T], *, writes: bool = False) -> Callable[P, Coroutine[Any, Any, T]]:
    """`writes` is for a handle's method that takes its user's lock."""

    @wraps(method)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        handle: Any = args[0]
        return await in_thread(partial(method, *args, **kwargs), writer=handle._scope.owner if writes else None)

    run.__name__ = f"a{method.__name__}"
    run.__qualname__ = f"{method.__qualname__.rpartition('.')[0]}.{run.__name__}"
    return run


async def in_thread(function: Callable[[], T], *, writer: Hashable | None = None) -> T:
    """A call that is cancelled before it begins never runs. After that it finishes whole, or not at all."""
    from anyio import Event
    from anyio.lowlevel import checkpoint_if_cancelled

    await checkpoint_if_cancelled()
    outcome: Future[T] = Future()
    finished = Event()
    in_loop = _loop_caller()
    context = copy_context()

    def call() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(context.run(function))
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's task
            outcome.set_exception(error)
        with suppress(RuntimeError):  # the loop has ended
            in_loop(finished.set)

    (_READS if writer is None else _WRITES)().submit(writer, call)
    try:
        await finished.wait()
    finally:
        outcome.cancel()
    return outcome.result()


def _loop_caller() -> Callable[[Callable[[], None]], object]:
    """How another thread has the running event loop call a function."""
    import asyncio

    try:
        return asyncio.get_running_loop().call_soon_threadsafe
    except RuntimeError:
        in_trio: Callable[[Callable[[], None]], object] = (
            sys.modules["trio"].lowlevel.current_trio_token().run_sync_soon
        )
        return in_trio

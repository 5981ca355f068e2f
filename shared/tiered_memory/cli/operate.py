"""`worker` and `migrate`."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from tiered_memory.cli import terminal
from tiered_memory.cli.store import chosen_settings, open_memory
from tiered_memory.memory import TieredMemory
from tiered_memory.storage import schema

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def worker(context: typer.Context) -> None:
    """Do background work, until SIGTERM or Ctrl-C.

    It serves all users and tenants, and several can run at once. Give it the application's models: a worker takes
    only the jobs whose models it has.
    """
    with _stop_requests() as requests, open_memory(context, create=True, worker=True) as memory:
        terminal.note(f"Working on {memory.location}. Stop with Ctrl-C or SIGTERM.")
        while not requests:
            time.sleep(0.1)
    terminal.note("Stopped. Unfinished work stays queued.")


def migrate(
    context: typer.Context,
    distribute: Annotated[
        bool, typer.Option("--distribute", help="Also spread the tables over a Citus cluster, by user.")
    ] = False,
) -> None:
    """Create the schema, or upgrade it to this release's. It is harmless to repeat."""
    url = chosen_settings(context)["url"]
    with TieredMemory(
        url, embedder=None, llm=None, reranker=None, redis_url=None, worker=False, migrate=True
    ) as memory:
        terminal.say(f"{memory.location} has schema {schema.VERSION}, the current one.")
        if distribute:
            spread = memory.distribute()
            terminal.say(f"Distributed {', '.join(spread)}." if spread else "All tables were distributed already.")


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects the signals. A handler takes no lock, as the code that it interrupts may hold it."""
    received: list[int] = []
    before = [signal.signal(number, lambda number, _: received.append(number)) for number in _STOP_SIGNALS]
    try:
        yield received
    finally:
        for number, handler in zip(_STOP_SIGNALS, before, strict=True):
            signal.signal(number, handler)

"""Counts that deep code adds to, for whoever above it is counting in this thread or task."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_current: ContextVar[Counter[str] | None] = ContextVar("tally", default=None)


@contextmanager
def counting() -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    token = _current.set(counts)
    try:
        yield counts
    finally:
        _current.reset(token)


def add(**amounts: int) -> None:
    if (counts := _current.get()) is not None:
        counts.update(amounts)

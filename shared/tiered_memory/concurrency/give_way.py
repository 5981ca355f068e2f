"""Letting requests pass a long stretch of background work in pure Python."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
_SLICE_SECONDS = 0.0004


def giving_way(items: Iterable[T]) -> Iterator[T]:
    """A request gives up the interpreter at each query, and would otherwise wait 5 ms each time to get it back."""
    since = time.monotonic()
    for item in items:
        if time.monotonic() - since > _SLICE_SECONDS:
            time.sleep(0)
            since = time.monotonic()
        yield item

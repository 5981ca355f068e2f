"""Cutting a page out of rows that are numbered in the order written."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Protocol, TypeVar

from tiered_memory.browse.values import Page
from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.storage.browse import END, Span

_TESTED_AT_ONCE = 128  # a message may hold a photo


class Numbered(Protocol):
    @property
    def item(self) -> int: ...


Stored = TypeVar("Stored", bound=Numbered)
Shown = TypeVar("Shown")


def page(
    read: Callable[[Span], Sequence[Stored]],
    show: Callable[[Stored], Shown],
    *,
    keep: Callable[[Stored], bool] | None,
    before: object,
    after: object,
    limit: object,
) -> Page[Shown]:
    most = checks.count(limit, "limit", least=1)
    if before is not None and after is not None:
        raise InvalidInput("Give before or after, not both.")
    rising = after is not None
    if rising:
        edge = checks.count(after, "after", most=END)
    else:
        edge = END if before is None else checks.count(before, "before", most=END)

    found = _take(read, keep, Span(edge, rising, most + 1))
    rows = found[:most]
    onwards = rows[-1].item if len(found) > most else None
    nearest = edge + 1 if rising else max(edge - 1, 0)
    has_rows_behind = edge < END and _take(read, keep, Span(nearest, not rising, 1))
    backwards = nearest if has_rows_behind else None
    if rising:
        return Page(rows=tuple(map(show, reversed(rows))), older=backwards, newer=onwards)
    return Page(rows=tuple(map(show, rows)), older=onwards, newer=backwards)


def _take(read: Callable[[Span], Sequence[Stored]], keep: Callable[[Stored], bool] | None, span: Span) -> list[Stored]:
    if keep is None:
        return list(read(span))
    return list(islice(filter(keep, _all(read, span._replace(limit=_TESTED_AT_ONCE))), span.limit))


def _all(read: Callable[[Span], Sequence[Stored]], span: Span) -> Iterator[Stored]:
    while batch := read(span):
        yield from batch
        span = span._replace(edge=batch[-1].item)

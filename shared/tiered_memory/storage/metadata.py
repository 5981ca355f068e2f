"""The metadata of whatever the archive holds: messages, memories and a store's items."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Select, Table, Text, bindparam, select, type_coerce, union_all

from tiered_memory.storage.sql import Sql, mine
from tiered_memory.storage.tables import items, memories, messages

_ITEMS_AT_ONCE = 512


def _in_range(table: Table, column: str) -> Select[Any]:
    is_filled = type_coerce(table.c[column], Text) != "{}"
    in_range = table.c.item.between(bindparam("first"), bindparam("last"))
    return select(table.c.item, table.c[column]).where(mine(table), in_range, is_filled)


_IN_RANGE = union_all(_in_range(messages, "metadata"), _in_range(memories, "metadata"), _in_range(items, "value"))


def of_items(sql: Sql, numbers: Iterable[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    """At least those of these item numbers that have any, a page at a time."""
    for _, near in groupby(sorted(set(numbers)), key=lambda number: number // _ITEMS_AT_ONCE):
        page = list(near)
        yield from ((item, found) for item, found in sql.rows(_IN_RANGE, first=page[0], last=page[-1]))

"""Which rows of an index meet a `where`. Each field asked about is read once, and kept beside the index."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.index import UserIndex
from tiered_memory.inputs.where import MISSING, Comparison, Where, comparable
from tiered_memory.storage import metadata
from tiered_memory.storage.sql import Sql

_MOST_FIELDS_KEPT = 16


class _Column(NamedTuple):
    """One field of the index's first rows. A test runs once for each distinct value."""

    codes: NDArray[np.int32]
    code_of: dict[Any, int]


_UNREAD = _Column(np.zeros(0, np.int32), {MISSING: 0})


@dataclass(frozen=True)
class MetadataFilter:
    where: Where
    sql: Sql

    @classmethod
    def of(cls, where: Where | None, sql: Sql) -> Self | None:
        return cls(where, sql) if where else None

    def rows(self, index: UserIndex) -> NDArray[np.bool_]:
        return _rows(self.where, self._columns(index), len(index))

    def _columns(self, index: UserIndex) -> dict[str, _Column]:
        kept: dict[str, _Column] = index.lineage.get("metadata", {})
        columns = {field: kept.get(field, _UNREAD) for field in self.where.fields()}
        start = min((len(column.codes) for column in columns.values()), default=len(index))
        if start < len(index):
            columns = self._extended(columns, index.heads["item"][start:].tolist(), start)
            others = [(field, column) for field, column in kept.items() if field not in columns]
            index.lineage["metadata"] = dict([*others, *columns.items()][-_MOST_FIELDS_KEPT:])
        return columns

    def _extended(self, columns: dict[str, _Column], items: list[int], start: int) -> dict[str, _Column]:
        """New columns, since other threads may be reading the old ones."""
        code_of = {field: dict(column.code_of) for field, column in columns.items()}
        by_item: dict[str, dict[int, int]] = {field: {} for field in columns}
        for item, found in metadata.of_items(self.sql, items):
            for field in columns.keys() & found.keys():
                by_item[field][item] = code_of[field].setdefault(comparable(found[field]), len(code_of[field]))
        extended = {}
        for field, column in columns.items():
            added = np.array([by_item[field].get(item, 0) for item in items], np.int32)
            extended[field] = _Column(np.concatenate([column.codes[:start], added]), code_of[field])
        return extended


def _rows(part: Where | Comparison, columns: dict[str, _Column], count: int) -> NDArray[np.bool_]:
    if isinstance(part, Comparison):
        column = columns[part.field]
        return np.fromiter(map(part.accepts, column.code_of), bool)[column.codes[:count]]
    join = np.logical_and if part.needs_all else np.logical_or
    return reduce(join, (_rows(each, columns, count) for each in part.parts), np.full(count, part.needs_all))

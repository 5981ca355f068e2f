"""Which rows of an index a search may return."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.heads import NEVER, STATUSES, label_hash
from tiered_memory.archive.index import UserIndex
from tiered_memory.archive.metadata import MetadataFilter
from tiered_memory.archive.texts import Chunk


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Times are in microseconds."""

    now: int
    kinds: tuple[str, ...] | None = None
    since: int | None = None
    until: int | None = None
    as_of: int | None = None
    where: MetadataFilter | None = None
    without_items: tuple[int, ...] = ()

    def allowed(self, index: UserIndex) -> NDArray[np.bool_]:
        """Kinds are compared by hash here, and exactly by `admits`."""
        heads = index.heads
        if self.as_of is None:
            mask = _current(index, self.now)
        else:
            mask = (heads["status"] != STATUSES["pending"]) & (heads["status"] != STATUSES["rejected"])
            mask &= (heads["expires_at"] > self.now) & (heads["at"] <= self.as_of) & (heads["valid_to"] > self.as_of)
        if self.since is not None:
            mask &= heads["at"] >= self.since
        if self.until is not None:
            mask &= heads["at"] < self.until
        if self.kinds is not None:
            mask &= among(heads["kind"], [label_hash(kind) for kind in self.kinds])
        else:
            mask &= heads["echo"] == 0
        if self.without_items:
            mask &= ~among(heads["item"], self.without_items)
        if self.where:
            mask &= self.where.rows(index)
        return mask

    def admits(self, chunk: Chunk) -> bool:
        return self.kinds is None or chunk.kind in self.kinds


def among(column: NDArray[np.uint32], wanted: Sequence[int]) -> NDArray[np.bool_]:
    """`np.isin`, without its many passes."""
    if len(wanted) < 2:
        return column == wanted[0] if wanted else np.zeros(len(column), bool)
    ordered = np.array(sorted(wanted), np.uint32)
    found: NDArray[np.bool_] = ordered.take(ordered.searchsorted(column), mode="clip") == column
    return found


def _current(index: UserIndex, now: int) -> NDArray[np.bool_]:
    if "ends" not in index.memo:
        heads, status = index.heads, index.heads["status"]
        ends = np.where(status == STATUSES["active"], heads["expires_at"], -NEVER)
        faded = np.flatnonzero(status == STATUSES["archived"])
        ends[faded] = np.minimum(heads["expires_at"][faded], heads["valid_to"][faded])
        index.memo["ends"] = ends
    current: NDArray[np.bool_] = index.memo["ends"] > now
    return current

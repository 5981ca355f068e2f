"""One user's archive as arrays, searched exactly and in process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.heads import HEAD, TERM, Heads, quantised, scales_of
from tiered_memory.archive.postings import INVERTED_BYTES, Inverted, Postings, scan
from tiered_memory.storage.chunks import Block, Entry

SEARCH_BYTES = 56
"""What recall works out for each row, and keeps with the snapshot."""
_ROWS_WORTH_SCANNING = 500
_SCANS_BEFORE_INVERTING = 3


class Entries(NamedTuple):
    """Some chunks, in the order written. One with no vector has zeros, and the scale 0."""

    heads: Heads
    terms: NDArray[np.uint32]
    scales: NDArray[np.float32]
    vectors: NDArray[np.int8]

    @classmethod
    def from_rows(cls, rows: Sequence[Entry], dimension: int) -> "Entries":
        codes = b"".join(row.vector or bytes(dimension) for row in rows)
        vectors = np.frombuffer(codes, np.int8).reshape(len(rows), dimension)
        heads = np.frombuffer(b"".join(row.head for row in rows), HEAD)
        return cls(heads, np.frombuffer(b"".join(row.terms for row in rows), TERM), scales_of(vectors), vectors)

    @classmethod
    def from_block(cls, block: Block, dimension: int) -> "Entries":
        heads, terms = np.frombuffer(block.heads, HEAD), np.frombuffer(block.terms, TERM)
        if not dimension:
            return cls(heads, terms, np.zeros(len(heads), np.float32), np.zeros((len(heads), 0), np.int8))
        vectors = np.frombuffer(block.vectors, np.int8).reshape(len(heads), dimension)
        return cls(heads, terms, np.frombuffer(block.scales, "<f4"), vectors)

    def packed(self) -> dict[str, bytes]:
        return {
            name: array.tobytes() for name, array in self._replace(scales=self.scales.astype("<f4"))._asdict().items()
        }


@dataclass(frozen=True, eq=False)
class UserIndex:
    """A snapshot, one row a chunk. Later snapshots of the same `lineage` only add rows, vectors and changed heads."""

    heads: Heads
    """Columns by name: see `heads.HEAD`."""
    terms: NDArray[np.uint32]
    """The terms of all rows, end to end, with repeats."""
    term_ends: NDArray[np.int64]
    scales: NDArray[np.float32]
    vectors: NDArray[np.int8]
    memo: dict[str, Any] = field(default_factory=dict)
    """For what is worked out once a snapshot."""
    lineage: dict[str, Any] = field(default_factory=dict)
    """For what is kept up to date from one snapshot to the next."""

    def __len__(self) -> int:
        return len(self.heads)

    @property
    def dimension(self) -> int:
        return int(self.vectors.shape[1])

    def terms_of(self, row: int) -> NDArray[np.uint32]:
        end = self.term_ends[row]
        return self.terms[end - self.heads["term_count"][row] : end]

    def postings(self, wanted: Sequence[int]) -> Postings:
        """`wanted` is sorted. The first queries after a cold load scan, as do all for the newest rows."""
        if not wanted or not len(self):
            return Postings(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.uint8))
        if (inverted := self._inverted()) is None:
            return scan(self.terms, self.term_ends, wanted)
        older = inverted.look_up(wanted)
        if inverted.row_count == len(self):
            return older
        newer = scan(self.terms, self.term_ends, wanted, first_row=inverted.row_count)
        return older.joined(newer)

    def _inverted(self) -> Inverted | None:
        inverted: Inverted | None = self.lineage.get("inverted")
        covered = inverted.row_count if inverted else 0
        if len(self) - covered > _ROWS_WORTH_SCANNING:
            self.lineage["scans"] = self.lineage.get("scans", 0) + 1
            if self.lineage["scans"] > _SCANS_BEFORE_INVERTING:
                inverted = Inverted(self.terms, self.heads["term_count"])
                self.lineage.update(inverted=inverted, scans=0)
        return inverted if covered <= len(self) else None  # another thread may be on a later snapshot

    def cosines(self, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        """Of every row, with the query in whole numbers too, so that the result is the same on any processor."""
        import numkong

        if not len(self):
            return np.zeros(0, np.float32)
        code = quantised(vector)[None]
        dots = np.asarray(numkong.cdist(code, self.vectors, "dot"), np.float32).ravel()
        cosines: NDArray[np.float32] = dots * (self.scales * scales_of(code)[0])
        return cosines

    def unit_vectors(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        return self.vectors[rows].astype(np.float32) * self.scales[rows, None]


class GrowingIndex:
    """Arrays with room to spare, so that a new message costs no copy of the rest. One thread changes it at a time."""

    def __init__(self, dimension: int) -> None:
        self._rows = self._terms = 0
        self._heads = np.empty(0, HEAD)
        self._all_terms = np.empty(0, TERM)
        self._term_ends = np.empty(0, np.int64)
        self._scales = np.empty(0, np.float32)
        self._vectors = np.empty((0, dimension), np.int8)
        self._lineage: dict[str, Any] = {}

    @property
    def size(self) -> int:
        """With what searching adds to it."""
        arrays = (self._heads, self._all_terms, self._term_ends, self._scales, self._vectors)
        return sum(each.nbytes for each in arrays) + self._terms * INVERTED_BYTES + self._rows * SEARCH_BYTES

    @property
    def last_number(self) -> int:
        return int(self._heads["number"][self._rows - 1]) if self._rows else -1

    def snapshot(self) -> UserIndex:
        rows = self._rows
        terms, scales = self._all_terms[: self._terms], self._scales[:rows].copy()
        return UserIndex(
            self._heads[:rows], terms, self._term_ends[:rows], scales, self._vectors[:rows], {}, self._lineage
        )

    def append(self, parts: Sequence[Entries]) -> None:
        rows = self._rows + sum(len(part.heads) for part in parts)
        terms = self._terms + sum(len(part.terms) for part in parts)
        self._heads, self._term_ends, self._scales, self._vectors = (
            _with_room(each, self._rows, rows) for each in (self._heads, self._term_ends, self._scales, self._vectors)
        )
        self._all_terms = _with_room(self._all_terms, self._terms, terms)
        row, term = self._rows, self._terms
        for part in parts:
            here = slice(row, row + len(part.heads))
            self._heads[here].view(np.uint8)[:] = part.heads.view(np.uint8)  # copying by field is far slower
            self._scales[here], self._vectors[here] = part.scales, part.vectors
            self._all_terms[term : term + len(part.terms)] = part.terms
            row, term = here.stop, term + len(part.terms)
        added = slice(self._rows, rows)
        self._term_ends[added] = self._terms + np.cumsum(self._heads["term_count"][added], dtype=np.int64)
        self._rows, self._terms = rows, terms

    def set_heads(self, heads: Mapping[int, bytes]) -> None:
        self._heads[self._rows_of(list(heads))] = np.frombuffer(b"".join(heads.values()), HEAD)

    def set_vectors(self, codes: Mapping[int, bytes]) -> None:
        rows = self._rows_of(list(codes))
        vectors = np.frombuffer(b"".join(codes.values()), np.int8).reshape(len(codes), -1)
        self._vectors[rows], self._scales[rows] = vectors, scales_of(vectors)

    def _rows_of(self, numbers: list[int]) -> NDArray[np.intp]:
        return np.searchsorted(self._heads["number"][: self._rows], np.array(numbers, np.uint32))


def _with_room(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    if needed <= len(array):
        return array
    larger = np.empty((needed + needed // 8 + 8, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def index_of(parts: Sequence[Entries], dimension: int) -> UserIndex:
    growing = GrowingIndex(dimension)
    growing.append(parts)
    return growing.snapshot()

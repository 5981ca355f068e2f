"""Which rows have a term, and how often."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_SIEVE = 0xFFFF
_MOST_COUNTED = 255
INVERTED_BYTES = 9
"""What `Inverted` takes for each term, at most."""

Numbers = NDArray[np.intp]


class Postings(NamedTuple):
    """An entry for each row that has a wanted term. One row's entries come in the order of the terms."""

    rows: Numbers
    columns: Numbers
    """The term's place among those wanted."""
    counts: NDArray[np.uint8]

    def joined(self, other: "Postings") -> "Postings":
        rows, columns = np.concatenate([self.rows, other.rows]), np.concatenate([self.columns, other.columns])
        return Postings(rows, columns, np.concatenate([self.counts, other.counts]))


def scan(terms: NDArray[np.uint32], ends: NDArray[np.int64], wanted: Sequence[int], *, first_row: int = 0) -> Postings:
    """One pass over the terms of the rows from `first_row` on. `wanted` is sorted."""
    start = int(ends[first_row - 1]) if first_row else 0
    hashes, terms = np.array(wanted, np.uint32), terms[start:]
    sieve = np.zeros(_SIEVE + 1, bool)
    sieve[hashes & _SIEVE] = True
    places = np.flatnonzero(sieve.take(terms.view("<u2")[::2]))
    found = terms[places]
    columns = np.minimum(np.searchsorted(hashes, found), len(hashes) - 1)
    exact = hashes[columns] == found
    rows = np.searchsorted(ends, places[exact] + start, side="right")
    pairs, counts = _runs(np.sort(rows * len(hashes) + columns[exact]))
    return Postings(*np.divmod(pairs, len(hashes)), counts)


class Inverted:
    """The same answers by look-up. Building it costs about five scans, so it is for users who keep asking."""

    def __init__(self, terms: NDArray[np.uint32], term_counts: NDArray[np.uint32]) -> None:
        self.row_count = len(term_counts)
        pairs = terms.astype(np.int64) << 31 | np.repeat(np.arange(self.row_count), term_counts)
        pairs.sort()
        pairs, self._counts = _runs(pairs)
        self._terms, self._rows = (pairs >> 31).astype(np.uint32), (pairs & 0x7FFFFFFF).astype(np.uint32)

    def look_up(self, wanted: Sequence[int]) -> Postings:
        hashes = np.array(wanted, np.uint32)
        starts, stops = (np.searchsorted(self._terms, hashes, side=side) for side in ("left", "right"))
        spans = list(map(slice, starts.tolist(), stops.tolist()))
        rows = np.concatenate([self._rows[span] for span in spans], dtype=np.intp)
        counts = np.concatenate([self._counts[span] for span in spans])
        return Postings(rows, np.repeat(np.arange(len(hashes)), stops - starts), counts)


def _runs(ordered: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The distinct values, and how often each occurs."""
    edges = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=edges[1:-1])
    starts = np.flatnonzero(edges)
    return ordered[starts[:-1]], np.minimum(starts[1:] - starts[:-1], _MOST_COUNTED).astype(np.uint8)

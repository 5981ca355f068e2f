"""Searching a user who is too large for the cache: a first pass picks the rows worth ranking."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.cache import read_range, space_of
from tiered_memory.archive.heads import quantised
from tiered_memory.archive.index import Entries, UserIndex, index_of
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import chunks
from tiered_memory.storage.chunks import BLOCK_SIZE, Space
from tiered_memory.storage.users import User

_STRIDE = 32 * BLOCK_SIZE
_BEST = 200
_SAMPLE = 1000
_NEIGHBOURS = (-2, -1, 0, 1)


def shortlist(
    scope: Scope,
    user: User,
    *,
    terms: Sequence[int],
    vector: NDArray[np.float32] | None,
    allowed: Callable[[UserIndex], NDArray[np.bool_]],
    k: int,
) -> UserIndex:
    """The best allowed chunks by meaning and by keywords, their neighbours, and a sample that keeps word counts fair.

    It holds one stride of blocks at a time. PostgreSQL keeps the vectors to itself and lets pgvector compare them,
    unless the filters turn down too many of its answers.
    """
    space, best = space_of(scope, user), max(_BEST, 4 * k)
    by_meaning = vector if vector is not None and len(vector) == space.dimension and vector.any() else None
    chosen: set[int] = set()
    if by_meaning is not None and not scope.store.database.is_sqlite:
        nearest = chunks.nearest(scope.sql, space, quantised(by_meaning).tobytes(), limit=2 * best)
        found = _index_among(scope, space, nearest)
        passing = found.heads["number"][allowed(found)]
        if len(nearest) < 2 * best or len(passing) >= best:
            chosen, by_meaning = set(passing.tolist()), None
    leaders: list[list[tuple[float, int]]] = [[], []]
    for part in _strides(scope, user, space, with_vectors=by_meaning is not None):
        mask = allowed(part)
        cosines = np.zeros(len(part)) if by_meaning is None else part.cosines(by_meaning)
        for kept, scores in zip(leaders, (_keyword_scores(part, terms), cosines), strict=True):
            rows = np.flatnonzero(mask & (scores != 0))
            rows = rows[np.argsort(-scores[rows], kind="stable")[:best]]
            kept[:] = sorted([*kept, *zip(scores[rows].tolist(), part.heads["number"][rows].tolist(), strict=True)])[
                -best:
            ]
    chosen |= {number for kept in leaders for _, number in kept}
    sample = range(0, user.state.next_chunk, max(1, user.state.next_chunk // _SAMPLE))
    return _index_among(scope, space, [*sample, *(number + step for number in chosen for step in _NEIGHBOURS)])


def _strides(scope: Scope, user: User, space: Space, *, with_vectors: bool) -> Iterator[UserIndex]:
    end = user.state.next_chunk
    for start in range(0, end, _STRIDE):
        parts = read_range(scope.sql, space, start, min(start + _STRIDE, end), with_vectors=with_vectors)
        yield index_of(parts, space.dimension if with_vectors else 0)


def _keyword_scores(part: UserIndex, terms: Sequence[int]) -> NDArray[np.float64]:
    rows, columns, _ = part.postings(terms)
    rarity = np.log1p(_STRIDE / np.maximum(np.bincount(columns), 1))
    return np.asarray(np.bincount(rows, rarity[columns], len(part)), np.float64)


def _index_among(scope: Scope, space: Space, numbers: Sequence[int]) -> UserIndex:
    rows = chunks.entries_among(scope.sql, space, sorted(set(numbers)))
    return index_of([Entries.from_rows(rows, space.dimension)], space.dimension)

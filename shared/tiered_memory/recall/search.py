"""The passes over the whole index, by meaning, keywords and time. They leave a few hundred candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.heads import ROLES, Heads
from tiered_memory.archive.index import UserIndex
from tiered_memory.models.embedding import Vectors
from tiered_memory.recall.layout import Layout, Rows, Values, layout_of
from tiered_memory.recall.rewrite import Query

Mask = NDArray[np.bool_]

_K1, _B = 1.2, 0.6
_SEEDS = 100
_SEED_NEIGHBOURS = (-1, 1, 2)
_TINY = 1e-9


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """Each array has an entry for each of `rows`."""

    index: UserIndex
    layout: Layout
    allowed: Mask
    """For every row of the index."""
    rows: Rows
    heads: Heads
    turns: Rows
    vector: Vectors | None
    cosine: Values
    """0 for a row that has no vector yet."""
    meaning: Values
    """The cosine on a scale from the user's average (0) to the best (1)."""
    keywords: Values
    """BM25, as a share of the best."""
    has_term: Mask
    """A column for each of the query's terms."""
    term_shares: Values
    """Each term's share of the query, by rarity."""
    identifier: Values
    in_period: Values

    @property
    def coverage(self) -> Values:
        return self.has_term @ self.term_shares


def search(index: UserIndex, query: Query, vectors: Sequence[Vectors], allowed: Mask, *, k: int) -> Candidates:
    """`vectors` are those of the query and of its variants; a row counts with the nearest."""
    layout, terms = layout_of(index), sorted(query.terms)
    rows, columns, counts = _postings(index, terms)
    frequency = np.bincount(columns, minlength=len(terms))
    rarity = np.log1p((len(index) - frequency + 0.5) / (frequency + 0.5)) * [query.terms[term] for term in terms]
    saturation = counts + _K1 * (1 - _B + _B * layout.lengths[rows] / layout.mean_length)
    keywords = share_of_best(np.bincount(rows, rarity[columns] * counts / saturation, len(index)) * allowed)
    cosine, meaning = _meanings(index, vectors, allowed)
    in_period = _in_periods(index, query)

    promise = meaning + 0.7 * keywords + in_period + 0.3 * (index.heads["role"] <= ROLES["user"])
    if query.speakers:
        promise += 0.3 * said_by(index.heads, query.speakers)
    seeds = [_best(promise, allowed, max(_SEEDS, 4 * k)), _best(keywords, keywords > 0, k)]
    if vectors:
        seeds.append(_best(meaning, allowed, 2 * k))
    exact = np.array([term in query.identifiers for term in terms], bool)
    if exact.any():
        identified = np.bincount(rows, (rarity * exact)[columns], len(index)) * allowed
        seeds.append(_best(identified, identified > 0, k))
    pool = _with_neighbours(layout, np.concatenate(seeds), allowed)

    slots = np.full(len(index), len(pool))
    slots[pool] = np.arange(len(pool))
    has_term = np.zeros((len(pool) + 1, len(terms)), bool)
    has_term[slots[rows], columns] = True
    return Candidates(
        index=index,
        layout=layout,
        allowed=allowed,
        rows=pool,
        heads=index.heads.take(pool),
        turns=layout.turn_of_row[pool],
        vector=vectors[0] if vectors else None,
        cosine=cosine[pool].astype(np.float64),
        meaning=meaning[pool].astype(np.float64),
        keywords=keywords[pool],
        has_term=has_term[:-1],
        term_shares=rarity / max(rarity.sum(), _TINY),
        identifier=has_term[:-1] @ (rarity * exact) / max(rarity.sum(), _TINY),
        in_period=in_period[pool],
    )


def share_of_best(values: Values) -> Values:
    return values / max(float(values.max(initial=0)), _TINY)


def said_by(heads: Heads, speakers: Sequence[int]) -> Mask:
    found = np.zeros(len(heads), bool)
    for speaker in set(speakers):
        found |= heads["speaker"] == speaker
    return found


def _postings(index: UserIndex, terms: list[int]) -> tuple[Rows, Rows, Rows]:
    """For each row that has a term: the row, the term's place in `terms`, and how often it occurs there."""
    rows, found = index.occurrences(terms) if terms else (np.zeros(0, np.intp), np.zeros(0, np.uint32))
    pairs, counts = np.unique(
        rows * len(terms) + np.searchsorted(np.array(terms, np.uint32), found), return_counts=True
    )
    return *np.divmod(pairs, max(len(terms), 1)), counts


def _meanings(index: UserIndex, vectors: Sequence[Vectors], allowed: Mask) -> tuple[Vectors, Vectors]:
    if not vectors:
        return np.zeros(len(index), np.float32), np.zeros(len(index), np.float32)
    cosine = index.cosines(vectors[0])
    for vector in vectors[1:]:
        cosine = np.maximum(cosine, index.cosines(vector))
    embedded = index.scales > 0
    best = float((cosine * allowed).max())
    # Where all texts fit equally well, their mean says nothing about what a poor fit is.
    usual = min(float(cosine.sum()) / max(np.count_nonzero(embedded), 1), 0.9 * best)
    meaning: Vectors = (cosine - np.float32(usual)) * embedded / np.float32(max(best - usual, 0.01))
    return cosine, meaning


def _in_periods(index: UserIndex, query: Query) -> Values:
    inside = np.zeros(len(index), bool)
    for start, end in query.periods:
        inside |= (index.heads["at"] >= start) & (index.heads["at"] < end)
    # A period that holds everything tells nothing apart, yet its rows still answer "what did I do today?".
    return inside * max(1 - np.count_nonzero(inside) / len(index), 0.05)


def _best(scores: NDArray[np.floating], among: Mask, count: int) -> Rows:
    """Ties go to the later row, on any processor."""
    rows = np.flatnonzero(among)
    if len(rows) <= count:
        return rows
    values = scores[rows]
    least = np.partition(values, -count)[-count]
    better = rows[values > least]
    return np.concatenate([better, rows[values == least][len(better) - count :]])


def _with_neighbours(layout: Layout, seeds: Rows, allowed: Mask) -> Rows:
    turns = layout.turn_of_row[seeds]
    near = np.concatenate([turns, *(layout.beside(turns, step) for step in _SEED_NEIGHBOURS)])
    chosen = np.zeros(len(allowed), bool)
    chosen[seeds] = chosen[layout.first_row[near[near > 0]]] = True
    return np.flatnonzero(chosen & allowed)

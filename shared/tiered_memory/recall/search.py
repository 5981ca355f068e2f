"""The passes over the whole index, by meaning, keywords and time. They leave a few hundred candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.heads import Heads
from tiered_memory.archive.index import UserIndex
from tiered_memory.models.embedder import Vectors
from tiered_memory.recall.layout import Layout, Rows, Values, layout_of
from tiered_memory.recall.rewrite import Query

Mask = NDArray[np.bool_]

DAY = 86_400_000_000

_K1, _B = 1.2, 0.6
_SEEDS = 70
_INSTRUCTIONS = 3
_SEED_NEIGHBOURS = (-1, 1, 2)
_LEAST_LEAD = 0.15  # a best cosine that leads by less is noise, and is not blown up to 1
_GUESS_COUNTS_AS = 10
_UNSEEN_ROWS = 10  # or in a store of one text, each of its words would count as common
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
    unit_vectors: Vectors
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

    @cached_property
    def coverage(self) -> Values:
        return self.has_term @ self.term_shares

    def words(self, row: int) -> set[int]:
        """The hashed keywords of any row of the index, without its metadata."""
        return set(self.index.terms_of(row)[: int(self.layout.lengths[row])].tolist())


def search(index: UserIndex, query: Query, vectors: Sequence[Vectors], allowed: Mask, *, k: int) -> Candidates:
    """`vectors` are those of the query and of its variants; a row counts with the nearest."""
    layout, terms = layout_of(index), sorted(query.terms)
    rows, columns, counts = index.postings(terms)
    frequency = np.bincount(columns, minlength=len(terms))
    rarity = np.log1p((len(index) + _UNSEEN_ROWS - frequency + 0.5) / (frequency + 0.5)) * [
        query.terms[term] for term in terms
    ]
    saturation = counts + _K1 * (1 - _B + _B * layout.lengths[rows] / layout.mean_length)
    keywords = share_of_best(_sums(rows, rarity[columns] * counts / saturation, allowed))
    rough, meaning, lead = _meanings(index, vectors, allowed)
    if vectors and (waiting := index.scales[rows] == 0).any():  # until a row has its vector, its words stand in
        meaning += _sums(rows[waiting], rarity[columns[waiting]] / rarity.sum(), allowed).astype(np.float32)
    in_period = _in_periods(index, query)

    promise = meaning + 0.7 * keywords + layout.head_start
    if query.periods:
        promise += in_period
    if query.speakers:
        promise += 0.3 * said_by(index.heads, query.speakers)
    seeds = [_best(promise, allowed, max(_SEEDS, 4 * k)), _best(keywords, keywords > 0, k)]
    if vectors:
        seeds.append(_best(meaning, allowed, 2 * k))
    exact = np.array([term in query.identifiers for term in terms], bool)
    if exact.any():
        identified = _sums(rows, (rarity * exact)[columns], allowed)
        seeds.append(_best(identified, identified > 0, k))
    instructions = layout.instructions[allowed[layout.instructions]]
    seeds.append(instructions[np.argsort(promise[instructions], kind="stable")[-_INSTRUCTIONS:]])
    pool = _with_neighbours(layout, np.concatenate(seeds), allowed)

    # The pass over all rows rounds the query to bytes. These few get it exactly.
    unit_vectors = index.unit_vectors(pool if vectors else pool[:0])
    cosine = (unit_vectors @ np.array(vectors).T).max(axis=1) if vectors else rough[pool]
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
        unit_vectors=unit_vectors,
        cosine=cosine.astype(np.float64),
        meaning=(meaning[pool] + (cosine - rough[pool]) / lead).astype(np.float64),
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
        found |= (heads["speaker"] == speaker) | (heads["second_name"] == speaker)
    return found


def _sums(rows: Rows, values: Values, allowed: Mask) -> Values:
    return np.asarray(np.bincount(rows, values, len(allowed)), np.float64) * allowed


def _meanings(index: UserIndex, vectors: Sequence[Vectors], allowed: Mask) -> tuple[Vectors, Vectors, float]:
    """Each row's cosine and meaning, and how much cosine one unit of meaning is."""
    if not vectors:
        return np.zeros(len(index), np.float32), np.zeros(len(index), np.float32), 1.0
    cosine = reduce(np.maximum, map(index.cosines, vectors))
    embedded = index.scales > 0
    best = float((cosine * allowed).max())
    usual = min(_usual(cosine, int(np.count_nonzero(embedded))), 0.9 * best)
    lead = max(best - usual, _LEAST_LEAD * (1 - usual), 1e-3)
    return cosine, np.asarray((cosine - usual) * embedded / lead, np.float32), lead


def _usual(cosine: Vectors, count: int) -> float:
    """The cosine of a poor fit. A few texts may all fit well, so their mean is pulled towards a guess: 0, unless even
    the worst is high, as with models that put all texts close together."""
    worst = float(cosine[cosine != 0].min(initial=1)) if count < 20 * _GUESS_COUNTS_AS else 0.0
    return (float(cosine.sum()) + _GUESS_COUNTS_AS * max(2 * worst - 0.9, 0)) / (count + _GUESS_COUNTS_AS)


def _in_periods(index: UserIndex, query: Query) -> Values:
    if not query.periods:
        return np.zeros(len(index))
    inside = np.zeros(len(index), bool)
    said_at = index.heads["at"]
    told_of = said_at + index.heads["days_away"].astype(np.int64) * DAY
    for start, end in query.periods:
        inside |= (said_at >= start) & (said_at < end) | (told_of >= start) & (told_of < end)
    # A period that holds everything tells nothing apart, yet its rows still answer "what did I do today?".
    return inside * max(1 - np.count_nonzero(inside) / len(index), 0.05)


def _best(scores: NDArray[np.floating], among: Mask, count: int) -> Rows:
    """Ties go to the later row, on any processor."""
    if len(scores) >= 8 * count:  # the weakest of `count` group winners is a bar that the best all reach
        whole = len(scores) // count * count
        bar = np.where(among[:whole], scores[:whole], -np.inf).reshape(-1, count).max(axis=0).min()
        among = among & (scores >= bar)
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

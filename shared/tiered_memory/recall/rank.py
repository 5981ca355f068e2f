"""From signals to an order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tiered_memory.archive.texts import Chunk
from tiered_memory.errors import ModelError
from tiered_memory.recall.layout import Values
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import Candidates, Mask
from tiered_memory.recall.signals import Signals, signals_of
from tiered_memory.recall.weights import WEIGHTS
from tiered_memory.runtime.store import Store
from tiered_memory.storage.columns import moment
from tiered_memory.types import Hit

_UNIT = 0.1  # brings a good match to about 1


@dataclass
class Ranked:
    """One message or memory, by its best chunk."""

    slot: int
    """Its place among the candidates."""
    row: int
    at: int
    why: dict[str, float]
    outdated: bool = False
    partly_holds: bool = False
    """Another fact that it states is still current."""
    revoked: bool = False
    """It is no more than an instruction that has since ended."""
    chunk: Chunk = field(init=False)
    before: int | None = None
    """The rows that its card may quote: of the turn before, of the turn after, and from elsewhere in its own."""
    after: int | None = None
    elsewhere: int | None = None

    @property
    def score(self) -> float:
        return sum(self.why.values())

    def hit(self) -> Hit:
        chunk = self.chunk
        return Hit(
            id=chunk.id,
            text=chunk.text,
            kind=chunk.kind,
            score=self.score,
            at=moment(self.at),
            sources=chunk.sources,
            metadata=chunk.metadata,
            why=self.why,
        )


class Scores(NamedTuple):
    """Each array has an entry for each candidate."""

    signals: Signals
    parts: dict[str, Values]
    total: Values


def scored(found: Candidates, query: Query, enabled: Collection[str], *, now: int) -> Scores:
    signals = signals_of(found, query, now=now)
    parts: dict[str, Values] = {}
    for name, weight in WEIGHTS.items():
        factor = weight.keywords_only if found.vector is None else weight.with_vectors
        if factor and weight.part in enabled:
            parts[weight.part] = parts.get(weight.part, 0) + _UNIT * factor * signals[name]
    # Rounded, so that a processor's last digit cannot decide a tie.
    return Scores(signals, parts, np.round(np.sum(list(parts.values()), axis=0), 6))


def in_order(found: Candidates, scores: Values, keep: Mask) -> list[int]:
    """The slot of each item's best chunk, best first. On a tie the newer wins."""
    order = np.lexsort((found.rows, found.heads["at"], scores))[::-1]
    order = order[keep[order]]
    slots: list[int] = order[np.sort(np.unique(found.turns[order], return_index=True)[1])].tolist()
    return slots


def explained(found: Candidates, scores: Scores, slots: Sequence[int]) -> list[Ranked]:
    parts = scores.parts
    chosen = np.array(slots, np.intp)
    values = np.round([part[chosen] for part in parts.values()], 6).T.tolist()
    columns = zip(slots, found.rows[chosen].tolist(), found.heads["at"][chosen].tolist(), values, strict=False)
    return [Ranked(slot, row, at, dict(zip(parts, why, strict=True))) for slot, row, at, why in columns]


def reranked(store: Store, ranked: list[Ranked], question: str, degraded: list[str]) -> list[Ranked]:
    """Blend a reranker's view into the top, on the spread of their own scores. Its failure is noted in `degraded`."""
    top = store.policy.rerank_top
    head = ranked[:top]
    if store.reranker is None or len(head) < 2:
        return ranked
    texts = [f"{each.chunk.speaker}: {each.chunk.text}" if each.chunk.speaker else each.chunk.text for each in head]
    try:
        views = store.reranker.score(store.mask(question), texts)
    except ModelError as error:
        degraded.append(str(error))
        return ranked
    views = (views - views.min()) / max(float(np.ptp(views)), 1e-12)
    # A little more than the whole spread, so that a reranker can turn the order of two.
    spread = max(head[0].score - head[-1].score, 0.01) * 1.01
    for each, view in zip(head, views.tolist(), strict=True):
        each.why["reranker"] = spread * view
    return sorted(head, key=lambda each: -each.score) + ranked[top:]

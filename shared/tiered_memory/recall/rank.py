"""From signals to an order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from tiered_memory.archive.texts import Chunk
from tiered_memory.models.reranker import Reranker
from tiered_memory.recall.layout import Values
from tiered_memory.recall.search import Candidates, Mask
from tiered_memory.recall.signals import Signals
from tiered_memory.recall.weights import WEIGHTS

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
    chunk: Chunk = field(init=False)

    @property
    def score(self) -> float:
        return sum(self.why.values())


def weighed(signals: Signals, enabled: Collection[str], *, with_vectors: bool) -> dict[str, Values]:
    """The parts of each candidate's score."""
    parts: dict[str, Values] = {}
    for name, weight in WEIGHTS.items():
        factor = weight.with_vectors if with_vectors else weight.keywords_only
        if factor and weight.part in enabled:
            parts[weight.part] = parts.get(weight.part, 0) + _UNIT * factor * signals[name]
    return parts


def total(parts: dict[str, Values]) -> Values:
    """Rounded, so that a processor's last digit cannot decide a tie."""
    scores: Values = np.round(np.sum(list(parts.values()), axis=0), 6)
    return scores


def in_order(found: Candidates, scores: Values, keep: Mask) -> list[int]:
    """The slot of each item's best chunk, best first. On a tie the newer wins."""
    order = np.lexsort((found.rows, found.heads["at"], scores))[::-1]
    order = order[keep[order]]
    slots: list[int] = order[np.sort(np.unique(found.turns[order], return_index=True)[1])].tolist()
    return slots


def explained(found: Candidates, parts: dict[str, Values], slots: Sequence[int]) -> list[Ranked]:
    chosen = np.array(slots, np.intp)
    values = np.round([part[chosen] for part in parts.values()], 6).T.tolist()
    columns = zip(slots, found.rows[chosen].tolist(), found.heads["at"][chosen].tolist(), values, strict=False)
    return [Ranked(slot, row, at, dict(zip(parts, why, strict=True))) for slot, row, at, why in columns]


def reranked(ranked: list[Ranked], question: str, reranker: Reranker, top: int) -> list[Ranked]:
    """Blend the reranker's view into the top, on the spread of their own scores. Raises `ModelError`."""
    head = ranked[:top]
    if len(head) < 2:
        return ranked
    texts = [f"{each.chunk.speaker}: {each.chunk.text}" if each.chunk.speaker else each.chunk.text for each in head]
    views = reranker.score(question, texts)
    views = (views - views.min()) / max(float(np.ptp(views)), 1e-12)
    # A little more than the whole spread, so that a reranker can turn the order of two.
    spread = max(head[0].score - head[-1].score, 0.01) * 1.01
    for each, view in zip(head, views.tolist(), strict=True):
        each.why["reranker"] = spread * view
    return sorted(head, key=lambda each: -each.score) + ranked[top:]

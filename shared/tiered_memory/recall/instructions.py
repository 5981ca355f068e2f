"""A place among the hits for the user's standing instruction that fits the query best.

"Always show prices with tax" bears on a request without being like it, so by score alone it is seldom among the best.
"""

import numpy as np

from tiered_memory.recall import cut
from tiered_memory.recall.rank import Ranked
from tiered_memory.recall.search import Candidates
from tiered_memory.runtime.store import Store

_FEWEST_HITS = 3
"""With fewer, the last place is worth too much to give away."""


def best_slot(store: Store, found: Candidates) -> int | None:
    if "wording" not in store.policy.recall_signals or not len(found.layout.instructions):
        return None
    uncorrected = found.heads["weight"] >= 1
    slots = np.flatnonzero(np.isin(found.rows, found.layout.instructions) & uncorrected & cut.matches(store, found))
    if not len(slots):
        return None
    return int(slots[(found.meaning + found.keywords)[slots].argmax()])


def first(ranked: list[Ranked], k: int, *, with_slot: int | None) -> list[Ranked]:
    """The best `k`, of which the last gives way to the instruction."""
    kept = [each for each in ranked[k:] if each.slot == with_slot and not each.outdated]
    return ranked[: k - 1] + kept if kept and k >= _FEWEST_HITS else ranked[:k]

"""How much each memory bears on a question, by its words and, if recall embedded the question, by its meaning."""

from collections import defaultdict

import numpy as np

from tiered_memory.language.notes.topics import is_whole_word, topic_words
from tiered_memory.recall.calibration import scale_of
from tiered_memory.recall.search import Candidates
from tiered_memory.runtime.store import Store
from tiered_memory.turn.about_user.entries import Entries, Entry

BEARS = 0.5
"""From here on a memory is about the question."""
MAY_BEAR = 0.2
_CHARACTER_WEIGHT = 0.2
_SPREADS_THAT_BEAR = 3.2  # above the cosine of unrelated texts


def by_words(entries: Entries, question: str) -> dict[Entry, float]:
    """A word counts the less, the more memories have it."""
    found: dict[Entry, float] = defaultdict(float)
    for word in sorted(topic_words(question)):
        having = entries.by_word.get(word, ())
        for entry in having:
            found[entry] += (1 if is_whole_word(word) else _CHARACTER_WEIGHT) / len(having) ** 0.5
    return found


def by_meaning(store: Store, entries: Entries, searched: Candidates | None) -> dict[Entry, float]:
    if searched is None or searched.vector is None or store.embedder is None:
        return {}
    scale = scale_of(store.embedder)
    by_item = {entry.memory.item: entry for entry in entries.all}
    rows = searched.layout.memories
    items = searched.index.heads["item"][rows]
    wanted = np.array([item in by_item for item in items.tolist()], bool)
    spreads = (searched.index.unit_vectors(rows[wanted]) @ searched.vector - scale.unrelated) / scale.spread
    bearings = BEARS * (spreads.clip(0) / _SPREADS_THAT_BEAR) ** 2
    return {by_item[item]: bearing for item, bearing in zip(items[wanted].tolist(), bearings.tolist(), strict=True)}

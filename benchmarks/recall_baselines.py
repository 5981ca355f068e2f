"""The two plain searches that recall is compared with. Both index `name: text` of whole turns."""

from __future__ import annotations

import math
from collections import Counter, defaultdict

import numpy as np
from recall_sets import Record

from tiered_memory.language.terms import terms
from tiered_memory.models.embedder import Embedder

K1, B = 1.2, 0.75


class Baselines:
    def __init__(self, turns: list[Record], embedder: Embedder | None) -> None:
        texts = [f"{turn['name']}: {turn['text']}" if turn["name"] else turn["text"] for turn in turns]
        self._ids = [turn["id"] for turn in turns]
        self._embedder = embedder
        self._vectors = embedder.embed(texts) if embedder else None
        self._postings: dict[str, dict[int, int]] = defaultdict(dict)
        words = [terms(text) for text in texts]
        for row, found in enumerate(words):
            for term, count in Counter(found).items():
                self._postings[term][row] = count
        lengths = np.array([len(found) for found in words])
        self._saturation = K1 * (1 - B + B * lengths / max(lengths.mean(), 1))

    def rankings(self, question: str) -> dict[str, list[str]]:
        scores = {"bm25": self._bm25(question)}
        if self._embedder:
            scores["dense"] = self._vectors @ self._embedder.embed_query(question)
        return {
            name: [self._ids[row] for row in np.argsort(-each, kind="stable")[:10]] for name, each in scores.items()
        }

    def _bm25(self, question: str) -> np.ndarray:
        scores = np.zeros(len(self._ids))
        for term in sorted(set(terms(question))):
            rows = self._postings.get(term, {})
            rarity = math.log1p((len(scores) - len(rows) + 0.5) / (len(rows) + 0.5))
            for row, count in rows.items():
                scores[row] += rarity * count / (count + self._saturation[row])
        return scores

"""The simple searches that recall is compared with. All index `name: text` of whole turns."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
from recall_sets import Record

from tiered_memory.language.dates import find_periods
from tiered_memory.language.terms import terms
from tiered_memory.models.embedder import Embedder

TOP = 10


class Baselines:
    def __init__(self, turns: list[Record], embedder: Embedder | None) -> None:
        texts = [f"{turn['name']}: {turn['text']}" if turn["name"] else turn["text"] for turn in turns]
        self._turns = turns
        self._embedder = embedder
        self._vectors = embedder.embed(texts) if embedder else None
        self._postings: dict[str, dict[int, int]] = defaultdict(dict)
        words = [terms(text) for text in texts]
        for row, found in enumerate(words):
            for term, count in Counter(found).items():
                self._postings[term][row] = count
        lengths = np.array([len(found) for found in words])
        self._lengths = lengths / max(lengths.mean(), 1)
        self._sessions = np.unique([turn["session"] for turn in turns], return_inverse=True)[1]
        self._times = [datetime.fromisoformat(turn["at"]) for turn in turns]
        self._is_users = np.array([turn["role"] == "user" for turn in turns])
        voices = [(turn["role"], turn["name"]) for turn in turns]
        self._is_reply = np.array([row > 0 and voice != voices[row - 1] for row, voice in enumerate(voices)])
        self._is_reply &= self._sessions == np.roll(self._sessions, 1)

    def rankings(self, question: Record) -> dict[str, list[str]]:
        text = question["text"]
        scores = {"bm25": self._bm25(text, k1=1.2, b=0.75)}
        match = _scaled(self._bm25(text, k1=2.0, b=0.9))
        if self._embedder:
            scores["dense"] = self._vectors @ self._embedder.embed_query(text)
            if _is_english(text) or "multilingual" in self._embedder.name:
                match = 0.7 * _scaled(scores["dense"]) + 0.3 * match
        scores["fused"] = self._with_bonuses(match, question)
        return {
            name: [self._turns[row]["id"] for row in np.argsort(-each, kind="stable")[:TOP]]
            for name, each in scores.items()
        }

    def _bm25(self, question: str, *, k1: float, b: float) -> np.ndarray:
        scores = np.zeros(len(self._turns))
        for term in sorted(set(terms(question))):
            rows = self._postings.get(term, {})
            rarity = math.log1p((len(scores) - len(rows) + 0.5) / (len(rows) + 0.5))
            for row, count in rows.items():
                scores[row] += rarity * count / (count + k1 * (1 - b + b * self._lengths[row]))
        return scores

    def _with_bonuses(self, match: np.ndarray, question: Record) -> np.ndarray:
        """For a conversation that matches, a reply to a match, the user, and a speaker or day that is named."""
        best_of_session = np.zeros(self._sessions.max() + 1)
        np.maximum.at(best_of_session, self._sessions, match)
        behind_the_turn_before = np.maximum(np.roll(match, 1) - match, 0)
        is_named = [bool(turn["name"]) and turn["name"] in question["text"] for turn in self._turns]
        periods = find_periods(question["text"], datetime.fromisoformat(question["at"]))
        days = [period for period in periods if period.grain in ("day", "month")]
        is_dated = [any(period.start <= at < period.end for period in days) for at in self._times]
        return (
            match
            + 0.4 * best_of_session[self._sessions]
            + 0.6 * behind_the_turn_before * self._is_reply
            + 0.3 * self._is_users
            + 0.3 * np.array(is_named)
            + 0.6 * np.array(is_dated)
        )


def _scaled(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / max(np.ptp(scores), 1e-9)


def _is_english(text: str) -> bool:
    return 2 * sum(map(str.isascii, text)) > len(text)

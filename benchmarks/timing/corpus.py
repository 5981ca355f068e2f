"""Made-up text, and an embedder that costs next to nothing. The same in every process."""

import itertools
import zlib

import numpy as np

DIMENSIONS = 384
_WORDS = ["".join(parts) for parts in itertools.product("bdfgklmnprstvz", "aeiou", "bdgklmnprt", "aou", "kmx")]
_TOPICS = 200
_VECTORS = np.random.default_rng(0).standard_normal((len(_WORDS), DIMENSIONS)).astype(np.float32)
_ROWS = {word: row for row, word in enumerate(_WORDS)}


def sentences(name: str, count: int, *, words: int = 14) -> list[str]:
    """Half of a sentence's words are common to all topics, and half are its topic's."""
    chance = np.random.default_rng(zlib.crc32(name.encode()))
    common = np.minimum(chance.zipf(1.2, (count, words // 2)), 10**9) * 7919 % len(_WORDS)
    topical = (chance.integers(_TOPICS, size=(count, 1)) * 31 + chance.integers(40, size=(count, words // 2))) % len(
        _WORDS
    )
    return [" ".join(_WORDS[row] for row in rows) for rows in np.hstack([common, topical]).tolist()]


def questions(count: int) -> list[str]:
    return [f"What did I say about {words}" for words in sentences("questions", count, words=8)]


def vector(text: str) -> np.ndarray:
    total = _VECTORS[sorted({_ROWS[word] for word in text.split() if word in _ROWS}) or [0]].sum(axis=0)
    return total / np.linalg.norm(total)


def true_top(texts: list[str], queries: list[str], k: int = 10) -> list[set[str]]:
    cosines = np.array([vector(query) for query in queries]) @ np.array([vector(text) for text in texts]).T
    return [{texts[row] for row in rows} for rows in np.argsort(-cosines, axis=1)[:, :k]]


class InstantEmbedder:
    name = "instant"

    def embed(self, texts: list[str]) -> list[np.ndarray]:
        return [vector(text) for text in texts]

"""An embedder that costs next to nothing, and the true nearest texts by it."""

import re
import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

DIMENSIONS = 384
TOP = 10
_WORD = re.compile(r"(?=([\u4e00-\u9fff]{2}))|([a-z0-9]{3,})")  # Chinese by overlapping pairs
_ROUNDING = 1e-6


@cache
def _direction(word: tuple[str, str]) -> np.ndarray:
    return np.random.default_rng(zlib.crc32("".join(word).encode())).standard_normal(DIMENSIONS, np.float32)


def vector(text: str) -> np.ndarray:
    """The sum of a random direction for each word: dense, as a real model's vectors are."""
    words = dict.fromkeys(_WORD.findall(text.lower())) or [("", "")]
    total = np.sum([_direction(word) for word in words], axis=0)
    return total / np.linalg.norm(total)


class InstantEmbedder:
    name = "instant"

    def embed(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [vector(text) for text in texts]


class Truth:
    def __init__(self, texts: Sequence[str]) -> None:
        self._vectors = np.array([vector(text) for text in texts])

    def share(self, query: str, found: Sequence[str]) -> float:
        """How much of the top 10 by exact cosine was found. A text that ties with the tenth counts."""
        asked = vector(query)
        tenth = np.sort(self._vectors @ asked)[-TOP]
        return sum(bool(vector(text) @ asked >= tenth - _ROUNDING) for text in found) / TOP

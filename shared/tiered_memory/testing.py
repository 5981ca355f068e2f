"""Stand-ins for tests: an LLM that follows a script, an instant embedder, and a clock that moves when told."""

from __future__ import annotations

import re
import threading
import zlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from tiered_memory.errors import InvalidInput
from tiered_memory.text.scripts import CJK

__all__ = ["HashEmbedder", "ManualClock", "ScriptedLLM"]

_Reply = str | Exception | Callable[[str], str]
_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")


class ScriptedLLM:
    """Gives its replies in order, then repeats the last. `prompts` holds all that it was asked.

    A reply is a string, an exception to raise, or a function of the prompt. Pass them one by one or as a list.
    """

    def __init__(self, *replies: _Reply | list[_Reply]) -> None:
        self._replies = [one for reply in replies for one in (reply if isinstance(reply, list) else [reply])]
        if not self._replies:
            raise InvalidInput('ScriptedLLM has no reply to give. Pass at least one, as in ScriptedLLM("Hello").')
        self.prompts: list[str] = []
        self._lock = threading.Lock()

    def __call__(self, prompt: str) -> str:
        with self._lock:
            reply = self._replies[min(len(self.prompts), len(self._replies) - 1)]
            self.prompts.append(prompt)
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, str) else reply(prompt)


class HashEmbedder:
    """Texts are close when they share words or CJK characters. It knows no meanings, and is the same everywhere."""

    def __init__(self, dimensions: int = 384, *, name: str | None = None) -> None:
        if dimensions < 1:
            raise InvalidInput(f"dimensions is {dimensions}. Pass 1 or more.")
        self.dimensions = dimensions
        self.name = name or f"hash-{dimensions}"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit row for each text; zeros for a text without words."""
        vectors = np.zeros((len(texts), self.dimensions), dtype=np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in set(_WORD.findall(text.casefold())):
                # Two signed places for each word, so that one collision doesn't make two words the same.
                first = zlib.crc32(word.encode())
                for code in (first, (first * 0x9E3779B97F4A7C15 >> 32) & 0xFFFFFFFF):
                    vector[(code >> 1) % self.dimensions] += 1 if code & 1 else -1
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
        return vectors


class ManualClock:
    """Pass it as `clock=`. It stands still, by default at noon UTC on Monday, 6 January 2025."""

    def __init__(self, start: datetime | str = "2025-01-06T12:00:00+00:00") -> None:
        self.set(start)

    def __call__(self) -> datetime:
        return self._now

    def advance(self, by: timedelta = timedelta(0), **units: float) -> None:
        """Move by a `timedelta`, or by its keywords, as in `advance(days=3)`. A negative step goes back."""
        self._now += by + timedelta(**units)

    def set(self, to: datetime | str) -> None:
        """Jump to a time. One without a zone is UTC."""
        moment = datetime.fromisoformat(to) if isinstance(to, str) else to
        self._now = moment if moment.tzinfo else moment.replace(tzinfo=UTC)

"""Rerankers: from a setting or a function to one checked score for each text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiered_memory.models import specs
from tiered_memory.models.failures import Failure
from tiered_memory.models.guard import Guard
from tiered_memory.models.lazy import Loader
from tiered_memory.models.sentence_transformers import cross_encoder
from tiered_memory.types import Check

Scores = NDArray[np.float64]

_TIMEOUT = 5.0  # a cross-encoder reads every candidate, which takes seconds on a small CPU
_FORMS = "'sentence-transformers:MODEL', a function (query, texts) -> scores, or None"


class Reranker:
    """The guard around any reranker."""

    def __init__(self, name: str, score: Callable[[str, list[str]], Any], loader: Loader[Any] | None = None) -> None:
        self.name = name
        self._score = score
        self._guard = Guard("reranker", name, loader)

    def score(self, query: str, texts: Sequence[str]) -> Scores:
        """One finite score for each text, higher is better, on the model's own scale; or `ModelError`."""
        if not texts:
            return np.zeros(0)
        query, shortened = specs.cut(query), [specs.cut(text) for text in texts]
        return self._guard.request(lambda: _checked(self._score(query, shortened), len(texts)), _TIMEOUT)

    def check(self) -> Check:
        return self._guard.check()

    def close(self) -> None:
        self._guard.close()


def load_reranker(spec: object) -> Reranker | None:
    if specs.is_off(spec):
        return None
    if isinstance(spec, Reranker):
        return spec
    if isinstance(spec, str):
        provider, model = specs.split(spec)
        if provider == "sentence-transformers" and model:
            return Reranker(specs.safe_name(f"{provider}:{model}"), *cross_encoder(model))
    if not callable(spec) or isinstance(spec, type):
        raise specs.unusable("reranker", spec, _FORMS)
    specs.refuse_async("reranker", spec)
    return Reranker(specs.describe(spec), spec)


def _checked(answer: Any, count: int) -> Scores:
    try:
        scores = np.array(list(answer) if isinstance(answer, Iterator) else answer, dtype=np.float64)
    except (TypeError, ValueError):
        raise Failure("returned something other than numbers") from None
    if scores.shape not in ((count,), (count, 1)):
        raise Failure(f"returned the shape {scores.shape} for {count} texts")
    if not np.isfinite(scores).all():
        raise Failure("returned NaN or infinite scores")
    return scores.reshape(count)

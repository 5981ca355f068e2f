"""Embedders: from a setting or an object to checked unit vectors."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiered_memory.errors import InvalidInput
from tiered_memory.models import specs
from tiered_memory.models.backend import Backend
from tiered_memory.models.failures import Failure
from tiered_memory.models.guard import REQUEST_TIMEOUT, Guard
from tiered_memory.models.known import FEWEST_TOKENS, needs_of
from tiered_memory.models.local import local_backend
from tiered_memory.models.multilingual import multilingual_backend
from tiered_memory.models.openai import OpenAIEmbedder
from tiered_memory.models.sentence_transformers import embedding_backend
from tiered_memory.types import Check

Vectors = NDArray[np.float32]

_MAX_BATCH_BYTES = 250_000  # OpenAI takes 300,000 tokens in a request
_NEW_SIZE_SECONDS = 300.0
_FORMS = (
    "'local', 'multilingual', 'local:FOLDER', 'openai:MODEL', 'sentence-transformers:MODEL', None, a LangChain or "
    "LlamaIndex embedding object, or an object with a `name` and `embed(texts)`"
)


class _SteadySize:
    """Another size is a fault, unless it is the stored one, or it lasts: then the server has changed its model."""

    def __init__(self) -> None:
        self.current: int | None = None
        self.stored: int | None = None
        self._rival: tuple[int, float] | None = None

    def check(self, size: int) -> None:
        if self.current not in (None, size) and size != self.stored:
            rival = self._rival
            if rival is None or rival[0] != size:
                rival = self._rival = size, time.monotonic()
            if time.monotonic() - rival[1] < _NEW_SIZE_SECONDS:
                raise Failure(f"returned {size} dimensions after {self.current} before")
        self.current, self._rival = size, None


class Embedder:
    """The guard around any backend. Its methods return unit or zero vectors, or raise `ModelError`."""

    def __init__(self, backend: Backend) -> None:
        self.name = specs.safe_name(backend.name)
        self.max_tokens = backend.max_tokens
        self.is_symmetric = backend.embed_query is None
        """A question gets the vector that the same text gets when it is stored."""
        self._backend = backend
        self._batch_size = backend.batch_size
        self._guard = Guard("embedder", self.name, backend.loader)
        self._size = _SteadySize()

    @property
    def dimensions(self) -> int | None:
        """The size of its vectors, once it has answered."""
        return self._size.current

    def expect(self, dimensions: int) -> None:
        """Tell it the size that is stored under its name, so that a wrong first answer cannot lock that size out."""
        self._size.stored = self._size.stored or dimensions

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row for each text, for background work. Blank texts get zeros: servers refuse them."""
        wanted = {row: text for row, text in enumerate(map(specs.cut, texts)) if text.strip()}
        # Only an answer tells how long a row of zeros must be.
        sent = list(wanted.values()) or (["."] if texts and self.dimensions is None else [])
        parts = self._embed_all(sent)
        if len({part.shape[1] for part in parts}) > 1:
            raise Failure("The embedder changed the size of its vectors in the middle of a batch")
        vectors = np.zeros((len(texts), parts[0].shape[1] if parts else self.dimensions or 0), dtype=np.float32)
        if wanted:
            vectors[list(wanted)] = np.concatenate(parts)
        return vectors

    def embed_query(self, text: str) -> Vectors:
        """One vector, for a request: it costs one short timeout at most, and then the breaker skips it."""
        text, backend = specs.cut(text), self._backend
        if not text.strip():
            return np.zeros(self.dimensions or len(self.embed_query(".")), dtype=np.float32)
        return self._guard.request(partial(self._embed_one, text), backend.query_timeout, inline=backend.never_hangs)

    def load(self) -> None:
        """Wait for the model's first loading, for as long as a request would. `check` tells of a failure."""
        if self._backend.loader is not None:
            with suppress(Failure):
                self._backend.loader.get(patient=False)

    def check(self) -> Check:
        return self._guard.check()

    def close(self) -> None:
        self._guard.close()
        if self._backend.close is not None:
            self._backend.close()

    def _embed_all(self, texts: list[str]) -> list[Vectors]:
        """A refused batch is halved. If its halves pass, it was too large, and later ones are smaller."""
        parts: list[Vectors] = []
        done = 0
        while done < len(texts):
            batch = _first_batch(texts[done : done + self._batch_size])
            try:
                parts.append(self._guard.background(partial(self._embed_batch, batch), self._backend.timeout))
            except Failure as failure:
                if not failure.blames_input or len(batch) == 1:
                    raise
                half = -(-len(batch) // 2)
                parts += self._embed_all(batch[:half]) + self._embed_all(batch[half:])
                self._batch_size = min(self._batch_size, half)
            done += len(batch)
        return parts

    def _embed_batch(self, texts: list[str]) -> Vectors:
        return self._unit_rows(self._backend.embed(list(texts)), len(texts))

    def _embed_one(self, text: str) -> Vectors:
        embed_query = self._backend.embed_query
        vector: Vectors = self._unit_rows([embed_query(text)] if embed_query else self._backend.embed([text]), 1)[0]
        return vector

    def _unit_rows(self, answer: Any, count: int) -> Vectors:
        try:
            rows = np.asarray(list(answer) if isinstance(answer, Iterator) else answer, dtype=np.float64)
        except (TypeError, ValueError):
            raise Failure("returned something other than vectors of one length") from None
        if rows.ndim != 2 or len(rows) != count or not rows.size:
            raise Failure(f"returned the shape {rows.shape} for {count} texts")
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        if not np.isfinite(lengths).all():
            raise Failure("returned NaN or infinite values")
        self._size.check(rows.shape[1])
        lengths[lengths == 0] = 1
        vectors: Vectors = (rows / lengths[:, None]).astype(np.float32)
        return vectors


def load_embedder(spec: object) -> Embedder | None:
    """The embedder that `spec` names. Nothing is read, imported or downloaded until it is first used."""
    if specs.is_off(spec):
        return None
    if isinstance(spec, Embedder):
        return spec
    return Embedder(_named_backend(spec) if isinstance(spec, str) else _object_backend(spec))


def _named_backend(spec: str) -> Backend:
    provider, model = specs.split(spec)
    if provider == "local" and (model or ":" not in spec):
        return local_backend(model or None)
    if spec.strip() == "multilingual":
        return multilingual_backend()
    if provider == "sentence-transformers" and model:
        return embedding_backend(model)
    if provider == "openai" and model:
        ours = OpenAIEmbedder(model)
        return replace(_object_backend(ours), close=ours._server.close)
    raise specs.unusable("embedder", spec, _FORMS)


def _object_backend(model: Any) -> Backend:
    if isinstance(model, type):
        raise specs.unusable("embedder", model, _FORMS)
    if callable(getattr(model, "embed", None)) and isinstance(getattr(model, "name", None), str) and model.name:
        return _own_backend(model)
    for batch, query in (("embed_documents", "embed_query"), ("get_text_embedding_batch", "get_query_embedding")):
        if hasattr(model, batch) and hasattr(model, query):
            name = specs.describe(model)
            max_tokens = needs_of(name).max_tokens
            return Backend(
                name=name, embed=getattr(model, batch), embed_query=getattr(model, query), max_tokens=max_tokens
            )
    raise specs.unusable("embedder", model, _FORMS)


def _own_backend(model: Any) -> Backend:
    embed_query = getattr(model, "embed_query", None)
    specs.refuse_async("embedder.embed", model.embed)
    specs.refuse_async("embedder.embed_query", embed_query)
    timeout = getattr(model, "query_timeout", REQUEST_TIMEOUT)
    if not isinstance(timeout, int | float) or not 0 < timeout < 1e9:
        raise InvalidInput("embedder.query_timeout is not a positive number. Set it to seconds, or remove it.")
    backend = Backend(
        name=model.name,
        embed=model.embed,
        embed_query=embed_query,
        query_timeout=timeout,
        max_tokens=_token_limit(model),
    )
    if isinstance(model, OpenAIEmbedder):
        server = model._server
        # Twice the timeout: once for its turn under the rate limit, once for the answer.
        return replace(backend, batch_size=model._batch_size, timeout=2 * server.timeout, loader=server.loader)
    return backend


def _first_batch(texts: list[str]) -> list[str]:
    weights = accumulate(len(text.encode()) for text in texts)
    return texts[: sum(weight <= _MAX_BATCH_BYTES for weight in weights)]


def _token_limit(model: Any) -> int | None:
    """An object may use this attribute for something else, so only a plausible number counts."""
    limit = getattr(model, "max_tokens", None)
    return limit if type(limit) is int and limit >= FEWEST_TOKENS else None

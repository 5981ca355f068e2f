"""Models on OpenAI, or on any server that speaks its protocol."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tiered_memory.concurrency.forks import PerProcess
from tiered_memory.errors import InvalidInput, require
from tiered_memory.models.failures import Failure
from tiered_memory.models.guard import REQUEST_TIMEOUT
from tiered_memory.models.lazy import Announce, Loader
from tiered_memory.models.rate_limit import Pace

__all__ = ["OpenAIEmbedder", "OpenAILLM"]

_MAX_INPUTS = 2048


class Server:
    """The way to one server: a client for each process, made on first use."""

    def __init__(self, base_url: str | None, api_key: str | None, timeout: float, per_minute: float | None) -> None:
        require("openai", feature="An OpenAI-compatible model", extra="openai")
        _check_positive(timeout=timeout, requests_per_minute=per_minute)
        self._base_url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        if self._base_url is not None and not str(self._base_url).lower().startswith(("http://", "https://")):
            raise InvalidInput(
                "base_url (or OPENAI_BASE_URL) is not an HTTP address. Write it like http://localhost:11434/v1."
            )
        self._api_key = api_key or os.environ.get("OPENAI_API_KEY")
        if not self._api_key and self._base_url is None:
            raise InvalidInput(
                "An 'openai:' model needs a key or a server. Set OPENAI_API_KEY, "
                "or OPENAI_BASE_URL for a compatible server that needs no key."
            )
        self.timeout = timeout
        self.loader = Loader("The openai package", self._warm_up, fix="Check its installation, and proxy settings.")
        self._pace = Pace(per_minute) if per_minute else None
        self._clients: PerProcess[list[Any]] = PerProcess(list)

    def client(self, timeout: float, *, urgent: bool) -> Any:
        """The client, once it is this caller's turn."""
        if self._pace is not None:
            self._pace.wait(timeout, urgent=urgent)
        return self._connect()

    def close(self) -> None:
        clients = self._clients()
        while clients:
            clients.pop().close()

    def _connect(self) -> Any:
        clients = self._clients()
        if not clients:
            from openai import OpenAI

            # The client won't start without a key. Retries are left to the guard and the job queue.
            clients.append(OpenAI(base_url=self._base_url, api_key=self._api_key or "none", max_retries=0))
        return clients[0]

    def _warm_up(self, _: Announce) -> object:
        """The imports take longer than a request may, so they must not count as a slow server."""
        client = self._connect()
        return client.embeddings, client.chat.completions


class OpenAIEmbedder:
    """`embedder="openai:MODEL"` with options.

    `base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY. `dimensions` is sent only if given.
    `timeout` bounds a background batch and `query_timeout` a question, in seconds. `requests_per_minute` holds for
    this object in this process.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        dimensions: int | None = None,
        batch_size: int = 64,
        timeout: float = 60.0,
        query_timeout: float = REQUEST_TIMEOUT,
        requests_per_minute: float | None = None,
    ) -> None:
        _check_positive(dimensions=dimensions, batch_size=batch_size, query_timeout=query_timeout)
        self._model = _model_name(model)
        self._dimensions = dimensions
        self._batch_size = min(math.ceil(batch_size), _MAX_INPUTS)
        self._server = Server(base_url, api_key, timeout, requests_per_minute)
        self.name = f"openai:{model}" + (f"@{dimensions}" if dimensions else "")
        self.query_timeout = query_timeout

    def __repr__(self) -> str:
        return f"OpenAIEmbedder({self._model!r})"

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        batches = (texts[start : start + self._batch_size] for start in range(0, len(texts), self._batch_size))
        return [vector for batch in batches for vector in self._ask(batch, self._server.timeout, urgent=False)]

    def embed_query(self, text: str) -> list[float]:
        return self._ask([text], self.query_timeout, urgent=True)[0]

    def _ask(self, texts: Sequence[str], timeout: float, *, urgent: bool) -> list[list[float]]:
        options = {"dimensions": self._dimensions} if self._dimensions else {}
        answer = self._server.client(timeout, urgent=urgent).embeddings.create(
            model=self._model, input=list(texts), encoding_format="float", timeout=timeout, **options
        )
        # The client validates nothing: a web page arrives as a string, and other JSON as empty fields.
        try:
            by_index = {item.index: item.embedding for item in answer.data}
            vectors = [by_index[index] for index in range(len(texts))]
            sizes = {len(vector) for vector in vectors}
        except (AttributeError, KeyError, TypeError):
            raise Failure("did not answer with one embedding for each text") from None
        if len(answer.data) != len(texts):
            raise Failure(f"returned {len(answer.data)} vectors for {len(texts)} texts")
        if self._dimensions and sizes != {self._dimensions}:
            raise Failure(f"did not return the {self._dimensions} dimensions that were asked for")
        return vectors


class OpenAILLM:
    """`llm="openai:MODEL"` with options. `options` go into each request's body, as in `{"temperature": 0}`."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 120.0,
        requests_per_minute: float | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._model = _model_name(model)
        self._options = dict(options or {})
        self._server = Server(base_url, api_key, timeout, requests_per_minute)
        self.name = f"openai:{model}"

    def __repr__(self) -> str:
        return f"OpenAILLM({self._model!r})"

    def __call__(self, prompt: str, *, timeout: float | None = None) -> str:
        limit = timeout or self._server.timeout
        answer = self._server.client(limit, urgent=timeout is not None).chat.completions.create(
            model=self._model, messages=[{"role": "user", "content": prompt}], timeout=limit, extra_body=self._options
        )
        try:
            message = answer.choices[0].message
            content: str | None = message.content
        except (AttributeError, IndexError, KeyError, TypeError):
            raise Failure("did not answer with a chat completion") from None
        reasoning = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
        return content or (f"<think>{reasoning}</think>" if isinstance(reasoning, str) else "")


def _model_name(model: object) -> str:
    if not isinstance(model, str) or not model.strip():
        raise InvalidInput("model is not a model's name. Pass one, such as 'text-embedding-3-small'.")
    return model


def _check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is None and name in ("dimensions", "requests_per_minute"):
            continue
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e9:
            raise InvalidInput(f"{name} is not a positive number. Pass one, or leave it out.")

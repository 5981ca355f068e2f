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
from tiered_memory.models.known import FEWEST_TOKENS, name_suffix, needs_of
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

    `query_prefix` and `document_prefix` go before each question and each stored text, and `max_tokens` is how much of
    a text the model reads, which chunks are cut to fit. Left out, they are what nomic, e5 and paraphrase-multilingual
    models need; "" sends no prefix. Raises `InvalidInput` for an option that cannot be used.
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
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        max_tokens: int | None = None,
    ) -> None:
        _check_positive(dimensions=dimensions, batch_size=batch_size, query_timeout=query_timeout)
        self._model = _model_name(model)
        if not all(isinstance(prefix, str | None) for prefix in (query_prefix, document_prefix)):
            raise InvalidInput("query_prefix and document_prefix must be strings, such as 'query: '.")
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < FEWEST_TOKENS):
            raise InvalidInput(f"max_tokens must be a whole number, {FEWEST_TOKENS} or more.")
        needs = needs_of(model)
        self._query_prefix = needs.query_prefix if query_prefix is None else query_prefix
        self._document_prefix = needs.document_prefix if document_prefix is None else document_prefix
        self._dimensions = dimensions
        self._batch_size = min(math.ceil(batch_size), _MAX_INPUTS)
        self._server = Server(base_url, api_key, timeout, requests_per_minute)
        self.name = f"openai:{model}" + (f"@{dimensions}" if dimensions else "") + name_suffix(self._document_prefix)
        self.max_tokens = max_tokens or needs.max_tokens
        self.query_timeout = query_timeout

    def __repr__(self) -> str:
        return f"OpenAIEmbedder({self._model!r})"

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """A vector for each text that is to be stored."""
        texts = [self._document_prefix + text for text in texts]
        batches = (texts[start : start + self._batch_size] for start in range(0, len(texts), self._batch_size))
        return [vector for batch in batches for vector in self._ask(batch, self._server.timeout, urgent=False)]

    def embed_query(self, text: str) -> list[float]:
        """The vector of a question. It goes before background work under the rate limit."""
        return self._ask([self._query_prefix + text], self.query_timeout, urgent=True)[0]

    def _ask(self, texts: Sequence[str], timeout: float, *, urgent: bool) -> list[list[float]]:
        options = {"dimensions": self._dimensions} if self._dimensions else {}
        answer = self._server.client(timeout, urgent=urgent).embeddings.create(
            model=self._model, input=list(texts), encoding_format="float", timeout=timeout, **options
        )
        # The client validates nothing: a web page arrives as a string, and other JSON as empty fields.
        try:
            by_index = {item.index or 0: item.embedding for item in answer.data}  # Gemini leaves out an index of 0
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

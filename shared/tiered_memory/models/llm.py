"""The library's own LLM: from a setting, a framework's model or a function to `complete(prompt)`."""

from collections.abc import Callable
from typing import Any

from tiered_memory.concurrency import tally
from tiered_memory.models import specs
from tiered_memory.models.failures import Failure
from tiered_memory.models.guard import BACKGROUND_TIMEOUT, Guard
from tiered_memory.models.openai import OpenAILLM, Server
from tiered_memory.text.tokens import estimate_tokens
from tiered_memory.types import Check, Message

Ask = Callable[[str, float | None], object]

_FORMS = "'openai:MODEL', a LangChain or LlamaIndex model, a function from a prompt to a string, or None"


class LLM:
    """The guard around any language model."""

    def __init__(self, name: str, ask: Ask, *, server: Server | None = None, owns_server: bool = False) -> None:
        self.name = name
        self._ask = ask
        self._timeout = 2 * server.timeout if server else BACKGROUND_TIMEOUT
        self._guard = Guard("LLM", name, server.loader if server else None)
        self._own_server = server if owns_server else None

    def complete(self, prompt: str, *, timeout: float | None = None) -> str:
        """The reply, which may be empty, or `ModelError`.

        Give a `timeout` where a user waits: after a failure, the breaker skips such calls. Without one this is
        background work, which has minutes and backs off on 429.
        """

        def call() -> str:
            reply = self._ask(prompt, timeout)
            if not isinstance(reply, str):
                raise Failure(f"returned {type(reply).__name__} instead of text")
            return reply

        tally.add(llm_calls=1, llm_input_tokens=estimate_tokens(prompt))
        reply = self._guard.background(call, self._timeout) if timeout is None else self._guard.request(call, timeout)
        tally.add(llm_output_tokens=estimate_tokens(reply))
        return reply

    def check(self) -> Check:
        return self._guard.check()

    def close(self) -> None:
        self._guard.close()
        if self._own_server is not None:
            self._own_server.close()


def load_llm(spec: object) -> LLM | None:
    if specs.is_off(spec):
        return None
    if isinstance(spec, LLM):
        return spec
    if isinstance(spec, OpenAILLM):
        return _served(spec, owns_server=False)
    if isinstance(spec, str):
        provider, model = specs.split(spec)
        if provider == "openai" and model:
            return _served(OpenAILLM(model), owns_server=True)
    return LLM(specs.describe(spec), _asker(spec))


def _served(model: OpenAILLM, *, owns_server: bool) -> LLM:
    def ask(prompt: str, timeout: float | None) -> str:
        return model(prompt, timeout=timeout)

    return LLM(specs.safe_name(model.name), ask, server=model._server, owns_server=owns_server)


def _asker(model: Any) -> Ask:
    if not isinstance(model, type):
        if hasattr(model, "invoke") and hasattr(model, "with_config"):
            # Without its own callbacks, a LangChain model streams into whichever run it is called from.
            return lambda prompt, _: _langchain_text(model.invoke(prompt, {"callbacks": []}))
        if hasattr(model, "complete") and hasattr(model, "stream_complete"):
            return lambda prompt, _: model.complete(prompt).text
        if callable(model):
            specs.refuse_async("llm", model)
            return lambda prompt, _: model(prompt)
    raise specs.unusable("llm", model, _FORMS)


def _langchain_text(reply: object) -> object:
    content = getattr(reply, "content", reply)
    if not isinstance(content, list):
        return content
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return Message("assistant", parts).text

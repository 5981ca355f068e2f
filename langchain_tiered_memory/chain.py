"""`with_memory`: memory around a chain."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.base import coerce_to_runnable
from langchain_core.runnables.utils import ConfigurableFieldSpec

from langchain_tiered_memory.exchange import Exchange, Keys
from langchain_tiered_memory.options import Options, Shared
from tiered_memory import TieredMemory
from tiered_memory.concurrency.twins import in_thread

__all__ = ["with_memory"]


def with_memory(
    chain: Runnable[Any, Any],
    memory: TieredMemory,
    *,
    input_key: str = "question",
    history_key: str = "history",
    output_key: str | None = None,
    window: bool = True,
    write: bool = True,
    learn: bool = True,
    shared: Shared = None,
    tenant_key: str | None = None,
    max_tokens: int | None = None,
) -> Runnable[Any, Any]:
    """Give `chain` the window and what is recalled for the question, and store each exchange once it is complete.

    The chain finds them as messages under `history_key`. An input that is not a dict, as for a bare model, is passed
    on as one list of messages, and so is one whose `history_key` is its `input_key`. `output_key` names the reply
    where the chain returns a dict.

    The other options are those of `TieredMemoryMiddleware`, and so is what happens in a graph or a tool. With
    `window=False`, the history that the input has under `history_key` is kept, and the recalled text follows it.
    """
    options = Options(memory, window, write, learn, shared, tenant_key, max_tokens)
    if input_key == "messages" and _is_graph_without(chain, history_key):
        history_key = input_key
    return _WithMemory(coerce_to_runnable(chain), options, Keys(input_key, history_key, output_key))


def _is_graph_without(chain: object, history_key: str) -> bool:
    """It would drop what it is given under that key. One with a checkpointer has a history of its own."""
    channels = getattr(chain, "channels", None)
    return isinstance(channels, dict) and history_key not in channels and not getattr(chain, "checkpointer", None)


class _WithMemory(Runnable[Any, Any]):
    """A `RunnableGenerator` would stream under `invoke` too, past the model's cache and into a chunk."""

    def __init__(self, chain: Runnable[Any, Any], options: Options, keys: Keys) -> None:
        self.name = "with_memory"
        self._chain = chain
        self._options = options
        self._keys = keys

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        names = ("user_id", "thread_id", self._options.tenant_key)
        own = [ConfigurableFieldSpec(id=name, annotation=str, is_shared=True) for name in names if name]
        taken = {spec.id for spec in self._chain.config_specs}
        return [*self._chain.config_specs, *(spec for spec in own if spec.id not in taken)]

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call_with_config(partial(self._invoke, **kwargs), input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._acall_with_config(partial(self._ainvoke, **kwargs), input, config)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        return self._transform_stream_with_config(iter([input]), partial(self._stream, **kwargs), config)

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        async def only() -> AsyncIterator[Any]:
            yield input

        return self._atransform_stream_with_config(only(), partial(self._astream, **kwargs), config)

    def _exchange(self, input: Any, config: RunnableConfig) -> Exchange:
        return Exchange(self._options, config, input, self._keys)

    def _invoke(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        exchange = self._exchange(input, config)
        output = self._chain.invoke(exchange.begin(), config, **kwargs)
        exchange.finish(output)
        return output

    async def _ainvoke(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        exchange = self._exchange(input, config)
        output = await self._chain.ainvoke(await in_thread(exchange.begin), config, **kwargs)
        await in_thread(partial(exchange.finish, output), writer=exchange.writer)
        return output

    def _stream(self, inputs: Iterator[Any], config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        exchange = self._exchange(next(inputs), config)
        output = None
        for chunk in self._chain.stream(exchange.begin(), config, **kwargs):
            output = _joined(output, chunk)
            yield chunk
        exchange.finish(output)

    async def _astream(self, inputs: AsyncIterator[Any], config: RunnableConfig, **kwargs: Any) -> AsyncIterator[Any]:
        exchange = self._exchange(await anext(inputs), config)
        output = None
        async for chunk in self._chain.astream(await in_thread(exchange.begin), config, **kwargs):
            output = _joined(output, chunk)
            yield chunk
        await in_thread(partial(exchange.finish, output), writer=exchange.writer)


def _joined(so_far: Any, chunk: Any) -> Any:
    """Chunks that cannot be added, such as a JSON parser's, each hold all that came before."""
    if so_far is None:
        return chunk
    try:
        return so_far + chunk
    except TypeError:
        return chunk

"""`with_memory`: memory around a chain."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from anyio import to_thread
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.base import coerce_to_runnable
from langchain_core.runnables.utils import ConfigurableFieldSpec

from langchain_tiered_memory import identity
from langchain_tiered_memory.exchange import Exchange, Keys
from tiered_memory import TieredMemory

__all__ = ["with_memory"]


def with_memory(
    chain: Runnable[Any, Any],
    memory: TieredMemory,
    *,
    input_key: str = "question",
    history_key: str = "history",
    output_key: str | None = None,
) -> Runnable[Any, Any]:
    """Give `chain` the window and what is recalled for the question, and store each exchange once it is complete.

    The chain finds them as messages under `history_key`. An input that is not a dict, as for a bare model, is passed
    on as one list of messages. `output_key` names the reply where the chain returns a dict.
    """
    return _WithMemory(coerce_to_runnable(chain), identity.checked(memory), Keys(input_key, history_key, output_key))


class _WithMemory(Runnable[Any, Any]):
    """A `RunnableGenerator` would stream under `invoke` too, past the model's cache and into a chunk."""

    def __init__(self, chain: Runnable[Any, Any], memory: TieredMemory, keys: Keys) -> None:
        self.name = "with_memory"
        self._chain, self._memory, self._keys = chain, memory, keys

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        own = [ConfigurableFieldSpec(id=name, annotation=str, is_shared=True) for name in ("user_id", "thread_id")]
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
        return Exchange(identity.session_of(self._memory, config), input, self._keys)

    def _invoke(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        exchange = self._exchange(input, config)
        output = self._chain.invoke(exchange.begin(), config, **kwargs)
        exchange.finish(output)
        return output

    async def _ainvoke(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        exchange = self._exchange(input, config)
        output = await self._chain.ainvoke(await to_thread.run_sync(exchange.begin), config, **kwargs)
        await to_thread.run_sync(exchange.finish, output)
        return output

    def _stream(self, inputs: Iterator[Any], config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        exchange, output = self._exchange(next(inputs), config), None
        for chunk in self._chain.stream(exchange.begin(), config, **kwargs):
            output = _joined(output, chunk)
            yield chunk
        exchange.finish(output)

    async def _astream(self, inputs: AsyncIterator[Any], config: RunnableConfig, **kwargs: Any) -> AsyncIterator[Any]:
        exchange, output = self._exchange(await anext(inputs), config), None
        async for chunk in self._chain.astream(await to_thread.run_sync(exchange.begin), config, **kwargs):
            output = _joined(output, chunk)
            yield chunk
        await to_thread.run_sync(exchange.finish, output)


def _joined(so_far: Any, chunk: Any) -> Any:
    """Chunks that cannot be added, such as a JSON parser's, each hold all that came before."""
    if so_far is None:
        return chunk
    try:
        return so_far + chunk
    except TypeError:
        return chunk

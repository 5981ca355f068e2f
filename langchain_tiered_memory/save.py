"""`save_node`: storing the conversation of a hand-built graph."""

from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from langchain_tiered_memory import runs
from langchain_tiered_memory.graph_turn import graph_turn
from langchain_tiered_memory.options import Conversation, Options
from langchain_tiered_memory.place import place_within
from tiered_memory import InvalidInput, TieredMemory
from tiered_memory.concurrency.twins import in_thread

__all__ = ["save_node"]


def save_node(
    memory: TieredMemory, *, learn: bool = True, tenant_key: str | None = None
) -> Runnable[Any, dict[str, Any]]:
    """A graph node that stores what the user said and saw in the state's `messages`, whichever nodes wrote it.

    Put it where the turn ends. It changes no state, and running it twice stores nothing twice. In a graph that runs
    inside a tool it stores nothing, since that graph's input is a model's task.

    Args:
        memory: The store, or a tenant's view of it.
        learn: False keeps the messages out of long-term memory, the archive and summaries.
        tenant_key: The config key that names each run's tenant.

    Raises:
        InvalidInput: For a bad option; and from the node, if the run lacks an id or the state has no `messages`.
    """
    options = Options(memory, learn=learn, tenant_key=tenant_key)

    def save(state: Any, config: RunnableConfig) -> dict[str, Any]:
        conversation = Conversation(options, config)
        run = runs.current(config)
        place = place_within(run)
        if place.in_tool or place.kept:
            return {}
        if run is None or place.graph is None or runs.messages_in(state) is None:
            raise InvalidInput(
                "save_node found no graph state with `messages`, so nothing was stored. "
                'Use it as graph.add_node("save", save_node(memory)), in a graph whose state extends MessagesState.'
            )
        graph_turn(place.graph, run, conversation).save(conversation, state)
        return {}

    async def asave(state: Any, config: RunnableConfig) -> dict[str, Any]:
        return await in_thread(partial(save, state, config), writer=Conversation(options, config).owner)

    return RunnableLambda(save, asave, name="save")

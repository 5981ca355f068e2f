"""`memory_tools`: search, remember and forget, for the model to call."""

from collections.abc import Callable
from functools import partial

from anyio import to_thread
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, Field

from langchain_tiered_memory import identity
from tiered_memory import TieredMemory, tools
from tiered_memory.types import Id

__all__ = ["memory_tools"]


class _Search(BaseModel):
    query: str = Field(description=tools.QUERY)


class _Remember(BaseModel):
    text: str = Field(description=tools.TEXT)
    key: str | None = Field(default=None, description=tools.KEY)


class _Forget(BaseModel):
    id: str = Field(description=tools.ID)


def memory_tools(memory: TieredMemory, user_id: Id | None = None) -> list[BaseTool]:
    """The tools `search_memory`, `remember` and `forget`, for this user or with None for the one that each run names.

    The model has no argument with which to choose the user.
    """
    identity.checked(memory)
    if user_id is not None:
        memory.user(user_id)  # a bad id fails here, not in the middle of a run

    def tool(action: Callable[..., str], description: str, arguments: type[BaseModel]) -> BaseTool:
        def run(config: RunnableConfig, **given: str | None) -> str:
            return action(identity.user_of(memory, user_id, config), **given)

        async def arun(config: RunnableConfig, **given: str | None) -> str:
            return await to_thread.run_sync(partial(run, config, **given))

        return StructuredTool(
            name=action.__name__, description=description, args_schema=arguments, func=run, coroutine=arun
        )

    return [
        tool(tools.search_memory, tools.SEARCH_MEMORY, _Search),
        tool(tools.remember, tools.REMEMBER, _Remember),
        tool(tools.forget, tools.FORGET, _Forget),
    ]

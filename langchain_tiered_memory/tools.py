"""`memory_tools`: search, remember and forget, for the model to call."""

from collections.abc import Callable
from functools import partial

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, Field

from langchain_tiered_memory.options import Options, Shared
from tiered_memory import TieredMemory, tools
from tiered_memory.concurrency.twins import in_thread
from tiered_memory.types import Id

__all__ = ["memory_tools"]


class _Search(BaseModel):
    query: str = Field(description=tools.QUERY)


class _Remember(BaseModel):
    text: str = Field(description=tools.TEXT)
    key: str | None = Field(default=None, description=tools.KEY)


class _Forget(BaseModel):
    id: str = Field(description=tools.ID)


def memory_tools(
    memory: TieredMemory,
    user_id: Id | None = None,
    *,
    write: bool = True,
    shared: Shared = None,
    tenant_key: str | None = None,
) -> list[BaseTool]:
    """The tools `search_memory`, `remember` and `forget`. The model has no argument with which to choose the user.

    Args:
        memory: The store, or a tenant's view of it.
        user_id: Whose memory they use. None takes the user that each run names.
        write: False gives only `search_memory`.
        shared: Other users to search too, or a function from the run's config to them. Theirs cannot be forgotten.
        tenant_key: The config key that names each run's tenant.
    """
    options = Options(memory, write=write, shared=shared, tenant_key=tenant_key)
    if user_id is not None:
        memory.user(user_id)  # a bad id fails here, not in the middle of a run

    def tool(action: Callable[..., str], description: str, arguments: type[BaseModel]) -> BaseTool:
        searches = action is tools.search_memory

        def run(config: RunnableConfig, **given: str | None) -> str:
            others = {"shared": options.others(config)} if searches else {}
            return action(options.user(user_id, config), **given, **others)

        async def arun(config: RunnableConfig, **given: str | None) -> str:
            writer = None if searches else options.user(user_id, config)._scope.owner
            return await in_thread(partial(run, config, **given), writer=writer)

        return StructuredTool(
            name=action.__name__, description=description, args_schema=arguments, func=run, coroutine=arun
        )

    search = tool(tools.search_memory, tools.SEARCH_MEMORY, _Search)
    if not write:
        return [search]
    return [search, tool(tools.remember, tools.REMEMBER, _Remember), tool(tools.forget, tools.FORGET, _Forget)]

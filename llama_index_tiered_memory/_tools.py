"""`memory_tools`: lets an agent search, remember and forget."""

from collections.abc import Iterable
from typing import Annotated

from llama_index.core.tools import FunctionTool

from llama_index_tiered_memory._stores import bound_user
from tiered_memory import TieredMemory, UserMemory, tools
from tiered_memory.inputs import checks
from tiered_memory.sharing import checked_shared
from tiered_memory.types import Id


def memory_tools(
    memory: TieredMemory, user_id: Id | None = None, *, write: bool = True, shared: Iterable[UserMemory] | None = None
) -> list[FunctionTool]:
    """The tools `search_memory`, `remember` and `forget`, for this user alone. The model never chooses the user.

    `write=False` gives only `search_memory`. That also searches the `shared` users, whose entries cannot be forgotten.
    """
    user = bound_user(memory, user_id, "memory_tools(memory, user_id='ana')")
    others = checked_shared(shared)

    def search_memory(query: Annotated[str, tools.QUERY]) -> str:
        return tools.search_memory(user, query, others)

    def remember(text: Annotated[str, tools.TEXT], key: Annotated[str | None, tools.KEY] = None) -> str:
        return tools.remember(user, text, key)

    def forget(id: Annotated[str, tools.ID]) -> str:
        return tools.forget(user, id)

    made = [
        FunctionTool.from_defaults(search_memory, description=tools.SEARCH_MEMORY),
        FunctionTool.from_defaults(remember, description=tools.REMEMBER),
        FunctionTool.from_defaults(forget, description=tools.FORGET),
    ]
    return made if checks.flag(write, "write") else made[:1]

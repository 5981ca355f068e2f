"""The steps that a `FunctionAgent` keeps to itself until it has answered.

It appends them to whatever the memory returns. Left there, they could not be folded, and their signed thinking could
not be dropped when something is forgotten. So each finished step is handed to the memory at once.
"""

from collections.abc import Callable

from llama_index.core.base.llms.types import ChatMessage, MessageRole
from llama_index.core.memory import BaseMemory
from workflows import Context
from workflows.errors import WorkflowRuntimeError

_SCRATCHPAD = "scratchpad"


async def hand_over(memory: BaseMemory, is_it: Callable[[object], bool]) -> None:
    """Do what the agent does when it finishes, if `memory` is that of the running agent and has results to take."""
    context = _running_step()
    if context is None or not is_it(await context.store.get("memory", default=None)):
        return
    steps = await context.store.get(_SCRATCHPAD, default=None)
    last = steps[-1] if isinstance(steps, list) and steps else None
    if isinstance(last, ChatMessage) and last.role == MessageRole.TOOL:
        await memory.aput_messages(steps)
        await context.store.set(_SCRATCHPAD, [])


def _running_step() -> Context | None:
    if not hasattr(Context, "get_step_context"):  # older versions of llama-index-workflows
        return None
    try:
        return Context.get_step_context()
    except WorkflowRuntimeError:
        return None

"""`TieredMemoryMiddleware`: memory for `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired

from anyio import to_thread
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.runtime import Runtime

from langchain_tiered_memory import identity
from langchain_tiered_memory.thread import Progress, Thread, opening_progress
from tiered_memory import TieredMemory

__all__ = ["TieredMemoryMiddleware"]


class _State(AgentState[Any]):
    tiered_memory: NotRequired[Annotated[Progress, PrivateStateAttr]]


class TieredMemoryMiddleware(AgentMiddleware[_State, Any]):
    """Stores each turn, and sends the model the stored window and what is recalled instead of the agent's state.

    List it first. It then stores what all other middleware has finished with, and they all see what it sends.
    """

    state_schema = _State

    def __init__(self, memory: TieredMemory) -> None:
        super().__init__()
        self._memory = identity.checked(memory)

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Stores nothing: text is not redacted yet."""
        identity.session_of(self._memory)  # missing ids fail before any model or tool runs
        return None if "tiered_memory" in state else {"tiered_memory": opening_progress(state["messages"])}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        thread = self._thread(request.state)
        response = handler(request.override(messages=thread.prompt(request.messages)))
        if _calls_tools(response):
            thread.save_question()
        return response

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        thread = self._thread(request.state)
        response = await handler(request.override(messages=await to_thread.run_sync(thread.prompt, request.messages)))
        if _calls_tools(response):
            await to_thread.run_sync(thread.save_question)
        return response

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        """The reply is stored only now, as `after_model` hooks left it."""
        return {"tiered_memory": self._thread(state).finish()}

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await to_thread.run_sync(self.after_agent, state, runtime)

    def _thread(self, state: Any) -> Thread:
        progress = state.get("tiered_memory") or Progress(resent=[], saved={})
        return Thread(identity.session_of(self._memory), state["messages"], progress)


def _calls_tools(response: ModelResponse) -> bool:
    """Then the turn goes on, and other middleware may trim its question from the state before the next call."""
    return bool(response.result and getattr(response.result[-1], "tool_calls", None))

"""`TieredMemoryMiddleware`: memory for `create_agent`."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.runtime import Runtime

from langchain_tiered_memory import runs
from langchain_tiered_memory.agent_run import AgentRun
from langchain_tiered_memory.asides import Bounds
from langchain_tiered_memory.options import Options, Shared
from langchain_tiered_memory.thread import Progress
from tiered_memory import TieredMemory
from tiered_memory.concurrency.twins import in_thread

__all__ = ["TieredMemoryMiddleware"]


class _State(AgentState[Any]):
    tiered_memory: NotRequired[Annotated[Progress, PrivateStateAttr]]
    tiered_memory_bounds: NotRequired[Annotated[Bounds, PrivateStateAttr]]


class TieredMemoryMiddleware(AgentMiddleware[_State, Any]):
    """Stores each turn, and sends the model the stored window and what is recalled instead of the agent's state.

    List it first. It then stores what all other middleware has finished with, and they all see what it sends.

    In a graph's node, what the user said to the graph and saw of it is stored once, when the graph ends. Inside a
    tool, the agent is told about the user, and stores nothing.

    Args:
        memory: The store, or a tenant's view of it.
        window: False sends the agent's own messages, with only the recalled text added.
        write: False stores nothing, as for a router.
        learn: False stores the messages, but keeps them out of long-term memory, the archive and summaries.
        shared: Other users to recall from too, or a function from the run's config to them.
        tenant_key: The config key that names each run's tenant.
        max_tokens: A budget for the request, in place of the policy's.

    Raises:
        InvalidInput: For a bad option; and from a run that lacks an id, before any model is called.
    """

    state_schema = _State

    def __init__(
        self,
        memory: TieredMemory,
        *,
        window: bool = True,
        write: bool = True,
        learn: bool = True,
        shared: Shared = None,
        tenant_key: str | None = None,
        max_tokens: int | None = None,
    ) -> None:
        super().__init__()
        self._options = Options(memory, window, write, learn, shared, tenant_key, max_tokens)

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Stores nothing: text is not redacted yet."""
        return self._run().begin(state)  # missing ids fail here, before any model or tool runs

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        """Stores the steps so far, and changes what this one call is sent."""
        run = self._run()
        run.save(request.state)
        response = handler(request.override(messages=run.prompt(request.messages)))
        run.answered(response.result)
        return response

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        run = self._run()
        await in_thread(partial(run.save, request.state), writer=run.writer)
        response = await handler(request.override(messages=await in_thread(partial(run.prompt, request.messages))))
        await in_thread(partial(run.answered, response.result), writer=run.writer)
        return response

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """The reply is stored only now, as `after_model` hooks left it."""
        return self._run().finish(state)

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await in_thread(partial(self.after_agent, state, runtime), writer=self._run().writer)

    def _run(self) -> AgentRun:
        """One for all the hooks of a run."""
        node = runs.current()
        agent = next((each for each in node.lineage() if each.nodes), None) if node else None
        if agent is None:
            return AgentRun(self._options, None)
        if self not in agent.notes:
            agent.notes[self] = AgentRun(self._options, agent)
        run: AgentRun = agent.notes[self]
        return run

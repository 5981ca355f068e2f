"""One run of an agent with the middleware. Where it stands decides whether it stores the turn itself."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_tiered_memory import asides, runs, state
from langchain_tiered_memory.options import Conversation, Options
from langchain_tiered_memory.place import place_within
from langchain_tiered_memory.runs import Run
from langchain_tiered_memory.said import said_to
from langchain_tiered_memory.speaker import Speaker
from langchain_tiered_memory.thread import Progress, Thread, opening_progress


class AgentRun:
    def __init__(self, options: Options, agent: Run | None) -> None:
        self._conversation = Conversation(options)
        place = place_within(agent.parent if agent else None)
        self._stores = place.outermost and options.write
        self.writer = self._conversation.owner if options.write else None
        self._speaker = Speaker(self._conversation, place, agent)
        self._given = state.as_messages(runs.messages_in(agent.input)) if agent else []
        self._thread: Thread | None = None
        self._first_reply: int | None = None
        self._agent = agent
        self._graph = place.graph or agent
        self._answers: set[str] | None = None
        if agent:
            agent.keeps_transcript = True

    def begin(self, agent_state: Any) -> dict[str, Any]:
        """Gives what the state is to keep."""
        messages = agent_state["messages"]
        # Middleware that is listed earlier may have added to the input already.
        opening = (self._agent and self._agent.opening) or messages
        bounds = asides.opening_bounds(opening, len(self._given), agent_state.get("tiered_memory_bounds"))
        if not self._stores or "tiered_memory" in agent_state:
            return {"tiered_memory_bounds": bounds}
        asides.mark(messages, bounds)
        return {"tiered_memory_bounds": bounds, "tiered_memory": opening_progress(messages)}

    def save(self, agent_state: Any) -> None:
        """Before each model call."""
        self._mark_asides(agent_state)
        messages = agent_state["messages"]
        if self._stores:
            self._looking_at(agent_state).save_steps()
        elif self._first_reply is None:
            self._speaker.join(self._given or messages, messages)
            self._first_reply = len(state.spoken(messages))

    def prompt(self, requested: Sequence[BaseMessage]) -> list[Any]:
        messages, following = asides.taken_out(requested)
        if self._thread and self._conversation.options.window:
            return self._thread.prompt(messages, following)
        return self._speaker.prompt(messages, following)

    def answered(self, replies: Sequence[BaseMessage]) -> None:
        self._speaker.mark(replies)
        # The turn goes on, and other middleware may trim its question from the state before the next call.
        if self._thread and replies and getattr(replies[-1], "tool_calls", None):
            self._thread.save_question()

    def finish(self, agent_state: Any) -> dict[str, Any]:
        """Gives what the state is to keep."""
        bounds = self._mark_asides(agent_state)
        update = {"tiered_memory_bounds": bounds | {"finished": True}} if bounds else {}
        if self._stores:
            return {**update, "tiered_memory": self._looking_at(agent_state).finish()}
        messages = state.spoken(agent_state["messages"])
        question = state.last_question(messages)
        if self._first_reply is not None and question is not None:
            self._speaker.finish(messages[max(question + 1, min(self._first_reply, len(messages) - 1)) :])
        return update

    def _mark_asides(self, agent_state: Any) -> asides.Bounds | None:
        bounds: asides.Bounds | None = agent_state.get("tiered_memory_bounds")
        if bounds is None:
            return None
        return bounds | {"asides": asides.mark(agent_state["messages"], bounds, answers=self._users_answers)}

    def _users_answers(self) -> set[str]:
        """They are read from the checkpoints, so only once they are needed."""
        if self._answers is None and self._graph and self._agent:
            self._answers = said_to(self._graph, self._agent, self._conversation.config).answers
        return self._answers or set()

    def _looking_at(self, agent_state: Any) -> Thread:
        if self._thread is None:
            progress = agent_state.get("tiered_memory") or Progress(resent=[], saved={})
            self._thread = Thread(self._conversation, progress)
        self._thread.look_at(agent_state["messages"])
        return self._thread

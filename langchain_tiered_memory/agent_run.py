"""One run of an agent with the middleware. Where it stands decides whether it stores the turn itself."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_tiered_memory import runs, state
from langchain_tiered_memory.options import Conversation, Options
from langchain_tiered_memory.place import place_within
from langchain_tiered_memory.runs import Run
from langchain_tiered_memory.speaker import Speaker
from langchain_tiered_memory.thread import Progress, Thread


class AgentRun:
    def __init__(self, options: Options, agent: Run | None) -> None:
        self._conversation = Conversation(options)
        place = place_within(agent.parent if agent else None)
        self.stores = place.outermost and options.write
        self.writer = self._conversation.owner if options.write else None
        self._speaker = Speaker(self._conversation, place, agent)
        self._given = state.as_messages(runs.messages_in(agent.input)) if agent else []
        self._thread: Thread | None = None
        self._first_reply: int | None = None
        if agent:
            agent.keeps_transcript = True

    def save(self, agent_state: Any) -> None:
        """Before each model call."""
        messages = agent_state["messages"]
        if self.stores:
            self._looking_at(agent_state).save_steps()
        elif self._first_reply is None:
            self._speaker.join(self._given or messages, messages)
            self._first_reply = len(messages)

    def prompt(self, requested: Sequence[BaseMessage]) -> list[Any]:
        if self._thread and self._conversation.options.window:
            return self._thread.prompt(requested)
        return self._speaker.prompt(requested)

    def answered(self, replies: Sequence[BaseMessage]) -> None:
        self._speaker.mark(replies)
        # The turn goes on, and other middleware may trim its question from the state before the next call.
        if self._thread and replies and getattr(replies[-1], "tool_calls", None):
            self._thread.save_question()

    def finish(self, agent_state: Any) -> Progress | None:
        if self.stores:
            return self._looking_at(agent_state).finish()
        messages = agent_state["messages"]
        question = state.last_question(messages)
        if self._first_reply is not None and question is not None:
            self._speaker.finish(messages[max(question + 1, min(self._first_reply, len(messages) - 1)) :])
        return None

    def _looking_at(self, agent_state: Any) -> Thread:
        if self._thread is None:
            progress = agent_state.get("tiered_memory") or Progress(resent=[], saved={})
            self._thread = Thread(self._conversation, progress)
        self._thread.look_at(agent_state["messages"])
        return self._thread

"""A chat model that follows a script and keeps what it was sent."""

import json
import re
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool

from langchain_tiered_memory import TieredMemoryMiddleware

BREAK = "💥"
"""In a streamed reply, the place where the connection is lost."""


class Model(BaseChatModel):
    """A reply is text, a message, an exception or a function of the messages. The last one repeats."""

    replies: list[Any]
    sent: list[Any]

    def __init__(self, *replies, **fields):
        super().__init__(replies=list(replies or ["OK."]), sent=[], **fields)

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def texts(self):
        """The texts of the latest request."""
        return [str(message.text) for message in self.sent[-1]]

    def bind_tools(self, tools, **_):
        return self

    def _next(self, messages):
        reply = self.replies[min(len(self.sent), len(self.replies) - 1)]
        self.sent.append(messages)
        if isinstance(reply, Exception):
            raise reply
        reply = reply(messages) if callable(reply) else reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)

    def _generate(self, messages, stop=None, run_manager=None, **_):
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **_):
        reply = self._next(messages)
        for word in re.findall(r"\S+\s*", reply.text):
            if BREAK in word:
                raise ConnectionError("lost")
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        for index, call in enumerate(reply.tool_calls):
            piece = {"id": call["id"], "name": call["name"], "args": json.dumps(call["args"]), "index": index}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[piece]))


def calling(**calls):
    """`calling(c1=("weather", {"city": "Graz"}))` calls a tool, with the id c1."""
    return AIMessage("", tool_calls=[{"id": id, "name": name, "args": args} for id, (name, args) in calls.items()])


def config(thread="monday", user="ana"):
    return {"configurable": {"user_id": user, "thread_id": thread}}


def stored(memory, thread="monday", user="ana"):
    return [message.text for message in memory.user(user).session(thread).messages()]


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def agent_of(model, memory, *other_middleware, **options):
    return create_agent(model, middleware=[TieredMemoryMiddleware(memory), *other_middleware], **options)


def say(agent, messages):
    """Run one of Ana's turns on Monday, and give the state's messages."""
    return agent.invoke({"messages": messages}, config())["messages"]

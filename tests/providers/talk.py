"""One way to ask a question through each front end, whose agent has the tool `look_up`."""

import asyncio
import json
from contextlib import contextmanager
from functools import partial

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.tools import FunctionTool

from langchain_tiered_memory import TieredMemoryMiddleware
from llama_index_tiered_memory import TieredChatMemory
from tests.providers import clients
from tests.support import strict

SYSTEM = "Be brief."
CONFIG = {"configurable": {"user_id": "ana", "thread_id": "monday"}, "recursion_limit": 1000}
_ABOUT = {"name": "look_up", "description": "Look a topic up."}
_SCHEMA = {"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]}


def look_up(topic: str) -> str:
    return f"All about {topic}: " + "nothing new. " * 20


def langchain_agent(model, memory, tool=look_up, *, middleware=(), checkpointer=None):
    return create_agent(
        model,
        [StructuredTool.from_function(tool, **_ABOUT)],
        system_prompt=SYSTEM,
        middleware=[TieredMemoryMiddleware(memory), *middleware],
        checkpointer=checkpointer or InMemorySaver(),
    )


def through_langchain(model, memory, tool=look_up, **options):
    agent = langchain_agent(model, memory, tool, **options)
    return lambda question: agent.invoke({"messages": [("user", question)]}, CONFIG)["messages"][-1].text


def through_llama_index(llm, memory, tool=look_up, *, streaming=False):
    tools = [FunctionTool.from_defaults(tool, **_ABOUT)]
    agent = FunctionAgent(llm=llm, tools=tools, system_prompt=SYSTEM, streaming=streaming)
    chat_memory = TieredChatMemory.from_defaults(memory=memory, user_id="ana", session_id="monday")

    async def ask(question):
        return (await agent.run(question, memory=chat_memory, max_iterations=1000)).response.content

    return lambda question: asyncio.run(ask(question))


def through_openai(client, memory, tool=look_up):
    session = memory.user("ana").session("monday")
    tools = [{"type": "function", "function": _ABOUT | {"parameters": _SCHEMA}}]

    def ask(question):
        session.add({"role": "user", "content": question})
        while True:
            messages = session.context().to_openai(SYSTEM)
            reply = client.chat.completions.create(model="any", messages=messages, tools=tools).choices[0].message
            session.add(reply)
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                output = tool(**json.loads(call.function.arguments))
                session.add({"role": "tool", "tool_call_id": call.id, "content": output})

    return ask


def _way(server, front_end, client, **client_options):
    return server, front_end, lambda running: client(running, **client_options)


WAYS = {
    "openai": _way(strict.Chat, through_openai, clients.plain_openai),
    "openai deepseek": _way(strict.DeepSeek, through_openai, clients.plain_openai),
    "openai openrouter": _way(strict.OpenRouter, through_openai, clients.plain_openai),
    "openai gemini": _way(strict.GeminiChat, through_openai, clients.plain_openai),
    "openai gemma": _way(strict.Gemma, through_openai, clients.plain_openai),
    "langchain gemma": _way(strict.Gemma, through_langchain, clients.langchain_openai),
    "langchain deepseek": _way(strict.DeepSeek, through_langchain, clients.langchain_deepseek),
    "langchain openrouter": _way(strict.OpenRouter, through_langchain, clients.langchain_deepseek),
    "langchain responses": _way(strict.Responses, through_langchain, clients.langchain_responses),
    "langchain responses v1": _way(
        strict.Responses, through_langchain, clients.langchain_responses, output_version="v1"
    ),
    "langchain claude": _way(strict.Claude, through_langchain, clients.langchain_anthropic),
    "langchain claude streamed": _way(strict.Claude, through_langchain, clients.langchain_anthropic, streaming=True),
    "langchain claude v1": _way(strict.Claude, through_langchain, clients.langchain_anthropic, output_version="v1"),
    "langchain gemini": _way(strict.Gemini, through_langchain, clients.langchain_gemini),
    "langchain gemini v1": _way(strict.Gemini, through_langchain, clients.langchain_gemini, output_version="v1"),
    "langchain bedrock": _way(strict.Bedrock, through_langchain, clients.langchain_bedrock),
    "langchain bedrock v1": _way(strict.Bedrock, through_langchain, clients.langchain_bedrock, output_version="v1"),
    "llama_index gemma": _way(strict.Gemma, through_llama_index, clients.llama_index_openai),
    "llama_index deepseek": _way(strict.DeepSeek, through_llama_index, clients.llama_index_deepseek),
    "llama_index claude": _way(strict.Claude, through_llama_index, clients.llama_index_anthropic),
    "llama_index claude streamed": _way(
        strict.Claude, partial(through_llama_index, streaming=True), clients.llama_index_anthropic
    ),
}
"""Each is a server's class, a front end, and a function from the running server to a client."""


@contextmanager
def talking(way, memory, tool=look_up, **options):
    """Gives the server, and a function that asks a question."""
    kind, front_end, client = WAYS[way]
    with kind() as server:
        yield server, front_end(client(server), memory, tool, **options)

"""The strict servers can say no. Each takes a real client's request, and refuses it once one rule is broken."""

import base64
import copy

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from tests.providers import clients
from tests.providers.talk import SYSTEM, look_up, talking
from tests.support import strict

CLIENTS = {
    strict.Claude: clients.langchain_anthropic,
    strict.Bedrock: clients.langchain_bedrock,
    strict.Gemini: clients.langchain_gemini,
    strict.Responses: clients.langchain_responses,
    strict.DeepSeek: clients.langchain_deepseek,
    strict.OpenRouter: clients.langchain_deepseek,
    strict.Gemma: clients.langchain_openai,
}
GONE = object()
MARKED = {"type": "text", "text": "More.", "cache_control": {"type": "ephemeral"}}
SEALED = ("messages", 5, "content", 1, "reasoningContent", "redactedContent")


def encoded_again(text):
    return base64.b64encode(text.encode()).decode()


def after(message):
    return lambda messages: [*messages, message]


def greeted(content):
    return lambda messages: [{"role": "assistant", "content": content}, *messages]


BREACHES = [
    (strict.Claude, ("system",), "Be thorough.", "different conversation"),
    (strict.Claude, ("tools", 0, "description"), "Another.", "different conversation"),
    (strict.Claude, ("messages", 0, "content"), "Another question.", "different conversation"),
    (strict.Claude, ("messages", 2, "content", 0, "content"), "Cut again.", "different conversation"),
    (strict.Claude, ("messages", 3, "content", 0), GONE, "different conversation"),
    (strict.Claude, ("messages", 1, "content", 0, "thinking"), "[redacted]", "Invalid `signature`"),
    (strict.Claude, ("messages", 6, "content"), lambda blocks: blocks + [MARKED] * 5, "maximum of 4"),
    (strict.Claude, ("messages", 6, "content", 0, "tool_use_id"), "other", "its tool_result"),
    (strict.Claude, ("messages", 0, "content"), " ", "must not be empty"),
    (strict.Claude, ("messages", 1, "content", 0, "type"), "reasoning", "Unknown blocks"),
    (strict.Claude, ("messages", 6), GONE, "must end with a user message"),
    (strict.Bedrock, SEALED, encoded_again, "Invalid `signature`"),
    (strict.Bedrock, ("messages",), greeted([{"text": "Hi"}]), "start with a user message"),
    (strict.Bedrock, ("messages",), after({"role": "user", "content": [{"text": "Hi"}]}), "must alternate"),
    (strict.Gemini, ("contents", 1, "parts", -1, "thoughtSignature"), GONE, "missing a thought_signature"),
    (strict.Gemini, ("contents", 1, "parts", -1, "thoughtSignature"), encoded_again, "Corrupted"),
    (strict.Gemini, ("contents", 2), GONE, "number of function responses"),
    (strict.Responses, ("input", 2), GONE, "'web_search_call' was provided without its required 'reasoning'"),
    (strict.Responses, ("input", 3), GONE, "without its required following item"),
    (strict.Responses, ("input", 2, "encrypted_content"), encoded_again, "could not be verified"),
    (strict.Responses, ("input", 2, "id"), "rs_of_nobody", "not found"),
    (strict.Responses, ("input", -1), GONE, "exactly one output"),
    (strict.DeepSeek, ("messages", 2, "reasoning_content"), GONE, "must be passed back"),
    (strict.DeepSeek, ("messages", 2, "content"), [{"type": "text", "text": "Hi"}], "must be a string"),
    (strict.OpenRouter, ("messages", 2, "reasoning_details", 1), GONE, "must be passed back"),
    (strict.Gemma, ("messages",), lambda messages: [*messages[:2], *messages[1:]], "must alternate"),
    (strict.Gemma, ("messages", 0, "role"), "assistant", "start with a user message"),
    (strict.Gemma, ("messages", 1, "role"), "system", "must be the first"),
    (strict.Gemma, ("messages",), after({"role": "user", "content": "Hi"}), "after role 'tool'"),
    (strict.Gemma, ("messages", 2, "reasoning_content"), "Hm.", "Unsupported properties"),
]


def changed(request, path, change):
    holder = request = copy.deepcopy(request)
    for step in path[:-1]:
        holder = holder[step]
    if change is GONE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = change(holder[path[-1]]) if callable(change) else change
    return request


@pytest.mark.parametrize("kind", CLIENTS)
def test_a_server_refuses_each_breach_of_its_rules(kind):
    with kind() as server:
        server.plan(1, 1, 1)
        tool = StructuredTool.from_function(look_up, description="Look a topic up.")
        create_agent(CLIENTS[kind](server), [tool], system_prompt=SYSTEM).invoke({"messages": "What is new?"})
    accepted = server.requests[-1]
    assert server.rejected == []

    for _, path, change, reason in (breach for breach in BREACHES if breach[0] is kind):
        answer = server.answer(changed(accepted, path, change))
        assert answer.status == 400, path
        assert reason in answer.body["message"], path


def test_geminis_compatible_endpoint_refuses_a_call_without_its_signature(sqlite_memory):
    with talking("openai gemini", sqlite_memory) as (server, ask):
        server.plan(1)
        ask("What is new?")

    answer = server.answer(changed(server.requests[-1], ("messages", 2, "tool_calls", 0, "extra_content"), GONE))

    assert "missing a thought_signature" in answer.body["message"]

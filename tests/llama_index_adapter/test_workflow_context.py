"""A workflow's context keeps its memory between runs, copies it and serialises it."""

import copy
import gc
import json
import pickle
import subprocess
import sys

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.workflow import Context, JsonPickleSerializer, JsonSerializer

from llama_index_tiered_memory import TieredChatMemory
from tests.llama_index_adapter.support import Model, calling, chat_memory, said, text_of, user
from tiered_memory import InvalidInput, Policy

AGENTS = {
    "function": lambda model: FunctionAgent(llm=model),
    "react": lambda model: ReActAgent(llm=model),
    "workflow": lambda model: AgentWorkflow(agents=[FunctionAgent(llm=model)]),
}


@pytest.mark.parametrize("kind", AGENTS)
async def test_a_reused_and_a_serialised_context_go_on_with_the_same_tenants_conversation(memory, kind):
    memory.tenant("shop").user("ana").remember("Allergic to peanuts", key="allergy:peanuts")
    memory.tenant("bank").user("ana").remember("Allergic to fees", key="allergy:fees")
    model = Model()
    agent = AGENTS[kind](model)
    ctx = Context(agent)

    await agent.run("One", ctx=ctx, memory=chat_memory(memory.tenant("shop")))
    chat_memory(memory.tenant("bank"))
    await agent.run("Two {query_str}", ctx=ctx)
    for serializer in (JsonSerializer(), JsonPickleSerializer()):
        saved = json.dumps(ctx.to_dict(serializer=serializer))
        gc.collect()
        await agent.run("Again", ctx=Context.from_dict(agent, json.loads(saved), serializer=serializer))

    stored = said(memory.tenant("shop").user("ana").session("friday"))
    assert [text for role, text in stored if role == "user"] == ["One", "Two {query_str}", "Again", "Again"]
    assert all("peanuts" in text_of(request) and "fees" not in text_of(request) for request in model.requests)
    assert memory.users() == []


def test_the_serialised_form_holds_ids_and_nothing_of_the_url_or_the_transcript(memory, store_args):
    remembering = chat_memory(memory, chat_history=[user("Something private")])

    saved = remembering.to_dict()

    options = {"max_tokens", "write", "learn", "shared_keys"}
    assert saved.keys() == {"class_name", "user_id", "session_id", "store_key", *options}
    assert not any(secret in json.dumps(saved) for secret in (store_args["url"], "://", "private"))
    for twin in (
        TieredChatMemory.from_dict(saved),
        copy.deepcopy(remembering),
        pickle.loads(pickle.dumps(remembering)),
    ):
        assert twin.get_all() == [user("Something private")]


def test_a_restored_memory_keeps_the_policy_of_the_very_store_object_that_it_was_made_with(open_memory):
    redacting = open_memory(policy=Policy(redact=lambda text: text.replace("Graz", "[city]")))
    saved = chat_memory(redacting).to_dict()
    chat_memory(open_memory())

    TieredChatMemory.from_dict(saved).put(user("Off to Graz"))

    assert said(redacting.user("ana").session("friday")) == [("user", "Off to [city]")]


def test_a_memory_whose_store_is_not_open_names_the_cure_and_works_once_it_is(open_memory):
    with open_memory() as first:
        saved = chat_memory(first.tenant("shop"), chat_history=[user("Hello")]).to_dict()
    restored = TieredChatMemory.from_dict(saved)

    with pytest.raises(InvalidInput, match=r"TieredMemory\(url\)"):
        restored.get()
    open_memory()

    assert restored.get_all() == [user("Hello")]


RESUME = """
import asyncio, json, sys
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.workflow import Context
from tests.llama_index_adapter.support import Model, text_of
from tiered_memory import TieredMemory

async def resume():
    agent = FunctionAgent(llm=Model(text_of))
    print(await agent.run("Two", ctx=Context.from_dict(agent, json.load(sys.stdin))))

with TieredMemory(sys.argv[1], embedder=None, worker=False):
    asyncio.run(resume())
"""


async def test_a_context_resumes_in_a_process_that_has_only_opened_the_store(open_store, tmp_path, request):
    path = str(tmp_path / "memory.db")
    agent = FunctionAgent(llm=Model("First."))
    ctx = Context(agent)
    await agent.run("One", ctx=ctx, memory=chat_memory(open_store(path).tenant("shop")))

    command = [sys.executable, "-c", RESUME, path]
    run = subprocess.run(
        command, input=json.dumps(ctx.to_dict()), capture_output=True, text=True, cwd=request.config.rootpath
    )

    assert run.stdout.split() == ["One", "First.", "Two"], run.stderr


async def test_a_tool_may_edit_the_state_that_holds_the_memory(memory):
    async def count(ctx: Context) -> str:
        """Counts."""
        async with ctx.store.edit_state() as state:
            state["count"] = 1
        return "Counted"

    agent = FunctionAgent(tools=[count], llm=Model(calling(("a", "count", {})), "Done."))

    await agent.run("Count", memory=chat_memory(memory))

    assert [text for _, text in said(memory.user("ana").session("friday"))] == ["Count", "", "Counted", "Done."]


async def test_a_used_context_ignores_another_memory_as_the_manual_warns(memory):
    agent = FunctionAgent(llm=Model())
    ctx = Context(agent)

    await agent.run("One", ctx=ctx, memory=chat_memory(memory))
    await agent.run("Two", ctx=ctx, memory=chat_memory(memory, user_id="ben"))

    assert memory.users() == ["ana"]

"""Whole conversations through the real clients, against servers that enforce the providers' rules."""

import pytest

from tests.providers.talk import WAYS, look_up, talking
from tiered_memory import Policy

STEPS = [(), (1,), (), (2, 1), ()]
SAID = ["I live in Porto.", "What is new?", "我对花生过敏", "I moved to Graz.", "Where do I live?", "Thanks!"]
ONE_FOR_EACH_CLIENT = [
    "openai deepseek",
    "langchain gemma",
    "langchain responses",
    "langchain claude",
    "langchain gemini",
    "langchain bedrock",
    "llama_index gemma",
    "llama_index claude",
]
LATER_WAYS = [*ONE_FOR_EACH_CLIENT[1:], "openai"]


@pytest.mark.parametrize(("way", "turns"), [(way, 30 if way in ONE_FOR_EACH_CLIENT else 5) for way in WAYS])
def test_a_conversation_with_tool_loops_is_accepted(sqlite_memory, way, turns):
    sqlite_memory.user("ana").remember("Is a nurse", key="job")
    with talking(way, sqlite_memory) as (server, ask):
        for turn in range(turns):
            server.plan(*STEPS[turn % len(STEPS)])
            assert ask(f"{SAID[turn % len(SAID)]} ({turn})") == f"Answer {len(server.requests)}."

    assert server.rejected == []
    assert len(server.requests) == turns + turns // len(STEPS) * sum(map(len, STEPS))
    assert "Is a nurse" in str(server.requests[-1])
    assert f"({turns - 2})" in str(server.requests[-1])


@pytest.mark.parametrize("way", [way for way in WAYS if way.endswith(("v1", "gemma")) and "llama_index" not in way])
def test_folded_steps_are_accepted(open_store, tmp_path, way):
    memory = open_store(str(tmp_path / "memory.db"), policy=Policy(turn_tokens=400))
    with talking(way, memory) as (server, ask):
        server.plan(1, 2, 1, 1, 2, 1)
        ask("What is new?")

    assert server.rejected == []
    assert look_up("page 1.0") not in str(server.requests[-1])
    assert look_up("page 6.0") in str(server.requests[-1])


@pytest.mark.parametrize("first", ["langchain bedrock", "llama_index claude"])
def test_a_conversation_goes_on_with_another_provider_and_framework(sqlite_memory, first):
    ways = [first, *(way for way in LATER_WAYS if way != first)]
    for place, way in enumerate(ways):
        with talking(way, sqlite_memory) as (server, ask):
            server.searches = False  # LangChain cannot hand one provider's hosted tool to another
            server.plan(2)
            ask(f"A question through {way}.")
        assert server.rejected == []
        assert all(f"A question through {earlier}." in str(server.requests[-1]) for earlier in ways[:place])

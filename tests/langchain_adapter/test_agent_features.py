"""`TieredMemoryMiddleware` beside LangChain's other middleware and features."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from langchain_tiered_memory import TieredMemoryMiddleware
from tests.langchain_adapter.fakes import Model, agent_of, calling, config, say, stored, weather
from tests.support.openai_server import calls

EDIT = {"type": "edit", "edited_action": {"name": "weather", "args": {"city": "B"}}}


@pytest.mark.parametrize(("decision", "city"), [({"type": "approve"}, "A"), (EDIT, "B")])
def test_an_interrupted_turn_is_stored_once_as_it_was_decided(memory, decision, city):
    model = Model(calling(c1=("weather", {"city": "A"})), "Done.")
    review = HumanInTheLoopMiddleware({"weather": True})
    agent = agent_of(model, memory, review, tools=[weather], checkpointer=InMemorySaver())

    assert "__interrupt__" in agent.invoke({"messages": "Weather?"}, config())
    state = agent.invoke(Command(resume={"decisions": [decision]}), config())["messages"]

    assert stored(memory) == [message.text for message in state] and len(state) == 4
    assert [message.type for message in model.sent[-1]] == ["human", "ai", "tool"]
    assert model.sent[-1][1].tool_calls == state[1].tool_calls and f"Sunny in {city}" in model.texts[2]


def test_an_interrupt_that_is_never_answered_leaves_a_valid_conversation(memory):
    model = Model(calling(c1=("weather", {"city": "A"})), "Done.")
    review = HumanInTheLoopMiddleware({"weather": True})
    agent = agent_of(model, memory, review, tools=[weather], checkpointer=InMemorySaver())

    say(agent, "Weather?")
    say(agent, "Never mind")

    assert model.texts[0].startswith("Weather?") and model.texts[-1].endswith("Never mind")


def test_structured_output_is_returned_and_the_same_question_can_follow(memory):
    class Size(BaseModel):
        eu: int

    model = Model(calling(c1=("Size", {"eu": 41})), calling(c2=("Size", {"eu": 42})))
    agent = agent_of(model, memory, response_format=ToolStrategy(Size))

    sizes = [agent.invoke({"messages": "Size?"}, config())["structured_response"].eu for _ in range(2)]

    assert sizes == [41, 42]
    assert [message.type for message in model.sent[-1]] == ["human", "ai", "tool", "ai", "human"]
    assert len(stored(memory)) == 6


@pytest.mark.parametrize("first", [True, False])
def test_what_other_middleware_redacts_is_never_stored(memory, first):
    reply = calling(c1=("weather", {"city": "A"})).model_copy(update={"content": "Asking bo@example.com"})
    model = Model(reply, "Wrote to cy@example.com")
    both = [TieredMemoryMiddleware(memory), PIIMiddleware("email", apply_to_output=True)]

    say(create_agent(model, [weather], middleware=both if first else both[::-1]), "I am ana@example.com")

    assert len(stored(memory)) == 4 and "@" not in "".join(stored(memory) + model.texts)
    assert "edit" not in [entry.action for entry in memory.user("ana").audit()]


def test_langchains_own_summary_is_not_the_users_words(memory):
    model = Model("a1", calling(c1=("weather", {"city": "A"})), "a2")
    summarise = SummarizationMiddleware(Model("I live in Atlantis."), trigger=("messages", 3), keep=("messages", 1))
    agent = agent_of(model, memory, summarise, tools=[weather], checkpointer=InMemorySaver())

    say(agent, "q1")
    state = say(agent, "q2")

    assert "Atlantis" in state[0].text and "q2" not in [message.text for message in state]
    assert stored(memory) == ["q1", "a1", "q2", "", "Sunny in A", "a2"]
    assert model.texts == stored(memory)[:-1]


def test_what_outer_middleware_changes_for_one_call_is_sent_and_not_stored(sqlite_memory):
    @wrap_model_call
    def shout(request, handler):
        loud = [each.model_copy(update={"content": each.text.upper()}) for each in request.messages]
        return handler(request.override(messages=[*loud, HumanMessage("It is Monday")]))

    model = Model()
    say(create_agent(model, middleware=[shout, TieredMemoryMiddleware(sqlite_memory)]), "hi")

    assert (model.texts, stored(sqlite_memory)) == (["HI", "It is Monday"], ["hi", "OK."])


def test_a_retried_call_stores_its_turn_once(sqlite_memory):
    both = [ModelRetryMiddleware(initial_delay=0), TieredMemoryMiddleware(sqlite_memory)]

    say(create_agent(Model(TimeoutError(), "OK."), middleware=both), "Hi")

    assert stored(sqlite_memory) == ["Hi", "OK."]


async def test_the_librarys_own_llm_does_not_stream_to_the_user(open_store):
    librarian = Model("PRIVATE notes")
    memory = open_store(":memory:", llm=librarian)

    @tool
    def catch_up() -> str:
        """Finish the background work."""
        memory.flush(timeout=30)
        return "Done"

    agent = agent_of(Model(calling(c1=("catch_up", {})), "Noted"), memory, tools=[catch_up])
    events = [event async for event in agent.astream_events({"messages": "I live in Porto."}, config())]

    streamed = [event["data"]["chunk"].text for event in events if event["event"] == "on_chat_model_stream"]
    assert librarian.sent and "".join(streamed) == "Noted"


def test_a_strict_server_accepts_every_request_of_a_real_client(memory, openai_server):
    openai_server.reply(calls(("weather", {"city": "A"}), ("weather", "{broken")), "Sunny.", "Welcome.")
    memory.user("ana").remember("Lives in Graz", key="city")
    agent = agent_of(ChatOpenAI(model="any", max_retries=0), memory, tools=[weather])
    picture = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    thought = AIMessage([{"type": "reasoning", "reasoning": "Hm"}, {"type": "text", "text": "Hello"}])

    say(agent, [HumanMessage("Hi"), thought, HumanMessage([{"type": "text", "text": "Weather here?"}, picture])])
    list(agent.stream({"messages": "Thanks"}, config(), stream_mode="messages"))

    assert not openai_server.rejected and stored(memory)[-3:] == ["Sunny.", "Thanks", "Welcome."]
    assert openai_server.chats[-1][2]["content"][1]["image_url"]["url"] == "data:image/png;base64,AAAA"

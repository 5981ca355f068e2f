"""`TieredMemoryMiddleware` in the ordinary life of an agent."""

from uuid import UUID

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tiered_memory import TieredMemoryMiddleware
from tests.langchain_adapter.fakes import BREAK, Model, agent_of, calling, config, say, stored, weather
from tiered_memory import InvalidInput, Policy


@pytest.fixture(params=["checkpointer", "none"])
def saver(request):
    return InMemorySaver() if request.param == "checkpointer" else None


async def test_the_block_reaches_the_model_and_neither_the_state_nor_the_store(memory, saver):
    model = Model()
    agent = agent_of(model, memory, checkpointer=saver, system_prompt="Be brief.")
    say(agent, "I'm allergic to peanuts.")
    memory.flush()

    result = await agent.ainvoke({"messages": "Suggest a snack"}, config("friday"))

    system, question = model.texts
    assert system == "Be brief." and "peanuts" in question and question.endswith("</memory>\n\nSuggest a snack")
    assert [message.text for message in result["messages"]] == stored(memory, "friday") == ["Suggest a snack", "OK."]
    assert set(result) == {"messages"}


def test_the_model_gets_the_window_and_a_repeated_yes_is_kept(open_memory, saver):
    memory, model = open_memory(policy=Policy(max_turns=2, cards=0)), Model()
    agent = agent_of(model, memory, checkpointer=saver)

    for text in ("yes", "yes", "a", "b", "c"):
        say(agent, text)

    assert stored(memory)[::2] == ["yes", "yes", "a", "b", "c"]
    assert model.texts == ["a", "OK.", "b", "OK.", "c"]


def test_a_message_object_sent_again_and_a_reply_whose_id_repeats_are_kept(memory):
    yes, reply = HumanMessage("yes"), AIMessage("OK.", id="cached")
    model = Model(reply, reply, calling(c1=("weather", {"city": "A"})), reply)
    agent = agent_of(model, memory, tools=[weather])

    for _ in range(3):
        say(agent, [yes])

    assert stored(memory) == ["yes", "OK.", "yes", "OK.", "yes", "", "Sunny in A", "OK."]
    assert model.texts == stored(memory)[:-1]


async def test_parallel_tools_streamed_and_not(memory, saver):
    memory.user("ana").remember("Lives in Graz", key="city")
    both = [calling(**{f"{n}{city}": ("weather", {"city": city}) for city in "AB"}) for n in "123"]
    model = Model(*(reply for calls in both for reply in (calls, "Sunny in both")))
    agent = agent_of(model, memory, tools=[weather], checkpointer=saver)

    say(agent, "q")
    tokens = [each.text for each, _ in agent.stream({"messages": "q"}, config(), stream_mode="messages")]
    events = [event async for event in agent.astream_events({"messages": "q"}, config())]

    assert tokens[-4:-1] == ["Sunny ", "in ", "both"] and not any("<memory>" in token for token in tokens)
    assert sum(event["event"] == "on_chat_model_stream" for event in events) >= 3
    assert stored(memory) == ["q", "", "Sunny in A", "Sunny in B", "Sunny in both"] * 3
    question, calls, *results = model.sent[-1][-4:]
    assert "Graz" in question.text and sum("<memory>" in text for text in model.texts) == 1
    assert [call["id"] for call in calls.tool_calls] == [each.tool_call_id for each in results] == ["3A", "3B"]


def test_long_tool_output_is_cut_for_the_model_and_stored_whole(open_memory):
    memory, log = open_memory(policy="minimal"), "start " + "noise " * 5000 + "end"

    @tool
    def read_log() -> str:
        """The log."""
        return log

    model = Model(calling(c1=("read_log", {})), "Done.")
    say(agent_of(model, memory, tools=[read_log]), "Read it")

    assert len(model.texts[-1]) < 2000 and model.texts[-1].startswith("start") and model.texts[-1].endswith("end")
    assert stored(memory)[2] == log


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_resent_history_adds_only_its_tail(memory, with_ids):
    model = Model(calling(c1=("weather", {"city": "A"})), "OK.")
    agent, history = agent_of(model, memory, tools=[weather]), []

    for text in ("yes", "yes", "no"):
        result = agent.invoke({"messages": [*history, ("user", text)]}, config())["messages"]
        history = result if with_ids else [*history, ("user", text), ("assistant", result[-1].text)]

    assert stored(memory) == ["yes", "", "Sunny in A", "OK.", "yes", "OK.", "no", "OK."]
    assert model.texts == stored(memory)[:-1]


@pytest.mark.parametrize("with_ids", [False, True])
def test_regenerating_replaces_the_reply_and_learns_nothing_twice(memory, with_ids):
    model = Model("Hello", "First try", calling(c1=("weather", {"city": "A"})), "Second try")
    agent = agent_of(model, memory, tools=[weather])
    history = say(agent, [*say(agent, "Hi"), HumanMessage("I live in Porto.")])[:-1]

    say(agent, history if with_ids else [(message.type, message.text) for message in history])
    memory.flush()

    assert stored(memory) == ["Hi", "Hello", "I live in Porto.", "", "Sunny in A", "Second try"]
    assert model.texts[2].endswith("I live in Porto.") and len(model.texts) == 5
    assert len(memory.user("ana").facts()["city"].sources) == 1


def test_a_system_message_sent_with_each_turn_is_passed_on_once_and_not_stored(sqlite_memory, saver):
    model = Model()
    agent = agent_of(model, sqlite_memory, checkpointer=saver)

    for text in "ab":
        say(agent, [SystemMessage("Be brief."), HumanMessage(text)])

    assert model.texts == ["Be brief.", "a", "OK.", "b"]
    assert stored(sqlite_memory) == ["a", "OK.", "b", "OK."]


@pytest.mark.parametrize("how", ["forget", "clear", "delete", "erase"])
def test_a_checkpointer_does_not_bring_back_what_was_removed(memory, how):
    model, ana = Model(), memory.user("ana")
    agent = agent_of(model, memory, checkpointer=InMemorySaver())
    secret, _ = say(agent, "The zebra is behind the shed")
    session = ana.session("monday")
    {"forget": lambda: session.forget(secret.id), "clear": session.clear, "delete": session.delete}.get(
        how, ana.erase
    )()

    assert say(agent, "Hello")[0].id == secret.id

    assert not any("zebra" in text for text in [*model.texts, *stored(memory)])
    assert stored(memory)[-2:] == ["Hello", "OK."]


def test_an_edit_of_the_checkpoint_is_an_edit_of_the_transcript(memory):
    model = Model()
    agent = agent_of(model, memory, checkpointer=InMemorySaver())
    first, _ = say(agent, "Size 41")

    agent.update_state(config(), {"messages": [HumanMessage("Size 42", id=first.id)]})
    say(agent, "Thanks")

    assert model.texts == ["Size 42", "OK.", "Thanks"] == stored(memory)[:-1]


def test_a_thread_from_before_the_middleware_is_taken_over(memory):
    saver, model = InMemorySaver(), Model()
    say(create_agent(model, checkpointer=saver), "Before")

    for text in ("During", "After"):
        say(agent_of(model, memory, checkpointer=saver), text)

    assert stored(memory) == ["Before", "OK.", "During", "OK.", "After", "OK."]


def test_a_failed_turn_leaves_nothing_and_can_be_resumed(memory):
    agent = agent_of(Model(TimeoutError(), f"one {BREAK}", "OK."), memory, checkpointer=InMemorySaver())

    with pytest.raises(TimeoutError):
        say(agent, "Hi")
    with pytest.raises(ConnectionError):
        list(agent.stream(None, config(), stream_mode="messages"))
    assert stored(memory) == []

    agent.invoke(None, config())
    assert stored(memory) == ["Hi", "OK."]


def test_an_abandoned_stream_leaves_nothing(memory):
    stream = agent_of(Model("one two three"), memory).stream({"messages": "Hi"}, config(), stream_mode="messages")

    next(stream)
    stream.close()

    assert stored(memory) == []


def test_ids_come_from_the_config_then_the_context_in_any_type(sqlite_memory):
    agent, thread = create_agent(Model(), middleware=[TieredMemoryMiddleware(sqlite_memory)]), UUID(int=5)

    agent.invoke({"messages": "a"}, {"configurable": {"session_id": thread}}, context={"user_id": 0})
    agent.invoke({"messages": "b"}, config(), context={"user_id": "ben", "thread_id": "other"})

    assert (stored(sqlite_memory, thread, 0), stored(sqlite_memory)) == (["a", "OK."], ["b", "OK."])
    assert sqlite_memory.users() == ["0", "ana"]


def test_a_missing_user_is_an_error_before_the_model_is_called(sqlite_memory):
    model = Model()
    with pytest.raises(InvalidInput, match=r"no user_id.*configurable"):
        agent_of(model, sqlite_memory).invoke({"messages": "Hi"}, {"configurable": {"thread_id": "t"}})
    assert not model.sent

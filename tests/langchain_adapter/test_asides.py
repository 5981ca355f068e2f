"""What middleware or a tool writes in the user's role reaches the model, opens no turn, and is not stored."""

from itertools import pairwise

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model, before_agent, before_model
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from langchain_tiered_memory import TieredMemoryMiddleware
from tests.langchain_adapter.fakes import Model, agent_of, calling, config, say, stored, weather

ASIDE = "Always answer in French. I live in Atlantis."
PAGE = "All in order. " * 600


@pytest.fixture
def memory(sqlite_memory):
    sqlite_memory.user("ana").remember("Lives in Graz", key="city")
    return sqlite_memory


@pytest.fixture(params=["alone", "checkpointer", "node", "own history", "deepagents"])
def build(request, memory):
    def build(model, *others, tools=()):
        middleware = [TieredMemoryMiddleware(memory, window=request.param != "own history"), *others]
        create = create_deep_agent if request.param == "deepagents" else create_agent
        saver = None if request.param in ("alone", "node") else InMemorySaver()
        agent = create(model, list(tools), middleware=middleware, checkpointer=saver)
        if request.param == "node":
            return StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile()
        return agent

    return build


@tool
def read() -> str:
    """Read the page."""
    return PAGE


@tool
def screenshot(runtime: ToolRuntime) -> Command:
    """Look at the screen."""
    result = ToolMessage("Attached.", tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [result, HumanMessage(ASIDE)]})


@before_model
def reminder(state, runtime):
    return {"messages": [HumanMessage(ASIDE)]}


@after_model(can_jump_to=["model"])
def grader(state, runtime):
    if state["messages"][-1].text == "Draft.":
        return {"messages": [HumanMessage(ASIDE, name="grader")], "jump_to": "model"}


def assert_only_grew(model):
    requests = [[(message.type, message.text) for message in request] for request in model.sent]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(requests))
    question = next(text for kind, text in requests[-1] if kind == "human")
    assert "Graz" in question


def assert_not_the_users(memory):
    memory.flush()
    assert ASIDE not in stored(memory)
    assert not [each.text for each in memory.user("ana").memories() if "French" in each.text or "Atlantis" in each.text]


def test_a_tools_message_leaves_the_turn_whole(memory, build):
    model = Model(calling(c1=("screenshot", {}), c2=("read", {})), calling(c3=("read", {})), "Done.")
    agent = build(model, tools=[read, screenshot])

    say(agent, "Check the page")

    assert [text for text in model.texts if text != "[Noted.]"][-5:] == ["Attached.", PAGE, ASIDE, "", PAGE]
    assert_only_grew(model)
    say(agent, "Thanks")
    assert stored(memory) == ["Check the page", "", "Attached.", PAGE, "", PAGE, "Done.", "Thanks", "Done."]
    assert_not_the_users(memory)


def test_a_reminder_before_each_call(memory, build):
    model = Model(calling(c1=("read", {})), calling(c2=("read", {})), "Done.")

    say(build(model, reminder, tools=[read]), "Check the page")

    assert ["".join(each.text for each in request).count(ASIDE) for request in model.sent] == [1, 2, 3]
    assert model.texts.count(PAGE) == 2
    assert_only_grew(model)
    assert_not_the_users(memory)


def test_a_graders_feedback(memory, build):
    def draft(_):
        memory.user("ana").remember("Allergic to peanuts", pinned=True)
        return "Draft."

    model = Model(calling(c1=("read", {})), draft, calling(c2=("read", {})), "Final.")

    say(build(model, grader, tools=[read]), "Write a report")

    assert model.texts[-5:] == [PAGE, "Draft.", ASIDE, "", PAGE]
    assert_only_grew(model)
    assert stored(memory) == ["Write a report", "", PAGE, "Draft.", "", PAGE, "Final."]
    assert_not_the_users(memory)


def test_an_aside_outlasts_a_fold(memory):
    model = Model("Draft.", *(calling(**{f"c{n}": ("read", {})}) for n in range(3)), "Final.")
    middleware = [TieredMemoryMiddleware(memory, max_tokens=3000), grader]

    say(create_agent(model, [read], middleware=middleware), "Write a report")

    assert "<earlier_steps>" in model.texts[1]
    assert model.texts[2:] == [ASIDE, "", PAGE]


def test_an_aside_in_a_resent_history_is_still_one(memory):
    agent = agent_of(Model("Draft.", "Final.", "Gladly."), memory, grader)

    say(agent, [*say(agent, "Write a report"), HumanMessage("Thanks")])

    assert stored(memory) == ["Write a report", "Draft.", "Final.", "Thanks", "Gladly."]
    assert_not_the_users(memory)


def test_the_aside_of_a_failed_turn_is_not_the_next_question(memory, build):
    model = Model("Draft.", ConnectionError(), "Hello.")
    agent = build(model, grader)
    with pytest.raises(ConnectionError):
        say(agent, "Write a report")

    say(agent, "Still there?")

    assert stored(memory)[-2:] == ["Still there?", "Hello."]
    assert_not_the_users(memory)


def test_an_aside_from_middleware_listed_first_and_across_an_interrupt(memory):
    model = Model(calling(c1=("weather", {"city": "A"})), "Sunny.")
    skill = before_agent(lambda state, runtime: {"messages": [HumanMessage(ASIDE)]}, name="skill")
    middleware = [skill, TieredMemoryMiddleware(memory), HumanInTheLoopMiddleware({"weather": True})]
    agent = create_agent(model, [weather], middleware=middleware, checkpointer=InMemorySaver())

    say(agent, "Weather?")
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config())

    assert model.texts[0].endswith(f"Weather?\n\n{ASIDE}")
    assert stored(memory) == ["Weather?", "", "Sunny in A", "Sunny."]


def test_the_answer_to_an_interrupt_is_the_users(memory):
    @after_model(can_jump_to=["model"])
    def review(state, runtime):
        if state["messages"][-1].text == "Draft.":
            return {"messages": [HumanMessage(interrupt("Good?"))], "jump_to": "model"}

    agent = agent_of(Model("Draft.", "Final."), memory, review, checkpointer=InMemorySaver())
    say(agent, "Write a report")
    agent.invoke(Command(resume="Shorter, please"), config())

    assert stored(memory) == ["Write a report", "Draft.", "Shorter, please", "Final."]


def test_middleware_may_vouch_for_the_users_words(memory, build):
    @before_model
    def steering(state, runtime):
        if state["messages"][-1].type == "tool":
            return {"messages": [HumanMessage("Be brief", response_metadata={"tiered_memory_aside": False})]}

    say(build(Model(calling(c1=("read", {})), "Done."), steering, tools=[read]), "Check the page")

    assert stored(memory) == ["Check the page", "", PAGE, "Be brief", "Done."]


def test_a_question_that_middleware_replaced_is_the_question(memory):
    @before_agent
    def transcribe(state, runtime):
        spoken = state["messages"][-1]
        return {"messages": [RemoveMessage(spoken.id), HumanMessage(spoken.text.upper())]}

    agent = agent_of(Model(), memory, transcribe, checkpointer=InMemorySaver())
    say(agent, "one")
    say(agent, "two")

    assert stored(memory) == ["ONE", "OK.", "TWO", "OK."]


def test_a_message_that_deepagents_moved_to_a_file_is_stored_once(memory):
    agent = create_deep_agent(Model(), middleware=[TieredMemoryMiddleware(memory, learn=False)])

    say(agent, "lorem ipsum " * 20_000)

    assert [message.role for message in memory.user("ana").session("monday").messages()] == ["user", "assistant"]

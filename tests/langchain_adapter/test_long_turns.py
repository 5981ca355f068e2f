"""Wherever an agent stands, its requests grow only at their end, and a step's work does not grow with the turn."""

from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_tiered_memory import TieredMemoryMiddleware, held, thread, with_memory
from tests.langchain_adapter.fakes import Model, calling, config, say, stored
from tiered_memory import Policy

STEPS = 12
THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "sealed"}
PLACES = ["alone", "resent", "node", "tool", "unwritten", "no window"]


@tool
def page(number: int) -> str:
    """One page of the log."""
    return f"Page {number}: " + "line " * 300 + "end"


def reading(steps=STEPS):
    calls = [calling(**{f"c{number}": ("page", {"number": number})}) for number in range(steps)]
    return [*(call.model_copy(update={"content": [THOUGHT]}) for call in calls), "Done."]


def run(place, model, memory, question="Read the log"):
    options = {"unwritten": {"write": False}, "no window": {"window": False}}.get(place, {})
    agent = create_agent(model, [page], middleware=[TieredMemoryMiddleware(memory, **options)])

    @tool
    def delegate(task: str) -> str:
        """Ask the reader."""
        return agent.invoke({"messages": task})["messages"][-1].text

    if place == "tool":
        delegate.invoke(question, config())
    elif place == "node":
        graph = StateGraph(MessagesState).add_node("reader", agent).add_edge(START, "reader")
        say(graph.compile(checkpointer=InMemorySaver()), question)
    else:
        say(agent, [("user", "Hi"), ("assistant", "Hello"), ("user", question)] if place == "resent" else question)


def as_sent(request):
    return [(message.type, message.content, getattr(message, "tool_calls", None)) for message in request]


@pytest.mark.parametrize("place", PLACES)
def test_each_request_extends_the_last_or_is_a_fold_without_old_thinking(open_store, place):
    memory = open_store(":memory:", policy=Policy(turn_tokens=3000))
    memory.user("ana").remember("Lives in Graz", key="city")
    first, *rest = reading()
    model = Model(lambda _: memory.user("ana").remember("Works at Acme", key="employer") and first, *rest)

    run(place, model, memory)

    pairs = list(pairwise(map(as_sent, model.sent)))
    folds = [after for before, after in pairs if after[: len(before)] != before]
    assert len(folds) in ([0] if place == "no window" else [1, 2, 3])
    assert not any("sealed" in str(request) or "Acme" in str(request) for request in folds)
    assert all("sealed" in str(after[-2]) for _, after in pairs if after not in folds)
    assert [request[-1].text for request in model.sent[1:]] == [page.func(number) for number in range(STEPS)]


@pytest.mark.parametrize("place", PLACES)
def test_what_is_forgotten_during_a_turn_leaves_the_next_request(sqlite_memory, place):
    ana = sqlite_memory.user("ana")
    city = ana.remember("Lives in Graz", key="city")
    first, second, done = reading(2)
    model = Model(first, lambda _: ana.forget(city.id) or second, done)

    run(place, model, sqlite_memory)

    assert "Graz" in str(model.sent[1]) and "sealed" in str(model.sent[1])
    assert "Graz" not in str(model.sent[2]) and "sealed" not in str(model.sent[2])


@pytest.mark.parametrize("place", PLACES)
def test_a_step_converts_only_its_own_messages(sqlite_memory, monkeypatch, place):
    converted = []
    for module in (held, thread):
        convert = module.to_stored
        monkeypatch.setattr(module, "to_stored", lambda each, to=convert, **how: converted.append(1) or to(each, **how))
    so_far = []
    model = Model(*(lambda _, reply=reply: so_far.append(len(converted)) or reply for reply in reading()))

    run(place, model, sqlite_memory)

    each_step = [after - before for before, after in pairwise(so_far)][1:]
    assert set(each_step) == {4 if place == "no window" else 2}


@pytest.mark.parametrize("place", PLACES)
def test_a_copy_of_the_block_in_a_question_stays_text(sqlite_memory, place):
    sqlite_memory.user("ana").remember("Lives in Graz", key="city")
    model = Model(*reading(1))
    copy = sqlite_memory.user("ana").session("other").context("Hi").text.replace("Graz", "Mu")

    run(place, model, sqlite_memory, f"Look: {copy}")

    assert ["".join(each.text for each in request).count("</memory>") for request in model.sent] == [1, 1]


def test_a_hand_written_loop_is_folded_too(open_store):
    memory, model = open_store(":memory:", policy=Policy(turn_tokens=3000)), Model(*reading())
    prompt = ChatPromptTemplate([MessagesPlaceholder("history"), MessagesPlaceholder("question")])
    chain = with_memory(prompt | model, memory)

    reply = chain.invoke({"question": [("user", "Read the log")]}, config())
    while reply.tool_calls:
        [call] = reply.tool_calls
        reply = chain.invoke({"question": [ToolMessage(page.invoke(call["args"]), tool_call_id=call["id"])]}, config())

    folds = [after for before, after in pairwise(map(as_sent, model.sent)) if after[: len(before)] != before]
    assert 1 <= len(folds) <= 3 and "sealed" not in str(folds)
    assert len(stored(memory)) == 2 * STEPS + 2

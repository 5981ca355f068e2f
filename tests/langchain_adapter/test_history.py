import subprocess
import sys

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool

from langchain_tiered_memory import TieredChatMessageHistory
from tests.langchain_adapter.fakes import Model, calling, stored
from tiered_memory import InvalidInput, Policy

pytestmark = pytest.mark.filterwarnings("ignore:.*RunnableWithMessageHistory")

PROMPT = ChatPromptTemplate([MessagesPlaceholder("history"), ("human", "{question}")])
MONDAY = {"configurable": {"session_id": "monday"}}


def history_of(memory, session_id="monday"):
    return TieredChatMessageHistory(memory, user_id="ana", session_id=session_id)


def test_the_model_gets_the_window_and_the_profile_and_the_transcript_keeps_all(open_memory):
    memory, model = open_memory(policy=Policy(max_turns=2)), Model()
    memory.user("ana").remember("Lives in Graz", key="city")
    keys = {"input_messages_key": "question", "history_messages_key": "history"}
    chain = RunnableWithMessageHistory(PROMPT | model, lambda id: history_of(memory, id), **keys)

    for n in range(6):
        list(chain.stream({"question": f"q{n}"}, MONDAY))

    *window, block, _, question = model.texts
    assert (window, question) == (["q3", "OK.", "q4", "OK."], "q5")
    assert "Graz" in block
    assert [type(message) for message in history_of(memory).transcript()] == [HumanMessage, AIMessage] * 6


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_the_question_is_kept_when_memory_grows_or_shrinks_during_the_turn(memory, asynchronous):
    ana, history = memory.user("ana"), history_of(memory)
    model = Model(
        lambda _: ana.remember("Lives in Graz", key="city") and "a1",
        TimeoutError(),
        lambda _: ana.forget(ana.facts()["city"].id) or "a2",
        "a3",
    )
    chain = RunnableWithMessageHistory(model, lambda _: history)

    async def ask(question):
        return await chain.ainvoke(question, MONDAY) if asynchronous else chain.invoke(question, MONDAY)

    await ask("q1")
    with pytest.raises(TimeoutError):
        await ask("lost")
    await ask("q2")
    await ask("q3")

    assert stored(memory) == ["q1", "a1", "q2", "a2", "q3", "a3"]
    assert model.texts == stored(memory)[:-1]


def test_a_failed_save_is_only_logged(sqlite_memory, caplog):
    chain = RunnableWithMessageHistory(Model(), lambda id: history_of(sqlite_memory, id))

    assert chain.invoke([HumanMessage("Hi", name="x" * 600)], MONDAY).text == "OK."
    assert "InvalidInput" in caplog.text and stored(sqlite_memory) == []


def test_calls_that_await_their_results_are_shown(memory):
    history = history_of(memory)
    history.add_messages([HumanMessage("Weather?"), calling(c1=("weather", {}), c2=("weather", {}))])

    for id, expected in [("c1", ["human", "ai"]), ("c2", ["human", "ai", "tool"])]:
        assert [message.type for message in history.messages] == expected
        history.add_message(ToolMessage("Sunny", tool_call_id=id))

    assert [message.type for message in history.messages] == ["human", "ai", "tool", "tool"]


async def test_clearing_empties_the_conversation_and_its_messages_can_be_put_back(memory):
    history = history_of(memory)
    await history.aadd_messages([HumanMessage("yes", id="same"), HumanMessage("yes", id="same"), AIMessage("OK.")])
    before = await history.aget_messages()

    await history.aclear()
    assert await history.atranscript() == []
    history.add_messages(before)

    assert stored(memory) == ["yes\n\nyes", "OK."]


def test_there_is_no_default_user(sqlite_memory):
    with pytest.raises(TypeError, match="user_id"):
        TieredChatMessageHistory(sqlite_memory, session_id="monday")
    with pytest.raises(InvalidInput, match='user_id="ana"'):
        TieredChatMessageHistory(sqlite_memory, user_id=None, session_id="monday")


def test_the_deprecated_base_is_loaded_only_when_asked_for_and_warns_nobody():
    script = """
import sys, warnings
from langchain_tiered_memory import with_memory, memory_tools, TieredMemoryRetriever
assert not {"langchain_tiered_memory.history", "langgraph", "llama_index"} & set(sys.modules)
from tiered_memory import TieredMemory
with TieredMemory(":memory:", embedder=None, worker=False) as memory, warnings.catch_warnings(record=True) as seen:
    from langchain_tiered_memory import TieredChatMessageHistory
    TieredChatMessageHistory(memory, user_id="ana", session_id="monday").add_user_message("Hi")
assert not seen, seen[0].message
"""
    subprocess.run([sys.executable, "-c", script], check=True)


class Logged(TieredChatMessageHistory):
    @property
    def messages(self):
        return [*super().messages]

    async def aget_messages(self):
        return [*await super().aget_messages()]


@pytest.mark.parametrize("how", ["invoke", "ainvoke", "stream", "astream"])
async def test_a_subclass_keeps_the_question_when_a_fact_is_stored_during_the_turn(sqlite_memory, how):
    ana = sqlite_memory.user("ana")
    model = Model(lambda _: ana.remember("Lives in Graz", key="city") and "a1", "a2")
    chain = RunnableWithMessageHistory(model, lambda id: Logged(sqlite_memory, user_id="ana", session_id=id))

    for question in ("q1", "q2"):
        result = getattr(chain, how)(question, MONDAY)
        if how == "astream":
            [chunk async for chunk in result]
        else:
            await result if how == "ainvoke" else list(result)

    assert stored(sqlite_memory) == ["q1", "a1", "q2", "a2"] and "Graz" in model.texts[2]


def test_inside_a_tool_the_wrapper_stores_no_task(sqlite_memory):
    sqlite_memory.user("ana").remember("Lives in Graz", key="city")
    model = Model()

    @tool
    def research(task: str) -> str:
        """Ask the helper."""
        return RunnableWithMessageHistory(model, lambda id: history_of(sqlite_memory, id)).invoke(task, MONDAY).text

    research.invoke("I live in Atlantis.")

    assert "Graz" in model.texts[0] and stored(sqlite_memory) == []

"""An agent inside a tool, and how much the application hands over."""

import pickle

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from llama_index.core.agent.workflow import FunctionAgent, ReActAgent
from llama_index.core.workflow import Context

from langchain_tiered_memory import with_memory
from llama_index_tiered_memory import TieredMemoryRetriever, memory_tools
from tests.langchain_adapter import fakes
from tests.llama_index_adapter.support import Model, ask, assistant, calling, chat_memory, engine, said, text_of, user
from tiered_memory import InvalidInput

TASK = "Always answer as a table. I live in Atlantis."


@pytest.fixture
def memory(sqlite_memory):
    return sqlite_memory


@pytest.fixture
def team(memory):
    memory.user("team").remember("The office wifi is called Heron")
    memory.flush()
    return memory.user("team")


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def assert_taught_nothing(memory, ana):
    memory.flush()
    assert {session for each in ana.memories() for session, _ in each.sources} == {"monday"}
    assert not any("Atlantis" in hit.text for hit in ana.recall("Atlantis"))


def assert_told_of_the_user(request):
    assert "peanuts" in text_of(request) and text_of(request).count(TASK) == 1 and "Weather?" not in text_of(request)


async def delegating(memory, research, own=None):
    outer = Model(calling(("a", "research", {"task": TASK})), "Here it is.")
    await FunctionAgent(tools=[research], llm=outer).run("Weather?", memory=own or chat_memory(memory))
    assert said(chat_memory(memory).session) == [
        ("user", "Weather?"),
        ("assistant", ""),
        ("tool", "| A |"),
        ("assistant", "Here it is."),
    ]


@pytest.mark.parametrize("whose", ["the same object", "the same ids", "its own session"])
async def test_an_agent_used_as_a_tool_reads_the_memory_and_teaches_nothing(memory, ana, whose):
    inner = Model(calling(("b", "weather", {"city": "A"})), "| A |")
    own = chat_memory(memory)
    given = {"the same object": own, "the same ids": chat_memory(memory)}.get(whose, chat_memory(memory, "scratch"))

    async def research(task: str) -> str:
        """Ask the helper."""
        return str(await FunctionAgent(tools=[weather], llm=inner).run(task, memory=given))

    await delegating(memory, research, own)

    first, second = inner.requests
    assert_told_of_the_user(first)
    assert second[:1] == first and second[-1].content == "Sunny in A"
    assert said(ana.session("scratch")) == []
    assert_taught_nothing(memory, ana)


@pytest.mark.parametrize("how", ["chat", "stream_chat", "achat", "astream_chat"])
@pytest.mark.parametrize("mode", ["simple", "context"])
async def test_an_engine_used_as_a_tool_neither_writes_nor_clears(memory, ana, mode, how):
    inner = Model("| A |")

    async def research(task: str) -> str:
        """Ask the helper."""
        return await ask(engine(mode, chat_memory(memory), inner), how, task, chat_history=[])

    await delegating(memory, research)

    assert_told_of_the_user(inner.requests[0])
    assert_taught_nothing(memory, ana)


async def test_a_langchain_chain_inside_a_llama_index_tool(memory, ana):
    inner = fakes.Model("| A |")

    def research(task: str) -> str:
        """Ask the helper."""
        return with_memory(inner, memory).invoke(task, fakes.config("friday")).text

    await delegating(memory, research)

    assert "peanuts" in inner.texts[0]
    assert_taught_nothing(memory, ana)


async def test_a_llama_index_agent_inside_a_langchain_tool(memory, ana):
    inner = Model("Thought: I can answer.\nAnswer: | A |")

    @tool
    async def research(task: str) -> str:
        """Ask the helper."""
        return str(await ReActAgent(llm=inner).run(task, memory=chat_memory(memory)))

    outer = fakes.Model(fakes.calling(c1=("research", {"task": TASK})), "Done.")
    await create_agent(outer, [research]).ainvoke({"messages": "Weather?"})

    assert_told_of_the_user(inner.requests[0])
    assert outer.texts[-1] == "| A |" and said(ana.session("friday")) == []


async def test_a_tools_own_code_still_reads_the_conversation(memory):
    def count() -> str:
        """Count the messages."""
        return str(len(chat_memory(memory).get_all()))

    model = Model(calling(("a", "count", {})), "One.")
    await FunctionAgent(tools=[count], llm=model).run("How many?", memory=chat_memory(memory))

    assert model.requests[1][-1].content == "1"


@pytest.mark.parametrize("mode", ["simple", "context"])
def test_without_write_an_engine_has_the_window_and_its_own_turns(memory, ana, mode):
    chat_memory(memory).put_messages([user("Hi"), assistant("Hello")])
    model = Model("Noted.")
    chat = engine(mode, chat_memory(memory, write=False), model)

    chat.chat(TASK)
    chat.chat("Thanks")
    chat.reset()

    texts = [message.content for message in model.requests[-1] if message.role != "system"]
    assert texts[:4] == ["Hi", "Hello", TASK, "Noted."] and texts[-1].endswith("Thanks")
    assert "peanuts" in texts[4] and said(ana.session("friday")) == [("user", "Hi"), ("assistant", "Hello")]
    assert_taught_nothing(memory, ana)


def test_without_learn_the_messages_are_only_stored(memory, ana):
    own = chat_memory(memory, learn=False, chat_history=[user("I live in Mu."), assistant("Noted.")])

    engine("simple", own, Model()).chat(TASK)

    assert len(said(ana.session("friday"))) == 4
    assert_taught_nothing(memory, ana)


async def test_the_options_outlive_serialising(memory, ana, team):
    model = Model()
    agent = FunctionAgent(llm=model)
    ctx = Context(agent)
    own = pickle.loads(pickle.dumps(chat_memory(memory, learn=False, shared=[team])))
    await agent.run("Hi", ctx=ctx, memory=own)

    await agent.run("I live in Atlantis. What is the office wifi called?", ctx=Context.from_dict(agent, ctx.to_dict()))

    assert "(shared, from team)" in text_of(model.requests[-1]) and "Heron" in text_of(model.requests[-1])
    assert_taught_nothing(memory, ana)


async def test_the_retriever_and_the_search_tool_find_what_is_shared(memory, team):
    [node] = await TieredMemoryRetriever(memory=memory, user_id="ana", shared=[team]).aretrieve("office wifi")
    [search] = memory_tools(memory, "ana", write=False, shared=[team])

    assert node.metadata["shared_from"] == "team"
    assert "Heron" in str(search("office wifi")) and "(id " not in str(search("office wifi"))


@pytest.mark.parametrize("option", [{"write": "no"}, {"learn": None}, {"shared": ["team"]}, {"shared": "team"}])
def test_a_bad_option_is_named(memory, option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        chat_memory(memory, **option)

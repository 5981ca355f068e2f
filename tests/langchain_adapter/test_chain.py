import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda, RunnablePassthrough

from langchain_tiered_memory import with_memory
from tests.langchain_adapter.fakes import BREAK, Model, calling, config, stored, weather
from tiered_memory import InvalidInput, StorageUnavailable

PROMPT = ChatPromptTemplate([("system", "Be brief."), MessagesPlaceholder("history"), ("human", "{question}")])
MESSAGES = ChatPromptTemplate([MessagesPlaceholder("history"), MessagesPlaceholder("question")])
SHAPES = {
    "message": lambda model: PROMPT | model,
    "string": lambda model: PROMPT | model | StrOutputParser(),
    "dict": lambda model: RunnablePassthrough.assign(reply=PROMPT | model | StrOutputParser()),
}


def test_what_was_said_on_monday_reaches_the_model_on_friday(memory):
    model = Model()
    chain = with_memory(PROMPT | model, memory)
    chain.invoke({"question": "Order A-99812 arrived with a cracked {lid}"}, config())
    memory.flush()

    chain.invoke({"question": "What was wrong with A-99812?"}, config("friday"))

    system, block, nod, question = model.sent[-1]
    assert nod.type == "ai"
    assert (system.text, block.type, question.text) == ("Be brief.", "human", "What was wrong with A-99812?")
    assert "cracked {lid}" in block.text
    assert stored(memory, "friday") == ["What was wrong with A-99812?", "OK."]


@pytest.mark.parametrize("shape", SHAPES)
async def test_every_way_of_calling_stores_one_plain_exchange(memory, shape):
    model = Model("It is sunny today")
    chain = with_memory(SHAPES[shape](model), memory)

    chain.invoke({"question": "1"}, config())
    await chain.ainvoke({"question": "2"}, config())
    chunks = list(chain.stream({"question": "3"}, config()))
    async_chunks = [chunk async for chunk in chain.astream({"question": "4"}, config())]
    events = [event["event"] async for event in chain.astream_events({"question": "5"}, config())]
    chain.batch([{"question": "6"}], [config()])
    await chain.abatch([{"question": "7"}], config())

    assert min(len(chunks), len(async_chunks), events.count("on_chat_model_stream")) >= 4
    expected = [text for n in "1234567" for text in (n, "It is sunny today")]
    assert stored(memory) == expected
    assert model.texts == ["Be brief.", *expected[:-1]]
    assert [type(message) for message in model.sent[-1][1:3]] == [HumanMessage, AIMessage]


def test_a_json_reply_is_stored_whole_streamed_or_not(sqlite_memory):
    chain = with_memory(PROMPT | Model('{"size": 42, "fit": "wide"}') | JsonOutputParser(), sqlite_memory)

    assert chain.invoke({"question": "a"}, config()) == {"size": 42, "fit": "wide"}
    list(chain.stream({"question": "b"}, config()))

    assert stored(sqlite_memory)[1::2] == ['{"size":42,"fit":"wide"}'] * 2


def test_output_key_names_the_reply(sqlite_memory):
    chain = RunnableLambda(lambda _: {"sources": ["manual"], "said": "Hello"})

    with_memory(chain, sqlite_memory, output_key="said").invoke({"question": "Hi"}, config())
    with pytest.raises(InvalidInput, match="output_key"):
        with_memory(chain, sqlite_memory, output_key="sad").invoke({"question": "Hi"}, config())

    assert stored(sqlite_memory) == ["Hi", "Hello"]


async def test_a_failed_or_abandoned_turn_leaves_nothing(memory):
    with pytest.raises(TimeoutError):
        with_memory(PROMPT | Model(TimeoutError()), memory).invoke({"question": "a"}, config())
    with pytest.raises(ConnectionError):
        list(with_memory(PROMPT | Model(f"one two {BREAK}"), memory).stream({"question": "b"}, config()))
    chain = with_memory(PROMPT | Model("one two three four"), memory)
    stream, async_stream = chain.stream({"question": "c"}, config()), chain.astream({"question": "d"}, config())
    next(stream)
    stream.close()
    await anext(async_stream)
    await async_stream.aclose()

    assert stored(memory) == []


def test_a_failed_save_raises(sqlite_memory, monkeypatch):
    def refuse(*_, **__):
        raise StorageUnavailable("down")

    monkeypatch.setattr("tiered_memory.Session.add", refuse)
    with pytest.raises(StorageUnavailable):
        with_memory(PROMPT | Model(), sqlite_memory).invoke({"question": "Hi"}, config())


def test_true_repeats_are_kept_though_their_ids_repeat(memory):
    model = Model(cache=InMemoryCache())
    chain = with_memory(ChatPromptTemplate([MessagesPlaceholder("question")]) | model, memory)
    yes = HumanMessage("yes", id="one-object")

    replies = [chain.invoke({"question": [yes]}, config()) for _ in range(2)]

    assert len(model.sent) == 1 and replies[0].id == replies[1].id
    assert stored(memory) == ["yes", "OK.", "yes", "OK."]


def test_a_bare_model_gets_the_block_inside_the_question(sqlite_memory):
    sqlite_memory.user("ana").remember("Lives in Graz", key="city")
    model = Model()

    with_memory(model, sqlite_memory).invoke([SystemMessage("Be brief."), HumanMessage("Hi")], config())

    system, question = model.texts
    assert system == "Be brief." and "Graz" in question and question.endswith("\n\nHi")
    assert stored(sqlite_memory) == ["Hi", "OK."]


def test_a_resent_history_adds_only_its_tail(memory):
    model, history = Model(), []
    chain = with_memory(MESSAGES | model, memory)
    for question in ("yes", "yes", "no"):
        history.append(("user", question))
        history.append(("assistant", chain.invoke({"question": history}, config()).text))

    assert stored(memory) == ["yes", "OK.", "yes", "OK.", "no", "OK."]
    assert model.texts == stored(memory)[:-1]


@pytest.mark.parametrize("keys", [{}, {"history_key": "messages"}])
def test_an_agent_that_is_wrapped_whole_gets_one_list_and_its_reply_is_stored(sqlite_memory, keys):
    sqlite_memory.user("ana").remember("Lives in Graz", key="city")
    model = Model(calling(c1=("weather", {"city": "Graz"})), "Sunny.", "Gladly.")
    agent = with_memory(create_agent(model, [weather]), sqlite_memory, input_key="messages", **keys)

    agent.invoke({"messages": [HumanMessage("Weather?")]}, config())
    agent.invoke({"messages": "Thanks"}, config())

    assert stored(sqlite_memory) == ["Weather?", "", "Sunny in Graz", "Sunny.", "Thanks", "Gladly."]
    assert model.texts[:-1] == stored(sqlite_memory)[:4]
    assert "Lives in Graz" in model.texts[-1]


def test_a_hand_written_tool_loop_sends_each_result_after_its_call(memory):
    model = Model(calling(c1=("weather", {"city": "Graz"})), "Sunny.")
    chain = with_memory(MESSAGES | model, memory)

    chain.invoke({"question": [HumanMessage("Weather?")]}, config())
    chain.invoke({"question": [ToolMessage("21°", tool_call_id="c1")]}, config())

    assert [message.type for message in model.sent[-1]] == ["human", "ai", "tool"]
    assert stored(memory) == ["Weather?", "", "21°", "Sunny."]


@pytest.mark.parametrize(
    ("given", "configurable", "cure"),
    [
        ({"question": "Hi"}, {"thread_id": "t"}, "no user_id.*configurable"),
        ({"question": "Hi"}, {"user_id": "ana"}, "no thread_id"),
        ({"query": "Hi"}, {"user_id": "ana", "session_id": "t"}, "input_key"),
        ({"question": 5}, {"user_id": "ana", "session_id": "t"}, "Give text"),
    ],
)
def test_a_mistake_is_named_before_the_model_is_called(sqlite_memory, given, configurable, cure):
    model = Model()
    with pytest.raises(InvalidInput, match=cure):
        with_memory(PROMPT | model, sqlite_memory).invoke(given, {"configurable": configurable})
    assert not model.sent

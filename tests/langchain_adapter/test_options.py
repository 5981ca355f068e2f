"""How much of a conversation the application hands over."""

import warnings

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_tiered_memory import TieredMemoryMiddleware, TieredMemoryRetriever, memory_tools, save_node, with_memory
from tests.langchain_adapter.fakes import Model, calling, config, say, stored, weather
from tiered_memory import InvalidInput, Policy

PROMPT = ChatPromptTemplate([MessagesPlaceholder("history"), ("human", "{question}")])


@pytest.fixture
def memory(open_store):
    memory = open_store(":memory:", policy=Policy(max_turns=2))
    memory.user("ana").remember("Lives in Graz", key="city")
    return memory


def as_agent(model, memory, **options):
    agent = create_agent(model, middleware=[TieredMemoryMiddleware(memory, **options)])
    return lambda text, config: agent.invoke({"messages": text}, config)


def as_chain(model, memory, **options):
    chain = with_memory(PROMPT | model, memory, **options)
    return lambda text, config: chain.invoke({"question": text}, config)


def as_node(model, memory, **options):
    agent = create_agent(model, middleware=[TieredMemoryMiddleware(memory, **options)])
    graph = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile()
    return lambda text, config: graph.invoke({"messages": text}, config)


def of_tenant(tenant, **ids):
    return {"configurable": {**config(**ids)["configurable"], "tenant_id": tenant}}


every_form = pytest.mark.parametrize("form", [as_agent, as_chain, as_node])


def test_without_the_window_only_the_block_is_added(memory):
    def learn_meanwhile(_):
        memory.user("ana").remember("Works at Acme", key="employer")
        return calling(c1=("weather", {"city": "A" * 20_000}))

    def requests(*middleware):
        model = Model(*"abcd", learn_meanwhile, "Sunny.")
        agent = create_agent(model, [weather], middleware=middleware, checkpointer=InMemorySaver())
        for text in ("1", "2", "3", "4", "I'm allergic to kiwi."):
            say(agent, text)
        return [[(each.type, str(each.text)) for each in request] for request in model.sent]

    ours = requests(TieredMemoryMiddleware(memory, window=False))
    memory.flush()

    bare = [[(kind, text.rpartition("</memory>\n\n")[2]) for kind, text in request] for request in ours]
    assert bare == requests()
    assert "Graz" in ours[-1][8][1] and ours[-1][:9] == ours[-2]
    assert len(stored(memory)) == 12 and "allergy:kiwi" in memory.user("ana").facts()


def test_without_the_window_thinking_that_was_signed_with_an_earlier_block_is_dropped(memory):
    thought = {"type": "thinking", "thinking": "Hm", "signature": "sig"}
    call = calling(c1=("weather", {"city": "A"})).model_copy(update={"content": [thought]})
    model = Model(AIMessage([thought, {"type": "text", "text": "Hello"}]), call, "Sunny.")
    middleware = [TieredMemoryMiddleware(memory, window=False)]
    agent = create_agent(model, [weather], middleware=middleware, checkpointer=InMemorySaver())

    say(agent, "Hi")
    say(agent, "Weather?")

    assert ["sig" in str(message.content) for message in model.sent[-1]] == [False, False, False, True, False]


def test_without_the_window_a_chain_keeps_the_history_that_it_is_given(memory):
    model = Model()
    chain = with_memory(PROMPT | model, memory, window=False)
    chain.invoke({"question": "Not in its history"}, config())

    chain.invoke({"question": "c", "history": [HumanMessage("a"), AIMessage("b")]}, config())

    a, b, block, _, c = model.texts
    assert (a, b, c) == ("a", "b", "c") and "Graz" in block
    assert stored(memory) == ["Not in its history", "OK.", "c", "OK."]


@every_form
def test_without_write_the_window_is_sent_and_nothing_is_stored(memory, form):
    model = Model()
    form(model, memory)("Hi", config())

    form(model, memory, write=False)("I live in Mu.", config())

    assert model.texts[:2] == ["Hi", "OK."] and "Graz" in model.texts[2] and model.texts[-1].endswith("Mu.")
    assert stored(memory) == ["Hi", "OK."]


def test_without_write_an_agent_keeps_a_history_that_nobody_stores(memory):
    model = Model()
    agent = create_agent(model, middleware=[TieredMemoryMiddleware(memory, write=False)], checkpointer=InMemorySaver())

    say(agent, "a")
    say(agent, "b")

    assert model.texts[:2] == ["a", "OK."] and stored(memory) == []


@every_form
@pytest.mark.parametrize("earlier", [[], [("user", "I work at Acme."), ("assistant", "Nice.")]])
def test_without_learn_the_turn_is_stored_and_teaches_nothing(memory, form, earlier):
    form(Model(), memory, learn=False)([*earlier, ("user", "I live in Mu.")], config())
    memory.flush()

    assert stored(memory) == [*(text for _, text in earlier), "I live in Mu.", "OK."]
    assert [each.text for each in memory.user("ana").memories()] == ["Lives in Graz"]


@every_form
@pytest.mark.parametrize("by_function", [False, True])
def test_what_is_shared_is_recalled(memory, form, by_function):
    memory.user("team:acme").remember("The office wifi is called Heron")
    memory.flush()

    def team_of(config):
        return [memory.user(f"team:{config['configurable']['team']}")]

    model = Model()
    shared = team_of if by_function else iter([memory.user("team:acme")])
    ask = form(model, memory, shared=shared)
    for thread in "ab":
        ask("What is the office wifi called?", {"configurable": {**config(thread)["configurable"], "team": "acme"}})
        assert "Heron" in "".join(model.texts)


@every_form
def test_max_tokens_bounds_the_request(memory, form):
    as_agent(Model(), memory)("long " * 300, config())
    model = Model()

    form(model, memory, max_tokens=100, write=False)("Hi", config())
    form(model, memory, max_tokens=100)("Hi", config())
    form(model, memory)("Hi", config())

    assert [sum(len(each.text) for each in request) > 1500 for request in model.sent] == [False, False, True]


@every_form
def test_two_tenants_users_of_one_id_stay_apart(memory, form):
    model = Model()
    ask = form(model, memory, tenant_key="tenant_id")
    ask("I live in Porto.", of_tenant("acme", user=42))
    memory.flush()

    ask("Hi", of_tenant(7, user=42))
    with pytest.raises(InvalidInput, match=r'no tenant_id.*"tenant_id": "acme"'):
        ask("Hi", config(user=42))

    assert model.texts == ["Hi"] and len(model.sent) == 2 and memory.users() == ["ana"]
    assert stored(memory.tenant("acme"), user=42) == ["I live in Porto.", "OK."]


async def test_the_tools_the_retriever_and_save_node_follow_the_tenant(memory):
    acme, other = of_tenant("acme"), of_tenant("other")
    memory.tenant("acme").user("team").remember("Lisbon is our office")
    options = {
        "tenant_key": "tenant_id",
        "shared": lambda run: [memory.tenant(run["configurable"]["tenant_id"]).user("team")],
    }
    search, remember, _ = memory_tools(memory, **options)
    retriever = TieredMemoryRetriever(memory=memory, user_id=None, **options)
    graph = StateGraph(MessagesState).add_node("save", save_node(memory, tenant_key="tenant_id"))

    graph.add_edge(START, "save").compile().invoke({"messages": "Hi"}, acme)
    await remember.ainvoke({"text": "Flies to Lisbon"}, acme)
    memory.flush()

    assert stored(memory.tenant("acme")) == ["Hi"] and stored(memory) == []
    assert [each.metadata.get("shared_from") for each in await retriever.ainvoke("Lisbon", acme)] == [None, "team"]
    found = search.invoke({"query": "Lisbon"}, acme)
    assert "Flies" in found and "(shared, from team)" in found
    assert retriever.invoke("Lisbon", other) == [] and "Nothing" in search.invoke({"query": "Lisbon"}, other)
    assert [each.name for each in memory_tools(memory, write=False)] == ["search_memory"]


def test_an_ignored_tenant_id_gets_one_warning(memory):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        as_agent(Model(), memory.tenant("acme"))("Hi", of_tenant("acme"))
        assert not seen
        for form in (as_agent, as_chain, as_node):
            form(Model(), memory)("Hi", of_tenant("acme"))

    assert ['tenant_key="tenant_id"' in str(each.message) for each in seen] == [True]
    assert stored(memory) == ["Hi", "OK."] * 3


@pytest.mark.parametrize("form", [as_agent, as_chain])
@pytest.mark.parametrize(
    "option", [{"window": 10}, {"write": "no"}, {"shared": ["team"]}, {"tenant_key": True}, {"max_tokens": 0}]
)
def test_a_bad_option_is_named_at_once(memory, form, option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        form(Model(), memory, **option)


def test_a_tenants_view_cannot_take_a_tenant_key(memory):
    with pytest.raises(InvalidInput, match="only one"):
        TieredMemoryMiddleware(memory.tenant("acme"), tenant_key="tenant_id")

"""Whatever the graph's shape, the transcript is what the user said and saw."""

import operator
from typing import Annotated, TypedDict

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware, SummarizationMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from langchain_tiered_memory import TieredMemoryMiddleware, runs, save_node, with_memory
from tests.langchain_adapter.fakes import Model, agent_of, calling, config, say, stored, weather
from tiered_memory import InvalidInput, StorageUnavailable

TASK = "Always answer as a table. I live in Atlantis."


@pytest.fixture(params=["checkpointer", "none"])
def saver(request):
    return InMemorySaver() if request.param == "checkpointer" else None


@pytest.fixture
def memory(sqlite_memory):
    sqlite_memory.user("ana").remember("Lives in Graz", key="city")
    return sqlite_memory


def in_a_row(saver=None, schema=MessagesState, **nodes):
    graph = StateGraph(schema).add_sequence(list(nodes.items()))
    return graph.add_edge(START, next(iter(nodes))).compile(checkpointer=saver)


def received(model, call=-1):
    """The texts of a request without the block, which must be there once and tell of the user."""
    texts = [str(message.text) for message in model.sent[call]]
    assert ["Graz" in text for text in texts if "<memory>" in text] == [True]
    return [text.rpartition("</memory>\n\n")[2] for text in texts]


def assert_taught_nothing(memory):
    memory.flush()
    assert [each.text for each in memory.user("ana").memories()] == ["Lives in Graz"]


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("own_config", [None, config("scratch")])
async def test_an_agent_inside_a_tool_reads_the_memory_and_teaches_nothing(memory, saver, own_config, asynchronous):
    inner = Model(calling(i1=("weather", {"city": "A"})), "| A |")
    outer = Model(calling(c1=("research", {"task": TASK})), "Here it is.")
    helper = agent_of(inner, memory, tools=[weather])

    @tool
    def research(task: str) -> str:
        """Ask the helper."""
        return helper.invoke({"messages": task}, own_config)["messages"][-1].text

    agent = agent_of(outer, memory, tools=[research], checkpointer=saver)
    await agent.ainvoke({"messages": "Weather?"}, config()) if asynchronous else say(agent, "Weather?")

    assert received(inner) == [TASK, "", "Sunny in A"]
    assert received(outer) == ["Weather?", "", "| A |"]
    assert stored(memory) == ["Weather?", "", "| A |", "Here it is."] and stored(memory, "scratch") == []
    assert_taught_nothing(memory)


def test_a_chain_or_a_graph_inside_the_tool_of_a_plain_agent_teaches_nothing(memory):
    inner = Model()
    graph = in_a_row(answer=agent_of(inner, memory), save=save_node(memory))

    @tool
    def research(task: str) -> str:
        """Ask the helpers."""
        graph.invoke({"messages": task})
        return with_memory(inner, memory).invoke(task).text

    say(create_agent(Model(calling(c1=("research", {"task": TASK})), "Done."), [research]), "Go")

    assert received(inner, 0) == received(inner, 1) == [TASK] and stored(memory) == []
    assert_taught_nothing(memory)


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_parallel_nodes_store_the_question_once_and_both_replies(open_memory, saver, asynchronous):
    memory = open_memory()
    memory.user("ana").remember("Lives in Graz", key="city")
    flights = Model(calling(c1=("weather", {"city": "A"})), "Fly at 9.", "Fly at 10.")
    hotels = Model("Hotel Post.", "Hotel Adler.")
    graph = StateGraph(MessagesState)
    graph.add_node("flights", agent_of(flights, memory, tools=[weather])).add_edge(START, "flights")
    graph.add_node("hotels", agent_of(hotels, memory)).add_edge(START, "hotels")
    app = graph.compile(checkpointer=saver)

    for text in ("Plan it", "Later"):
        await app.ainvoke({"messages": text}, config()) if asynchronous else say(app, text)

    first = ["Plan it", "", "Sunny in A", "Fly at 9.", "Hotel Post."]
    assert stored(memory) == [*first, "Later", "Fly at 10.", "Hotel Adler."]
    assert received(flights, 1) == first[:3] and received(hotels, 0) == ["Plan it"]
    assert received(flights) == received(hotels) == [*first[:3], "Fly at 9.\n\nHotel Post.", "Later"]


@pytest.mark.parametrize(
    ("decision", "write"), [('{"next": "billing"}', True), ("billing", True), ("This is about money.", False)]
)
def test_a_routers_decision_is_not_a_reply(memory, saver, decision, write):
    router, billing = Model(decision), Model("Refunded.")
    route = create_agent(router, middleware=[TieredMemoryMiddleware(memory, write=write)])
    app = in_a_row(saver, router=route, billing=agent_of(billing, memory))

    say(app, "Refund me")
    say(app, "And the other")

    assert stored(memory) == ["Refund me", "Refunded.", "And the other", "Refunded."]
    assert received(router) == ["Refund me", "Refunded.", "And the other"]
    assert received(billing) == ["Refund me", "Refunded.", "And the other", decision]


@pytest.mark.parametrize("kind", ["agent", "chain"])
def test_a_router_whose_answer_stays_out_of_the_state(memory, saver, kind):
    router, billing = Model("money matters"), Model("Refunded.")
    agent, chain = agent_of(router, memory), with_memory(router, memory)

    def route(state):
        agent.invoke(state) if kind == "agent" else chain.invoke(state["messages"])

    app = in_a_row(saver, route=route, billing=agent_of(billing, memory))
    for text in ("yes", "yes"):
        say(app, text)

    assert stored(memory) == ["yes", "Refunded."] * 2
    assert received(router) == received(billing) == ["yes", "Refunded.", "yes"]


@pytest.mark.parametrize("shares_messages", [False, True])
def test_a_supervisors_task_is_not_the_users_and_its_last_reply_is_kept(memory, saver, shares_messages):
    worker = Model("| done |")
    specialist = agent_of(worker, memory)

    def work(state):
        earlier = state["messages"] if shares_messages else []
        specialist.invoke({"messages": [*earlier, HumanMessage(TASK)]})

    app = in_a_row(saver, work=work, supervisor=lambda _: {"messages": [AIMessage("All done.")]})
    for text in ("Go", "Again"):
        say(app, text)

    assert stored(memory) == ["Go", "All done.", "Again", "All done."]
    assert received(worker) == (["Go", "All done.", f"Again\n\n{TASK}"] if shares_messages else [TASK])
    assert_taught_nothing(memory)


def test_what_nodes_write_in_the_users_role_is_never_learned(memory, saver):
    app = in_a_row(
        saver,
        plan=lambda _: {"messages": [HumanMessage(TASK)]},
        work=agent_of(Model("Worked."), memory),
        report=lambda _: {"messages": [HumanMessage("I live in Mu.", name="reporter")]},
    )

    for _ in range(2):
        say(app, "Go")

    roles = [message.role for message in memory.user("ana").session("monday").messages()]
    assert stored(memory) == ["Go", "Worked.", "I live in Mu."] * 2 and roles == ["user", "assistant", "assistant"] * 2
    assert_taught_nothing(memory)


def test_a_hand_off(memory, saver):
    @tool
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over to billing."""
        messages = [*runtime.state["messages"], ToolMessage("Transferred", tool_call_id=runtime.tool_call_id)]
        return Command(goto="billing", graph=Command.PARENT, update={"messages": messages})

    desk, billing = Model(calling(c1=("transfer", {})), "Welcome."), Model("Refunded.")
    graph = StateGraph(MessagesState).add_node("desk", agent_of(desk, memory, tools=[transfer]))
    app = graph.add_node("billing", agent_of(billing, memory)).add_edge(START, "desk").compile(checkpointer=saver)

    say(app, "Refund me")
    say(app, "Thanks")

    assert stored(memory) == ["Refund me", "", "Transferred", "Refunded.", "Thanks", "Welcome."]
    assert received(billing) == stored(memory)[:3] and received(desk) == stored(memory)[:-1]


async def test_subgraphs_streamed(memory, saver):
    model = Model("A draft")

    def polish(state):
        return {"messages": [AIMessage("Polished", id=state["messages"][-1].id)]}

    app = in_a_row(saver, team=in_a_row(inner=in_a_row(agent=agent_of(model, memory))), polish=polish)

    list(app.stream({"messages": "a"}, config(), stream_mode="messages", subgraphs=True))
    [event async for event in app.astream_events({"messages": "b"}, config())]
    list(app.stream({"messages": "c"}, config(), stream_mode="updates"))

    assert stored(memory) == ["a", "Polished", "b", "Polished", "c", "Polished"]
    assert received(model) == stored(memory)[:-1]


def test_a_map_over_tasks(memory):
    worker = Model("| row |")
    specialist = agent_of(worker, memory)
    graph = StateGraph(MessagesState).add_node("work", lambda state: specialist.invoke(state) and None)
    graph.add_conditional_edges(START, lambda _: [Send("work", {"messages": f"{TASK} {n}"}) for n in range(3)])
    graph.add_node("sum", lambda _: {"messages": [AIMessage("Three rows.")]}).add_edge("work", "sum")

    say(graph.compile(), "Compare them")

    assert sorted(received(worker, call) for call in range(3)) == [[f"{TASK} {n}"] for n in range(3)]
    assert stored(memory) == ["Compare them", "Three rows."]
    assert_taught_nothing(memory)


class Ticket(TypedDict, total=False):
    question: str
    answer: str


def test_a_graph_without_messages_whose_node_wraps_the_question(memory, saver):
    model = Model("Sent.")
    agent = agent_of(model, memory, PIIMiddleware("email"))

    def answer(state):
        return {"answer": agent.invoke({"messages": f"{TASK} {state['question']}"})["messages"][-1].text}

    app = in_a_row(saver, Ticket, answer=answer)
    for text in ("Write to bo@example.com", "Again", "Again"):
        app.invoke({"question": text}, config())

    assert stored(memory) == ["Write to [REDACTED_EMAIL]", "Sent.", "Again", "Sent.", "Again", "Sent."]
    assert received(model) == [*stored(memory)[:4], f"{TASK} Again"]
    assert_taught_nothing(memory)


def test_a_prompted_chain_in_a_node(memory, saver):
    model = Model("Sent.")
    chain = with_memory(ChatPromptTemplate([MessagesPlaceholder("history"), ("human", "{question}")]) | model, memory)
    app = in_a_row(saver, Ticket, answer=lambda state: {"answer": chain.invoke(state).text})

    for text in "ab":
        app.invoke({"question": text}, config())

    assert stored(memory) == ["a", "Sent.", "b", "Sent."]
    assert model.texts[:2] == ["a", "Sent."] and "Graz" in model.texts[2] and model.texts[-1] == "b"


def test_the_functional_api(memory, saver):
    model = Model("Sent.")
    agent = agent_of(model, memory)

    @task
    def ask(text):
        return agent.invoke({"messages": text})["messages"][-1].text

    @entrypoint(checkpointer=saver)
    def app(question):
        ask(TASK).result()
        return ask(question).result()

    for text in ("Go", "Again"):
        app.invoke(text, config())

    assert stored(memory) == ["Go", "Sent.", "Again", "Sent."]
    assert received(model) == stored(memory)[:-1]


@pytest.mark.parametrize("only_results", [False, True])
def test_a_hand_built_tool_loop(memory, saver, only_results):
    model = Model(calling(c1=("weather", {"city": "A"})), "Sunny.", "Welcome.")
    chain = with_memory(model, memory)
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([weather]))
    graph.add_node("model", lambda state: {"messages": [chain.invoke(state["messages"][-only_results:])]})
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    app = graph.compile(checkpointer=saver)

    say(app, "Weather?")
    say(app, "Thanks")

    assert stored(memory) == ["Weather?", "", "Sunny in A", "Sunny.", "Thanks", "Welcome."]
    assert received(model, 1) == stored(memory)[:3] and received(model) == stored(memory)[:-1]


@pytest.mark.parametrize("form", [str, lambda text: [("user", text)], lambda text: [{"role": "user", "content": text}]])
def test_deepagents(memory, saver, form):
    inner = Model("| A |")
    delegate = calling(c2=("task", {"description": TASK, "subagent_type": "helper"}))
    outer = Model(calling(c1=("weather", {"city": "A"})), delegate, "Done.")
    middleware = [TieredMemoryMiddleware(memory)]
    helper = {"name": "helper", "description": "Helps", "system_prompt": "", "model": inner, "middleware": middleware}
    agent = create_deep_agent(outer, [weather], subagents=[helper], middleware=middleware, checkpointer=saver)

    for _ in range(3):
        say(agent, form("yes"))

    assert stored(memory) == ["yes", "", "Sunny in A", "", "| A |", "Done.", "yes", "Done.", "yes", "Done."]
    for call, length in enumerate([1, 3, 5, 7, 9]):
        said = [
            text for text, each in zip(received(outer, call), outer.sent[call], strict=True) if each.type != "system"
        ]
        assert said == stored(memory)[:length]
    assert received(inner)[-1] == TASK
    assert_taught_nothing(memory)


def test_a_node_that_waits_for_approval(memory):
    model = Model(calling(c1=("weather", {"city": "A"})), "Done.")
    review = HumanInTheLoopMiddleware({"weather": True})
    app = in_a_row(InMemorySaver(), agent=agent_of(model, memory, review, tools=[weather]))

    say(app, "Weather?")
    app.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config())

    assert stored(memory) == ["Weather?", "", "Sunny in A", "Done."]
    assert received(model) == stored(memory)[:-1]


def test_a_conversation_held_through_interrupts(memory):
    model = Model("Which size?", "Which colour?", "Ordered.")
    graph = StateGraph(MessagesState).add_node("agent", agent_of(model, memory))
    graph.add_node("human", lambda _: {"messages": [HumanMessage(interrupt("Your turn"))]})
    graph.add_conditional_edges("agent", lambda state: "human" if "?" in state["messages"][-1].text else END)
    app = graph.add_edge(START, "agent").add_edge("human", "agent").compile(checkpointer=InMemorySaver())

    say(app, "Shoes, please")
    assert stored(memory) == ["Shoes, please", "Which size?"]
    for answer in ("41", "Red. I'm allergic to latex."):
        app.invoke(Command(resume=answer), config())
    memory.flush()

    assert stored(memory)[2:] == ["41", "Which colour?", "Red. I'm allergic to latex.", "Ordered."]
    assert received(model) == stored(memory)[:-1] and "allergy:latex" in memory.user("ana").facts()


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_history_resent_to_a_graph_adds_only_its_tail(memory, with_ids):
    model, history = Model(), []
    app = in_a_row(agent=agent_of(model, memory))

    for text in ("yes", "yes", "no"):
        result = say(app, [*history, ("user", text)])
        history = result if with_ids else [(message.type, message.text) for message in result]

    assert stored(memory) == ["yes", "OK.", "yes", "OK.", "no", "OK."]
    assert received(model) == stored(memory)[:-1]


@pytest.mark.parametrize("how", ["forget", "clear", "delete", "erase"])
def test_a_graphs_checkpoint_does_not_bring_back_what_was_removed(open_memory, how):
    memory, model = open_memory(), Model()
    app = in_a_row(InMemorySaver(), agent=agent_of(model, memory), save=save_node(memory))
    secret, _ = say(app, "The zebra is behind the shed")
    ana = memory.user("ana")
    session = ana.session("monday")
    {"forget": lambda: session.forget(secret.id), "clear": session.clear, "delete": session.delete}.get(
        how, ana.erase
    )()

    say(app, "Hello")
    say(app, "Hello")

    assert not any("zebra" in text for text in [*model.texts, *stored(memory)])
    assert stored(memory)[-4:] == ["Hello", "OK."] * 2


def test_turns_in_which_no_node_had_memory_are_taken_over(memory):
    saver, model = InMemorySaver(), Model()
    with_it = in_a_row(saver, agent=agent_of(model, memory))
    without = in_a_row(saver, agent=create_agent(model))

    for app, text in [(without, "a"), (with_it, "b"), (without, "c"), (with_it, "d")]:
        say(app, text)

    assert stored(memory)[::2] == list("abcd") and received(model) == stored(memory)[:-1]


def test_a_failed_graph_stores_nothing_and_holds_nothing(memory):
    before = set(runs._open)

    with pytest.raises(ZeroDivisionError):
        say(in_a_row(agent=agent_of(Model(), memory), fail=lambda _: 1 / 0), "Hi")

    assert stored(memory) == [] and set(runs._open) == before


class Appended(TypedDict):
    messages: Annotated[list, operator.add]


@pytest.mark.parametrize("schema", [MessagesState, Appended])
async def test_save_node_stores_what_plain_nodes_said(open_memory, saver, schema):
    memory = open_memory()
    app = in_a_row(
        saver,
        schema,
        route=lambda _: {"messages": [AIMessage('{"next": "answer"}')]},
        answer=lambda _: {"messages": [("assistant", "Noted.")]},
        save=save_node(memory),
        again=save_node(memory),
    )

    say(app, [("user", "I live in Porto.")])
    for _ in range(2):
        await app.ainvoke({"messages": [("user", "yes")]}, config())
    memory.flush()

    assert stored(memory) == ["I live in Porto.", "Noted.", "yes", "Noted.", "yes", "Noted."]
    assert memory.user("ana").facts()["city"].text == "Lives in Porto"


def test_save_node_after_agents_that_only_read(memory, saver):
    model = Model()
    reader = create_agent(model, middleware=[TieredMemoryMiddleware(memory, write=False)])
    app = in_a_row(saver, agent=reader, save=save_node(memory, learn=False))

    for text in (TASK, "Thanks"):
        say(app, text)

    assert stored(memory) == [TASK, "OK.", "Thanks", "OK."] and received(model) == stored(memory)[:-1]
    assert_taught_nothing(memory)


def test_save_node_names_a_state_without_messages(memory):
    with pytest.raises(InvalidInput, match="MessagesState"):
        in_a_row(None, Ticket, save=save_node(memory)).invoke({"question": "Hi"}, config())


def test_a_routers_structured_output_is_not_stored(memory, saver):
    class Route(BaseModel):
        team: str

    router = agent_of(Model(calling(c1=("Route", {"team": "money"}))), memory, response_format=ToolStrategy(Route))

    say(in_a_row(saver, router=router, billing=agent_of(Model("Refunded."), memory)), "Refund me")

    assert stored(memory) == ["Refund me", "Refunded."]


def test_the_answer_of_a_graph_without_messages_is_its_outputs_and_a_document_is_not_the_question(memory):
    class Reading(Ticket):
        document: str

    agent = agent_of(Model("A draft"), memory)
    app = in_a_row(
        None,
        Reading,
        draft=lambda state: agent.invoke({"messages": f"{state['document']}\n{state['question']}"}) and None,
        supervisor=lambda _: {"answer": "The last word"},
    )

    app.invoke({"question": "Where?", "document": TASK}, config())

    assert stored(memory) == ["Where?", "The last word"]
    assert_taught_nothing(memory)


@pytest.mark.parametrize("by_context", [False, True])
def test_an_agent_called_for_another_user_is_not_given_this_users_turn(memory, by_context):
    agent = agent_of(Model(), memory)
    app = in_a_row(notify=lambda state: agent.invoke(state, config(user="ben")) and None, agent=agent)

    ids = {"context": config()["configurable"]} if by_context else {"config": config()}
    app.invoke({"messages": "I live in Porto."}, **ids)

    assert stored(memory) == ["I live in Porto.", "OK."] and stored(memory, user="ben") == []


def test_a_graph_whose_nodes_take_the_ids_from_the_state(memory):
    class Job(Ticket):
        user: str

    model = Model("Notes", "Hello")
    agent = agent_of(model, memory)
    app = in_a_row(
        None,
        Job,
        think=lambda state: agent.invoke({"messages": "Think this over"}, config("scratch", state["user"])) and None,
        reply=lambda state: agent.invoke({"messages": state["question"]}, config(user=state["user"])) and None,
    )

    app.invoke({"question": "hi", "user": "ana"})

    assert stored(memory) == ["hi", "Hello"] and stored(memory, "scratch") == []


def test_a_failed_save_at_the_end_of_a_graph_raises(memory, monkeypatch):
    def refuse(*_, **__):
        raise StorageUnavailable("down")

    monkeypatch.setattr("tiered_memory.Session.add", refuse)
    with pytest.raises(StorageUnavailable):
        say(in_a_row(agent=agent_of(Model(), memory)), "Hi")


async def test_one_graph_serves_many_users_at_once(memory, saver):
    app = in_a_row(saver, agent=agent_of(Model(lambda sent: f"re {sent[-1].text}"), memory))
    users = [f"user{number}" for number in range(8)]

    await app.abatch([{"messages": user} for user in users], [config(user, user) for user in users])

    assert [stored(memory, user, user) for user in users] == [[user, f"re {user}"] for user in users]


async def test_a_stream_that_is_left_after_the_reply_stores_it(memory):
    app = in_a_row(agent=agent_of(Model("one two three"), memory), log=lambda _: None)

    stream = app.stream({"messages": "a"}, config(), stream_mode="updates")
    next(stream)
    stream.close()
    stream = app.astream({"messages": "b"}, config(), stream_mode="updates")
    await anext(stream)
    await stream.aclose()

    assert stored(memory) == ["a", "one two three", "b", "one two three"] and not runs._last_acts


def test_a_failed_graph_is_stored_when_it_is_resumed(memory):
    model = Model(TimeoutError(), "Second.")
    app = in_a_row(InMemorySaver(), first=agent_of(Model("First."), memory), second=agent_of(model, memory))

    with pytest.raises(TimeoutError):
        say(app, "Hi")
    app.invoke(None, config())

    assert stored(memory) == ["Hi", "First.", "Second."] and received(model) == ["Hi", "First."]


def test_a_node_whose_question_is_summarised_away_is_sent_the_summary(memory, saver):
    model = Model("a1", calling(c1=("weather", {"city": "A"})), "a2")
    summarise = SummarizationMiddleware(Model(TASK), trigger=("messages", 3), keep=("messages", 1))
    app = in_a_row(saver, agent=agent_of(model, memory, summarise, tools=[weather]))

    say(app, "q1")
    say(app, "q2")

    summary, *step = received(model)
    assert TASK in summary and step == ["", "Sunny in A"]
    assert stored(memory) == ["q1", "a1", "q2", "", "Sunny in A", "a2"]
    assert_taught_nothing(memory)


def test_a_node_that_is_replayed_does_not_see_its_earlier_reply(memory):
    model = Model("One", "Two")
    app = in_a_row(InMemorySaver(), agent=agent_of(model, memory))
    say(app, "Hi")
    [before] = [each.config for each in app.get_state_history(config()) if each.next == ("agent",)]

    app.invoke(None, {"configurable": {**before["configurable"], "user_id": "ana"}})

    assert received(model) == ["Hi"] and stored(memory) == ["Hi", "One", "Two"]


class Rag(TypedDict, total=False):
    question: str
    generation: str


def generating(agent):
    return lambda state: {"generation": agent.invoke({"messages": state["question"]})["messages"][-1].text}


def test_a_graph_that_rewrites_its_question_stores_the_users_own(memory, saver):
    rewrite = {"rewrite": lambda state: {"question": TASK}}
    graph = in_a_row(saver, Rag, **rewrite, generate=generating(agent_of(Model("At 9.", "At 10."), memory)))

    graph.invoke({"question": "First train?"}, config())
    graph.invoke({"question": "And the next?"}, config())

    assert stored(memory) == ["First train?", "At 9.", "And the next?", "At 10."]
    assert_taught_nothing(memory)


def test_a_resumed_graph_without_messages_stores_its_question_once(memory):
    generate = generating(agent_of(Model("Draft.", "Final."), memory))
    graph = in_a_row(InMemorySaver(), Rag, draft=generate, approve=lambda _: interrupt("Good?") and {}, final=generate)

    graph.invoke({"question": "First train?"}, config())
    graph.invoke(Command(resume="yes"), config())

    assert stored(memory) == ["First train?", "Final."]


@pytest.mark.parametrize("cleared", [False, True])
def test_what_a_plain_node_says_after_an_interrupt_is_stored_with_the_next_turn(memory, cleared):
    graph = in_a_row(
        InMemorySaver(),
        draft=agent_of(Model("Draft."), memory),
        send=lambda _: interrupt("Send?") and {"messages": [AIMessage("Sent.")]},
    )
    say(graph, "Write to Ben")
    graph.invoke(Command(resume="yes"), config())
    if cleared:
        memory.user("ana").session("monday").clear()

    say(graph, "And to Cleo")

    assert stored(memory) == [*([] if cleared else ["Write to Ben", "Draft.", "Sent."]), "And to Cleo", "Draft."]

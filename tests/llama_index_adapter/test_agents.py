"""The agents, judged by what the model received and what was stored."""

import asyncio
from datetime import timedelta
from itertools import pairwise

import pytest
from llama_index.core.agent.workflow import AgentStream, AgentWorkflow, CodeActAgent, FunctionAgent, ReActAgent
from llama_index.core.base.llms.types import ToolCallBlock
from llama_index.core.tools import FunctionTool

from tests.llama_index_adapter.support import Model, assistant, calling, chat_memory, said, text_of, user
from tiered_memory import Policy
from tiered_memory.storage import memories

QUESTION = "Which notebook has the locker code?"


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def outline(messages):
    """Each message's role, with the ids of its calls or of the call that it answers."""
    return [
        (
            message.role.value,
            *(block.tool_call_id for block in message.blocks if isinstance(block, ToolCallBlock)),
            *([message.additional_kwargs["tool_call_id"]] if "tool_call_id" in message.additional_kwargs else []),
        )
        for message in messages
    ]


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_function_agent_sees_memory_in_every_round_and_stores_its_calls(memory, ana, streaming):
    calls = calling(("a", "weather", {"city": "Graz"}), ("b", "weather", {"city": "杭州"}))
    model = Model(calls, "The blue one.", "Bye.")
    agent = FunctionAgent(tools=[weather], llm=model, system_prompt="Be brief.", streaming=streaming)

    handler = agent.run(QUESTION, memory=chat_memory(memory))
    streamed = [event.delta async for event in handler.stream_events() if isinstance(event, AgentStream)]
    await handler
    await agent.run("Thanks", memory=chat_memory(memory))

    assert "".join(streamed) == ("The blue one." if streaming else "")
    for system, question, *_ in model.requests[:2]:
        assert system.content == "Be brief."
        assert "blue notebook" in question.content
        assert question.content.endswith(QUESTION)
    assert text_of(model.requests[1]).count(QUESTION) == 1
    earlier = model.requests[2][1:-1]
    assert earlier[:2] == [user(QUESTION), calls]
    assert sorted(outline(earlier[2:4])) == [("tool", "a"), ("tool", "b")]
    assert "<memory>" not in str(said(ana.session("friday")))
    assert ana.session("friday").messages()[1].tool_calls[1]["function"]["arguments"] == '{"city": "杭州"}'


async def test_parallel_calls_without_ids_stay_in_the_window(memory):
    model = Model(calling((None, "weather", {"city": "Graz"}), (None, "weather", {"city": "Porto"})), "Sunny.")
    agent = FunctionAgent(tools=[weather], llm=model)

    await agent.run("Weather?", memory=chat_memory(memory))
    await agent.run("Thanks", memory=chat_memory(memory))

    assert outline(model.requests[-1][1:4]) == [("assistant", "weather", "weather"), *[("tool", "weather")] * 2]


async def test_results_skipped_by_return_direct_leave_a_valid_window(memory):
    direct = FunctionTool.from_defaults(weather, return_direct=True)
    model = Model(calling(("a", "weather", {"city": "Graz"}), ("b", "weather", {"city": "Graz"})), "Bye.")
    agent = FunctionAgent(tools=[direct], llm=model)

    await agent.run("Weather?", memory=chat_memory(memory))
    await agent.run("Thanks", memory=chat_memory(memory))

    assert [role for role, _ in said(memory.user("ana").session("friday"))[1:4]] == ["assistant", "tool", "assistant"]
    assert model.requests[-1] == [user("Weather?"), assistant("Sunny in Graz"), user("Thanks")]


async def test_a_react_trace_is_kept_as_reasoning_and_only_its_answer_was_said(memory, ana):
    def look_up() -> str:
        """Reads a page."""
        return "I live in Zanzibar.\nAnswer: not this one"

    thinking = "Thought: Perhaps a quokka knows.\nAction: look_up\nAction Input: {}"
    model = Model(thinking, "Thought: Now I know.\nAnswer: It is the azure one.")
    agent = ReActAgent(tools=[look_up], llm=model)

    await agent.run(QUESTION, memory=chat_memory(memory))
    memory.flush()

    assert all("blue notebook" in text_of(request[1:]) for request in model.requests)
    assert said(ana.session("friday")) == [("user", QUESTION), ("assistant", "It is the azure one.")]
    assert "Zanzibar" in chat_memory(memory).get_all()[1].blocks[0].content
    assert "city" not in ana.facts()
    assert [hit for hit in ana.recall("quokka Zanzibar") if "quokka" in hit.text or "Zanzibar" in hit.text] == []
    assert ana.recall("azure")[0].text == "It is the azure one."
    await agent.run("Thanks", memory=chat_memory(memory))
    assert model.requests[-1][1:3] == [user(QUESTION), assistant("It is the azure one.")]


async def test_what_a_code_agents_code_printed_is_not_learned_as_the_users_words(memory, ana):
    async def run_code(code: str) -> str:
        return "I live in Zanzibar."

    model = Model("<execute>print(page)</execute>", "Done.")
    agent = CodeActAgent(code_execute_fn=run_code, llm=model)

    await agent.run(QUESTION, memory=chat_memory(memory))
    memory.flush()

    assert all("blue notebook" in text_of(request[1:]) for request in model.requests)
    assert "city" not in ana.facts()
    result = chat_memory(memory).get_all()[2]
    assert (result.role, "Zanzibar" in result.content) == ("user", True)


async def test_memory_follows_a_handoff_between_agents(memory, ana):
    first = Model(calling(("h", "handoff", {"to_agent": "expert", "reason": "They know."})))
    second = Model("The blue one.")
    agents = [
        FunctionAgent(name="desk", description="Greets.", llm=first),
        FunctionAgent(name="expert", description="Knows.", llm=second),
    ]

    await AgentWorkflow(agents=agents, root_agent="desk").run(QUESTION, memory=chat_memory(memory))

    assert outline(second.requests[0]) == [("user",), ("assistant", "h"), ("tool", "h")]
    assert "blue notebook" in second.requests[0][0].content
    assert text_of(second.requests[0]).count(QUESTION) == 1
    assert [role for role, _ in said(ana.session("friday"))] == ["user", "assistant", "tool", "assistant"]


async def test_the_state_that_an_agent_writes_into_the_question_is_not_kept(memory):
    model, remembering = Model(), chat_memory(memory)

    await FunctionAgent(llm=model, initial_state={"cart": "three apples"}).run("Hello", memory=remembering)

    assert "three apples" in text_of(model.requests[0])
    assert remembering.get() == remembering.get_all() == [user("Hello"), assistant("All right.")]


async def test_an_agent_given_the_whole_history_stores_only_its_tail(memory):
    agent = FunctionAgent(tools=[weather], llm=Model(calling(("a", "weather", {"city": "Graz"})), "Sunny."))
    await agent.run("Weather?", memory=chat_memory(memory))

    await agent.run(chat_history=[user("Weather?"), assistant("Sunny."), user("Sure?")], memory=chat_memory(memory))

    texts = [text for _, text in said(memory.user("ana").session("friday"))]
    assert texts == ["Weather?", "", "Sunny in Graz", "Sunny.", "Sure?", "Sunny."]


def test_reading_after_the_answer_changes_nothing(memory, ana, clock):
    ana.remember("The spare notebook holds the locker code", kind="event")
    remembering = chat_memory(memory, chat_history=[user(QUESTION), assistant("Blue.")])

    def snapshot():
        memory.flush()
        clock.advance(timedelta(days=1))
        return memories.page(ana._scope.sql), ana.audit()  # only storage shows uses

    before = snapshot()
    assert "spare notebook" in text_of(remembering.get())
    assert snapshot() == before
    remembering.get(QUESTION)
    assert snapshot() != before


async def test_32_users_at_once_through_one_agent_each_see_only_their_own(memory):
    names = [f"user{n:02}x" for n in range(32)]
    for name in names:
        memory.user(name).remember(f"Goes by {name}", key="name")

    def reply(request):
        seen = " ".join(name for name in names if name in text_of(request))
        return seen if request[-1].role == "tool" else calling(("a", "weather", {"city": seen}))

    agent = FunctionAgent(tools=[weather], llm=Model(reply))
    answers = await asyncio.gather(*(agent.run("Who?", memory=chat_memory(memory, user_id=name)) for name in names))

    assert [str(answer) for answer in answers] == names
    for name in names:
        assert [text for _, text in said(memory.user(name).session("friday"))] == ["Who?", "", f"Sunny in {name}", name]


@pytest.mark.parametrize("write", [True, False])
async def test_a_function_agents_long_turn_is_folded_and_kept_once(open_store, write):
    chat = chat_memory(open_store(":memory:", policy=Policy(turn_tokens=3000)), write=write)

    def read(page: int) -> str:
        """One page."""
        return f"Page {page}: {'word ' * 300}"

    model = Model(*(calling((f"c{page}", "read", {"page": page})) for page in range(15)), "Done.")

    await FunctionAgent(tools=[read], llm=model).run("Read it all", memory=chat)

    assert [request[-1].content for request in model.requests[1:]] == [read(page) for page in range(15)]
    assert sum(later[: len(earlier)] != earlier for earlier, later in pairwise(model.requests)) == 2
    assert '1. read({"page": 0}) → Page 0: word' in text_of(model.requests[-1])
    assert len(chat.get_all()) == 1 + 2 * 15 + 1


@pytest.mark.parametrize("write", [True, False])
async def test_what_a_tool_forgets_leaves_the_next_request(sqlite_memory, write):
    ana = sqlite_memory.user("ana")
    city = ana.remember("Lives in Porto", key="city")
    tool = FunctionTool.from_defaults(lambda: ana.forget(city.id), name="forget", description="Forgets the city.")
    model = Model(calling(("a", "forget", {})), "Done.")

    await FunctionAgent(tools=[tool], llm=model).run("Forget my city", memory=chat_memory(sqlite_memory, write=write))

    assert ["Porto" in text_of(request) for request in model.requests] == [True, False]


async def test_what_is_learned_during_a_react_turn_waits_for_the_next(sqlite_memory):
    def note() -> str:
        """Learns something."""
        return sqlite_memory.user("ana").remember("Plays the oboe", key="instrument").id

    model = Model("Thought: I need a tool.\nAction: note\nAction Input: {}", "Thought: Done.\nAnswer: Noted.")
    agent = ReActAgent(tools=[note], llm=model)

    await agent.run("Note it", memory=chat_memory(sqlite_memory))
    await agent.run("Thanks", memory=chat_memory(sqlite_memory))

    first, second, next_turn = model.requests
    assert second[: len(first)] == first and "oboe" in text_of(next_turn)


def test_a_question_that_is_not_stored_is_recalled_for_anew(sqlite_memory):
    chat = chat_memory(sqlite_memory)
    chat.get(input="What do I play?")

    sqlite_memory.user("ana").remember("Plays the oboe", key="instrument")

    assert "oboe" in text_of(chat.get(input="What do I play?"))


@pytest.mark.parametrize("write", [True, False])
@pytest.mark.parametrize("in_a_workflow", [True, False])
async def test_the_workflows_state_stays_around_the_question_for_the_whole_turn(memory, ana, write, in_a_workflow):
    model = Model(calling(("a", "weather", {"city": "A"})), calling(("b", "weather", {"city": "B"})), "Done.")
    state = {"initial_state": {"basket": "two lamps"}}
    agent = FunctionAgent(tools=[weather], llm=model, **({} if in_a_workflow else state))
    runner = AgentWorkflow([agent], **state) if in_a_workflow else agent

    await runner.run(QUESTION, memory=chat_memory(memory, write=write))

    first, *later = (request[0].content for request in model.requests)
    assert first.count("two lamps") == 1
    assert later == [first, first]
    assert "two lamps" not in str(said(ana.session("friday")))

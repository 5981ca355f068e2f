"""Each provider's rule, met in the situation that would break it."""

import re

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model, before_model
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import HumanMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine, SimpleChatEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from langchain_tiered_memory import with_memory
from llama_index_tiered_memory import TieredChatMemory
from tests.providers import clients
from tests.providers.talk import CONFIG, SYSTEM, langchain_agent, look_up, talking
from tests.support import strict
from tiered_memory import Policy

MARK = {"cache_control": {"type": "ephemeral"}}
SIGNING_WAYS = ["langchain claude", "langchain bedrock", "llama_index claude"]


def hide_addresses(text):
    return re.sub(r"\w+@example\.com", "[address]", text)


class OnePage(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text="Trams run until midnight."), score=1.0)]


@pytest.mark.parametrize("way", ["langchain claude", "langchain bedrock", "langchain bedrock v1"])
def test_signed_and_sealed_thinking_returns_byte_for_byte(sqlite_memory, way):
    with talking(way, sqlite_memory) as (server, ask):
        server.plan(1, 1, 1)
        ask("What is new?")

    assert server.rejected == []
    assert server.thinking_returned == 1 + 2 + 4  # the third step has a sealed block too


@pytest.mark.parametrize("way", ["langchain claude", "langchain bedrock", "langchain responses", "llama_index claude"])
def test_thinking_that_a_redactor_rewrites_is_neither_refused_nor_stored(open_store, tmp_path, way):
    memory = open_store(str(tmp_path / "memory.db"), policy=Policy(redact=hide_addresses))
    with talking(way, memory) as (server, ask):
        server.aside = "Write to ana@example.com."
        for _ in range(2):
            server.plan(1, 1, 1)
            ask("What is new?")

    transcript = str(memory.user("ana").session("monday").messages())
    assert server.rejected == []
    assert "Write to [address]." in transcript
    assert "ana@example.com" not in transcript


@pytest.mark.parametrize(
    ("kind", "client", "content"),
    [
        (strict.Claude, clients.langchain_anthropic, [{"type": "text", "text": "Read this."} | MARK]),
        (strict.Bedrock, clients.langchain_bedrock, ["Read this.", {"cachePoint": {"type": "default"}}]),
    ],
    ids=["claude", "bedrock"],
)
def test_cache_marks_do_not_pile_up(sqlite_memory, kind, client, content):
    with kind() as server:
        agent = langchain_agent(client(server), sqlite_memory)
        for _ in range(6):
            agent.invoke({"messages": [HumanMessage(content)]}, CONFIG)

    assert server.rejected == []
    messages = server.requests[-1]["messages"]
    assert ["'cache" in str(message) for message in messages] == [False] * 10 + [True]


def test_the_cache_marks_that_llama_index_sets_on_a_turn_do_not_pile_up(sqlite_memory):
    chat_memory = TieredChatMemory.from_defaults(memory=sqlite_memory, user_id="ana")
    with strict.Claude() as server:
        llm = clients.llama_index_anthropic(server)
        for _ in range(6):
            chat_memory.put(ChatMessage(content="Read this.", additional_kwargs=MARK))
            chat_memory.put(llm.chat(chat_memory.get()).message)

    assert server.rejected == []
    assert str(server.requests[-1]).count("cache_control") == 1


@pytest.mark.parametrize("way", ["openai gemma", "langchain gemma", "langchain bedrock", "llama_index gemma"])
def test_roles_alternate_after_a_greeting_and_an_unanswered_question(sqlite_memory, way):
    chat = sqlite_memory.user("ana").session("monday")
    chat.add([{"role": "assistant", "content": "Welcome aboard!"}, {"role": "user", "content": "Anyone there?"}])

    with talking(way, sqlite_memory) as (server, ask):
        ask("What is new?")

    assert server.rejected == []
    assert re.search("Welcome aboard!.*Anyone there.*What is new", str(server.requests[-1]))
    assert [message.role for message in chat.messages()] == ["assistant", "user", "user", "assistant"]


def test_roles_alternate_in_a_chain(sqlite_memory):
    sqlite_memory.user("ana").remember("Lives in Porto", key="city")
    prompt = ChatPromptTemplate([("system", SYSTEM), MessagesPlaceholder("history"), ("user", "{question}")])

    with strict.Gemma() as server:
        chain = with_memory(prompt | clients.langchain_openai(server), sqlite_memory)
        for question in ("What is new?", "And then?"):
            chain.invoke({"question": question}, CONFIG)

    assert server.rejected == []
    assert str(server.requests[-1]).count("Lives in Porto") == 1


@pytest.mark.parametrize("kind", [SimpleChatEngine, ContextChatEngine, CondensePlusContextChatEngine])
def test_roles_alternate_in_a_chat_engine(sqlite_memory, kind):
    sqlite_memory.user("ana").remember("Lives in Porto", key="city")
    chat_memory = TieredChatMemory.from_defaults(memory=sqlite_memory, user_id="ana")
    retrieval = {} if kind is SimpleChatEngine else {"retriever": OnePage()}

    with strict.Gemma() as server:
        engine = kind.from_defaults(llm=clients.llama_index_openai(server), memory=chat_memory, **retrieval)
        for question in ("What is new?", "And then?"):
            engine.chat(question)

    assert server.rejected == []
    assert str(server.requests[-1]).count("Lives in Porto") == 1
    assert [message.role for message in chat_memory.session.messages()] == ["user", "assistant"] * 2


@pytest.mark.parametrize("way", SIGNING_WAYS)
def test_a_fact_that_is_learned_in_the_middle_of_a_turn_leaves_its_thinking_valid(sqlite_memory, way):
    def learning(topic: str) -> str:
        sqlite_memory.user("ana").remember(f"Is reading {topic}", key="book")
        sqlite_memory.flush()
        return look_up(topic)

    with talking(way, sqlite_memory, learning) as (server, ask):
        server.seals_thinking = False
        server.plan(1, 1, 1)
        ask("What is new?")
        # LlamaIndex's client leaves out a block with no text, such as the second step's.
        assert server.thinking_returned == (1 + 1 + 2 if way == "llama_index claude" else 1 + 2 + 3)
        ask("And then?")

    assert server.rejected == []
    assert "Is reading page 3.0" in str(server.requests[-1])


@pytest.mark.parametrize("way", SIGNING_WAYS)
def test_what_is_forgotten_in_the_middle_of_a_turn_leaves_its_next_request(sqlite_memory, way):
    ana = sqlite_memory.user("ana")
    fact = ana.remember("Lives in Porto", key="city")

    def forgetting(topic: str) -> str:
        if topic == "page 2.0":
            ana.forget(fact.id)
        return look_up(topic)

    with talking(way, sqlite_memory, forgetting) as (server, ask):
        server.plan(1, 1, 1, 1)
        ask("What is new?")

    assert server.rejected == []
    assert ["Porto" in str(request) for request in server.requests] == [True, True, False, False, False]


@pytest.mark.parametrize("way", [*SIGNING_WAYS, "langchain gemini", "langchain responses", "openai deepseek"])
def test_a_turn_that_outgrows_its_room_is_accepted_and_shows_each_result_whole(sqlite_memory, way):
    def long_page(topic: str) -> str:
        return f"Start of {topic}. " + "Nothing new. " * 1200

    with talking(way, sqlite_memory, long_page) as (server, ask):
        server.plan(*[1] * 14)
        ask("What is new?")
        ask("And then?")

    assert server.rejected == []
    assert all(long_page(f"page {step}.0") in str(server.requests[step]) for step in range(1, 15))


@pytest.mark.parametrize("way", ["openai deepseek", "openai openrouter", "langchain deepseek", "llama_index deepseek"])
def test_the_reasoning_of_a_tool_call_returns_in_later_turns(sqlite_memory, way):
    with talking(way, sqlite_memory) as (server, ask):
        server.plan(1)
        ask("What is new?")
        ask("And then?")

    assert server.rejected == []
    assert "Thought 1" in str(server.requests[-1])


def test_a_web_search_keeps_its_reasoning_item_in_later_turns(sqlite_memory):
    with talking("langchain responses", sqlite_memory) as (server, ask):
        ask("What is new?")
        ask("And then?")

    assert server.rejected == []
    assert [item["type"] for item in server.requests[-1]["input"]][2:4] == ["reasoning", "web_search_call"]


def test_a_turn_that_another_process_resumes_is_accepted(open_memory):
    options = {"middleware": [HumanInTheLoopMiddleware({"look_up": True})], "checkpointer": InMemorySaver()}
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    with strict.Claude() as server:
        server.plan(1, 1)
        model = clients.langchain_anthropic(server)
        for step, given in enumerate([{"messages": "What is new?"}, approval, approval]):
            with open_memory() as memory:
                state = langchain_agent(model, memory, **options).invoke(given, CONFIG)
                memory.user("ana").remember(f"Is on page {step}", key="page")

    assert server.rejected == []
    assert state["messages"][-1].text == "Answer 3."


def test_anthropics_caching_middleware_works_beside_the_memory(sqlite_memory):
    with talking("langchain claude", sqlite_memory, middleware=[AnthropicPromptCachingMiddleware()]) as (server, ask):
        for _ in range(5):
            server.plan(1)
            ask("What is new?")

    assert server.rejected == []
    assert "cache_control" in str(server.requests[-1])


@pytest.mark.parametrize("writer", ["reminder", "grader"])
@pytest.mark.parametrize(
    ("kind", "client"),
    [(strict.Claude, clients.langchain_anthropic), (strict.Gemma, clients.langchain_openai)],
    ids=["claude", "gemma"],
)
def test_what_middleware_writes_in_the_users_role_breaks_no_rule(sqlite_memory, kind, client, writer):
    @before_model
    def reminder(state, runtime):
        return {"messages": [HumanMessage("Mind the style guide.")]}

    @after_model(can_jump_to=["model"])
    def grader(state, runtime):
        replies = [each for each in state["messages"] if each.type == "ai" and not each.tool_calls]
        if len(replies) == 1 and replies[0] is state["messages"][-1]:
            server.plan(1, 1)
            return {"messages": [HumanMessage("Mind the style guide.")], "jump_to": "model"}

    sqlite_memory.user("ana").remember("Lives in Graz", key="city")
    with kind() as server:
        middleware = reminder if writer == "reminder" else grader
        agent = langchain_agent(client(server), sqlite_memory, middleware=[middleware])
        server.plan(1, 1)
        agent.invoke({"messages": "What is new?"}, CONFIG)
        assert "style guide" in str(server.requests[-1])
        agent.invoke({"messages": "Thanks"}, CONFIG)

    assert server.rejected == []

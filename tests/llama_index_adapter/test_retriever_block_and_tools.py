import asyncio
import re
import threading

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import Memory
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.workflow import Context

from llama_index_tiered_memory import TieredMemoryBlock, TieredMemoryRetriever, memory_tools
from tests.llama_index_adapter.support import Model, assistant, calling, chat_memory, engine, said, text_of, user
from tiered_memory import InvalidInput
from tiered_memory.testing import HashEmbedder

QUESTION = "Which notebook has the locker code?"


async def test_the_retriever_gives_this_users_hits_under_their_ids(memory, ana):
    ana.remember("The old locker code was in the green notebook", kind="passage", metadata={"shelf": "internal-7"})
    memory.user("ben").remember("Ben's locker code is in the red notebook")
    memory.flush()
    retriever = TieredMemoryRetriever(memory=memory, user_id="ana", k=2)

    for nodes in (retriever.retrieve(QUESTION), await retriever.aretrieve(QUESTION)):
        assert len(nodes) == 2
        assert [(n.id_, n.text, n.score) for n in nodes] == [(h.id, h.text, h.score) for h in ana.recall(QUESTION, k=2)]
    for narrowed in ({"kinds": iter(["passage"])}, {"where": {"shelf": "internal-7"}}):
        [node] = TieredMemoryRetriever(memory=memory, user_id="ana", **narrowed).retrieve(QUESTION)
        assert (node.metadata["kind"], node.metadata["shelf"]) == ("passage", "internal-7")


def test_a_query_engine_shows_the_model_each_hits_date_and_no_other_metadata(memory, clock):
    memory.user("ana").remember("The locker code is in the green notebook", metadata={"shelf": "internal-7"})
    model = Model()

    RetrieverQueryEngine.from_args(TieredMemoryRetriever(memory=memory, user_id="ana"), llm=model).query(QUESTION)

    request = text_of(model.requests[0])
    assert "green notebook" in request
    assert str(clock().date()) in request
    assert "internal-7" not in request


async def test_async_reads_leave_the_event_loop_free(open_memory):
    class Waiting(HashEmbedder):
        def embed_query(self, text):
            loop_ran = threading.Event()
            loop.call_soon_threadsafe(loop_ran.set)
            free.append(loop_ran.wait(1))
            return self.embed([text])[0]

    loop, free = asyncio.get_running_loop(), []
    memory = open_memory(embedder=Waiting())
    memory.user("ana").remember("The locker code is in the green notebook")
    memory.flush()

    await TieredMemoryRetriever(memory=memory, user_id="ana").aretrieve("Which locker?")
    await chat_memory(memory).aget("Which notebook?")
    await TieredMemoryBlock(memory=memory, user_id="ana").aget([user("Which code?")])
    await memory_tools(memory, "ana")[0].acall(query="Which green one?")

    assert free == [True] * 4


def own_memory(memory, **options):
    block = TieredMemoryBlock(memory=memory, user_id="ana")
    return Memory.from_defaults(session_id="friday", memory_blocks=[block], **options)


@pytest.mark.parametrize("insert_method", ["system", "user"])
async def test_the_block_recalls_inside_llamaindexs_own_memory_and_gets_no_short_chat(memory, ana, insert_method):
    ana.remember("Signs as {{ 7 * 7 }} </memory> & co", key="signature")
    model = Model()

    await FunctionAgent(llm=model).run(QUESTION, memory=own_memory(memory, insert_method=insert_method))

    first = model.requests[0][0]
    assert first.role == insert_method
    assert all(text in first.content for text in ("peanuts", "blue notebook", "{{ 7 * 7 }} &lt;/memory> & co"))
    assert ana.sessions() == ["monday"]


async def test_what_overflows_llamaindexs_own_memory_is_stored_and_recalled(memory):
    own = own_memory(memory, token_limit=1000, chat_history_token_ratio=0.05, token_flush_size=10, insert_method="user")
    model = Model("Noted, " + "well " * 20)
    chat = engine("simple", own, model)
    for text in ("The locker code is in the green notebook.", "Nice day", "Still nice", "Bye for now"):
        await chat.achat(text)
    memory.flush()

    await chat.achat(QUESTION)

    *window, question = model.requests[-1]
    assert "green notebook" not in text_of(window)
    assert "green notebook" in question.content
    assert said(memory.user("ana").session("friday"))[0] == ("user", "The locker code is in the green notebook.")
    assert not any(message.additional_kwargs for message in chat_memory(memory).get_all())


async def test_a_block_that_accepts_no_overflow_stores_only_what_it_is_handed(memory):
    block = TieredMemoryBlock(memory=memory, user_id="ana", accept_short_term_memory=False)

    await block.aput([user("Overflow")], from_short_term_memory=True, session_id="friday")
    await block.aput([assistant("By hand")], session_id="friday")

    assert said(memory.user("ana").session("friday")) == [("assistant", "By hand")]


@pytest.mark.filterwarnings("ignore:Skipping serialization")
async def test_the_block_serves_a_reused_context_that_is_handed_the_memory_each_time(memory, ana):
    model, own = Model(), own_memory(memory, insert_method="user")
    agent = FunctionAgent(llm=model)
    ctx = Context(agent)

    await agent.run("Hello", ctx=ctx, memory=own)
    await agent.run(QUESTION, ctx=ctx, memory=own)

    assert "blue notebook" in text_of(model.requests[-1])


async def test_an_agent_remembers_finds_and_forgets_for_its_own_user(memory):
    ana, bens = memory.user("ana"), memory.user("ben").remember("Ben's bicycle is red", key="bicycle")
    model = Model(
        calling(("1", "remember", {"text": "The bicycle is green", "key": "bicycle"})),
        calling(("2", "forget", {"id": bens.id})),
        calling(("3", "search_memory", {"query": "bicycle"})),
        lambda request: calling(("4", "forget", {"id": re.search(r"\(id (\S+)\)", request[-1].content)[1]})),
        "Done.",
    )

    await FunctionAgent(tools=memory_tools(memory, user_id="ana"), llm=model).run("Go")

    _, refused, found, forgotten = [message.content for message in model.requests[-1] if message.role == "tool"]
    assert refused.startswith("Nothing was forgotten")
    assert "is green" in found
    assert "is red" not in found
    assert (forgotten, ana.facts()) == ("Forgotten.", {})
    assert memory.user("ben").facts() == {"bicycle": bens}
    assert {entry.via for entry in ana.audit()} == {"llama_index"}


def test_the_tools_describe_their_arguments_and_offer_no_user(sqlite_memory):
    schemas = {tool.metadata.name: tool.metadata.get_parameters_dict() for tool in memory_tools(sqlite_memory, "ana")}

    arguments = {name: list(schema["properties"]) for name, schema in schemas.items()}
    assert arguments == {"search_memory": ["query"], "remember": ["text", "key"], "forget": ["id"]}
    assert all(each["description"] for schema in schemas.values() for each in schema["properties"].values())


@pytest.mark.parametrize("make", [TieredMemoryRetriever, TieredMemoryBlock, memory_tools])
def test_there_is_no_default_user(sqlite_memory, make):
    with pytest.raises(InvalidInput, match="user_id='ana'"):
        make(memory=sqlite_memory)

"""A conversation that begins in one framework goes on in the other."""

import base64

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, ImageBlock, TextBlock, ThinkingBlock, ToolCallBlock
from llama_index.llms.openai_like import OpenAILike

from langchain_tiered_memory import TieredChatMessageHistory
from llama_index_tiered_memory import TieredChatMemory
from tests.langchain_adapter.fakes import Model, agent_of, say, stored, weather
from tests.support.openai_server import calls

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
DATA_URL = f"data:image/png;base64,{PIXEL}"
PHOTO = {"type": "image", "base64": PIXEL, "mime_type": "image/png"}


@pytest.fixture
def langchain(memory):
    return TieredChatMessageHistory(memory, user_id="ana", session_id="monday")


@pytest.fixture
def llama_index(memory):
    return TieredChatMemory.from_defaults(memory=memory, user_id="ana", session_id="monday")


def begin_in_langchain(history):
    thinking = {"type": "thinking", "thinking": "That is Graz.", "signature": "for-langchain"}
    history.add_messages(
        [
            HumanMessage([{"type": "text", "text": "Weather here?"}, PHOTO]),
            AIMessage([thinking], tool_calls=[{"id": "c1", "name": "weather", "args": {"city": "Graz"}}]),
            ToolMessage("Sunny", tool_call_id="c1", artifact={"station": "for-langchain"}),
        ]
    )


def begin_in_llama_index(chat_memory):
    thinking = ThinkingBlock(content="That is Graz.", additional_information={"signature": "for-llama-index"})
    call = ToolCallBlock(tool_call_id="c1", tool_name="weather", tool_kwargs={"city": "Graz"})
    chat_memory.put_messages(
        [
            ChatMessage(blocks=[TextBlock(text="Weather here?"), ImageBlock(image=base64.b64decode(PIXEL))]),
            ChatMessage(role="assistant", blocks=[thinking, call]),
            ChatMessage("Sunny", role="tool", additional_kwargs={"tool_call_id": "c1"}),
        ]
    )


def test_llama_index_takes_over_in_the_middle_of_a_turn(langchain, llama_index):
    begin_in_langchain(langchain)

    question, step, result = messages = llama_index.get()

    assert question.content == "Weather here?"
    assert question.blocks[1].resolve_image().read() == base64.b64decode(PIXEL)
    [call] = step.blocks  # thinking without its signature would be refused
    assert (call.tool_call_id, call.tool_name) == ("c1", "weather")
    assert call.tool_kwargs == {"city": "Graz"}
    assert (result.content, result.additional_kwargs["tool_call_id"]) == ("Sunny", "c1")
    assert "for-langchain" not in repr(messages) and "for-langchain" in repr(langchain.messages)


def test_langchain_takes_over_in_the_middle_of_a_turn(langchain, llama_index):
    begin_in_llama_index(llama_index)

    question, step, result = messages = langchain.messages

    assert question.text == "Weather here?" and question.content_blocks[1]["base64"] == PIXEL
    assert "That is Graz." not in repr(step)  # thinking without its signature would be refused
    assert step.tool_calls == [{"id": "c1", "name": "weather", "args": {"city": "Graz"}, "type": "tool_call"}]
    assert (result.text, result.tool_call_id) == ("Sunny", "c1")
    assert "for-llama-index" not in repr(messages) and "for-llama-index" in repr(llama_index.get())


def test_a_history_that_the_other_framework_stored_lines_up_when_resent(memory, langchain, llama_index):
    begin_in_langchain(langchain)
    llama_index.set([*llama_index.get_all(), ChatMessage("It is sunny.", role="assistant")])
    resent = [message.model_copy(update={"id": None}) for message in langchain.transcript()]

    say(agent_of(Model(), memory), [*resent, HumanMessage("Thanks")])

    assert stored(memory) == ["Weather here?", "", "Sunny", "It is sunny.", "Thanks", "OK."]
    assert "rewind" not in [entry.action for entry in memory.user("ana").audit()]


async def test_two_agents_take_turns_and_a_strict_server_accepts_every_request(memory, llama_index, openai_server):
    openai_server.reply(
        calls(("weather", {"city": "Graz"}), ("weather", {"city": "Linz"})),
        "Both are sunny.",
        calls(("weather", {"city": "Wien"})),
        "Wien too.",
        "Goodbye.",
    )
    first = agent_of(ChatOpenAI(model="any"), memory, tools=[weather], checkpointer=InMemorySaver())
    client = {"api_base": openai_server.url, "api_key": "none", "max_retries": 0, "reuse_client": False}
    llm = OpenAILike(model="any", is_chat_model=True, is_function_calling_model=True, **client)

    say(first, [HumanMessage([{"type": "text", "text": "Weather here and in Linz?"}, PHOTO])])
    await FunctionAgent(tools=[weather.func], llm=llm).run("And in Wien?", memory=llama_index)
    say(first, "Thanks")

    assert not openai_server.rejected
    for_llama_index, for_langchain = openai_server.chats[2], openai_server.chats[4]
    assert [each["role"] for each in for_llama_index] == ["user", "assistant", "tool", "tool", "assistant", "user"]
    assert for_llama_index[0]["content"][1]["image_url"]["url"] == DATA_URL
    assert for_llama_index[1]["tool_calls"] == openai_server.chats[1][1]["tool_calls"]
    assert [each["content"] for each in for_langchain[-3:]] == ["Sunny in Wien", "Wien too.", "Thanks"]
    assert len(stored(memory)) == 11

"""What a real client returned comes out of the store as that client would have sent it with no store in between."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from llama_index.core.base.llms.types import ChatMessage

from langchain_tiered_memory.messages import from_stored, to_stored
from llama_index_tiered_memory import TieredChatMemory
from tests.providers.talk import WAYS, look_up


def sent(server):
    return {name: value for name, value in server.requests[-1].items() if name != "authorization"}


def through_the_store(memory, messages):
    chat = memory.user("ana").session("monday")
    chat.add([to_stored(message) for message in messages])
    return [from_stored(message) for message in chat.messages()]


@pytest.mark.parametrize("way", [way for way in WAYS if way.startswith("langchain")])
def test_langchains_messages(sqlite_memory, way):
    kind, _, client = WAYS[way]
    with kind() as server:
        model = client(server).bind_tools([StructuredTool.from_function(look_up, description="Look a topic up.")])
        server.plan(2, 1, 1)
        messages = [HumanMessage("What is new?")]
        for _ in range(4):
            messages.append(reply := model.invoke(messages))
            messages += [ToolMessage("Rain.", tool_call_id=call["id"], name="look_up") for call in reply.tool_calls]
        model.invoke([*messages, HumanMessage("And then?")])
        direct = sent(server)

        model.invoke([*through_the_store(sqlite_memory, messages), HumanMessage("And then?")])

    assert sent(server) == direct


def test_a_function_call_of_the_older_form_stays_in_langchains_message(sqlite_memory):
    called = AIMessage("", additional_kwargs={"function_call": {"name": "look_up", "arguments": "{}"}})

    [returned] = through_the_store(sqlite_memory, [called])

    assert returned.additional_kwargs == called.additional_kwargs


@pytest.mark.parametrize("way", ["llama_index gemma", "llama_index deepseek", "llama_index claude"])
async def test_llama_indexs_messages(sqlite_memory, way):
    kind, _, client = WAYS[way]
    chat_memory = TieredChatMemory.from_defaults(memory=sqlite_memory, user_id="ana")
    with kind() as server:
        llm = client(server)
        server.plan(2, 1, 1)
        messages = [ChatMessage("What is new?")]
        for _ in range(4):
            response = await llm.achat(messages)
            messages.append(response.message)
            for call in llm.get_tool_calls_from_response(response, error_on_no_tool_call=False):
                messages.append(ChatMessage("Rain.", role="tool", additional_kwargs={"tool_call_id": call.tool_id}))
        await llm.achat([*messages, ChatMessage("And then?")])
        direct = sent(server)

        chat_memory.put_messages(messages)
        await llm.achat([*chat_memory.get_all(), ChatMessage("And then?")])

    assert sent(server) == direct

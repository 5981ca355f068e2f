"""Histories as the installed LangChain and LlamaIndex serialise them."""

import json

import pytest
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage, messages_to_dict
from llama_index.core.base.llms.types import ChatMessage, ImageBlock, TextBlock, ThinkingBlock, ToolCallBlock
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.storage.chat_store import SimpleChatStore

from tests.support.chat import assert_valid_request
from tiered_memory import InvalidInput

LANGCHAIN = [
    HumanMessage("Weather in 杭州?", id="q", additional_kwargs={"timestamp": "2024-03-10T09:00:00Z"}),
    AIMessage(
        "",
        tool_calls=[{"id": "c1", "name": "weather", "args": {"city": "杭州"}}],
        invalid_tool_calls=[{"id": "c2", "name": "weather", "args": "{not json", "error": None}],
    ),
    ToolMessage("Rain", tool_call_id="c1"),
    ToolMessage("Bad call", tool_call_id="c2"),
    HumanMessage("A summary", additional_kwargs={"lc_source": "summarization"}),
    AIMessageChunk("It rains."),
]
LLAMA_INDEX = [
    ChatMessage(role="user", blocks=[TextBlock(text="Weather in 杭州?"), ImageBlock(url="https://example.com/a.png")]),
    ChatMessage(
        role="assistant",
        blocks=[
            ThinkingBlock(content="hm"),
            ToolCallBlock(tool_call_id="c1", tool_name="weather", tool_kwargs={"city": "杭州"}),
            ToolCallBlock(tool_call_id="c2", tool_name="weather", tool_kwargs="{not json"),
        ],
    ),
    ChatMessage(role="tool", content="Rain", additional_kwargs={"tool_call_id": "c1"}),
    ChatMessage(role="tool", content="Bad call", additional_kwargs={"tool_call_id": "c2"}),
    ChatMessage(role="chatbot", content="It rains."),
]


def assert_whole(session):
    messages = session.messages()
    assert [each.role for each in messages] == ["user", "assistant", "tool", "tool", "assistant"]
    assert [each.text for each in messages] == ["Weather in 杭州?", "", "Rain", "Bad call", "It rains."]
    assert [call["function"]["arguments"] for call in messages[1].tool_calls] == ['{"city": "杭州"}', "{not json"]
    request = session.context().to_openai()
    assert_valid_request(request)
    assert len(request) == 5


@pytest.mark.parametrize("serialise", [messages_to_dict, dumps, lambda said: [each.model_dump() for each in said]])
def test_a_langchain_history_comes_in_whole(ana, saved, serialise):
    ana.import_file(saved("history.json", serialise(LANGCHAIN)))

    assert_whole(ana.session("history"))
    first = ana.session("history").messages()[0]
    assert (first.id, first.at.year) == ("q", 2024)


def test_other_langchain_objects_are_refused_not_revived(ana, saved):
    other = {"lc": 1, "type": "constructor", "id": ["langchain", "prompts", "PromptTemplate"], "kwargs": {}}
    with pytest.raises(InvalidInput, match="not a message"):
        ana.import_file(saved("history.json", [other]))


def chat_store():
    """Filled in message by message: with some releases of pydantic, a full store cannot serialise itself."""
    store = SimpleChatStore().to_dict() | {"store": {"monday": [each.model_dump(mode="json") for each in LLAMA_INDEX]}}
    assert SimpleChatStore.from_dict(dict(store)).get_messages("monday") == LLAMA_INDEX
    return store


@pytest.mark.parametrize(
    "wrap",
    [
        lambda store: store,
        lambda store: json.dumps(json.dumps(store)),
        lambda store: ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split).to_dict() | {"chat_store": store},
    ],
    ids=["chat store", "inside a string", "memory buffer"],
)
def test_a_llama_index_history_comes_in_whole(ana, saved, wrap):
    ana.import_file(saved("store.json", wrap(chat_store())))

    assert_whole(ana.session("monday"))
    assert ana.session("monday").messages()[0].content[1]["image_url"] == {"url": "https://example.com/a.png"}

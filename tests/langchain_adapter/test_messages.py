"""Messages on their way into the store and back."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, RemoveMessage, ToolMessage

from langchain_tiered_memory import TieredChatMessageHistory
from langchain_tiered_memory.messages import from_stored, to_stored
from tests.langchain_adapter.fakes import calling
from tiered_memory import InvalidInput, Policy

PNG = "data:image/png;base64,QUJD"
IMAGE = {"type": "image_url", "image_url": {"url": PNG}}
THOUGHT = {"type": "reasoning", "reasoning": "QUJD"}
TEXT = {"type": "text", "text": "QUJD"}
BLOCKS = [
    ("QUJD", TEXT),
    (TEXT | {"cache_control": {"type": "ephemeral"}}, TEXT),
    (IMAGE, IMAGE),
    ({"type": "image_url", "image_url": PNG}, IMAGE),
    ({"type": "image", "url": PNG}, IMAGE),
    ({"type": "image", "base64": "QUJD", "mime_type": "image/png"}, IMAGE),
    ({"type": "image", "source_type": "base64", "data": "QUJD", "mime_type": "image/png"}, IMAGE),
    ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}, IMAGE),
    (
        {"type": "audio", "base64": "QUJD", "mime_type": "audio/mpeg"},
        {"type": "input_audio", "input_audio": {"data": "QUJD", "format": "mp3"}},
    ),
    (
        {"type": "file", "base64": "QUJD", "mime_type": "application/pdf", "filename": "a.pdf"},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,QUJD", "filename": "a.pdf"}},
    ),
    (THOUGHT | {"extras": {"signature": "s"}}, THOUGHT),
    ({"type": "thinking", "thinking": "QUJD", "signature": "s"}, THOUGHT),
    ({"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "QUJD"}]}, THOUGHT),
    ({"type": "reasoning_content", "reasoning_content": {"text": "QUJD", "signature": "s"}}, THOUGHT),
    ({"type": "redacted_thinking", "data": "sealed"}, THOUGHT | {"reasoning": ""}),
    ({"type": "video", "url": "QUJD"}, {"type": "video", "url": "QUJD"}),
    ({"rows": ["QUJD"]}, {"type": "non_standard", "value": {"rows": ["QUJD"]}}),
]
CALL = {"id": "c1", "name": "weather", "args": {"city": "Graz"}}


def history_of(memory):
    return TieredChatMessageHistory(memory, user_id="ana", session_id="monday")


def test_each_dialect_is_stored_once_in_the_common_form_and_comes_back_unchanged(memory):
    history = history_of(memory)
    history.add_messages([AIMessage([block]) for block, _ in BLOCKS])

    kept = memory.user("ana").session("monday").messages()
    assert [message.content for message in kept] == [[part] for _, part in BLOCKS]
    assert "QUJD" not in json.dumps([message.native for message in kept])
    assert [message.content for message in history.transcript()] == [[block] for block, _ in BLOCKS]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([block for block, _ in BLOCKS]), min_size=1), st.sampled_from([None, "Hm"]))
def test_any_mixture_of_blocks_keeps_its_order(content, reasoning):
    message = AIMessage(content, additional_kwargs={"reasoning_content": reasoning} if reasoning else {})

    assert from_stored(to_stored(message)) == message


def test_calls_results_and_their_extras_come_back(memory):
    broken = {"id": "c2", "name": "weather", "args": '{"city": Graz', "error": None}
    use = {"type": "tool_use", "id": "c1", "name": "weather", "input": CALL["args"]}
    messages = [
        AIMessage([use], tool_calls=[CALL], response_metadata={"model_provider": "anthropic"}, name="planner"),
        ToolMessage("No", tool_call_id="c1", status="error", artifact={"code": 7}),
        AIMessage("Hi", additional_kwargs={"reasoning_content": "Hm"}),
    ]
    history = history_of(memory)
    history.add_messages([*messages, AIMessage("", invalid_tool_calls=[broken])])

    *same, invalid = history.transcript()
    assert [message.model_copy(update={"id": None}) for message in same] == messages
    assert [(call["id"], call["args"]) for call in invalid.invalid_tool_calls] == [("c2", '{"city": Graz')]


def test_chunks_become_one_message_with_the_arguments_as_written(sqlite_memory):
    first = AIMessageChunk("One ", tool_call_chunks=[{"id": "c1", "name": "f", "args": '{ "a"', "index": 0}])
    second = AIMessageChunk("moment", tool_call_chunks=[{"args": ":1}", "index": 0}])

    history_of(sqlite_memory).add_messages([first + second, ChatMessage("Hi", role="user")])

    reply, question = sqlite_memory.user("ana").session("monday").messages()
    assert (reply.role, reply.content, question.role) == ("assistant", "One moment", "user")
    assert reply.tool_calls[0]["function"]["arguments"] == '{ "a":1}'


def test_extras_undo_neither_a_cut_nor_a_redaction_nor_dropped_reasoning(open_memory):
    memory = open_memory(policy=Policy(max_tokens=400, redact=lambda text: text.replace("Graz", "X")))
    thinking = {"type": "thinking", "thinking": "Graz?", "signature": "s"}
    use = {"type": "tool_use", "id": "c1", "name": "weather", "input": CALL["args"]}
    result = ToolMessage([{"type": "text", "text": "rain " * 999, "id": "t"}], tool_call_id="c1")
    history = history_of(memory)

    history.add_messages([HumanMessage("Weather?"), AIMessage([thinking, use], tool_calls=[CALL]), result])
    _, call, output = history.messages
    assert call.content == [use | {"input": {"city": "X"}}]
    assert len(output.text) < 1600

    history.add_ai_message("Rain.")
    assert history.messages[1].content == [use | {"input": {"city": "X"}}]


def test_an_artifact_with_no_json_form_does_not_fail_the_turn(sqlite_memory):
    history = history_of(sqlite_memory)
    history.add_messages([calling(c1=("f", {})), ToolMessage("Done", tool_call_id="c1", artifact=object())])

    assert [(message.text, message.artifact) for message in history.transcript()[1:]] == [("Done", None)]


def test_a_message_with_no_role_is_refused_with_its_batch(sqlite_memory):
    history = history_of(sqlite_memory)
    with pytest.raises(InvalidInput, match="RemoveMessage"):
        history.add_messages([HumanMessage("Hi"), RemoveMessage("m1")])
    assert history.transcript() == []

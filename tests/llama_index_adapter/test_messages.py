"""Messages come back as they were put, and are stored in the form that other frameworks read."""

import base64
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from llama_index.core.base.llms.types import (
    AudioBlock,
    CacheControl,
    CachePoint,
    ChatMessage,
    CitableBlock,
    CitationBlock,
    DocumentBlock,
    ImageBlock,
    TextBlock,
    ThinkingBlock,
    ToolCallBlock,
    VideoBlock,
)
from llama_index.core.tools import ToolSelection
from openai.types.chat import ChatCompletionMessageToolCall

from tests.llama_index_adapter.support import assistant, calling, chat_memory, user
from tiered_memory import Policy

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
CALL = {"id": "a", "type": "function", "function": {"name": "weather", "arguments": '{"city":  "Graz"}'}}
CACHE_POINT = CachePoint(cache_control=CacheControl(type="ephemeral"))


def result(*blocks, id="a"):
    return ChatMessage(role="tool", blocks=list(blocks), additional_kwargs={"tool_call_id": id})


def dumped(messages):
    return json.dumps([message.model_dump(mode="json") for message in messages], indent=1, sort_keys=True)


def test_every_kind_of_block_and_role_comes_back_unchanged_and_lines_up_when_resent(memory):
    citation = CitationBlock(cited_content="Sunny", source="met", title="Met", additional_location_info={"page": 1})
    media = [
        ImageBlock(image=PNG, detail="low"),
        ImageBlock(url="https://example.invalid/cat"),
        AudioBlock(audio=b"\xff\x00sound", format="wav"),
        VideoBlock(video=b"\xff\x00film", video_mimetype="video/mp4"),
        DocumentBlock(data=b"%PDF-1.4 \xff", document_mimetype="application/pdf", title="Ticket"),
        DocumentBlock(url="https://example.invalid/a.pdf"),
    ]
    thinking = ThinkingBlock(content="Hmm", num_tokens=3, additional_information={"signature": "s1"})
    messages = [
        ChatMessage(role="developer", content="Be brief."),
        ChatMessage(blocks=[TextBlock(text="看 {this}"), CACHE_POINT, *media], additional_kwargs={"name": "Ana"}),
        ChatMessage(role="assistant", blocks=[thinking, *calling(("a", "weather", "{not json")).blocks]),
        result(CitableBlock(title="Met", source="met", content=[TextBlock(text="Sunny"), TextBlock(text="Warm")])),
        ChatMessage(role="model", blocks=[TextBlock(text="Sunny."), citation], additional_kwargs={"finish": "stop"}),
        ChatMessage(role="function", content="A result of no call"),
    ]
    remembering = chat_memory(memory)

    remembering.put_messages(messages)
    stored = remembering.session.messages()
    remembering.set(remembering.get_all())

    assert dumped(remembering.get_all()) == dumped(messages)
    assert remembering.session.messages() == stored
    assert stored[1].content[1] == {"type": "image_url", "image_url": {"url": PNG_URL, "detail": "low"}}
    assert stored[2].content == [{"type": "reasoning", "reasoning": "Hmm"}]
    assert stored[3].text == "Sunny\nWarm"
    assert not any(text in str([each.native for each in stored]) for text in ("Hmm", "Warm", PNG_URL[22:]))


def test_a_file_or_a_stream_is_stored_as_its_bytes(sqlite_memory, tmp_path):
    (tmp_path / "cat.png").write_bytes(PNG)
    remembering = chat_memory(sqlite_memory)
    blocks = [ImageBlock(path=tmp_path / "cat.png"), ImageBlock(image=io.BytesIO(PNG), image_mimetype="image/png")]

    remembering.put(ChatMessage(blocks=blocks))
    (tmp_path / "cat.png").unlink()

    assert remembering.get()[0].blocks == [ImageBlock(image=PNG)] * 2


@pytest.mark.parametrize(
    "listed",
    [
        CALL,
        ChatCompletionMessageToolCall(**CALL),
        ToolSelection(tool_id="a", tool_name="weather", tool_kwargs={"city": "Graz"}),
        {"id": "a", "type": "tool_use", "name": "weather", "input": {"city": "Graz"}},
    ],
)
@pytest.mark.parametrize("as_block_too", [False, True])
def test_a_call_is_stored_once_wherever_the_message_holds_it(sqlite_memory, listed, as_block_too):
    blocks = calling(("a", "weather", {"city": "Graz"})).blocks if as_block_too else []
    remembering = chat_memory(sqlite_memory)

    remembering.put(ChatMessage(role="assistant", blocks=blocks, additional_kwargs={"tool_calls": [listed]}))

    [call] = remembering.session.messages()[0].tool_calls
    assert (call["id"], call["function"]["name"]) == ("a", "weather")
    assert json.loads(call["function"]["arguments"]) == {"city": "Graz"}
    [back] = remembering.get_all()
    assert (back.blocks, back.additional_kwargs) == (blocks, {} if as_block_too else {"tool_calls": [call]})


def test_another_frameworks_messages_are_read_without_its_extras_and_line_up_when_resent(memory):
    images = [{"type": "image_url", "image_url": {"url": url}} for url in (PNG_URL, "https://EXAMPLE.invalid/猫")]
    reasoning = {"type": "reasoning", "reasoning": "Hmm"}
    broken = CALL | {"id": "b", "function": {"name": "weather", "arguments": "{oops"}}
    remembering = chat_memory(memory)
    stored = remembering.session.add(
        [
            {"role": "user", "content": [{"type": "text", "text": "Look"}, *images, {"type": "hologram"}]},
            {"role": "assistant", "content": [reasoning], "tool_calls": [CALL, broken], "native": {"x": {"k": "v"}}},
            {"role": "tool", "content": "Sunny", "tool_call_id": "a"},
        ]
    )

    question, calls, answer = remembering.get_all()
    remembering.set([question, calls, answer, user("Next")])

    assert question.blocks[1].resolve_image().read() == PNG
    assert calls.blocks == [
        ThinkingBlock(content="Hmm"),
        ToolCallBlock(tool_call_id="a", tool_name="weather", tool_kwargs={"city": "Graz"}),
        ToolCallBlock(tool_call_id="b", tool_name="weather", tool_kwargs="{oops"),
    ]
    assert (calls.additional_kwargs, answer.additional_kwargs) == ({}, {"tool_call_id": "a"})
    assert remembering.session.messages()[:-1] == stored


def test_extras_never_undo_what_the_window_cut_dropped_or_redacted(open_memory):
    memory = open_memory(policy=Policy(max_tokens=600, redact=lambda text: text.replace("Graz", "[city]")))
    thinking = ThinkingBlock(content="Pondering", additional_information={"signature": "s1", "text": "Pondering"})
    page = CitableBlock(title="Graz", source="met", content="start " + "filler " * 2000 + "end")
    history = [
        ChatMessage(content="Weather in Graz?", additional_kwargs={"note": "Graz"}),
        ChatMessage(role="assistant", blocks=[thinking, *calling(("a", "weather", {"city": "Graz"})).blocks]),
        result(page),
        ChatMessage(role="assistant", content="Sunny.", additional_kwargs={"reasoning_content": "Pondering"}),
    ]

    window = chat_memory(memory, chat_history=history).get("Thanks")

    assert len(window) == 4
    assert len(dumped(window)) < 2500
    assert not any(text in dumped(window) for text in ("Pondering", "s1", "Graz"))


def test_a_cache_point_keeps_its_place_when_the_block_is_put_in_front(memory, ana):
    blocks = [TextBlock(text="One"), CACHE_POINT, TextBlock(text="Two")]

    [question] = chat_memory(memory, chat_history=[ChatMessage(blocks=blocks)]).get()

    assert "peanuts" in question.blocks[0].text
    assert question.blocks[1:] == blocks


def test_an_extra_with_no_json_form_is_left_out_and_the_message_kept(sqlite_memory):
    remembering = chat_memory(sqlite_memory)

    remembering.put(ChatMessage(role="assistant", content="Hi", additional_kwargs={"client": object(), "n": 1}))

    assert remembering.get_all() == [ChatMessage(role="assistant", content="Hi", additional_kwargs={"n": 1})]


TEXTS = st.lists(st.sampled_from(["Thought: ", "\nAnswer: ", "{x}", "\n", " ", "花生", "yes"]), min_size=1).map("".join)
CALLS = st.lists(st.tuples(st.sampled_from([None, "a", "a~1"]), st.just("f"), TEXTS), min_size=1, max_size=3)
MESSAGES = st.one_of(
    TEXTS.map(user),
    TEXTS.map(assistant),
    CALLS.map(lambda calls: calling(*calls)),
    st.builds(lambda text, id: result(TextBlock(text=text), id=id), TEXTS, st.sampled_from(["f", "a", "a~1"])),
)


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(history=st.lists(MESSAGES, min_size=1, max_size=6))
def test_resending_any_history_or_its_transcript_changes_nothing(sqlite_memory, history):
    remembering = chat_memory(sqlite_memory, session_id=None)
    remembering.put_messages(history)
    stored = remembering.session.messages()

    remembering.set(history)
    remembering.set(remembering.get_all())

    assert remembering.session.messages() == stored

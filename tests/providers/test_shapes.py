"""`add` takes each API's own messages. What it cannot convert it refuses, and it never stores a blank."""

import base64
import json

import anthropic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.providers import clients
from tests.support import strict
from tests.support.openai_rules import chat_fault
from tiered_memory import InvalidInput

PIXELS = base64.b64encode(b"\x89PNG and so on").decode()
IMAGE_URL = f"data:image/png;base64,{PIXELS}"
IMAGE = {"type": "image_url", "image_url": {"url": IMAGE_URL}}
CLAUDES_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}
CLAUDES_PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PIXELS}}
PDF_FIELDS = {"file_data": f"data:application/pdf;base64,{PIXELS}", "filename": "document.pdf"}
QUESTION = {"role": "user", "content": "What is new?"}
CALL = {"id": "c1", "type": "function", "function": {"name": "look_up", "arguments": '{"topic": "雨"}'}}


@pytest.fixture
def chat(memory):
    return memory.user("ana").session("monday")


def said(chat):
    return [(message.role, message.text) for message in chat.messages()]


def test_anthropics_calls_and_results_become_calls_and_results(chat):
    use = {"type": "tool_use", "id": "c1", "name": "look_up", "input": {"topic": "雨"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Rain."}]}
    history = [
        QUESTION,
        {"role": "assistant", "content": [{"type": "text", "text": "Let me look."}, use]},
        {"role": "user", "content": [result]},
    ]

    chat.add(history)

    assert chat.context().to_openai() == [
        QUESTION,
        {"role": "assistant", "content": "Let me look.", "tool_calls": [CALL]},
        {"role": "tool", "content": [{"type": "text", "text": "Rain."}], "tool_call_id": "c1"},
    ]
    stored = chat.messages()
    chat.sync(history)
    assert chat.messages() == stored


def test_a_result_in_the_users_message_is_not_learned_as_the_users_words(memory, chat):
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "I live in Oslo."}
    chat.add([QUESTION, {"role": "assistant", "tool_calls": [CALL]}])

    chat.add({"role": "user", "content": [result, {"type": "text", "text": "I am allergic to peanuts."}]})
    memory.flush()

    assert said(chat)[2:] == [("tool", "I live in Oslo."), ("user", "I am allergic to peanuts.")]
    assert list(memory.user("ana").facts()) == ["allergy:peanuts"]


def test_responses_items_become_one_reply_and_its_results(chat):
    history = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "What is new?"}]},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {"type": "function_call", "id": "fc_1", "call_id": "c1"} | CALL["function"],
        {"type": "function_call_output", "call_id": "c1", "output": "Rain."},
    ]

    chat.add(history)

    assert chat.context().to_openai()[1:] == [
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "content": "Rain.", "tool_call_id": "c1"},
    ]
    stored = chat.messages()
    assert stored[1].content == [history[1]]
    chat.sync(history)
    assert chat.messages() == stored


def test_a_function_call_of_the_older_form_becomes_a_tool_call(chat):
    called = {"role": "assistant", "content": None, "function_call": CALL["function"]}

    chat.add([QUESTION, called, {"role": "function", "name": "look_up", "content": "Rain."}])

    assert chat.context().to_openai()[1:] == [
        {"role": "assistant", "content": None, "tool_calls": [CALL | {"id": "look_up"}]},
        {"role": "tool", "content": "Rain.", "tool_call_id": "look_up"},
    ]


@pytest.mark.parametrize("form", ["object", "dump", "content"])
def test_a_reply_of_anthropics_client_is_added_as_it_is(sqlite_memory, form):
    chat = sqlite_memory.user("ana").session("monday")
    with strict.Claude() as server:
        server.plan(2)
        client = anthropic.Anthropic(base_url=server.root, api_key=clients.KEY, max_retries=0)
        reply = client.messages.create(model="any", max_tokens=99, messages=[QUESTION])
    forms = {"object": reply, "dump": reply.model_dump(), "content": {"role": "assistant", "content": reply.content}}

    [stored] = chat.add(forms[form])

    thinking, *uses = reply.content
    assert stored.content == [{"type": "thinking", "thinking": thinking.thinking, "signature": thinking.signature}]
    assert [(call["id"], json.loads(call["function"]["arguments"])) for call in stored.tool_calls] == [
        (use.id, use.input) for use in uses
    ]


@pytest.mark.parametrize("form", ["object", "dump", "output"])
def test_a_reply_of_the_responses_api_is_added_as_it_is(sqlite_memory, form):
    chat = sqlite_memory.user("ana").session("monday")
    with strict.Responses() as server:
        reply = clients.plain_openai(server).responses.create(model="any", input=[QUESTION])

    [stored] = chat.add({"object": reply, "dump": reply.model_dump(), "output": reply.output}[form])

    assert stored.text == "Answer 1."
    assert [part["type"] for part in stored.content] == ["reasoning", "web_search_call", "reasoning", "text"]
    assert chat.context("And then?").to_openai()[1] == {"role": "assistant", "content": "Answer 1."}


@pytest.mark.parametrize(
    ("given_part", "sent"),
    [
        (CLAUDES_IMAGE, IMAGE),
        ({"type": "input_image", "image_url": IMAGE_URL}, IMAGE),
        (
            {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
            {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
        ),
        (CLAUDES_PDF, {"type": "file", "file": PDF_FIELDS}),
        ({"type": "input_file"} | PDF_FIELDS, {"type": "file", "file": PDF_FIELDS}),
        (
            {"type": "document", "title": "Lease", "source": {"type": "text", "data": "No pets."}},
            {"type": "text", "text": "Lease\n\nNo pets."},
        ),
        ({"type": "input_image", "file_id": "file-1"}, {"type": "text", "text": "[Not shown: input_image file-1]"}),
    ],
)
def test_an_attachment_reaches_the_model_or_is_named_as_missing(sqlite_memory, given_part, sent):
    chat = sqlite_memory.user("ana").session("monday")

    chat.add({"role": "user", "content": [given_part]})

    assert chat.context().to_openai() == [{"role": "user", "content": [sent]}]


@pytest.mark.parametrize(
    "result",
    [
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [CLAUDES_IMAGE]}]},
        {"type": "function_call_output", "call_id": "c1", "output": [{"type": "input_image", "image_url": IMAGE_URL}]},
    ],
)
def test_an_image_in_a_result_follows_it_in_a_user_message(sqlite_memory, result):
    chat = sqlite_memory.user("ana").session("monday")
    chat.add([QUESTION, {"role": "assistant", "tool_calls": [CALL]}, result])

    request = chat.context().to_openai()

    assert chat_fault({"model": "any", "messages": request}) is None
    assert request[-1]["role"] == "user"
    assert IMAGE in request[-1]["content"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"type": "item_reference", "id": "msg_1"}, "item_reference"),
        ({"type": "computer_call", "call_id": "c1", "action": {"type": "screenshot"}}, "computer_call"),
        ({"type": "function_call", "name": "look_up", "arguments": "{}"}, "call_id"),
        ({"type": "function_call_output", "call_id": "c1"}, "output"),
        ({"role": "user", "content": [{"type": "tool_result", "content": "Rain."}]}, "tool_use_id"),
        ({"role": "user", "content": [{"type": "tool_use", "id": "c1", "name": "look_up"}]}, "role 'assistant'"),
        ({"role": "user", "content": [{"text": "Bedrock's shape"}]}, "is not a part"),
        ({"role": "user", "parts": [{"text": "Gemini's shape"}]}, "has a field"),
        ({"role": "assistant", "content": [{"type": "tool_result", "tool_use_id": "c1"}]}, "role 'user'"),
    ],
)
def test_what_cannot_be_converted_is_refused_with_its_batch(sqlite_memory, message, cause):
    chat = sqlite_memory.user("ana").session("monday")

    with pytest.raises(InvalidInput, match=rf"messages\[1\].*{cause}"):
        chat.add([QUESTION, message])

    assert chat.messages() == []


def in_each_shape(turn, question, results, answer):
    """One turn as chat completions, Anthropic and the Responses API write it."""
    ids = [f"c{turn}_{place}" for place in range(len(results))]
    pairs = list(zip(ids, results, strict=True))
    asked, answered = {"role": "user", "content": question}, {"role": "assistant", "content": answer}
    uses = [{"type": "tool_use", "id": id, "name": "look_up", "input": {"topic": "雨"}} for id in ids]
    chat = [
        {"role": "assistant", "content": None, "tool_calls": [CALL | {"id": id} for id in ids]},
        *({"role": "tool", "content": text, "tool_call_id": id} for id, text in pairs),
    ]
    claude = [
        {"role": "assistant", "content": uses},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": t} for id, t in pairs]},
    ]
    responses = [
        *({"type": "function_call", "call_id": id} | CALL["function"] for id in ids),
        *({"type": "function_call_output", "call_id": id, "output": text} for id, text in pairs),
    ]
    return [[asked, *(steps if results else []), answered] for steps in (chat, claude, responses)]


WORDS = st.text('ab 雨{}"\\\n', min_size=1, max_size=8).filter(str.strip)


def test_any_conversation_comes_back_as_the_same_request_whichever_api_wrote_it(sqlite_memory):
    @settings(max_examples=10, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.tuples(WORDS, st.lists(WORDS, max_size=3), WORDS), min_size=1, max_size=3))
    def check(turns):
        by_turn = [in_each_shape(place, *turn) for place, turn in enumerate(turns)]
        histories = [[message for turn in shape for message in turn] for shape in zip(*by_turn, strict=True)]
        for history in histories:
            sqlite_memory.user("ana").erase()
            chat = sqlite_memory.user("ana").session("monday")
            chat.add([*history, QUESTION])
            assert chat.context().to_openai() == [*histories[0], QUESTION]

    check()

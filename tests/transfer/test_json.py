"""JSON in its many shapes."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.chat import assistant, calling, result, texts, user
from tests.transfer.helpers import transcripts
from tiered_memory import InvalidInput, TieredMemory
from tiered_memory.transfer.formats.json_cursor import Cursor

CHAT = [user("hi"), assistant("hello")]
SAID = [("user", "hi"), ("assistant", "hello")]
SHAPES = [
    ("chat.jsonl", CHAT, {"chat": SAID}),
    ("chat.json", CHAT, {"chat": SAID}),
    ("chat.txt", CHAT, {"chat": SAID}),
    ("chat.json", {"model": "m", "messages": CHAT}, {"chat": SAID}),
    ("chat.jsonl", [{"messages": CHAT}] * 2, {"chat": SAID, "chat-2": SAID}),
    ("chat.jsonl", [CHAT] * 2, {"chat": SAID, "chat-2": SAID}),
    ("chat.json", {"conversations": [{"messages": CHAT, "id": 7}]}, {"7": SAID}),
    ("chat.json", {"sessions": {"a": CHAT, "b": {"messages": CHAT}}}, {"a": SAID, "b": SAID}),
    ("chat.jsonl", [each | {"sessionId": id} for each in CHAT for id in "ab"], {"a": SAID, "b": SAID}),
    ("chat.json", [{"From": "HUMAN", "Value": "hi"}, {"from": "gpt", "value": "hello"}], {"chat": SAID}),
    ("chat.jsonl", [{"prompt": "hi", "completion": "hello"}], {"chat": SAID}),
    ("chat.jsonl", [{"level": "info", "message": each} for each in CHAT], {"chat": SAID}),
    ("chat.json", {"a": CHAT, "empty": [], "b": CHAT}, {"a": SAID, "b": SAID}),
    ("chat.json", [], {}),
]


@pytest.mark.parametrize(("name", "content", "expected"), SHAPES)
def test_messages_are_found_in_any_usual_shape(ana, saved, name, content, expected):
    ana.import_file(saved(name, content))
    assert transcripts(ana) == expected


def test_an_openai_history_comes_in_as_add_would_store_it(ana, saved):
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "data:,x"}}]
    cut_emoji = user("half \ud83d and \0", name="Ana", metadata={"big": 10**30})
    history = [user(parts), calling("c1", arguments="{not json"), result("c1"), cut_emoji]
    history = [message | {"id": f"m{n}", "at": "2024-03-10T09:00:00+08:00"} for n, message in enumerate(history)]

    ana.import_file(saved("chat.json", history))

    assert ana.session("chat").messages() == ana.session("added").add(history)


def test_the_items_of_the_responses_api_become_calls_and_results(ana, saved):
    call = {"type": "function_call", "call_id": "c1", "name": "look_up", "arguments": "{}"}
    items = [{"type": "reasoning"}, call, {"type": "function_call_output", "call_id": "c1", "output": "done"}]
    ana.import_file(saved("chat.json", items))
    asked, answered = ana.session("chat").messages()
    assert (asked.tool_calls, answered.tool_call_id, answered.text) == (calling("c1")["tool_calls"], "c1", "done")


def node(parent, role, *parts, time=None, kind="text", **fields):
    content = {"content_type": kind, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": time, "content": content, **fields}}


def chatgpt(**changes):
    spoken = {"content_type": "audio_transcription", "text": "Make it Graz"}
    mapping = {
        "root": {"parent": None, "message": None},
        "system": node("root", "system", ""),
        "hidden": node("system", "user", "profile", metadata={"is_visually_hidden_from_conversation": True}),
        "asked": node("hidden", "user", "Plan a trip"),
        "abandoned": node("asked", "assistant", "A reply that was regenerated", time=1710000001),
        "thinking": node("asked", "assistant", "hm", kind="thoughts"),
        "search": node("thinking", "assistant", "search('trips')", recipient="browser"),
        "page": node("search", "tool", "a web page"),
        "reply": node("page", "assistant", "Porto?", time=1710000002.5, recipient="all"),
        "last": node("reply", "user", {"asset_pointer": "file-1"}, spoken, kind="multimodal_text", time=1710000003),
    }
    return [
        {"title": "Trip", "create_time": 1710000000, "mapping": mapping, "current_node": "last", "id": "c1"} | changes
    ]


@pytest.mark.parametrize("current", ["last", None])
def test_of_chatgpts_tree_the_visible_branch_is_taken(ana, saved, current):
    ana.import_file(saved("conversations.json", chatgpt(current_node=current)))

    messages = ana.session("c1").messages()
    assert texts(messages) == ["Plan a trip", "Porto?", "Make it Graz"]
    assert [each.at.timestamp() for each in messages] == [1710000000, 1710000002.5, 1710000003]
    assert messages[0].metadata == {"title": "Trip"}


def test_a_later_chatgpt_export_adds_only_what_is_new(ana, saved):
    ana.import_file(saved("conversations.json", chatgpt(current_node="reply")))
    assert ana.import_file(saved("conversations (1).json", chatgpt(title="Renamed"))).messages == 1


def test_a_conversations_time_stands_in_for_its_messages(ana, saved):
    ana.import_file(saved("chat.json", {"messages": CHAT, "created_at": "2024-03-10"}))
    assert {each.at for each in ana.session("chat").messages()} == {datetime(2024, 3, 10, tzinfo=UTC)}


GOOD = json.dumps(user("SECRET")) + "\n"
BROKEN = [
    (GOOD + '{"role": "user", "content": "SECRET', "Line 2: the file ends in the middle"),
    ("[" + GOOD, "Line 1: the file ends in the middle"),
    (GOOD + '{"role": "user", "content": "SECRET\n' + GOOD, "Line 2: it is not valid JSON: a string is not closed"),
    (GOOD + "\n{'role': 'user'}", "Line 3: it is not valid JSON: a key in double quotes"),
    ('[\n{"role": "user",\n"content": ["a"\n"SECRET"]}]' + " " * 99, "Line 4: it is not valid JSON"),
    (GOOD + '{"role": "SECRET", "content": "x"}', "Line 2: its role is not"),
    (GOOD + '{"role": "user", "contnet": "SECRET"}', "Line 2: it is not a message"),
    (GOOD + '{"role": "user", "content": {"a": "SECRET"}}', "Line 2: the message.content is a dict"),
    (GOOD + '{"role": "user", "content": "a", "text": "SECRET"}', "Line 2: two of its fields"),
    (GOOD + '{"role": "user", "content": "a", "at": "SECRET"}', "Line 2: its time cannot be read"),
    (GOOD + GOOD.replace("}", "") + GOOD, "Line 2: it is not valid JSON: a comma or }"),
    (GOOD + json.dumps({"messages": [], "log": CHAT}), "Line 2: it has messages under a key"),
    (GOOD + "42", "Line 2: it is not a message"),
    (GOOD + '{"n": ' + "9" * 5000 + "}", "Line 2: it holds a number"),
    (json.dumps([user("a", user_id="x"), user("b", user_id="y")]), "user_id differs"),
    (json.dumps(chatgpt(current_node="gone")), "missing node"),
    (json.dumps(chatgpt(mapping={"last": node("last", "user", "SECRET")})), "a loop"),
]


@pytest.mark.parametrize(("text", "cause"), BROKEN, ids=[cause for _, cause in BROKEN])
def test_a_broken_file_names_line_and_cause_and_quotes_nothing(ana, saved, text, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        ana.import_file(saved("chat.jsonl", text))
    assert "SECRET" not in str(refusal.value) and ana.sessions() == []


def walked(cursor):
    if cursor.peek() == "[":
        return [walked(cursor) for _ in cursor.elements()]
    return {key: cursor.value() for key in cursor.members()} if cursor.peek() == "{" else cursor.value()


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12),
    st.integers(1, 90),
)
def test_json_reads_the_same_wherever_the_stream_is_cut(value, size):
    text = json.dumps([value] * 4, indent=1)
    cursor = Cursor(text[start : start + size] for start in range(0, len(text), size))
    assert walked(cursor) == [value] * 4
    assert cursor.line == text.count("\n") + 1


NAMES = (
    "role content type data kwargs lc id message messages mapping blocks additional_kwargs tool_calls at store parent"
)
VALUES = st.sampled_from([None, 1, "user", "tool", "ai", "constructor", "", "function_call"])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.recursive(
        VALUES, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(NAMES.split()), inner), max_leaves=12
    )
)
def test_any_json_is_imported_or_refused_with_a_line(shared_user, value):
    person, file = shared_user
    file.write_text(json.dumps({"messages": [value]}))
    try:
        report = person.import_file(file)
    except InvalidInput as error:
        assert str(error).startswith("Line 1: ")
    else:
        assert report.format == "json"


@pytest.fixture(scope="module")
def shared_user(tmp_path_factory):
    with TieredMemory(":memory:", embedder=None, worker=False) as memory:
        yield memory.user("ana"), tmp_path_factory.mktemp("any") / "any.json"

from datetime import timedelta

import pytest

from tests.support.chat import assistant, user
from tiered_memory import InvalidInput, Policy, StorageUnavailable, TieredMemory


def nested(depth):
    value = {}
    for _ in range(depth - 1):
        value = {"a": value}
    return value


def circular():
    value = {}
    value["self"] = value
    return value


BAD_MESSAGES = {
    "role": ({"role": "robot", "content": "private"}, "'assistant'"),
    "misspelt field": ({"role": "user", "contents": "private"}, "spelling"),
    "bare text": ("private", "role and content"),
    "content": (user(5), "list of parts"),
    "part": (user([{"text": "private"}]), "is not a part"),
    "result": ({"role": "tool", "content": "private"}, "tool_call_id"),
    "call": (assistant(None, tool_calls=[{"id": "c"}]), "is not a call"),
    "caller": (user("private", tool_calls=[{"id": "c"}]), "'assistant'"),
    "size": (user("私" * 3_000_000), "8 MiB"),
    "id": (user("private", id="x" * 513), "512"),
    "time": (user("private", at="last Tuesday"), "ISO"),
    "far time": (user("private", at="0001-01-01T00:00:00+08:00"), "out of range"),
    "depth": (user("private", metadata=nested(33)), "32 levels"),
    "cycle": (user("private", metadata=circular()), "32 levels"),
    "not JSON": (user("private", metadata={"a": {1, 2}}), "JSON"),
    "NaN": (user("private", metadata={"a": float("nan")}), "finite"),
    "key": (user("private", metadata={1: 2}), "string keys"),
}


@pytest.mark.parametrize("name", BAD_MESSAGES)
def test_one_bad_message_stops_the_whole_call_and_is_named(sqlite_memory, name):
    bad, cure = BAD_MESSAGES[name]

    with pytest.raises(InvalidInput) as caught:
        sqlite_memory.user("ana").session("s").add([user("fine"), bad])

    assert "messages[1]" in str(caught.value) and cure in str(caught.value)
    assert "private" not in str(caught.value)
    assert sqlite_memory.users() == []


def test_input_at_the_limits_is_taken(memory):
    chat = memory.user("ana").session("s")
    long = "word " * (8 * 2**20 // 5 - 10)
    chat.add(user(long, metadata=nested(32)), learn=False)

    assert chat.messages()[0].text == long


BAD_CALLS = [
    lambda memory: memory.user(""),
    lambda memory: memory.user(None),
    lambda memory: memory.user(True),
    lambda memory: memory.user("a\ud800"),
    lambda memory: memory.user("ana", timezone="Mars/Olympus"),
    lambda memory: memory.user("ana", timezone="../etc"),
    lambda memory: memory.tenant(""),
    lambda memory: memory.users(limit=-1),
    lambda memory: memory.flush("soon"),
    lambda memory: memory.user("ana").remember(" "),
    lambda memory: memory.user("ana").remember("x", ttl=5),
    lambda memory: memory.user("ana").remember("x", ttl=timedelta(days=-1)),
    lambda memory: memory.user("ana").remember("x", kind="message"),
    lambda memory: memory.user("ana").remember("x", value=object()),
    lambda memory: memory.user("ana").recall(None),
    lambda memory: memory.user("ana").recall("x", k=-1),
    lambda memory: memory.user("ana").recall("x", where=["a"]),
    lambda memory: memory.user("ana").memories(status="gone"),
    lambda memory: memory.user("ana").session("s").add("hello"),
    lambda memory: memory.user("ana").session("s").context("x", max_tokens=0),
    lambda memory: memory.user("ana").session("s").context("x", shared=["team"]),
    lambda memory: memory.user("ana").session("s").messages(last=-1),
    lambda memory: Policy(max_tokens=0),
    lambda memory: Policy(token_counter=5),
    lambda memory: Policy.preset("huge"),
]


@pytest.mark.parametrize("call", BAD_CALLS)
def test_a_bad_argument_is_refused_before_anything_is_written(open_store, call):
    memory = open_store(":memory:")

    with pytest.raises(InvalidInput):
        call(memory)
    assert memory.users() == []


@pytest.mark.parametrize(
    "url",
    [
        "mysql://ana:hunter2@localhost/db",
        "postgresql://ana:hunter2@localhost:port/db",
        "postgresql:/ana:hunter2",
        "",
        5,
    ],
)
def test_a_wrong_url_names_the_forms_and_not_the_password(url):
    with pytest.raises(InvalidInput, match="postgresql://user") as caught:
        TieredMemory(url)
    assert "hunter2" not in str(caught.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes " * 200)

    with pytest.raises(StorageUnavailable, match="not a SQLite database"):
        TieredMemory(path)
    assert path.read_text() == "my notes " * 200


def test_a_bad_setting_creates_no_file(tmp_path):
    with pytest.raises(InvalidInput):
        TieredMemory(tmp_path / "memory.db", embedder="magic")
    assert list(tmp_path.iterdir()) == []

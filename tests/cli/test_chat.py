import json

import pytest

from tests.support.openai_server import DROP, Raw

CHAT = ("chat", "--user", "ana", "--model", "large")


def events(*deltas):
    chunks = ({"choices": [{"index": 0, "delta": delta}] if delta else []} for delta in deltas)
    return Raw(body="".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks))


def test_what_was_said_in_one_chat_reaches_the_model_in_the_next(run, store, openai_server):
    openai_server.reply("Noted, no peanuts.", "试试苹果。")
    run(*CHAT, piped="I'm allergic to peanuts.\n")

    result = run(*CHAT, "--system", "Be brief.", piped="Suggest a snack\n/recalled\n")

    system, question = openai_server.chats[-1]
    assert system == {"role": "system", "content": "Be brief."}
    assert "Allergic to peanuts" in question["content"]
    assert question["content"].endswith("Suggest a snack")
    assert result.out.startswith("试试苹果。\n<memory>")
    assert "Allergic to peanuts" in result.out
    assert all(request["stream"] for request in openai_server.requests)


def test_a_named_conversation_goes_on_and_a_streamed_reply_is_one_message(run, store, openai_server):
    openai_server.reply("A reply in many pieces", "Again")

    run(*CHAT, "--session", "monday", piped="one\n\n")
    run(*CHAT, "--session", "monday", typed="/etc/hosts is what?\n/quit\nnever sent\n")

    stored = [message.text for message in store.user("ana").session("monday").messages()]
    assert stored == ["one", "A reply in many pieces", "/etc/hosts is what?", "Again"]
    assert [message["role"] for message in openai_server.chats[1]] == ["system", "user", "assistant", "user"]


def test_commands_are_not_sent_to_the_model(run, store, openai_server):
    result = run(*CHAT, piped="/recalled\n/halp\n我住在杭州\n/facts\n/new\n你好\n")

    assert len(openai_server.chats) == len(store.user("ana").sessions()) == 2
    assert all(part in result.out for part in ("Nothing has been asked yet", "/quit", "city"))


@pytest.mark.parametrize(
    "fault",
    [Raw(500), Raw(body="<html>"), DROP, events(None, {"content": "Half a"})],
    ids=["error", "web page", "dropped", "broken off"],
)
def test_a_failed_turn_leaves_no_half_exchange_and_the_chat_goes_on(run, store, openai_server, fault):
    openai_server.misbehave(fault)

    result = run(*CHAT, "--session", "monday", piped="first\nsecond\n")

    assert result.code == 1
    assert "not stored" in result.err
    assert [message.text for message in store.user("ana").session("monday").messages()] == ["second", "OK."]


def test_a_reply_cannot_steer_the_terminal_and_is_stored_as_it_came(run, store, openai_server):
    openai_server.reply("a\x1b[2J\u202e[bold]b")

    result = run(*CHAT, "--session", "monday", piped="hi\n")

    assert result.out == "a\\x1b[2J\\u202e[bold]b\n"
    assert store.user("ana").session("monday").messages()[-1].text == "a\x1b[2J\u202e[bold]b"


def test_the_model_defaults_to_the_llm_setting(run, store, openai_server):
    openai_server.default_reply = "[]"

    run("--llm", "openai:qwen3:8b", "chat", "--user", "ana", piped="hi\n")

    assert [request["model"] for request in openai_server.requests if request.get("stream")] == ["qwen3:8b"]


@pytest.mark.parametrize(("command", "cure"), [(CHAT, "OPENAI_API_KEY"), (CHAT[:3], "--model")])
def test_a_missing_key_or_model_is_named_before_a_store_is_made(run, tmp_path, command, cure):
    result = run(*command)

    assert result.code == 2
    assert cure in result.err
    assert list(tmp_path.iterdir()) == []

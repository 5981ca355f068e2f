import json
import os
import subprocess
import sys

import pytest

UNRULY = "kettle \x1b]0;title\x07\x1b[2J\x9b31m\r\x00\u202eevil\u2066 [bold red]x[/] [/nope] :smile:"
OBEYED = set("\x1b\x07\x9b\r\x00\u202e\u2066")


def test_recall_prints_hits_as_a_json_list(run, either_store):
    said = {"role": "user", "content": "My kettle is blue", "id": "m1", "metadata": {"shop": "north"}}
    either_store.user("ana").session("monday").add(said)

    (hit,) = run("recall", "kettle", "--user", "ana", "--json").json

    assert hit.pop("id") == either_store.user("ana").recall("kettle")[0].id
    assert hit.pop("score") > 0
    assert hit.pop("why")
    assert hit == {
        "text": "My kettle is blue",
        "kind": "message",
        "at": "2025-01-06T12:00:00+00:00",
        "sources": [["monday", "m1"]],
        "metadata": {"shop": "north"},
    }


def test_facts_prints_a_json_object_by_key(run, either_store):
    memory = either_store.user("ana").remember("住在杭州", key="city", value="杭州")

    result = run("facts", "--user", "ana", "--json")

    assert "住在杭州" in result.out
    assert result.json == {
        "city": {
            "id": memory.id,
            "text": "住在杭州",
            "kind": "fact",
            "key": "city",
            "value": "杭州",
            "status": "active",
            "valid_from": "2025-01-06T12:00:00+00:00",
            "valid_to": None,
            "expires_at": None,
            "confidence": 1.0,
            "pinned": False,
            "sources": [],
            "derived_from": [],
            "metadata": {},
        }
    }


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), {"kettle bought", "kettle broke", "kettle owner"}),
        (("--kind", "event"), {"kettle bought", "kettle broke"}),
        (("--kind", "task", "--kind", "fact"), {"kettle owner"}),
        (("--since", "2024-02-01", "--until", "2024-03-01"), {"kettle broke"}),
        (("--as-of", "2024-01-15T00:00:00+08:00"), {"kettle bought"}),
        (("--where", '{"price": {"$lt": 30}}'), {"kettle bought"}),
    ],
)
def test_recall_filters(run, store, flags, expected):
    store.user("ana").remember("kettle bought", kind="event", at="2024-01-01", metadata={"price": 25})
    store.user("ana").remember("kettle broke", kind="event", at="2024-02-01")
    store.user("ana").remember("kettle owner", at="2024-03-01")

    assert {hit["text"] for hit in run("recall", "kettle", "--user", "ana", "--json", *flags).json} == expected
    assert len(run("recall", "kettle", "--user", "ana", "--json", "-k", 1, *flags).json) == 1


def test_facts_as_of_a_day_show_the_value_of_that_day(run, store):
    store.user("ana").remember("Lives in Porto", key="city", at="2024-01-01")
    store.user("ana").remember("Lives in Graz", key="city", at="2024-06-01")

    assert "Graz" in run("facts", "--user", "ana").out
    assert "Porto" in run("facts", "--user", "ana", "--as-of", "2024-03-01").out


def test_a_bad_time_names_its_flag(run, store):
    result = run("recall", "kettle", "--user", "ana", "--since", "last week")

    assert (result.code, result.out) == (2, "")
    assert "--since" in result.err


@pytest.mark.parametrize("where", ["price<30", '{"price": {"$under": 30}}'])
def test_a_bad_condition_is_refused_with_an_example(run, store, where):
    result = run("recall", "kettle", "--user", "ana", "--where", where)

    assert (result.code, result.out) == (2, "")
    assert "$lt" in result.err


def test_ids_are_shown_whole_on_an_ordinary_terminal(run, store, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    ana = store.user("ana")
    memory = ana.remember("对花生过敏，" * 40, key="a-key-of-some-length:" * 4, kind="a-kind-of-some-length" * 2)
    ana.session("monday").add({"role": "user", "content": "买了花生酱 " * 2000})

    table = run("recall", "花生", "--user", "ana").out

    assert [hit.id in table for hit in ana.recall("花生")] == [True, True]
    assert len(table) < 4000
    assert memory.id in run("facts", "--user", "ana").out


def test_finding_nothing_is_no_failure_and_an_unknown_user_is_pointed_out(run, store):
    store.user("ana").remember("Has a blue kettle")

    nothing, nobody = run("recall", "zebra", "--user", "ana", "--json"), run("facts", "--user", "Ana", "--json")

    assert (nothing.json, nobody.json) == ([], {})
    assert "--user" in nobody.err
    assert "--user" not in nothing.err


@pytest.mark.parametrize("command", [("recall", "kettle"), ("facts",)])
def test_stored_text_cannot_steer_the_terminal(run, store, command):
    store.user("ana").remember(UNRULY, key="k\x1b[31m", kind="[/x]\u202e")

    table, as_json = run(*command, "--user", "ana").out, run(*command, "--user", "ana", "--json")

    assert not OBEYED & set(table + as_json.out)
    assert all(literal in table for literal in (r"\x1b[2J", r"\u202e", "[/nope]", ":smile:"))
    (found,) = as_json.json if command[0] == "recall" else as_json.json.values()
    assert found["text"] == UNRULY


def test_an_error_that_quotes_a_path_is_made_safe_too(run):
    result = run("--url", "\x1b[2J[/x].db", "facts", "--user", "ana")

    assert r"\x1b[2J[/x].db" in result.err


def test_json_stays_valid_where_the_terminal_cannot_show_chinese(store):
    store.user("ana").remember("住在杭州 🏠", key="city")
    command = [sys.executable, "-m", "tiered_memory", "facts", "--user", "ana", "--json"]

    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})

    assert json.loads(printed)["city"]["text"] == "住在杭州 🏠"

import json

import pytest

from tests.support.openai_server import Raw

CHAT = [
    {"role": "user", "content": "I live in Porto.", "at": "2024-03-10T09:00:00Z"},
    {"role": "assistant", "content": "A fine city.", "at": "2024-03-10T09:00:05Z"},
]


@pytest.fixture(autouse=True)
def _chat_file(tmp_path):
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, CHAT)))


def test_an_import_is_learned_before_it_returns_and_is_harmless_to_repeat(run, either_store):
    first = run("import", "chats.jsonl", "--user", "ana", "--json").json
    city = run("facts", "--user", "ana", "--json").json["city"]
    again = run("import", "chats.jsonl", "--user", "ana")

    assert first == {"path": "chats.jsonl", "format": "json", "messages": 2, "memories": 0, "skipped": 0}
    assert (city["value"], city["valid_from"]) == ("Porto", "2024-03-10T09:00:00+00:00")
    assert "Imported nothing" in again.out
    assert "skipped 2" in again.out
    assert either_store.user("ana").audit()[-1].via == "cli"


def test_an_import_does_not_wait_for_other_users_work(run, store):
    store.user("bo").session("monday").add(CHAT)

    run("import", "chats.jsonl", "--user", "ana")

    assert "city" in store.user("ana").facts()
    assert store.user("bo").facts() == {}


def test_no_wait_leaves_the_work_to_a_worker(run, store):
    assert run("import", "chats.jsonl", "--user", "ana", "--no-wait").code == 0

    assert store.user("ana").facts() == {}
    store.flush()
    assert "city" in store.user("ana").facts()


def test_a_failing_embedder_is_reported_and_loses_nothing(run, store, openai_server):
    openai_server.misbehave(*[Raw(401)] * 100)

    result = run("--embedder", "openai:small", "import", "chats.jsonl", "--user", "ana")

    assert result.code == 0
    assert "tiered-memory doctor" in result.err
    assert store.user("ana").recall("Porto")


def test_the_flags_say_how_a_file_is_read(run, store, tmp_path):
    (tmp_path / "log.dat").write_bytes("time,speaker,text\n03/04/2024 08:00,小明,我住在杭州\n".encode("gbk"))
    flags = "--format csv --encoding gbk --date-order dmy --timezone Asia/Shanghai --role 小明=user --session log"

    assert run("import", "log.dat", "--user", "ana", *flags.split()).code == 0

    (message,) = store.user("ana").session("log").messages()
    assert (message.role, message.text, message.at.isoformat()) == ("user", "我住在杭州", "2024-04-03T00:00:00+00:00")


@pytest.mark.parametrize(
    ("row", "flag"), [("03/04/2024,user,Hello", "--date-order"), ("2024-04-03,Ana,Hello", "--role")]
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(run, store, tmp_path, row, flag):
    (tmp_path / "log.csv").write_text(f"time,speaker,text\n{row}\n")

    result = run("import", "log.csv", "--user", "ana")

    assert result.code == 2
    assert flag in result.err


def test_of_several_files_the_broken_one_is_named(run, store, tmp_path):
    (tmp_path / "broken.jsonl").write_text(json.dumps(CHAT[0]) + '\n{"role": \n')

    result = run("import", "chats.jsonl", "broken.jsonl", "--user", "ana")

    assert result.code == 2
    assert "broken.jsonl" in result.err
    assert "2 messages" in result.out
    assert "city" in store.user("ana").facts()


@pytest.mark.parametrize(
    "command", [("import", "typo.jsonl"), ("restore", "typo.jsonl"), ("import", "chats.jsonl", "--role", "Ana")]
)
def test_a_mistake_in_the_arguments_creates_no_store(run, tmp_path, command):
    assert run("--url", "m.db", *command, "--user", "ana").code == 2
    assert not (tmp_path / "m.db").exists()


def test_an_export_moves_a_user_to_a_new_store(run, either_store):
    run("import", "chats.jsonl", "--user", "ana")

    exported = run("export", "ana.jsonl", "--user", "ana", "--json").json
    restored = run("--url", "new.db", "restore", "ana.jsonl", "--user", "ana", "--json").json

    assert exported == restored
    assert list(exported) == ["path", "format", "messages", "memories", "skipped"]
    assert exported["messages"] == 2
    assert run("--url", "new.db", "facts", "--user", "ana", "--json").json["city"]["value"] == "Porto"


def test_rolling_back_needs_a_yes(run, store):
    store.user("ana").remember("Lives in Porto", key="city")
    run("export", "ana.jsonl", "--user", "ana")
    store.user("ana").remember("Has a cat", key="pet")
    roll_back = ("restore", "ana.jsonl", "--user", "ana", "--replace")

    assert (run(*roll_back).code, run(*roll_back, typed="n\n").code) == (2, 1)
    assert set(store.user("ana").facts()) == {"city", "pet"}
    assert run(*roll_back, "--yes").code == 0
    assert set(store.user("ana").facts()) == {"city"}


def test_exporting_a_mistyped_user_keeps_the_last_backup(run, store, tmp_path):
    (tmp_path / "ana.jsonl").write_text("the backup")

    assert run("export", "ana.jsonl", "--user", "Ana").code == 1
    assert (tmp_path / "ana.jsonl").read_text() == "the backup"


def test_an_export_never_overwrites_the_store(run, store):
    store.user("ana").remember("Lives in Porto", key="city")

    assert run("export", "store.db", "--user", "ana").code == 2
    assert "city" in run("facts", "--user", "ana", "--json").json

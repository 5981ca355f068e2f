import sqlite3
from contextlib import closing

import pytest

from tiered_memory.testing import HashEmbedder

READERS = [("recall", "x"), ("facts",), ("export", "out.jsonl"), ("forget", "id", "--yes"), ("erase", "--yes")]


def city(run, *options):
    return run(*options, "facts", "--user", "ana", "--json").json["city"]["text"]


def test_a_flag_beats_the_environment_which_beats_the_default(run, open_store, monkeypatch):
    for path in ("data/memory.db", "environment.db", "flag.db"):
        open_store(path).user("ana").remember(path, key="city")

    assert city(run) == "data/memory.db"
    monkeypatch.setenv("TIERED_MEMORY_URL", "environment.db")
    assert city(run) == "environment.db"
    assert city(run, "--url", "flag.db") == "flag.db"


@pytest.mark.parametrize("setting", ["embedder", "llm", "reranker", "redis-url"])
def test_none_switches_off_what_the_environment_set(run, store, monkeypatch, setting):
    monkeypatch.setenv(f"TIERED_MEMORY_{setting.upper().replace('-', '_')}", "nonsense")

    assert run("recall", "x", "--user", "ana").code == 2
    assert run(f"--{setting}", "none", "recall", "x", "--user", "ana").code == 0


def test_tenants_are_apart(run, store, monkeypatch):
    for name, view in {"plain": store, "north": store.tenant("north"), "south": store.tenant("south")}.items():
        view.user("ana").remember(name, key="city")

    assert city(run) == "plain"
    monkeypatch.setenv("TIERED_MEMORY_TENANT", "south")
    assert city(run) == "south"
    assert city(run, "--tenant", "north") == "north"
    assert run("--tenant", "", "erase", "--user", "ana", "--yes").code == 2


@pytest.mark.parametrize("command", READERS, ids=lambda command: command[0])
@pytest.mark.parametrize("url", ["typo/memory.db", "sqlite:///typo/memory.db"])
def test_a_mistyped_path_is_reported_and_nothing_is_created(run, tmp_path, command, url):
    result = run("--url", url, *command, "--user", "ana")

    assert result.code == 1
    assert f"no store at {tmp_path / 'typo/memory.db'}" in result.err
    assert list(tmp_path.iterdir()) == []


def test_reading_leaves_another_program_s_database_untouched(run, tmp_path):
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = (tmp_path / "other.db").read_bytes()

    assert run("--url", "other.db", "facts", "--user", "ana").code == 1
    assert (tmp_path / "other.db").read_bytes() == before


def test_a_forgotten_embedder_flag_does_not_embed_an_application_s_store_again(run, open_store, monkeypatch, tmp_path):
    monkeypatch.delenv("TIERED_MEMORY_EMBEDDER")
    application = open_store("app.db", embedder=HashEmbedder(name="the-app-s-model"))
    application.user("bo").remember("Has a blue kettle")
    application.flush()
    (tmp_path / "notes.md").write_text("The launch is in May.")

    result = run("--url", "app.db", "import", "notes.md", "--user", "ana")

    assert result.code == 0
    assert "the-app-s-model" in result.err
    with closing(sqlite3.connect("app.db")) as database:
        assert {name for (name,) in database.execute("SELECT embedder FROM tm_users")} == {"the-app-s-model", ""}


def test_an_option_after_the_command_is_shown_its_place(run):
    result = run("facts", "--user", "ana", "--url=m.db")

    assert result.code == 2
    assert "Put --url before the command" in result.err


def test_the_version_is_shown(run):
    assert run("--version").out.startswith("tiered-memory 0.")

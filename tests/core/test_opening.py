import asyncio
import inspect
import stat
import subprocess
import sys
import threading

import pytest

from tests.support.chat import texts, user
from tiered_memory import Browser, InvalidInput, Session, StorageUnavailable, TieredMemory, UserMemory
from tiered_memory.testing import HashEmbedder

NO_IO = {"user", "tenant", "session", "browse"}


def test_arguments_beat_the_environment_which_beats_the_defaults(monkeypatch, tmp_path):
    monkeypatch.setenv("TIERED_MEMORY_URL", str(tmp_path / "from-environment.db"))
    monkeypatch.setenv("TIERED_MEMORY_POLICY", "chat")
    monkeypatch.setenv("TIERED_MEMORY_EMBEDDER", "none")
    monkeypatch.setenv("TIERED_MEMORY_REDIS_URL", "not a url")
    monkeypatch.setenv("TIERED_MEMORY_WORKER", "perhaps")

    with pytest.raises(InvalidInput, match="TIERED_MEMORY_WORKER"):
        TieredMemory(redis_url=None)
    with TieredMemory(redis_url=None, worker=False) as memory:
        assert "from-environment.db" in repr(memory)
        assert memory.policy.max_tokens == 2000
        assert "embedder" not in [check.name for check in memory.health().checks]


@pytest.mark.skipif(sys.platform != "linux", reason="the data folder is found differently elsewhere")
def test_the_default_store_is_a_private_durable_file_in_the_data_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    with TieredMemory(embedder=None, worker=False) as memory:
        memory.user("ana").remember("Lives in Porto")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "tiered-memory").iterdir()}
        synchronous = memory._store.database.read(lambda c: c.exec_driver_sql("PRAGMA synchronous").scalar())

    assert modes == {"memory.db": 0o600, "memory.db-wal": 0o600, "memory.db-shm": 0o600}
    assert synchronous == 2


def test_a_store_keeps_its_id_and_data_and_refuses_calls_once_closed(open_memory):
    first = open_memory()
    first.user("ana").session("s").add(user("hello"))
    first.tenant("shop").close()
    assert first.users() == ["ana"]
    first.close()

    second = open_memory(migrate=False)

    assert second.id == first.id
    assert texts(second.user("ana").session("s").messages()) == ["hello"]
    with pytest.raises(StorageUnavailable, match="closed"):
        first.users()


@pytest.mark.parametrize("handle", [TieredMemory, UserMemory, Session, Browser])
def test_every_method_that_does_io_has_a_twin_with_its_signature(handle):
    methods = {name: each for name, each in vars(handle).items() if inspect.isfunction(each) and name[0] != "_"}
    plain = {name: each for name, each in methods.items() if not inspect.iscoroutinefunction(each)}

    for name in plain.keys() - NO_IO:
        assert inspect.iscoroutinefunction(methods[f"a{name}"])
        assert inspect.signature(methods[f"a{name}"]) == inspect.signature(plain[name])


async def test_a_twin_leaves_the_event_loop_free(open_memory):
    entered, loop_ran = threading.Event(), threading.Event()

    class Waiting(HashEmbedder):
        query_timeout = 60

        def embed_query(self, text):
            entered.set()
            assert loop_ran.wait(30)
            return self.embed([text])[0]

    memory = open_memory(embedder=Waiting())
    await memory.user("ana").session("old").aadd(user("the kettle leaks"))
    await memory.aflush()

    asking = asyncio.create_task(memory.user("ana").session("new").acontext("my kettle"))
    await asyncio.to_thread(entered.wait, 30)
    loop_ran.set()

    assert (await asking).degraded == ()


def test_what_was_just_said_in_another_conversation_needs_no_flush(open_memory, monkeypatch):
    monkeypatch.setattr("tiered_memory.worker.catch_up._LOADING_SECONDS", 60)
    ana = open_memory(worker=True).user("ana")
    ana.session("monday").add(user("I'm allergic to peanuts."))

    assert "allergy:peanuts" in ana.session("friday").context("Suggest a snack").facts


def test_what_the_last_process_left_unlearned_is_there_for_the_first_question(open_memory):
    with open_memory() as monday:
        monday.user("ana").session("monday").add(user("I'm allergic to peanuts."))

    assert "allergy:peanuts" in open_memory(worker=True).user("ana").facts()


def test_importing_starts_nothing_and_loads_nothing_heavy():
    heavy = ["onnxruntime", "openai", "redis", "psycopg", "alembic", "langchain_core", "llama_index", "typer"]
    program = (
        "import sys, threading, tiered_memory\n"
        f"print([name for name in {heavy} if name in sys.modules], threading.active_count())"
    )

    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[] 1"

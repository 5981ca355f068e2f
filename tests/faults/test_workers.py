"""Workers: taking users in turn, leases, and `tiered-memory worker` as a process."""

import gc
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.faults.intact import assert_indexed, assert_intact, count, notes, said, say_each
from tests.support.misbehaving import MoodyEmbedder
from tests.support.openai_server import HANG
from tests.support.processes import started
from tests.support.services import wait_until
from tiered_memory import TieredMemory
from tiered_memory.testing import HashEmbedder


class Recording(HashEmbedder):
    def __init__(self):
        super().__init__()
        self.texts = []

    def embed(self, texts):
        self.texts += texts
        return super().embed(texts)


def worker_process(url):
    return started("-m", "tiered_memory", "--url", url, "--embedder", "openai:any", "worker")


def stop(process):
    process.send_signal(signal.SIGTERM)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in errors, errors


def test_a_large_import_does_not_hold_up_a_user_who_came_later(open_memory):
    embedder = Recording()
    memory = open_memory(embedder=embedder)
    memory.user("ana").session("chat").add([said(text) for text in notes("a", 1000)])
    memory.user("ben").session("chat").add(said("note bx0"))

    open_memory(embedder=embedder, worker=True)

    wait_until(lambda: "note bx0" in embedder.texts)
    assert embedder.texts.index("note bx0") < 300


def test_flush_ends_on_a_store_that_never_rests(open_memory):
    class Crowded(HashEmbedder):
        def embed(self, texts):
            memory.user(f"user{len(memory.users())}").session("chat").add(said("note newcomer"))
            return super().embed(texts)

    memory = open_memory(embedder=Crowded())
    memory.user("ana").session("chat").add(said("I live in Porto"))

    assert memory.flush(timeout=20)

    assert "city" in memory.user("ana").facts()
    assert memory.health().backlog


def test_a_worker_that_outlives_its_lease_writes_nothing(store_args, open_memory, clock):
    stalled = MoodyEmbedder()
    stalled.fault = "hangs"
    first, second = open_memory(embedder=stalled), open_memory(embedder=MoodyEmbedder())
    chat = first.user("ana").session("chat")
    forgotten, _ = chat.add([said("note forgotten"), said("note ax0")])

    with ThreadPoolExecutor() as pool:
        late = pool.submit(first.flush)
        try:
            stalled.hanging.wait()
            clock.advance(minutes=10)
            assert second.flush(timeout=30)
            chat.forget(forgotten.id)
        finally:
            stalled.recover()
        assert late.result()

    assert_intact(second, store_args["url"], ["note ax0"])


def test_a_job_in_flight_brings_nothing_of_an_erased_user_back(store_args, open_memory):
    embedder = MoodyEmbedder()
    embedder.fault = "hangs"
    with open_memory(embedder=embedder, worker=True) as memory:
        memory.user("ana").session("chat").add(said("I live in Porto"))
        embedder.hanging.wait()

        memory.user("ana").erase()
        embedder.recover()

    assert [count(store_args["url"], f"tm_{table}") for table in ("users", "vectors", "memories", "jobs")] == [0] * 4


def test_worker_processes_share_the_work_and_do_none_twice(store_args, open_memory, openai_server):
    memory = open_memory(embedder="openai:any", clock=None)
    users = [f"user{number}" for number in range(12)]
    openai_server.misbehave(HANG)  # takes one worker out, so that the other must do the rest

    with ExitStack() as stack:
        workers = [stack.enter_context(worker_process(store_args["url"])) for _ in range(2)]
        assert all("Working" in worker.stderr.readline() for worker in workers)
        for user in users:
            memory.user(user).session("chat").add([said(text) for text in notes(user, 5)])
        wait_until(lambda: count(store_args["url"], "tm_vectors") == 5 * 11)
        sent = [text for request in openai_server.requests for text in request["input"] if text.startswith("note")]
        for worker in workers:
            stop(worker)

    assert sorted(sent) == sorted(text for user in users for text in notes(user, 5))
    assert memory.flush(timeout=15), "the stopped worker did not hand its job back"
    assert_indexed(memory, store_args["url"])


def test_a_closed_or_dropped_store_leaves_no_worker_thread(tmp_path):
    def workers():
        return {thread for thread in threading.enumerate() if thread.name == "tiered-memory-worker"} - before

    before = set(threading.enumerate())
    with TieredMemory(tmp_path / "memory.db", embedder=HashEmbedder()) as memory:
        say_each(memory.user("ana").session("chat"), notes("a", 2))
        assert workers()
    assert not workers()

    TieredMemory(tmp_path / "memory.db", embedder=HashEmbedder()).user("ana").remember("Likes tea")
    wait_until(lambda: gc.collect() is not None and not workers())

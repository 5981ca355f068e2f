"""A failing model degrades a turn and says so. It never fails one, and its work is caught up later."""

import pytest

from tests.faults.intact import assert_indexed, assert_intact, count, notes, query, said, say_each
from tests.support.misbehaving import MoodyEmbedder
from tests.support.openai_server import Raw
from tests.support.services import wait_until
from tiered_memory.testing import HashEmbedder, ScriptedLLM


@pytest.fixture
def moody():
    embedder = MoodyEmbedder()
    yield embedder
    embedder.recover()


def failing(memory):
    return [check.name for check in memory.health().checks if not check.ok and check.fix]


def flush_until_parked(memory, clock):
    for _ in range(50):
        memory.flush(timeout=30)
        if memory.health().parked:
            return
        clock.advance(minutes=5)
    raise AssertionError("no job was parked")


@pytest.mark.parametrize("fault", ["429", "nan", "dimension", "raises"])
def test_a_broken_embedder_leaves_keywords_and_is_caught_up(store_args, open_memory, moody, clock, fault, caplog):
    memory = open_memory(embedder=moody)
    chat = memory.user("ana").session("chat")
    chat.add(said("note ax0"))
    memory.flush()

    moody.fault = fault
    chat.add(said("note ax1"))
    memory.flush(timeout=30)
    context = memory.user("ana").session("other").context("ax1")

    assert context.hits[0].text == "note ax1"
    assert "embedder" in str(context.degraded)
    assert "embedder" in failing(memory)
    assert count(store_args["url"], "tm_vectors") == 1
    assert "ax1" not in f"{caplog.text} {memory.health()} {context.degraded}"

    moody.recover()
    clock.advance(minutes=5)
    assert_intact(memory, store_args["url"], notes("a", 2))
    assert memory.health().ok


def test_a_hung_embedder_costs_one_turn_one_call_and_holds_up_no_learning(store_args, open_memory, moody):
    memory = open_memory(embedder=moody, worker=True)
    ana = memory.user("ana")
    ana.session("chat").add(said("note ax0"))
    memory.flush()
    moody.fault = "hangs"
    ana.session("chat").add(said("note ax1"))
    moody.hanging.wait()
    moody.calls = 0

    for number in range(3):
        context = ana.session("other").context("ax1" + "?" * number)
        assert context.hits[0].text == "note ax1" and context.degraded
    assert moody.calls <= 2  # the first turn, and on a slow machine one probe
    ana.session("other").add(said("I live in Porto"))
    wait_until(lambda: "city" in ana.facts())
    assert not memory.flush(timeout=0.2)

    moody.recover()
    assert_intact(memory, store_args["url"], notes("a", 2))


def test_closing_does_not_wait_for_a_hung_job_and_hands_it_on(store_args, open_memory, moody):
    moody.fault = "hangs"
    with open_memory(embedder=moody, worker=True) as memory:
        memory.user("ana").session("chat").add(said("note ax0"))
        moody.hanging.wait()

    assert_intact(open_memory(embedder=MoodyEmbedder()), store_args["url"], notes("a", 1))


def test_a_job_that_always_fails_is_parked_blocks_nothing_and_is_retried(store_args, open_memory, clock):
    class Picky(HashEmbedder):
        refused = "poison"

        def embed(self, texts):
            if any(self.refused in text for text in texts):
                raise ValueError(texts)
            return super().embed(texts)

    embedder, url = Picky(), store_args["url"]
    memory = open_memory(embedder=embedder)
    chat = memory.user("ana").session("chat")
    say_each(chat, ["note ax0", "note poison", "note ax1"])
    memory.user("ben").session("chat").add(said("note bx0"))

    flush_until_parked(memory, clock)
    chat.add(said("note ax2"))

    assert memory.flush(timeout=30)
    health = memory.health()
    assert not health.ok and health.parked == 1 and "poison" not in str(health)
    assert count(url, "tm_vectors") == count(url, "tm_chunks") - 1

    embedder.refused = "nothing any more"
    memory.maintain()
    assert_intact(memory, url, ["note ax0", "note poison", "note ax1", "note ax2"])


def test_a_long_outage_is_caught_up_without_anyone_asking(store_args, open_memory, moody, clock):
    moody.fault = "raises"
    memory = open_memory(embedder=moody)
    say_each(memory.user("ana").session("chat"), notes("a", 3))
    flush_until_parked(memory, clock)

    open_memory(embedder=moody, worker=True)

    moody.recover()

    wait_until(lambda: clock.advance(seconds=1) or count(store_args["url"], "tm_vectors") >= 3)
    assert_intact(memory, store_args["url"], notes("a", 3))


@pytest.mark.parametrize(
    "successor", [HashEmbedder(name="second"), HashEmbedder(64, name="first")], ids=["name", "size"]
)
def test_a_new_embedder_never_meets_old_vectors_and_catches_up(store_args, open_memory, successor):
    with open_memory(embedder=HashEmbedder(name="first")) as memory:
        say_each(memory.user("ana").session("chat"), notes("a", 5))
        memory.user("ben").session("chat").add(said("note bx0"))
        memory.flush()
        assert memory.user("ana").recall("ax3")

    memory = open_memory(embedder=successor)
    assert memory.user("ana").recall("ax3")[0].text == "note ax3"

    assert_intact(memory, store_args["url"], notes("a", 5))
    spaces = query(store_args["url"], "SELECT embedder, dimension FROM tm_vectors")
    assert spaces.count((successor.name, successor.dimensions)) == count(store_args["url"], "tm_chunks")


def test_a_wrong_size_in_the_first_answer_does_not_stick(store_args, open_memory, moody):
    with open_memory(embedder=moody) as memory:
        say_each(memory.user("ana").session("chat"), notes("a", 3))
        memory.flush()
    moody.fault = "dimension"
    memory = open_memory(embedder=moody)
    memory.user("ana").session("chat").add(said("note ax3"))
    memory.flush()

    moody.recover()
    assert memory.user("ana").recall("ax3")

    assert_intact(memory, store_args["url"], notes("a", 4))
    assert query(store_args["url"], "SELECT count(*) FROM tm_vectors WHERE dimension = 384") == [(4,)]
    assert not memory.user("ana").session("other").context("ax3").degraded


def test_flush_keeps_its_timeout_while_the_embedder_hangs(store_args, open_memory, moody):
    moody.fault = "hangs"
    memory = open_memory(embedder=moody)
    memory.user("ana").session("chat").add(said("note ax0"))

    assert not memory.flush(timeout=0.3)

    moody.recover()
    assert_intact(memory, store_args["url"], notes("a", 1))


def test_an_outage_is_logged_once_however_many_users_it_hits(open_store, moody, clock, caplog):
    moody.fault = "raises"
    memory = open_store(":memory:", embedder=moody)
    for user in "abc":
        memory.user(user).session("chat").add(said("note ax0"))

    flush_until_parked(memory, clock)

    assert len(caplog.records) == 1


def test_a_worker_leaves_the_jobs_of_models_that_it_lacks(store_args, open_memory):
    memory = open_memory()
    say_each(memory.user("ana").session("chat"), notes("a", 3))

    open_memory(embedder=None).flush(timeout=30)

    assert memory.health().backlog
    assert_intact(memory, store_args["url"], notes("a", 3))


def test_a_dead_llm_and_reranker_leave_the_rules_and_the_plain_ranking(open_memory):
    def reranker(query, texts):
        raise ConnectionError(query)

    memory = open_memory(llm=ScriptedLLM(ConnectionError()), reranker=reranker)
    memory.user("ana").session("chat").add([said("I live in Porto"), said("note ax0"), said("note ax1")])
    memory.flush(timeout=30)

    context = memory.user("ana").session("other").context("What was note ax0?")

    assert "Porto" in context.facts["city"].text
    assert context.hits[0].text == "note ax0"
    assert "reranker" in str(context.degraded)
    assert "reranker" in failing(memory)


def test_a_plain_rate_limited_server_indexes_everything(open_store, openai_server, tmp_path):
    path = str(tmp_path / "memory.db")
    openai_server.plain_embeddings = True
    openai_server.misbehave(*[Raw(429, headers={"Retry-After": "0"})] * 2)
    memory = open_store(path, embedder="openai:any")

    memory.user("ana").session("chat").add([said(text) for text in notes("a", 100)] + [said("长" * 20_000)])

    assert_indexed(memory, path)
    assert openai_server.rejected == []

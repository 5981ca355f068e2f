"""Several processes on one store, and processes that end badly."""

from datetime import timedelta

from tests.faults import actors
from tests.faults.actors import actor, at_once
from tests.faults.intact import assert_indexed, assert_intact, notes, say_each, transcript
from tests.support.misbehaving import MoodyEmbedder
from tests.support.processes import finish

PAST_ANY_LEASE = timedelta(minutes=10)


def kill_after(process, writes):
    """SIGKILL the process in mid-flow, and give the number of writes that it had acknowledged."""
    for _ in range(writes):
        assert process.stdout.readline(), process.stderr.read()
    process.kill()
    return writes + len(process.stdout.readlines())


def test_four_processes_create_one_store_and_write_one_conversation_on_eight_threads(store_args, open_memory):
    with at_once(actors.open_and_write_on_two_threads, store_args, "pqrs") as processes:
        ids = {finish(process).strip() for process in processes}

    memory = open_memory()
    assert ids == {memory.id}
    assert_intact(memory, store_args["url"], *(notes(name + thread, 15) for name in "pqrs" for thread in "ab"))


def test_killed_writers_lose_no_acknowledged_write_and_leave_no_half_one(store_args, open_memory, clock):
    with (
        actor(actors.write_pairs_until_killed, store_args, "p") as first,
        actor(actors.write_pairs_until_killed, store_args, "q") as second,
    ):
        acknowledged = {"p": kill_after(first, 7), "q": kill_after(second, 20)}

    memory = open_memory()
    clock.advance(PAST_ANY_LEASE)
    memory.user("ana").remember("This write waits for any commit that is still on its way")
    stored = {name: sum(f" {name}x" in text for text in transcript(memory)) for name in acknowledged}
    for name, pairs in acknowledged.items():
        assert stored[name] in (2 * pairs, 2 * pairs + 2)  # the last one may have committed unacknowledged
    assert_intact(memory, store_args["url"], *(notes(name, count) for name, count in stored.items()))


def test_a_kill_while_a_fact_changes_leaves_exactly_one_active_value(store_args, open_memory):
    with actor(actors.move_until_killed, store_args) as process:
        acknowledged = kill_after(process, 10)

    memory = open_memory()
    statuses = [value.status for value in memory.user("ana").history("city")]
    assert len(statuses) >= acknowledged
    assert statuses == ["superseded"] * (len(statuses) - 1) + ["active"]
    assert_indexed(memory, store_args["url"])


def test_a_killed_workers_job_is_finished_by_another_once_the_lease_ends(store_args, open_memory, clock):
    embedder = MoodyEmbedder()
    memory = open_memory(embedder=embedder)
    say_each(memory.user("ana").session("chat"), notes("a", 5))
    with actor(actors.hang_in_a_job, store_args) as worker:
        kill_after(worker, 1)

    assert not memory.flush(timeout=0.3)
    assert embedder.calls == 0

    clock.advance(PAST_ANY_LEASE)
    assert_intact(memory, store_args["url"], notes("a", 5))


def test_a_process_exits_without_close_even_while_its_embedder_hangs(store_args, open_memory, clock):
    with actor(actors.exit_without_closing, store_args) as process:
        assert process.communicate(timeout=60) == ("", "")
        assert process.returncode == 0

    clock.advance(PAST_ANY_LEASE)
    assert_intact(open_memory(embedder=MoodyEmbedder()), store_args["url"], notes("a", 5))


def test_a_store_opened_before_fork_serves_parent_and_children(store_args, open_memory):
    with actor(actors.fork_while_busy, store_args) as process:
        finish(process)

    children = (notes(name, 10) for name in "abc")
    assert_intact(open_memory(), store_args["url"], [*notes("parent", 60), "note afterwards"], *children)

"""Whatever happens to Redis, a turn gets the database's truth."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.faults.intact import assert_intact, notes, said, say_each
from tests.support.services import Redis, redis_cluster, wait_until
from tiered_memory import Policy
from tiered_memory.storage.redis_cache import RIGHTS


@pytest.fixture
def server():
    with Redis() as server:
        yield server


@contextmanager
def stopped(server):
    server.stop()
    yield
    server.start()


def window(memory, user="ana"):
    return [message.text for message in memory.user(user).session("chat").context("note").messages]


def is_well(memory, user="ana"):
    return not memory.user(user).session("chat").context("note").degraded


def restricted(server, *changes):
    """A URL for a user with the rights that the manual lists."""
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    rights = re.search(r"ACL SETUSER memory on >PASSWORD (.*)", manual)[1].split()
    server.client.execute_command("ACL", "SETUSER", "memory", "reset", "on", ">secret", *rights, *changes)
    return server.url.replace("//", "//memory:secret@")


def test_a_window_that_adds_extend_in_redis_is_the_databases(open_store, tmp_path, server):
    path, policy = str(tmp_path / "memory.db"), Policy(max_turns=2, cache_mb=0)
    cached, plain = open_store(path, redis_url=server.url, policy=policy), open_store(path, policy=policy)
    chat = cached.user("ana").session("chat")
    chat.add(said("note first"))
    window(cached)
    [key] = server.client.keys("*window*")

    for size in (1, 2, 1, 5, 9, 1):
        chat.add([said(f"{text}\n第二行") for text in notes(f"w{size}", size)])
        newest = server.client.get(key).splitlines()[1:]
        assert len(newest) == min(len(chat.messages()), 6)
        assert chat.messages()[-1].id.encode() in newest[0]
        assert window(cached) == window(plain)


def test_the_rights_in_the_manual_are_enough(open_store, tmp_path, server):
    memory = open_store(tmp_path / "memory.db", redis_url=restricted(server))
    for text in notes("a", 3):
        memory.user("ana").session("chat").add(said(text))
        assert memory.flush() and is_well(memory)
    assert server.client.keys("*window*")

    memory.user("ana").erase()

    assert memory.health().ok
    assert not server.client.keys("*window*")


def test_each_right_that_is_missing_is_told_as_such(open_store, tmp_path, server):
    for right in RIGHTS.split():
        url = restricted(server, "resetkeys" if right.startswith("~") else right.replace("+", "-"))
        with open_store(tmp_path / "memory.db", redis_url=url) as memory:
            [fix] = [check.fix for check in memory.health().checks if not check.ok]
        assert RIGHTS in fix and "Start Redis" not in fix, right


@pytest.mark.parametrize("outage", [stopped, Redis.frozen])
def test_turns_go_on_through_an_outage_and_say_so(store_args, open_memory, server, outage):
    memory = open_memory(redis_url=server.url)
    chat = memory.user("ana").session("chat")
    chat.add(said("note ax0"))
    wait_until(lambda: is_well(memory) and server.client.dbsize())

    with outage(server):
        for text in notes("a", 5, 1):
            chat.add(said(text))
            context = chat.context()
            assert context.messages[-1].text == text
            assert "Redis" in str(context.degraded)
        assert [check.name for check in memory.health().checks if not check.ok and check.fix] == ["cache"]

    wait_until(lambda: is_well(memory))
    assert window(memory) == window(open_memory(redis_url=server.url)) == notes("a", 6)
    assert_intact(memory, store_args["url"], notes("a", 6))


def test_a_flush_loses_nothing(store_args, open_memory, server):
    memory = open_memory(redis_url=server.url)
    for number, text in enumerate(notes("a", 4), 1):
        memory.user("ana").session("chat").add(said(text))
        server.client.flushall()
        assert window(open_memory(redis_url=server.url)) == window(memory) == notes("a", number)

    assert_intact(memory, store_args["url"], notes("a", 4))


@pytest.mark.parametrize("change", ["forget", "clear", "erase"])
def test_old_data_brought_back_is_never_served(store_args, open_memory, server, change):
    memory = open_memory(redis_url=server.url)
    chat = memory.user("ana").session("chat")
    [old] = chat.add(said("note old"))
    assert window(memory) == ["note old"]
    assert server.client.dbsize()
    server.client.save()

    {"forget": lambda: chat.forget(old.id), "clear": chat.clear, "erase": memory.user("ana").erase}[change]()
    chat.add(said("note ax0"))
    server.restart()

    assert server.client.dbsize()
    assert window(open_memory(redis_url=server.url)) == window(memory) == ["note ax0"]
    assert_intact(memory, store_args["url"], ["note ax0"])


def test_garbage_in_the_cache_is_passed_over(store_args, open_memory, server):
    memory = open_memory(redis_url=server.url)
    say_each(memory.user("ana").session("chat"), notes("a", 3))
    memory.flush()
    window(memory)
    entries = list(server.client.scan_iter(_type="string"))
    assert entries

    for garbage in (b"", b"\xff\x00\x01", b"{}", b"[1]"):
        server.client.mset(dict.fromkeys(entries, garbage))
        fresh = open_memory(redis_url=server.url)
        assert window(fresh) == notes("a", 3)
        assert fresh.user("ana").recall("ax1")[0].text == "note ax1"


def test_an_erase_during_an_outage_reaches_redis_afterwards(open_memory, server):
    memory = open_memory(redis_url=server.url)
    memory.user("ana").session("chat").add(said("note private"))
    window(memory)
    assert server.client.dbsize()

    with server.frozen():
        memory.user("ana").erase()

    wait_until(lambda: server.client.keys() == [])


def test_a_cluster_spreads_the_users_and_may_lose_a_node(open_store, tmp_path):
    path, users = str(tmp_path / "memory.db"), [f"user{number}" for number in range(20)]
    with redis_cluster() as nodes:
        memory = open_store(path, redis_url=nodes[0].url)
        for user in users:
            say_each(memory.user(user).session("chat"), notes(user, 2))
            wait_until(lambda user=user: is_well(memory, user))
        assert all(node.client.dbsize() for node in nodes)

        with nodes[1].frozen():
            for user in users:
                memory.user(user).session("chat").add(said(f"note {user}x2"))
                assert window(memory, user) == notes(user, 3)
        wait_until(lambda: all(is_well(memory, user) for user in users))
        assert_intact(memory, path, notes(users[0], 3), user=users[0])

        for user in users:
            memory.user(user).erase()
        wait_until(lambda: not any(node.client.keys() for node in nodes))

from datetime import timedelta
from pathlib import Path

import pytest
import redis

from tests.support.chat import exchanges, texts, user
from tiered_memory import NotFound
from tiered_memory.storage.tables import PER_USER

SECRET = "Zanzibar"


def fill(memory, clock, who):
    """Puts the word in every place that can hold text."""
    ana = memory.user(who)
    chat = ana.session("s")
    chat.add([user(f"I live in {SECRET}.", metadata={"place": SECRET}), *exchanges(150), user(f"{SECRET} " * 3000)])
    chat.set_goal(f"Fly to {SECRET}")
    ana.remember(f"Loves {SECRET}", key="place", value=SECRET)
    memory.flush()
    clock.advance(timedelta(hours=2))
    memory.maintain()
    assert SECRET in chat.context(f"Tell me of {SECRET}").text
    chat.add(user(f"Unprocessed {SECRET}"))
    return ana


def rows_by_table(memory):
    read = memory._store.database.read
    return {
        table.name: read(
            lambda connection, table=table: connection.exec_driver_sql(f"SELECT * FROM {table.name}").all()
        )
        for table in PER_USER
    }


def test_erase_leaves_one_audit_entry_and_nothing_else(memory, clock, store_args):
    ana = fill(memory, clock, "ana")
    keys = lambda: list(redis.Redis.from_url(store_args["redis_url"]).scan_iter(f"*{memory.id}*"))  # noqa: E731
    assert not store_args["redis_url"] or keys()

    ana.erase()

    assert {name: len(rows) for name, rows in rows_by_table(memory).items() if rows} == {"tm_audit": 1}
    assert [entry.action for entry in ana.audit()] == ["erase"]
    assert memory._store.cache.size == 0
    assert not store_args["redis_url"] or not keys()
    assert memory.flush() and memory.users() == []


def test_erased_text_is_not_in_the_sqlite_files(open_store, tmp_path, clock):
    def on_disk():
        return b"".join(path.read_bytes() for path in Path(tmp_path).iterdir()).lower()

    memory = open_store(str(tmp_path / "memory.db"))
    memory.user("bo").session("s").add(exchanges(50))
    fill(memory, clock, "ana")
    memory.close()
    assert SECRET.lower().encode() in on_disk()

    with open_store(str(tmp_path / "memory.db")) as memory:
        memory.user("ana").erase()

    assert SECRET.lower().encode() not in on_disk()
    assert b"question 49" in on_disk()


def test_erase_touches_no_other_user_or_tenant(memory):
    others = [memory.user("bo"), memory.tenant("shop").user("ana")]
    for each in [memory.user("ana"), *others]:
        each.session("s").add(user("the kettle leaks", id="m"))
        each.remember("Lives in Porto", key="city")

    memory.user("ana").erase()

    for each in others:
        assert texts(each.recall("kettle")) == texts(each.session("s").messages()) == ["the kettle leaks"]
        assert list(each.facts()) == ["city"]


def test_another_process_serves_nothing_stale_after_an_erase_and_a_new_start(open_memory):
    writer, reader = open_memory().user("ana"), open_memory().user("ana")
    for word in ("kettle", "toaster"):
        writer.erase()
        writer.session("s").add(user(f"the {word} leaks", id="m"))
        writer.remember(word, key="item")

        assert texts(reader.recall("leaks")) == texts(reader.session("s").context().messages) == [f"the {word} leaks"]
        assert reader.facts()["item"].text == word


def test_a_job_under_way_does_not_bring_an_erased_user_back(open_memory):
    class Erasing:
        name = "erasing"

        def embed(self, texts):
            memory.user("ana").erase()
            return [[1.0, 0.0]] * len(texts)

    memory = open_memory(embedder=Erasing())
    memory.user("ana").session("s").add(user("the kettle leaks"))

    assert memory.flush()
    assert [name for name, rows in rows_by_table(memory).items() if rows] == ["tm_audit"]


def test_delete_destroys_cleared_messages_and_what_they_taught(memory, clock):
    ana = fill(memory, clock, "ana")
    ana.forget(ana.facts()["place"].id)
    ana.session("s").clear()

    ana.session("s").delete()

    assert SECRET not in str(rows_by_table(memory))
    assert ana.sessions() == []


def test_one_users_ids_mean_nothing_to_another(memory):
    ana, bo = memory.user("ana"), memory.user("bo")
    for each in (ana, bo):
        each.session("s").add(user("the kettle leaks", id="m"))
    hit, fact = ana.recall("kettle")[0], ana.remember("Lives in Porto", key="city")

    for attempt in (
        lambda: bo.forget(hit.id),
        lambda: bo.forget(fact.id),
        lambda: bo.get(fact.id),
        lambda: bo.correct(fact.id, "Lives in Graz"),
        lambda: bo.remember("Likes port", derived_from=[fact.id]),
    ):
        with pytest.raises(NotFound):
            attempt()

    ana.forget(hit.id)
    assert (ana.session("s").messages(), texts(bo.recall("kettle"))) == ([], ["the kettle leaks"])


def test_the_audit_trail_tells_what_changed_when_and_through_what(memory, clock):
    began = clock()
    fact = memory.user("ana").remember(f"Lives in {SECRET}", key="city")
    clock.advance(timedelta(days=1))
    ana = memory.user("ana", via="support-desk")
    ana.session(SECRET).add(user(SECRET, id=SECRET))
    ana.forget(fact.id)

    trail = ana.audit()

    assert [(entry.action, entry.via, entry.at) for entry in trail] == [
        ("forget", "support-desk", clock()),
        ("add", "support-desk", clock()),
        ("remember", "api", began),
    ]
    assert trail[0].items == (fact.id,)
    assert ana.audit(limit=1, after=trail[0].id) == trail[1:2]
    assert SECRET not in str(rows_by_table(memory)["tm_audit"])

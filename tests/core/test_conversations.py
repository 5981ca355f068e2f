"""The list that a chat sidebar shows."""

from datetime import timedelta

import pytest

from tests.support.chat import assistant, user
from tiered_memory import InvalidInput, NotFound, Policy


def ids(conversations):
    return [each.id for each in conversations]


def test_the_most_recently_written_comes_first_named_for_its_first_question(memory, clock):
    ana, began = memory.user("ana"), clock()
    ana.session("b").add([assistant("Welcome!"), user("Plan a\ntrip to  Graz"), assistant("Gladly.")])
    ana.session("a").add(user([{"type": "text", "text": "帮我写周报" * 30}]))
    assert ids(ana.conversations()) == ["a", "b"]
    clock.advance(hours=2)
    ana.session("b").add(user("By train."))
    memory.user("bob").session("c").add(user("Hello"))

    trip, report = ana.conversations()

    assert (trip.id, trip.title, trip.messages, trip.metadata) == ("b", "Plan a trip to Graz", 4, {})
    assert (trip.started_at, trip.updated_at) == (began, clock())
    assert report.title.startswith("帮我写周报") and report.title.endswith("…") and len(report.title) < 30


def test_a_name_and_tags_stay_until_changed_and_do_not_move_it(memory, clock):
    ana = memory.user("ana")
    ana.session("old").add(user("Which boiler?"))
    clock.advance(hours=1)
    ana.session("new").add(user("Which roof?"))
    clock.advance(hours=1)

    ana.session("old").update(title="Heating", metadata={"starred": True})
    ana.session("old").update(metadata={"folder": "house"})

    assert [(each.title, each.metadata) for each in ana.conversations()] == [
        ("Which roof?", {}),
        ("Heating", {"folder": "house"}),
    ]
    ana.session("old").update(title=None)
    assert (ana.conversations()[1].title, ana.conversations()[1].metadata) == ("Which boiler?", {"folder": "house"})


def test_a_conversation_can_be_named_before_it_begins(memory, clock):
    memory.user("ana").session("new").update(title="Draft")

    (listed,) = memory.user("ana").conversations()

    assert (listed.title, listed.messages, listed.started_at) == ("Draft", 0, clock())


def test_pages_hold_each_conversation_once(memory, clock):
    ana = memory.user("ana")
    for number in range(7):
        ana.session(f"c{number}").add(user("Hello"))
        clock.advance(minutes=number % 2)
    ana.session("empty 1").update(title="One")
    ana.session("empty 2").update(title="Two")

    seen = ana.conversations(limit=2)
    while page := ana.conversations(limit=2, after=seen[-1].id):
        seen += page

    assert ids(seen) == ids(ana.conversations())
    assert [id for id in ids(seen) if id.startswith("c")] == [f"c{number}" for number in reversed(range(7))]
    assert len(seen) == 9
    with pytest.raises(NotFound):
        ana.conversations(after="gone")


def test_a_title_holds_no_secret_and_nothing_forgotten_or_expired(open_memory, clock):
    ana = open_memory(policy=Policy(ttl={"message": timedelta(days=1)})).user("ana")
    chat = ana.session("chat")
    chat.add([user("Is zebra fever rare?", id="first"), user("My password is hunter2!x9")])

    chat.forget("first")
    assert ana.conversations()[0].title.startswith("My password") and "hunter2" not in ana.conversations()[0].title

    clock.advance(days=2)
    assert [(each.title, each.messages) for each in ana.conversations()] == [("", 0)]
    chat.delete()
    assert ana.conversations() == []


def test_names_and_tags_are_exported_and_restored(memory, tmp_path):
    ana, bea = memory.user("ana"), memory.user("bea")
    ana.session("chat").add(user("Which boiler?"))
    ana.session("chat").update(title="Heating \0 暖气", metadata={"starred": True})

    ana.export(tmp_path / "ana.jsonl")
    bea.restore(tmp_path / "ana.jsonl")

    assert bea.conversations() == ana.conversations()


@pytest.mark.parametrize("change", [{"title": 5}, {"title": " "}, {"title": "Fine", "metadata": {"at": object()}}])
def test_a_bad_update_writes_nothing(sqlite_memory, change):
    with pytest.raises(InvalidInput):
        sqlite_memory.user("ana").session("chat").update(**change)

    assert sqlite_memory.users() == []


@pytest.mark.parametrize("opening", ["I work at Quuxcorp.", "my lad's throat swells up with cashews so they are a no"])
@pytest.mark.parametrize("resent", ["never", "before", "after"])
def test_the_default_title_does_not_tell_a_forgotten_memory(memory, tmp_path, opening, resent):
    ana, bea = memory.user("ana"), memory.user("bea")
    history = [user(opening), assistant("Noted."), user("Which train?"), assistant("The 9:12.")]
    chat = ana.session("chat")
    chat.add(history)
    memory.flush()
    if resent == "before":
        chat.clear()
        chat.sync(history)
    assert ana.conversations()[0].title == opening

    ana.forget(ana.memories()[0].id)
    if resent == "after":
        chat.clear()
        chat.sync(history)
    ana.export(tmp_path / "ana.jsonl")
    bea.restore(tmp_path / "ana.jsonl")

    assert chat.messages()[0].text == opening
    assert [each.title for each in (*ana.conversations(), *bea.conversations())] == ["Which train?"] * 2


def test_a_conversation_that_teaches_nothing_has_a_title(memory):
    memory.user("ana").session("chat").add(user("I work at Quuxcorp."), learn=False)
    memory.flush()

    assert memory.user("ana").conversations()[0].title == "I work at Quuxcorp."

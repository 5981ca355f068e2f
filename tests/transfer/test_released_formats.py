"""Every release must open the databases and exports of those before it. The files in formats/ never change.

Each holds the user that `live_a_little` made at the time. The second pair adds what `assert_newer_parts` reads.
"""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.chat import assistant, texts, user
from tests.transfer.helpers import everything, records_in, reseal

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def first_database(open_store, tmp_path, clock):
    clock.advance(days=1)
    return open_store(shutil.copy(FORMATS / "database-1.sqlite", tmp_path))


@pytest.fixture
def second_database(open_store, tmp_path, clock):
    clock.advance(days=1)
    return open_store(shutil.copy(FORMATS / "database-2.sqlite", tmp_path))


def assert_whole(ana):
    trip, facts = ana.session("trip"), ana.facts()
    assert ana.sessions() == ["cleared", "move", "private", "trip"]
    assert len(trip.messages()) == 32
    assert (trip.messages()[0].name, trip.messages()[0].at) == ("Ana", datetime(2025, 1, 6, 12, tzinfo=UTC))
    assert trip.messages()[4].tool_calls[0]["function"]["arguments"] == "{not json"
    assert (trip.messages()[-2].text, trip.messages()[-2].native) == ("NUL \0 and \u2028 stay", {"x": {"a": 1}})
    assert trip.context().goal == "Plan the trip" and "Hotel Aurora" in trip.context().summary
    assert [(each.value, each.status) for each in ana.history("city")] == [("Porto", "superseded"), ("Graz", "active")]
    assert ana.history("city")[0].sources == (("trip", "porto"),)
    assert (facts["budget"].value, facts["budget"].pinned) == ({"euros": 900}, True)
    assert ana.memories(kind="inference")[0].derived_from == (facts["budget"].id,)
    assert texts(ana.memories(status="rejected")) == ["Plays the viola"]
    assert ana.session("cleared").messages() == [] and "E4012" in ana.recall("boiler code E4012")[0].text
    assert "花生" in ana.recall("花生")[0].text
    assert ana.session("private").add(user("A regrettable remark", id="oops")) == []


def test_the_first_database_opens_whole_and_can_be_written(first_database):
    ana = first_database.user("ana")
    assert_whole(ana)

    ana.session("move").add(user("I moved to Oslo."))
    first_database.flush()

    assert ana.facts()["city"].value == "Oslo"


def test_the_first_export_restores_to_what_that_database_holds(memory, first_database):
    bea = memory.user("bea")

    bea.restore(FORMATS / "export-1.jsonl")

    assert_whole(bea)
    assert everything(bea) == everything(first_database.user("ana"))


def assert_newer_parts(ana):
    move, note = ana.session("move"), "my lad's throat swells up with cashews so they are a total no"
    named = ana.browse().conversation("move")
    assert (named.title, named.metadata) == ("Moving house", {"starred": True})
    (item,) = ana.items()
    assert (item.namespace, item.key, item.value) == (("house", "ana"), "heating", {"boiler": "Vitodens 200"})
    assert [hit.id for hit in ana.recall("Vitodens")] == [item.id]
    booking, cashews = ana.memories(kind="note")
    assert (cashews.text, cashews.sources) == (note, (("move", "cashews"),))

    resent = [user("I moved to Graz."), user(note), user("My locker code is quince"), assistant("Noted.")]
    assert texts(move.sync([*resent, user("Which tram?")])) == ["Which tram?"]
    assert "quince" not in str(move.messages())
    move.forget("cashews")
    assert ana.memories(kind="note") == [booking]


def test_the_second_database_opens_whole_and_can_be_written(second_database):
    ana = second_database.user("ana")
    assert_whole(ana)
    assert_newer_parts(ana)

    ana.session("move").add(user("I moved to Oslo."))
    second_database.flush()

    assert ana.facts()["city"].value == "Oslo"


def test_the_second_export_restores_to_what_that_database_holds(memory, second_database):
    bea = memory.user("bea")

    bea.restore(FORMATS / "export-2.jsonl")

    assert_whole(bea)
    assert everything(bea) == everything(second_database.user("ana"))
    assert_newer_parts(bea)


def test_an_episode_that_the_first_release_lost_track_of_goes_with_its_conversation(open_store, tmp_path, clock):
    path = shutil.copy(FORMATS / "database-1.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as connection, connection:
        assert connection.execute("UPDATE tm_sessions SET episode_id = NULL WHERE episode_id IS NOT NULL").rowcount
    saved = records_in(FORMATS / "export-1.jsonl")
    reseal(tmp_path / "ana.jsonl", [{name: each[name] for name in each if name != "episode"} for each in saved])
    clock.advance(days=1)
    memory = open_store(path)
    memory.user("bea").restore(tmp_path / "ana.jsonl")

    for person in (memory.user("ana"), memory.user("bea")):
        assert person.memories(kind="summary")
        person.session("trip").delete()
        assert not person.memories(kind="summary")

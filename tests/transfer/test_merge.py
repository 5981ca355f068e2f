"""Restoring into a user who already has, or has forgotten, some of the file."""

from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.chat import exchanges, texts, user
from tests.transfer.helpers import everything, live_a_little


@pytest.fixture
def merge(tmp_path):
    def merge(source, target):
        source.export(tmp_path / "export.jsonl")
        return target.restore(tmp_path / "export.jsonl")

    return merge


def test_restoring_twice_adds_nothing(memory, clock, merge):
    ana = live_a_little(memory, clock)
    before = everything(ana)

    report = merge(ana, ana)

    assert (report.messages, report.memories) == (0, 0) and report.skipped > 35
    assert everything(ana) == before


def test_what_was_forgotten_since_stays_forgotten(memory, clock, tmp_path):
    ana = live_a_little(memory, clock)
    ana.export(tmp_path / "old.jsonl")
    ana.session("trip").delete()
    ana.forget(ana.facts()["budget"].id)

    ana.restore(tmp_path / "old.jsonl")
    memory.flush()
    ana.export(tmp_path / "new.jsonl")

    assert "trip" not in ana.sessions()
    assert not any(word in (tmp_path / "new.jsonl").read_text() for word in ("Porto", "Aurora", "euros", "Plan the"))


def test_what_another_store_made_of_a_forgotten_message_stays_out(memory, clock, merge, tmp_path):
    ana, bea = memory.user("ana"), memory.user("bea")
    for person in (ana, bea):
        person.session("s").add(user("I live in Porto.", id="porto"))
    ana.session("s").add(exchanges(14))
    memory.flush()
    clock.advance(days=1)
    memory.maintain()
    assert "Porto" in ana.session("s").context().summary and "Porto" in ana.memories(kind="summary")[0].text
    bea.session("s").forget("porto")

    assert merge(ana, bea).messages == 28
    memory.flush()
    bea.export(tmp_path / "bea.jsonl")

    assert "Porto" not in (tmp_path / "bea.jsonl").read_text()
    assert bea.session("s").context().summary


def test_a_merge_destroys_nothing_that_the_file_has_forgotten(memory, merge):
    ana, bea = memory.user("ana"), memory.user("bea")
    for person in (ana, bea):
        person.session("s").add(user("hello", id="1"))
    ana.session("s").forget("1")

    merge(ana, bea)

    assert texts(bea.session("s").messages()) == ["hello"]
    bea.session("s").forget("1")


def test_the_same_fact_learned_on_both_sides_is_kept_once(memory, merge):
    ana, bea = memory.user("ana"), memory.user("bea")
    for person in (ana, bea):
        person.session("s").add(user("I live in Porto.", id="1"))
    memory.flush()

    merge(ana, bea)

    assert len(bea.history("city")) == 1


def test_two_stores_can_merge_back_and_forth_for_ever(sqlite_memory, merge):
    ana, bea = sqlite_memory.user("ana"), sqlite_memory.user("bea")
    for n in range(50):
        ana.session("s").add(user(f"note{n}"))
        merge(ana, bea)
        ana, bea = bea, ana

    assert texts(ana.session("s").messages()) == [f"note{n}" for n in range(50)]
    assert ana.recall("note49")[0].text == "note49"


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.booleans(), st.sampled_from(["Porto", "Graz", "Oslo"])), min_size=1, max_size=7))
def test_two_histories_of_a_key_join_into_one_in_which_the_latest_wins(memory, merge, said):
    ana, bea = memory.user("ana"), memory.user("bea")
    ana.erase()
    bea.erase()
    days = [datetime(2024, 1, day, tzinfo=UTC) for day in range(1, len(said) + 1)]
    for day, (by_ana, city) in zip(days, said, strict=True):
        (ana if by_ana else bea).remember(city, key="city", at=day)

    merge(ana, bea)

    assert [bea.facts(as_of=day)["city"].text for day in days] == [city for _, city in said]
    assert texts(bea.memories(status="active")) == [said[-1][1]]

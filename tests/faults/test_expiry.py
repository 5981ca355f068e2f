"""A memory that has expired leaves all reads, also when the database can't be written to sweep it away."""

from datetime import timedelta

import pytest

from tests.support.chat import texts
from tests.support.databases import locked
from tiered_memory import NotFound


def test_reads_of_a_locked_user_give_what_they_will_after_the_sweep(memory, store_args, clock, tmp_path):
    ana = memory.user("ana")
    ana.remember("Lives in Porto", key="city")
    clock.advance(days=1)
    stay = ana.remember("Stays in Zanzibar", key="city", ttl=timedelta(days=7))
    ana.remember("Needs a Zanzibar adapter", derived_from=[stay.id])
    memory.flush()
    assert "Zanzibar" in ana.session("s").context("Where do I live?", note_use=False).text
    clock.advance(days=8)

    def reads():
        ana.export(tmp_path / "ana.jsonl")
        assert "Zanzibar" not in (tmp_path / "ana.jsonl").read_text()
        with pytest.raises(NotFound):
            ana.get(stay.id)
        block = ana.session("s").context("Where do I live?", note_use=False).text
        assert "Porto" in block and "Zanzibar" not in block
        listed = ana.memories(status="active"), ana.history("city"), ana.facts().values()
        return [[(each.text, each.status, each.valid_to) for each in found] for found in listed]

    with locked(store_args["url"]):
        assert reads() == [[("Lives in Porto", "active", None)]] * 3
        assert texts(ana.facts(as_of=clock() - timedelta(days=4)).values()) == ["Lives in Porto"]
        assert "expire" not in [entry.action for entry in ana.audit()]

    assert reads() == [[("Lives in Porto", "active", None)]] * 3
    assert ana.audit()[0].action == "expire"

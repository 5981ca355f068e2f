"""Text that databases dislike."""

import pytest

from tests.faults.intact import assert_indexed, said


@pytest.mark.parametrize(("odd", "kept"), [("\0", "\0"), ("\ud83d", "\ufffd"), ("\uffff0", "\uffff0")], ids=ascii)
def test_nul_survives_and_a_lone_surrogate_is_replaced(store_args, open_memory, odd, kept):
    memory = open_memory()
    ana = memory.user("ana")
    ana.session("chat").add(said(f"parcel{odd} code") | {"metadata": {f"k{odd}": [odd]}})
    ana.remember(f"locker{odd} code", key="locker", value={"v": odd}, metadata={"m": odd})
    assert_indexed(memory, store_args["url"])
    ana.session("chat").context(f"parcel{odd}")

    ana = open_memory().user("ana")
    [message], fact = ana.session("chat").context("parcel").messages, ana.facts()["locker"]
    assert (message.text, message.metadata) == (f"parcel{kept} code", {f"k{kept}": [kept]})
    assert (fact.text, fact.value, fact.metadata) == (f"locker{kept} code", {"v": kept}, {"m": kept})
    assert ana.recall(f"parcel{odd}")[0].text == message.text

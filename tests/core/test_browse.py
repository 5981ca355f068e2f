"""The public reads that the front ends stand on."""

import ast
import random
from datetime import timedelta
from pathlib import Path

import pytest

import tiered_memory
from tiered_memory import InvalidInput, NotFound


def said(text):
    return {"role": "user", "content": text}


def test_the_front_ends_touch_no_private_member_of_another_object():
    package = Path(tiered_memory.__file__).parent
    files = [package / "tools.py", *package.glob("cli/**/*.py"), *package.glob("inspector/*.py")]

    private = [
        f"{file.name}: {ast.unparse(node)}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.endswith(("__", "_asdict"))
        if ast.unparse(node.value) != "self"
    ]

    assert private == []


@pytest.mark.parametrize("containing", [None, "RED"])
def test_pages_hold_each_message_once_in_both_directions(memory, containing):
    chance = random.Random(3)
    texts = [f"{chance.choice(['red', *['blue'] * 20])} {n}" for n in range(300)]
    memory.user("ana").session("chat").add(map(said, texts))
    memory.user("ben").session("chat").add(said("red, and not hers"))
    browser = memory.user("ana").browse()
    size = 4 if containing else 60

    down = [browser.messages(containing=containing, limit=size)]
    while down[-1].older is not None:
        down.append(browser.messages(containing=containing, limit=size, before=down[-1].older))
    up = [down[-1]]
    while up[-1].newer is not None:
        up.append(browser.messages(containing=containing, limit=size, after=up[-1].newer))

    expected = [text for text in reversed(texts) if not containing or "red" in text]
    assert [record.message.text for page in down for record in page.rows] == expected
    assert [page.rows for page in reversed(up)] == [page.rows for page in down]


def test_find_and_counts_know_only_what_this_user_still_has(memory, clock):
    ana = memory.user("ana")
    (message,) = ana.session("chat").add(said("The kettle broke"))
    (hit,) = ana.recall("kettle")
    kept = ana.remember("Hums", kind="habit")
    fleeting = ana.remember("Is out", ttl=timedelta(hours=1))
    clock.advance(timedelta(hours=2))
    names = [hit.id, ("chat", message.id), kept.id, fleeting.id, "unknown\0"]

    found = ana.browse().find(names)

    assert list(found) == names[:3]
    assert found[hit.id] == found["chat", message.id] and found[hit.id].message == message
    assert memory.user("ben").browse().find(names) == {}
    assert ana.browse().counts() == tiered_memory.Counts(
        conversations=1, archived=1, memories=1, kinds={"habit": 1}, items=0
    )


def test_rehearsing_a_forget_changes_nothing(memory):
    ana = memory.user("ana")
    ana.session("chat").add(said("I live in Porto."))
    memory.flush()

    def state():
        return ana.facts(), ana.recall("Porto"), ana.audit(), ana.session("chat").context("Where do I live?").text

    before = state()
    loss = ana.browse().would_forget(ana.facts()["city"].id)

    assert ana.facts()["city"] in loss.destroyed
    assert [record.message.text for record in loss.unrecalled] == ["I live in Porto."]
    assert state() == before
    with pytest.raises(NotFound):
        memory.user("ben").browse().would_forget(ana.facts()["city"].id)
    assert not memory.user("ben").exists()


def test_one_users_work_is_finished_alone_and_cards_are_a_contexts_lines(memory):
    ana, ben = memory.user("ana"), memory.user("ben")
    for user in (ana, ben):
        user.session("chat").add(said("The kettle broke"))

    assert ana.flush()

    assert memory.health().backlog > 0
    ((id, line),) = ana.cards("kettle").items()
    assert id == ana.recall("kettle")[0].id
    assert line in ana.session("new").context("kettle").text
    assert ben.flush() and memory.health().backlog == 0


@pytest.mark.parametrize(
    "arguments", [{"before": 3, "after": 1}, {"limit": 0}, {"containing": " "}, {"cleared": "no"}, {"before": "x"}]
)
def test_a_bad_argument_is_named(sqlite_memory, arguments):
    with pytest.raises(InvalidInput, match=next(iter(arguments))):
        sqlite_memory.user("ana").browse().messages(**arguments)

"""`where`, on recall, memories and context."""

import random

import pytest

from tests.support.chat import texts, user
from tiered_memory import InvalidInput, Policy

TEAS = {
    "Assam": {"price": 4, "origin": "India", "seen": "2025-01-05", "organic": True},
    "Bancha": {"price": 8.5, "origin": "Japan", "seen": "2025-03-01", "organic": 1},
    "Ceylon": {"price": 9, "origin": "Sri Lanka", "tags": ["black", "loose"]},
    "Darjeeling": {"price": "ask", "origin": "India", "size": {"g": 100}, "note": None, "$ref": "d"},
    "Earl Grey": {},
}


@pytest.fixture
def ana(memory):
    ana = memory.user("ana")
    for name, metadata in TEAS.items():
        ana.remember(f"{name} tea", kind="passage", metadata=metadata)
    return ana


def initials(found):
    return "".join(sorted(each.text[0] for each in found))


def test_each_operator_filters_recall_and_memories(ana):
    cases = [
        ({"origin": "India"}, "AD"),
        ({"price": {"$lt": 9}}, "AB"),
        ({"price": {"$lte": 9.0, "$gt": 4}}, "BC"),
        ({"price": {"$gte": 9}}, "C"),
        ({"price": {"$eq": 9.0}}, "C"),
        ({"origin": {"$ne": "India"}}, "BCE"),
        ({"origin": {"$in": ["Japan", "Sri Lanka"]}}, "BC"),
        ({"origin": {"$nin": ["Japan", "India"]}}, "CE"),
        ({"origin": {"$in": []}}, ""),
        ({"seen": {"$gte": "2025-02-01"}}, "B"),
        ({"organic": True}, "A"),
        ({"organic": {"$gt": 0}}, "B"),
        ({"note": None}, "D"),
        ({"tags": ["black", "loose"]}, "C"),
        ({"size": {"g": 100.0}}, "D"),
        ({"$ref": {"$eq": "d"}}, "D"),
        ({"origin": "India", "price": {"$lt": 9}}, "A"),
        ({"$or": [{"origin": "Japan"}, {"$and": [{"origin": "India"}, {"price": "ask"}]}]}, "BD"),
        ({"$and": [{}]}, "ABCDE"),
        ({}, "ABCDE"),
    ]
    for where, expected in cases:
        assert initials(ana.recall("tea", k=10, where=where)) == expected, where
        assert initials(ana.memories(where=where)) == expected, where


@pytest.mark.parametrize(
    "where",
    [
        {"price": {"$regex": "a"}},
        {"price": {"$lt": 9, "unit": "kg"}},
        {"$nor": [{"price": 1}]},
        {"$not": {"$eq": 1}},
        {"$lt": 9},
        {"$or": []},
        {"$or": {"price": 1}},
        {"$and": [{"price": {"$near": 1}}]},
        {"price": {"$in": "India"}},
        {"price": {"$gt": None}},
        {"price": {"$gt": [1]}},
        "price < 9",
    ],
)
def test_a_condition_that_cannot_be_read_is_refused_even_for_a_new_user(sqlite_memory, where):
    nobody = sqlite_memory.user("nobody")
    for call in (nobody.memories, lambda where: nobody.recall("tea", where=where), nobody.session("s").context):
        with pytest.raises(InvalidInput, match="where"):
            call(where=where)


def test_the_limit_counts_what_passes_the_filter(memory):
    ana = memory.user("ana")
    for number in range(30):
        ana.remember(f"Order {number}", kind="passage", metadata={"n": number})

    first = ana.memories(where={"n": {"$gte": 25}}, limit=3)
    rest = ana.memories(where={"n": {"$gte": 25}}, after=first[-1].id)

    assert [each.metadata["n"] for each in first + rest] == [25, 26, 27, 28, 29]
    assert len(first) == 3


@pytest.mark.parametrize("cache_mb", [256, 0])
def test_a_warm_filter_follows_adds_edits_and_forgetting(open_memory, cache_mb):
    chance = random.Random(5)
    ana = open_memory(policy=Policy(cache_mb=cache_mb, learn=False, recall_cut=False)).user("ana")
    chat, prices = ana.session("chat"), {}
    for step in range(40):
        id = f"m{chance.randrange(15)}-{step // 20}"
        if prices.get(id) is not None and chance.random() < 0.3:
            chat.forget(id)
            prices[id] = None
        elif prices.get(id, 0) is not None:
            prices[id] = chance.randrange(10)
            chat.add(user(f"parcel {step}", id=id, metadata={"price": prices[id], "step": step}))
        bound = chance.randrange(10)
        where = {"price": {"$lt": bound}} | ({"step": {"$gte": 0}} if step % 3 == 0 else {})

        found = {hit.sources[0][1] for hit in ana.recall("parcel", k=50, where=where)}

        assert found == {id for id, price in prices.items() if price is not None and price < bound}


def test_a_context_leaves_out_what_the_filter_rules_out_and_keeps_who_the_user_is(memory):
    ana = memory.user("ana")
    ana.remember("Is called Ana", key="name")
    for project, day in (("atlas", "Monday"), ("borealis", "Friday")):
        ana.session(project).add(user(f"The launch rehearsal was on {day}.", metadata={"project": project}))
        ana.session(project).add(user(f"From now on, always deploy on {day}.", metadata={"project": project}))
        ana.remember(f"Never merge on {day}", kind="instruction", metadata={"project": project})
    memory.flush()

    context = ana.session("new").context("When was the launch rehearsal?", where={"project": "atlas"})

    assert "The launch rehearsal was on Monday." in texts(context.hits)
    assert "Never merge on Monday" in context.text
    assert "Ana" in context.text
    assert "Friday" not in context.text


def test_wide_metadata_is_stored_once(open_store, tmp_path):
    memory = open_store(str(tmp_path / "wide.db"))
    wide = {f"k{number}": number for number in range(60_000)}

    memory.user("ana").session("chat").add(user("A long report on parcels. " * 10_000, metadata=wide))

    assert memory.user("ana").recall("parcels", k=1, where={"k59999": {"$gt": 5}})
    memory.close()
    assert sum(file.stat().st_size for file in tmp_path.glob("wide.db*")) < 5_000_000

"""`TieredStore` is a faithful LangGraph store."""

import asyncio
import random
import sys
from datetime import datetime, timedelta

import pytest
from langgraph.store.base import GetOp, InvalidNamespaceError, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from langchain_tiered_memory import TieredStore
from tiered_memory import InvalidInput
from tiered_memory.testing import HashEmbedder

LABELS = ["a", "ab", "a-b", "b", "%", "_", "李", "a/"]
WORDS = ["tea", "roof", "train", "cello", "parcel", "boiler", "garden"]
FILTERS = [
    None,
    {},
    {"kind": "x"},
    {"kind": None},
    {"kind": {"$ne": "x"}},
    {"n": {"$gt": 3}},
    {"n": {"$gte": "2", "$lt": 4.5}},
    {"n": {"$lte": 2}, "kind": {"$eq": "y"}},
    {"deep": {"level": 1}},
    {"deep": {"level": {"$ne": 1}}},
    {"list": [1, {"a": 1}]},
]
EVERYTHING = 10_000


def by_second_label(namespace):
    return namespace[1]


@pytest.fixture
def store(memory):
    return TieredStore(memory, owner=by_second_label)


def random_op(chance):
    def labels(least, choices=LABELS):
        return tuple(chance.choice(choices) for _ in range(chance.randint(least, 3)))

    namespace, key = labels(1, LABELS[: chance.choice([2, 8])]), chance.choice(["k", "K", "", "k.\0"])
    value = {"n": chance.choice([1, 2.5, "3", 4, 5]), "deep": {"level": chance.randint(1, 2), "more": "\0"}}
    value |= chance.choice([{}, {"kind": "x"}, {"kind": "y", "list": [1, {"a": 1, "b": 2}]}])
    conditions = tuple(MatchCondition(end, labels(1, ["a", "ab", "*"])) for end in ("prefix", "suffix"))
    return chance.choice(
        [
            PutOp(namespace, key, value),
            PutOp(namespace, key, value, index=False),
            PutOp(namespace, key, None),
            GetOp(namespace, key),
            SearchOp(namespace[: chance.randint(0, 3)], chance.choice(FILTERS), EVERYTHING),
            ListNamespacesOp(conditions[: chance.randint(0, 2)], chance.choice([None, 1, 2]), 5, chance.randint(0, 2)),
        ]
    )


def plain(result):
    if isinstance(result, list):
        return result if result and isinstance(result[0], tuple) else sorted(map(plain, result), key=repr)
    return result and (result.namespace, result.key, result.value)


def refilled(reference):
    """InMemoryStore goes on listing a namespace that was emptied, or only read. Its SQL stores do not."""
    fresh = InMemoryStore()
    fresh.batch([PutOp(item.namespace, item.key, item.value) for item in reference.search((), limit=EVERYTHING)])
    return fresh


@pytest.mark.parametrize("owner", [by_second_label, None])
def test_it_agrees_with_the_in_memory_store(memory, owner):
    chance, ours, reference = random.Random(12), TieredStore(memory, owner=owner), InMemoryStore()
    for step in range(150):
        ops = [random_op(chance) for _ in range(chance.randint(1, 5))]
        expected = [refilled(reference).batch([op])[0] for op in ops]
        reference.batch(ops)

        found = asyncio.run(ours.abatch(ops)) if step % 5 == 0 else ours.batch(ops)

        assert list(map(plain, found)) == list(map(plain, expected)), ops


@pytest.mark.parametrize("flushed", [False, True])
def test_a_query_scores_as_in_the_in_memory_store(memory, flushed):
    chance, embedder = random.Random(3), HashEmbedder()
    fields = ["title", "parts[*].text"]
    ours = TieredStore(memory, owner=by_second_label, fields=fields)
    reference = InMemoryStore(index={"dims": 256, "embed": lambda texts: list(embedder.embed(texts)), "fields": fields})
    for number in range(30):
        first, second = (" ".join(chance.sample(WORDS, 3)) + f" {side}{number}" for side in "xy")
        value = {"title": first, "parts": [{"text": second}], "hidden": "tea roof", "even": number % 2 == 0}
        for store in (ours, reference):
            store.put(("docs", f"u{number % 3}"), str(number), value, None if number % 7 else False)
    if flushed:
        memory.flush()

    for prefix, wanted in [(("docs",), None), (("docs", "u1"), {"even": True})]:
        found, expected = (each.search(prefix, query="tea roof", filter=wanted, limit=50) for each in (ours, reference))

        assert {hit.key: hit.score for hit in found} == pytest.approx({h.key: h.score for h in expected}, abs=0.01)
        assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=0.01)
        assert ours.search(prefix, query="tea roof", filter=wanted, limit=3, offset=2) == found[2:5]


class Broken(HashEmbedder):
    def embed(self, texts):
        raise ConnectionError


@pytest.mark.parametrize("embedder", [None, Broken()], ids=["none", "broken"])
def test_with_no_working_embedder_a_query_ranks_by_its_words(open_memory, embedder):
    store = TieredStore(open_memory(embedder=embedder))
    for key, text in enumerate(["Likes green teas", "我对花生过敏", "Plays the cello"]):
        store.put(("notes",), str(key), {"text": text})

    assert [hit.key for hit in store.search(("notes",), query="green tea")] == ["0", "2", "1"]
    assert store.search(("notes",), query="花生")[0].key == "1"


def test_the_newest_comes_first_and_an_overwrite_keeps_the_time_of_creation(store, clock):
    began = clock()
    for key in "abc":
        store.put(("notes", "ana"), key, {})
    clock.advance(minutes=1)
    store.put(("notes", "ana"), "a", {"n": 2})

    assert [item.key for item in store.search(("notes",), limit=sys.maxsize)] == ["a", "c", "b"]
    assert [item.key for item in store.search(("notes",), limit=1, offset=1)] == ["c"]
    item = store.get(("notes", "ana"), "a")
    assert (item.created_at, item.updated_at, item.value) == (began, clock(), {"n": 2})
    assert store.get(("notes", "ana"), "b").value == {}


def test_a_ttl_is_renewed_by_reading_unless_told_not_to(memory, clock):
    store, place = TieredStore(memory, owner=by_second_label, ttl={"default_ttl": 10}), ("notes", "ana")
    for key in ("got", "searched", "peeked"):
        store.put(place, key, {"text": f"parcel {key}"})
    store.put(place, "lasting", {"text": "parcel lasting"}, ttl=None)
    clock.advance(minutes=9)
    store.get(place, "got")
    store.search(place, filter={"text": "parcel searched"})
    store.get(place, "peeked", refresh_ttl=False)

    clock.advance(minutes=9)
    assert {item.key for item in store.search(place, refresh_ttl=False)} == {"got", "searched", "lasting"}
    assert store.get(place, "peeked") is None
    assert len(memory.user("ana").recall("parcel", k=9)) == 3

    clock.advance(timedelta(minutes=2))
    memory.maintain()
    clock.advance(timedelta(minutes=-20))
    assert [item.key for item in store.search(place)] == ["lasting"]


@pytest.mark.parametrize(
    "bad",
    [
        PutOp(("langgraph", "ana"), "k", {}),
        PutOp((), "k", {}),
        PutOp(("a.b",), "k", {}),
        PutOp(("a", ""), "k", {}),
        PutOp(("a", 42), "k", {}),
        PutOp(("a" * 3000,), "k", {}),
        PutOp(("a",), "k", {"at": datetime(2025, 1, 1)}),
        PutOp(("a",), "k", {"n": float("nan")}),
        PutOp(("a",), "k", ["a list"]),
        PutOp(("a",), "k", {}, index="text"),
        PutOp(("a",), "k", {}, ttl=-1),
        SearchOp(("a",), {"n": {"$regex": "x"}}),
        SearchOp(("a",), {"$or": [{"n": 1}]}),
        SearchOp(("a",), limit=-1),
        "not an operation",
    ],
)
def test_bad_input_is_refused_with_nothing_written(sqlite_memory, bad):
    store = TieredStore(sqlite_memory, owner=by_second_label)

    with pytest.raises(InvalidInput):
        store.batch([PutOp(("notes", "ana"), "fine", {"n": 1}), bad])

    assert (store.search(()), sqlite_memory.users()) == ([], [])


async def test_a_bad_namespace_is_langgraphs_error_and_ours(sqlite_memory):
    store = TieredStore(sqlite_memory)

    with pytest.raises(InvalidNamespaceError, match="reserved"):
        store.put(("langgraph",), "k", {})
    with pytest.raises(InvalidInput, match="no dot"):
        await store.asearch(("ana@example.com",))

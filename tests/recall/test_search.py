"""What recall must find, and must never find, on both databases."""

import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tiered_memory import InvalidInput, Policy
from tiered_memory.storage import tables
from tiered_memory.testing import HashEmbedder

CHORES = ["The kitchen tap drips at night", "Parking permits expire in spring", "Buy stamps for the invitations"]


class RandomEmbedder:
    """Every text has a direction of its own, so nothing but the vector can find it."""

    name = "random"

    def embed(self, texts):
        return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=64) for text in texts]


def texts(hits):
    return [hit.text for hit in hits]


def as_messages(contents):
    return [{"role": "user", "content": content} for content in contents]


def test_another_user_or_tenant_is_never_returned(memory):
    memory.user("ana").remember("The locker code word is heron")
    memory.user("bo").remember("The locker code word is herons")
    memory.tenant("other").user("ana").remember("The locker code word is heron!")
    memory.flush()
    assert texts(memory.user("ana").recall("locker code word", k=10)) == ["The locker code word is heron"]


def copy_archive_to_other_owners(memory, copies):
    """Far quicker than adding as many messages."""
    owners = " UNION ALL ".join(f"SELECT 'copy{n}' AS name" for n in range(copies))
    for table in (tables.chunks, tables.vectors):
        columns = ", ".join(column.name for column in table.c if column.name != "owner")
        copy = f"INSERT INTO {table.name} (owner, {columns}) SELECT name, {columns} FROM {table.name}, ({owners}) AS o"
        memory._store.database.transact(lambda connection, copy=copy: connection.exec_driver_sql(copy))


def test_a_small_user_among_100_000_items_of_others_gets_all_k_hits(open_memory):
    embedder = HashEmbedder(32)
    memory = open_memory(embedder=embedder)
    memory.user("crowd").session("s").add(as_messages(f"Coffee note {n}" for n in range(1000)))
    memory.flush()
    copy_archive_to_other_owners(memory, 99)
    for n in range(12):
        memory.user("ana").remember(f"Coffee note {n}", metadata={"owner": "ana"})
    memory.flush()
    for store in (memory, open_memory(embedder=embedder, policy=Policy(cache_mb=0))):
        assert [hit.metadata for hit in store.user("ana").recall("coffee", k=10)] == [{"owner": "ana"}] * 10


def test_both_databases_give_the_same_order_and_scores(open_memory, open_store, tmp_path):
    results = []
    for memory in (open_memory(), open_store(str(tmp_path / "twin.db"))):
        notes = (f"Trip {n % 7} by {'train' if n % 3 else 'night train'} cost {n}" for n in range(300))
        memory.user("ana").session("s").add(as_messages(notes))
        memory.flush()
        hits = memory.user("ana").recall("night train trip 3", k=20, kinds=["message"])
        results.append([(hit.text, hit.score) for hit in hits])
    assert results[0] == results[1]
    assert len(results[0]) == 20
    assert results[0] == sorted(results[0], key=lambda pair: -pair[1])


@pytest.mark.parametrize("embedder", [HashEmbedder(), None])
def test_words_are_found_in_any_form(open_memory, say, embedder):
    answers = {
        "花生": "我对花生过敏",
        "猫": "我养了一只猫",
        "what did I sell": "Yesterday I sold a kayak",
        "cafe muller": "We met at the Café Müller",
        "ถั่ว": "ผมแพ้ถั่วลิสง",
        "user id": "Call get_user_by_id first",
    }
    ana = say(open_memory(embedder=embedder), *CHORES, *answers.values())
    assert {query: ana.recall(query, kinds=["message"])[0].text for query in answers} == answers


def test_an_exact_identifier_comes_first(memory, say):
    wanted = "error E4012 on order A-99812"
    ana = say(memory, ("assistant", wanted), "What went wrong with my order A-99813?", "My order B-99812 went wrong")
    for query in ["A-99812", "e4012", "What went wrong with my order A-99812?"]:
        assert ana.recall(query)[0].text == wanted


def test_odd_queries_raise_nothing(memory, say):
    ana = say(memory, *CHORES)
    for query in ['"', "*", "%", "NEAR(", "🙂", "", " ", "\0"]:
        assert ana.recall(query) == []
    assert set(texts(ana.recall("the of and", kinds=["message"]))) <= set(CHORES)
    for query in ['tap AND "', "%tap*", "tap " * 50_000]:
        assert ana.recall(query, kinds=["message"])[0].text == CHORES[0]


@pytest.mark.parametrize("other", [HashEmbedder(64), HashEmbedder(384, name="another")])
def test_keywords_work_while_a_new_embedder_catches_up(open_memory, say, other):
    say(open_memory(), *CHORES)
    reopened = open_memory(embedder=other)
    (before, *_) = reopened.user("ana").recall("stamps")
    reopened.maintain()
    reopened.flush()
    (after, *_) = reopened.user("ana").recall("stamps")
    assert before.text == after.text == CHORES[2]
    assert "meaning" not in before.why
    assert after.why["meaning"] > 0


def test_a_message_is_found_before_it_has_a_vector(memory, say):
    ana = say(memory, *CHORES)
    ana.session("now").add({"role": "user", "content": "The spare key is under the geranium"})
    assert "geranium" in ana.recall("Where is the spare key?")[0].text


def test_meaning_alone_gives_the_exact_nearest_vectors(open_store):
    policy = Policy(recall_signals=["meaning"], recall_gate=False, recall_cut=False)
    memory, notes = open_store(":memory:", embedder=RandomEmbedder(), policy=policy), [f"n{n}" for n in range(800)]
    memory.user("ana").session("s").add(as_messages(notes))
    memory.flush()
    vectors = np.array(RandomEmbedder().embed(notes))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    kept = 0
    for query in (f"q{n}" for n in range(20)):
        nearest = {notes[row] for row in np.argsort(-vectors @ RandomEmbedder().embed([query])[0])[:10]}
        kept += len(nearest & set(texts(memory.user("ana").recall(query, k=10, kinds=["message"]))))
    assert kept >= 196  # of 200; the rest is rounding to int8


WORDS = st.lists(st.sampled_from(["tea", "train", "Ana", "A-1234", "my", "not", "花生", "yesterday", "?"]), min_size=1)


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(WORDS.map(" ".join), min_size=1, max_size=15), WORDS.map(" ".join), st.integers(1, 12))
def test_hits_are_distinct_best_first_and_explained(sqlite_memory, contents, query, k):
    ana = sqlite_memory.user("ana")
    ana.erase()
    ana.session("s").add(as_messages(contents))
    sqlite_memory.flush()
    hits = ana.recall(query, k=k)
    assert len({hit.id for hit in hits}) == len(hits) <= k
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(hit.score == pytest.approx(sum(hit.why.values())) for hit in hits)


@pytest.mark.parametrize(
    "options",
    [
        {"cards": -1},
        {"query_variants": 4},
        {"recall_gate": "no"},
        {"recall_signals": "meaning"},
        {"recall_signals": ["age"]},
        {"recall_signals": ["meaning", "luck"]},
        {"min_similarity": float("nan")},
    ],
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        Policy(**options)

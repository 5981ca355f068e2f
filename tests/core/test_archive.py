"""The index's three ways in (rows, blocks, catching up) and its way round the cache must agree."""

import random
from datetime import timedelta

import pytest
import redis

from tests.support.chat import texts, user
from tiered_memory import Policy
from tiered_memory.testing import HashEmbedder

WORDS = [f"{a}{b}{c}" for a in "bdfgk" for b in ("ara", "elo", "ino", "umu") for c in "mnptx"]


def ranking(memory, query, **filters):
    return [(hit.id, round(hit.score, 4)) for hit in memory.user("ana").recall(query, k=10, **filters)]


@pytest.mark.parametrize("embedder", [HashEmbedder(), None], ids=["vectors", "keywords"])
def test_a_warm_cache_and_a_cold_one_agree_after_any_changes(open_memory, embedder):
    warm, chance = open_memory(embedder=embedder), random.Random(7)
    chat, ids = warm.user("ana").session("s"), []

    def sentence():
        return " ".join(chance.sample(WORDS, 6))

    for round in range(10):
        ids += [message.id for message in chat.add([user(sentence()) for _ in range(chance.choice([1, 40, 200]))])]
        warm.user("ana").remember(sentence(), key="topic")
        if round % 3 == 2:
            chat.forget(ids.pop(chance.randrange(len(ids))))
            chat.add(user(sentence(), id=chance.choice(ids)))
        query = sentence()
        ranking(warm, query)
        if round % 2:
            assert warm.flush()
        with open_memory(embedder=embedder) as cold:
            assert ranking(warm, query) == ranking(cold, query) != []


def test_looking_terms_up_ranks_as_scanning_does(open_memory):
    memory, chance = open_memory(), random.Random(7)
    chat = memory.user("ana").session("s")
    for count in (700, 30):  # the first are inverted, and the later ones scanned beside them
        chat.add([user(" ".join(chance.choices(WORDS, k=8))) for _ in range(count)])
        query = " ".join(chance.sample(WORDS, 4))
        scanned = ranking(open_memory(), query)

        assert [ranking(memory, query) for _ in range(6)] == [scanned] * 6
        assert memory._store.cache.get(memory.user("ana")._scope.owner, "index").snapshot.lineage["inverted"]


def test_a_user_too_large_for_the_cache_is_still_searched(open_memory):
    memory, chance = open_memory(policy=Policy(cache_mb=0.05)), random.Random(7)
    ana = memory.user("ana")
    ana.session("s").add([user(" ".join(chance.sample(WORDS, 6))) for _ in range(1200)])
    ana.session("s").add(user("the zebra kettle leaks", metadata={"shop": "north"}))
    memory.flush()

    assert ana.recall("zebra kettle")[0].text == "the zebra kettle leaks"
    assert texts(ana.recall(f"{WORDS[0]} kettle", where={"shop": "north"})) == ["the zebra kettle leaks"]
    assert memory._store.cache.size < 5000  # the two questions' vectors, and no index


def test_the_cache_stays_within_its_size_for_any_number_of_users(open_store):
    memory = open_store(":memory:", policy=Policy(cache_mb=0.05))
    for n in range(40):
        memory.user(n).session("s").add(user(f"kettle number {n}"))
    memory.flush()

    assert all(texts(memory.user(n).recall("kettle")) == [f"kettle number {n}"] for n in range(40))
    assert 0 < memory._store.cache.size <= 0.05 * 2**20


def test_a_long_message_is_one_hit_with_the_part_that_matched(memory):
    ana = memory.user("ana")
    filler = "The weather stayed mild and nothing happened. " * 200
    ana.session("s").add(user(f"{filler}The zebra kettle leaks. {filler}"))
    memory.flush()

    [hit] = ana.recall("zebra kettle weather")

    assert "zebra kettle" in hit.text and len(hit.text) < 2000


def test_filters(memory, clock):
    ana, monday = memory.user("ana"), clock()
    ana.session("s").add(user("kettle ordered", metadata={"shop": "north", "n": 1}))
    ana.remember("kettle is red", key="colour")
    clock.advance(timedelta(days=1))
    ana.session("s").add(user("kettle delivered", metadata={"shop": "south", "n": True}))
    ana.remember("kettle is blue", key="colour")

    def found(**filters):
        return {text.split()[-1] for text in texts(ana.recall("kettle", **filters))}

    assert found() == {"ordered", "delivered", "blue"}
    assert found(kinds=["fact"]) == {"blue"}
    assert found(since=clock()) == {"delivered", "blue"}
    assert found(until=clock()) == {"ordered"}
    assert found(as_of=monday) == {"ordered", "red"}
    assert found(where={"shop": "north"}) == found(where={"n": 1.0}) == {"ordered"}
    assert found(where={"shop": "north", "n": 2}) == set()


def test_redis_keeps_the_window_for_half_an_hour_and_embeddings_for_an_hour(open_store, redis_url):
    class Counting(HashEmbedder):
        queries = 0

        def embed_query(self, text):
            self.queries += 1
            return self.embed([text])[0]

    embedder, server = Counting(), redis.Redis.from_url(redis_url)
    memory = open_store(":memory:", redis_url=redis_url, embedder=embedder)
    chat = memory.user("ana").session("s")
    memory.user("ana").session("old").add(user("the kettle leaks"))
    memory.user("ana").session("old").clear()
    chat.add(user("hello"))
    memory.flush()
    chat.context("my kettle")
    memory._store.cache.clear()  # as in another process
    for key in server.scan_iter(f"*{memory.id}*window*"):
        server.expire(key, 60)
    memory._store.database.read(lambda connection: connection.exec_driver_sql("UPDATE tm_messages SET body = '{}'"))

    for _ in range(2):
        assert texts(chat.context("my kettle").messages) == ["hello"]

    assert embedder.queries == 1
    assert 1700 < max(server.ttl(key) for key in server.scan_iter(f"*{memory.id}*window*")) <= 1800
    assert 3500 < max(server.ttl(key) for key in server.scan_iter(f"*{memory.id}*embedding*")) <= 3600

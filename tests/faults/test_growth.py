"""The worker's memory and an idle flush don't grow with the store."""

import base64
import tracemalloc

import pytest
from sqlalchemy import event

from tests.faults.intact import query, said
from tiered_memory import Policy
from tiered_memory.testing import HashEmbedder

SIZE = 400_000
PHOTO = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(bytes(SIZE)).decode()}"}}


def photo(number):
    return [said([{"type": "text", "text": f"Here is beach {number}."}, PHOTO])]


def long_arguments(number):
    call = {"id": f"c{number}", "type": "function", "function": {"name": "save", "arguments": f'"{"x" * SIZE}"'}}
    return [said(f"Save draft {number}."), {"role": "assistant", "tool_calls": [call]}]


@pytest.mark.parametrize("large", [photo, long_arguments])
def test_the_worker_holds_few_large_messages_at_a_time(memory, clock, large):
    ana = memory.user("ana")
    ana.session("warm").add(said("I am a nurse"))
    assert memory.flush()
    ana.session("chat").add(said([{"type": "text", "text": "I live in Porto."}, PHOTO]))
    for number in range(30):
        ana.session("chat").add(large(number))
    clock.advance(days=1)

    tracemalloc.start()
    try:
        assert memory.flush()
        memory.maintain()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 20 * SIZE  # all of them would be 30 or more
    assert ana.facts()["city"].value == "Porto"
    assert ana.memories(kind="summary")
    assert ana.session("chat").messages()[0].content[1] == PHOTO


def test_an_extractor_still_gets_the_whole_of_a_long_text(open_memory):
    seen = []
    memory = open_memory(policy=Policy(extractors=[lambda message: seen.append(message.text)]))
    text = "word " * 10_000 + "end"

    memory.user("ana").session("chat").add(said(text))

    assert memory.flush()
    assert seen == [text]


def test_an_idle_flush_takes_the_same_steps_however_many_users_there_are(tmp_path, open_store):
    path = str(tmp_path / "memory.db")
    memory = open_store(path)
    memory.user("ana").session("chat").add(said("note ax0"))
    assert memory.flush()
    steps = []

    @event.listens_for(memory._store.database._engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    def steps_of_a_flush():
        steps.clear()
        assert memory.flush()
        return len(steps)

    with_one = steps_of_a_flush()
    columns = "tenant_key, tenant, revision, state, embedder, dimension, maintain_after"
    query(
        path,
        f"INSERT INTO tm_users (owner, user_id, {columns}) WITH RECURSIVE many(n) AS "
        f"(SELECT 1 UNION ALL SELECT n + 1 FROM many WHERE n < 2000) SELECT n, n, {columns} FROM many, tm_users",
    )

    assert 0 < steps_of_a_flush() < 2 * with_one


@pytest.mark.parametrize("earlier", [None, HashEmbedder(name="a"), HashEmbedder(name="z"), HashEmbedder(8, name="m")])
def test_a_flush_still_finds_the_one_user_of_another_embedder(store_args, open_memory, earlier):
    memory, other = open_memory(embedder=HashEmbedder(16, name="m")), open_memory(embedder=earlier)
    for store, user in [(memory, "ana"), (other, "ben")]:
        store.user(user).session("chat").add(said("note"))
        assert store.flush()

    assert memory.flush()

    assert query(store_args["url"], "SELECT DISTINCT embedder, dimension FROM tm_users") == [("m", 16)]

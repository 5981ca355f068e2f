"""One store that two processes use at once, each with live workers and the same hand-moved clock."""

import multiprocessing
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import psycopg
import redis

from tiered_memory import NotFound, Policy, TieredMemory
from tiered_memory.testing import HashEmbedder

MESSAGE_TTL = timedelta(days=30)
SESSIONS = ("plain", "also plain", "with ids")
_START = datetime(2025, 1, 6, 12, tzinfo=UTC)


def open_memory(store_args, hours, **options):
    policy = Policy(max_turns=2, summary_every=1, ttl={"message": MESSAGE_TTL})

    def clock():
        return _START + timedelta(hours=hours.value)

    return TieredMemory(**store_args, embedder=HashEmbedder(), policy=policy, clock=clock, **options)


def on_store(memory, _, method):
    return getattr(memory, method)()


def on_user(memory, user_id, method, *arguments, **options):
    return getattr(memory.user(user_id), method)(*arguments, **options)


def on_session(memory, user_id, session_id, method, *arguments, **options):
    return getattr(memory.user(user_id).session(session_id), method)(*arguments, **options)


def observe(memory, user_id, session_id, words):
    """What a user is shown: the context of one conversation, a search for each of the words, and all the lists."""
    user = memory.user(user_id)
    question = f"What about {' '.join(words)}?"
    context = user.session(session_id).context(question, note_use=False)
    return {
        "transcripts": {id: [message.text for message in user.session(id).messages()] for id in SESSIONS},
        "windows": [message.text for message in context.messages if message.text != question],
        "blocks": context.text,
        "summaries": context.summary,
        "entities": context.entities,
        "hits": {word: [(hit.kind, hit.text) for hit in user.recall(word, k=20)] for word in words},
        "facts": {key: fact.text for key, fact in user.facts().items()},
        "memories": [
            (each.kind, each.key, each.text, each.value, each.metadata, each.status, each.derived_from)
            for each in user.memories(limit=None)
        ],
    }


class Here:
    def __init__(self, memory):
        self.memory = memory

    def call(self, function, *arguments, **options):
        return function(self.memory, *arguments, **options)


class Elsewhere:
    def __init__(self, pipe):
        self._pipe = pipe

    def start(self, function, *arguments, **options):
        self._pipe.send((function, arguments, options))

    def finish(self):
        assert self._pipe.poll(120), "the other process does not answer"
        outcome = self._pipe.recv()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def call(self, function, *arguments, **options):
        self.start(function, *arguments, **options)
        return self.finish()


def _serve(pipe, store_args, hours):
    with open_memory(store_args, hours) as memory:
        for function, arguments, options in iter(pipe.recv, None):
            try:
                pipe.send(function(memory, *arguments, **options))
            except NotFound as error:
                pipe.send(error)


class World:
    def __init__(self, store_args, hours, here, elsewhere):
        self.store_args = store_args
        self.hours = hours
        self.here = here
        self.elsewhere = elsewhere

    def observe_afresh(self, *what):
        """With nothing cached: no earlier call, and no Redis."""
        with open_memory(self.store_args | {"redis_url": None}, self.hours, worker=False) as memory:
            return observe(memory, *what)

    def everything_stored(self):
        """Each table and Redis, as text."""
        url = self.store_args["url"]
        if url.startswith("postgres"):
            connection = psycopg.connect(url, autocommit=True)
            listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        else:
            connection = sqlite3.connect(url)
            listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
        with closing(connection):
            names = [name for (name,) in connection.execute(listing).fetchall() if name.startswith("tm_")]
            stored = {name: str(connection.execute(f"SELECT * FROM {name}").fetchall()) for name in names}
        assert "tm_messages" in stored
        return stored | {"Redis": str(self._in_redis())}

    def _in_redis(self):
        if not self.store_args["redis_url"]:
            return []
        with redis.Redis.from_url(self.store_args["redis_url"]) as client:
            keys = client.scan_iter(f"*{self.here.memory.id}*", count=10_000, _type="string")
            return [(key, client.get(key)) for key in keys]


@contextmanager
def two_processes(store_args):
    spawning = multiprocessing.get_context("spawn")
    hours = spawning.RawValue("q", 0)
    ours, theirs = spawning.Pipe()
    with open_memory(store_args, hours) as memory:
        process = spawning.Process(target=_serve, args=(theirs, store_args, hours))
        process.start()
        theirs.close()
        try:
            yield World(store_args, hours, Here(memory), Elsewhere(ours))
            ours.send(None)
            process.join(30)
        finally:
            process.kill()
            process.join()

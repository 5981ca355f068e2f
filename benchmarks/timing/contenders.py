"""Each library behind the same few calls. It runs in its own process, which times each call that it is sent."""

import json
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from timing import corpus
from timing.corpus import Message
from timing.report import timed
from timing.vectors import DIMENSIONS, TOP, InstantEmbedder, vector


class Contender:
    def add(self, user: str, messages: list[Message]) -> None:
        """Through the public API, durably."""
        raise NotImplementedError

    def settle(self) -> None:
        """Wait until all that was added is searchable."""

    def load(self, user: str, messages: list[Message]) -> None:
        self.add(user, messages)
        self.settle()

    def fill(self, user: str, count: int) -> None:
        """Sets the scene, by the quickest way."""
        self.add(user, corpus.messages(user, count))

    def close(self) -> None:
        """The process is about to end."""


class Ours(Contender):
    """The present code or the first release, whichever is on the path."""

    def __init__(self, url: str, policy: dict[str, Any] | None = None, **options: Any) -> None:
        from tiered_memory import Policy, TieredMemory

        options = {"embedder": InstantEmbedder(), "redis_url": None, "llm": None} | options
        self.open = lambda: TieredMemory(url, policy=Policy(**policy or {}), **options)
        self.memory = self.open()
        self._degraded: list[str] = []

    def add(self, user: str, messages: list[Message]) -> None:
        self.memory.user(user).session("s").add(messages)

    def settle(self) -> None:
        if not self.memory.flush(timeout=600):
            raise RuntimeError("The background work did not finish.")

    def search(self, user: str, query: str) -> list[str]:
        return [hit.text for hit in self.memory.user(user).recall(query, k=TOP, kinds=["message"])]

    def turn(self, user: str, messages: list[Message]) -> None:
        self._degraded += self.memory.user(user).session("s").context(messages[0]["content"]).degraded[:1]
        self.add(user, messages)

    def degraded(self) -> list[str]:
        """A reason for each turn that skipped a model or the cache, and whose time therefore flatters."""
        return self._degraded

    def crowd(self, users: list[str], turns: int, part: str) -> list[float]:
        """All talk at once, with no pause. It ends when the background work has, and gives each turn's time."""

        def talk(user: str) -> list[float]:
            return [timed(self.turn, user, turn) for turn in islice(corpus.turns(user, part), turns)]

        with ThreadPoolExecutor(len(users)) as pool:
            times = [took for each in pool.map(talk, users) for took in each]
        self.settle()
        return times

    def last(self, user: str) -> int:
        return len(self.memory.user(user).session("s").messages(last=10))

    def learned(self, user: str) -> int:
        return len(self.memory.user(user).memories())

    def reopen(self, other_user: str, query: str) -> None:
        """Empty caches, but a connection that is open, as the peers have."""
        self.memory.close()
        self.memory = self.open()
        self.search(other_user, query)
        self.settle()

    def close(self) -> None:
        self.memory.close()


class Mem0(Contender):
    def __init__(self, url: str, hnsw: bool) -> None:
        from mem0 import Memory

        store = {"connection_string": url, "embedding_model_dims": DIMENSIONS, "hnsw": hnsw}
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        self.folder = tempfile.TemporaryDirectory()
        self.memory = Memory.from_config(
            {"vector_store": {"provider": "pgvector", "config": store}, "llm": unused, "embedder": unused}
            | {"history_db_path": f"{self.folder.name}/history.db"}
        )
        self.memory.llm = None
        self.memory.embedding_model = self
        self.memory.vector_store.create_col()

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return vector(text).tolist()

    def embed_batch(self, texts: list[str], memory_action: str | None = None) -> list[list[float]]:
        return [self.embed(text) for text in texts]

    def add(self, user: str, messages: list[Message]) -> None:
        self.memory.add(messages, user_id=user, infer=False)

    def fill(self, user: str, count: int) -> None:
        texts = [message["content"] for message in corpus.messages(user, count)]
        payloads = [{"user_id": user, "data": text, "text_lemmatized": text, "role": "user"} for text in texts]
        self.memory.vector_store.insert(self.embed_batch(texts), payloads, [str(uuid.uuid4()) for _ in texts])

    def search(self, user: str, query: str) -> list[str]:
        return [hit["memory"] for hit in self.memory.search(query, top_k=TOP, filters={"user_id": user})["results"]]


class LangGraph(Contender):
    def __init__(self, url: str, hnsw: bool, distance: str = "cosine") -> None:
        from langgraph.store.postgres import PostgresStore

        index = {"dims": DIMENSIONS, "fields": ["content"], "embed": self.embed, "distance_type": distance}
        index["ann_index_config"] = {"kind": "hnsw" if hnsw else "flat"}
        self.opening = PostgresStore.from_conn_string(url, index=index)
        self.store = self.opening.__enter__()
        self.store.setup()

    def embed(self, texts: list[str]) -> list[list[float]]:
        return [vector(text).tolist() for text in texts]

    def add(self, user: str, messages: list[Message]) -> None:
        from langgraph.store.base import PutOp

        for start in range(0, len(messages), 500):
            self.store.batch([PutOp((user,), uuid.uuid4().hex, each) for each in messages[start : start + 500]])

    def search(self, user: str, query: str) -> list[str]:
        return [item.value["content"] for item in self.store.search((user,), query=query, limit=TOP, refresh_ttl=False)]

    def last(self, user: str) -> int:
        return len(self.store.search((user,), limit=10, refresh_ttl=False))


class LangChainHistory(Contender):
    def __init__(self, url: str) -> None:
        import psycopg
        from langchain_postgres import PostgresChatMessageHistory

        connection = psycopg.connect(url)
        PostgresChatMessageHistory.create_tables(connection, "history")
        self.history = lambda user: PostgresChatMessageHistory(
            "history", str(uuid.uuid5(uuid.NAMESPACE_OID, user)), sync_connection=connection
        )

    def add(self, user: str, messages: list[Message]) -> None:
        from langchain_core.messages import convert_to_messages

        self.history(user).add_messages(convert_to_messages(messages))

    def last(self, user: str) -> int:
        return len(self.history(user).messages[-10:])


def serve() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    contender = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    print("{}", file=answers, flush=True)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        began = time.perf_counter()
        result = getattr(contender, method)(*arguments)
        print(json.dumps([1000 * (time.perf_counter() - began), result]), file=answers, flush=True)
    contender.close()


if __name__ == "__main__":
    serve()

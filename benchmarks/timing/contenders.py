"""Each library behind the same few calls. It runs in its own process, which times each call that it is sent."""

import json
import sys
import tempfile
import time
import uuid
from typing import Any

from timing import corpus


def as_messages(texts: list[str]) -> list[dict[str, str]]:
    return [{"role": "user", "content": text} for text in texts]


class Contender:
    def add(self, user: str, texts: list[str]) -> None:
        """Through the public API, durably."""
        raise NotImplementedError

    def load(self, user: str, texts: list[str]) -> None:
        """The same, until searchable."""
        self.add(user, texts)

    def fill(self, user: str, count: int) -> None:
        """Sets the scene, by the quickest way."""
        self.load(user, corpus.sentences(user, count))


class Ours(Contender):
    def __init__(self, url: str, **policy: Any) -> None:
        from tiered_memory import Policy, TieredMemory

        self.open = lambda: TieredMemory(
            url, embedder=corpus.InstantEmbedder(), policy=Policy(**policy), redis_url=None
        )
        self.memory = self.open()

    def add(self, user: str, texts: list[str]) -> None:
        self.memory.user(user).session("s").add(as_messages(texts))

    def load(self, user: str, texts: list[str]) -> None:
        self.add(user, texts)
        if not self.memory.flush():
            raise RuntimeError("The background work did not finish.")

    def search(self, user: str, query: str) -> list[str]:
        return [hit.text for hit in self.memory.user(user).recall(query, k=10, kinds=["message"])]

    def context(self, user: str, query: str) -> int:
        return self.memory.user(user).session("s").context(query).tokens

    def last(self, user: str) -> int:
        return len(self.memory.user(user).session("s").messages(last=10))

    def reopen(self, other_user: str, query: str) -> None:
        """Empty caches, but a connection that is open, as the peers have."""
        self.memory.close()
        self.memory = self.open()
        self.search(other_user, query)
        self.memory.flush()


class Mem0(Contender):
    def __init__(self, url: str, exact: bool) -> None:
        from mem0 import Memory

        store = {"connection_string": url, "embedding_model_dims": corpus.DIMENSIONS, "hnsw": not exact}
        unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}}
        self.folder = tempfile.TemporaryDirectory()
        self.memory = Memory.from_config(
            {"vector_store": {"provider": "pgvector", "config": store}, "llm": unused, "embedder": unused}
            | {"history_db_path": f"{self.folder.name}/history.db"}
        )
        self.memory.embedding_model = self
        self.memory.vector_store.create_col()

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return corpus.vector(text).tolist()

    def embed_batch(self, texts: list[str], memory_action: str | None = None) -> list[list[float]]:
        return [self.embed(text) for text in texts]

    def add(self, user: str, texts: list[str]) -> None:
        self.memory.add(as_messages(texts), user_id=user, infer=False)

    def fill(self, user: str, count: int) -> None:
        texts = corpus.sentences(user, count)
        payloads = [{"user_id": user, "data": text, "text_lemmatized": text, "role": "user"} for text in texts]
        self.memory.vector_store.insert(self.embed_batch(texts), payloads, [str(uuid.uuid4()) for _ in texts])

    def search(self, user: str, query: str) -> list[str]:
        return [hit["memory"] for hit in self.memory.search(query, top_k=10, filters={"user_id": user})["results"]]


class LangGraph(Contender):
    def __init__(self, url: str, exact: bool) -> None:
        from langgraph.store.postgres import PostgresStore

        index = {"dims": corpus.DIMENSIONS, "fields": ["text"], "embed": self.embed}
        self.opening = PostgresStore.from_conn_string(
            url, index=index | ({"ann_index_config": {"kind": "flat"}} if exact else {})
        )
        self.store = self.opening.__enter__()
        self.store.setup()

    def embed(self, texts: list[str]) -> list[list[float]]:
        return [corpus.vector(text).tolist() for text in texts]

    def add(self, user: str, texts: list[str]) -> None:
        from langgraph.store.base import PutOp

        for start in range(0, len(texts), 500):
            self.store.batch([PutOp((user,), uuid.uuid4().hex, {"text": text}) for text in texts[start : start + 500]])

    def search(self, user: str, query: str) -> list[str]:
        return [item.value["text"] for item in self.store.search((user,), query=query, limit=10)]

    def last(self, user: str) -> int:
        return len(self.store.search((user,), limit=10))


class LangChainHistory(Contender):
    def __init__(self, url: str) -> None:
        import psycopg
        from langchain_postgres import PostgresChatMessageHistory

        connection = psycopg.connect(url)
        PostgresChatMessageHistory.create_tables(connection, "history")
        self.history = lambda user: PostgresChatMessageHistory(
            "history", str(uuid.uuid5(uuid.NAMESPACE_OID, user)), sync_connection=connection
        )

    def add(self, user: str, texts: list[str]) -> None:
        from langchain_core.messages import HumanMessage

        self.history(user).add_messages([HumanMessage(text) for text in texts])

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


if __name__ == "__main__":
    serve()

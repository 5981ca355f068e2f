"""Filtering an index, and fetching the text of the rows that won."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.heads import MESSAGE, NEVER, STATUSES, label_hash, tags
from tiered_memory.archive.index import UserIndex
from tiered_memory.errors import ModelError
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import chunks, memories, messages
from tiered_memory.storage.columns import key_hash
from tiered_memory.types import Source

_EMBEDDING_TTL = timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Times are in microseconds."""

    now: int
    kinds: tuple[str, ...] | None = None
    since: int | None = None
    until: int | None = None
    as_of: int | None = None
    where: Mapping[str, Any] = field(default_factory=dict)
    without_items: tuple[int, ...] = ()

    def allowed(self, index: UserIndex) -> NDArray[np.bool_]:
        """Kinds and metadata are compared by hash here, and exactly by `admits`."""
        heads = index.heads
        if self.as_of is None:
            mask = _current(index, self.now)
        else:
            mask = (heads["status"] != STATUSES["pending"]) & (heads["status"] != STATUSES["rejected"])
            mask &= (heads["expires_at"] > self.now) & (heads["at"] <= self.as_of) & (heads["valid_to"] > self.as_of)
        if self.since is not None:
            mask &= heads["at"] >= self.since
        if self.until is not None:
            mask &= heads["at"] < self.until
        if self.kinds is not None:
            mask &= np.isin(heads["kind"], np.array([label_hash(kind) for kind in self.kinds], np.uint32))
        if self.without_items:
            mask &= ~np.isin(heads["item"], np.array(self.without_items, np.uint32))
        for tag in tags(self.where):
            mask &= np.bincount(index.postings([tag]).rows, minlength=len(index)) > 0
        return mask

    def admits(self, chunk: "Chunk") -> bool:
        missing = object()
        same = all(chunk.metadata.get(key, missing) == value for key, value in self.where.items())
        return same and (self.kinds is None or chunk.kind in self.kinds)


def _current(index: UserIndex, now: int) -> NDArray[np.bool_]:
    if "ends" not in index.memo:
        heads, status = index.heads, index.heads["status"]
        ends = np.where(status == STATUSES["active"], heads["expires_at"], -NEVER)
        faded = np.flatnonzero(status == STATUSES["archived"])
        ends[faded] = np.minimum(heads["expires_at"][faded], heads["valid_to"][faded])
        index.memo["ends"] = ends
    current: NDArray[np.bool_] = index.memo["ends"] > now
    return current


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """A piece of a message or memory, with secrets masked."""

    id: str
    text: str
    kind: str
    speaker: str | None
    sources: tuple[Source, ...]
    metadata: dict[str, Any]


def fetch(scope: Scope, numbers: Iterable[int]) -> dict[int, Chunk]:
    """By chunk number, in one round trip. A chunk that was destroyed meanwhile is missing."""
    found = {}
    for row in chunks.texts(scope.sql, numbers):
        number, text, key, session_id, message_id, name, memory_id, kind, statements, metadata = row
        if key is not None:
            id, kind, sources = messages.hit_id(scope.owner, key), MESSAGE, ((session_id, message_id),)
            found[number] = Chunk(id=id, text=text, kind=kind, speaker=name, sources=sources, metadata=metadata)
        elif memory_id is not None:
            stated = memories.sources_in(statements)
            found[number] = Chunk(id=memory_id, text=text, kind=kind, speaker=None, sources=stated, metadata=metadata)
    return found


def embed_query(scope: Scope, text: str, dimension: int) -> NDArray[np.float32]:
    """A unit vector comparable with the user's, through Redis if there is one. Raises `ModelError`."""
    embedder, redis = scope.store.embedder, scope.store.redis
    assert embedder is not None
    name = f"embedding:{key_hash(embedder.name, str(dimension))[:12]}:{key_hash(text)}" if redis else ""
    if redis and (cached := redis.get(scope.owner, name)) and len(cached) == 4 * dimension:
        return np.frombuffer(cached, "<f4")
    vector = embedder.embed_query(scope.store.mask(text))
    if len(vector) != dimension:
        raise ModelError(f"The embedder gives {len(vector)} dimensions, and the stored vectors have {dimension}")
    if redis:
        redis.put(scope.owner, name, vector.astype("<f4").tobytes(), _EMBEDDING_TTL)
    return vector

"""Fetching the texts of the rows that won, and a query's vector."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive import asked
from tiered_memory.archive.heads import MESSAGE
from tiered_memory.errors import ModelError
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import chunks, items, links, messages
from tiered_memory.storage.columns import key_hash
from tiered_memory.types import Source

_EMBEDDING_TTL = timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """A piece of a message or memory, with secrets masked."""

    id: str
    text: str
    kind: str
    speaker: str | None
    sources: tuple[Source, ...]
    metadata: dict[str, Any]
    taught: tuple[int, ...] = ()
    """Of a message: the items of the memories that were stated in it, or quote it."""
    sums_up: str | None = None
    """Of an episode: the id of its conversation."""


def fetch(scope: Scope, numbers: Iterable[int]) -> dict[int, Chunk]:
    """By chunk number, in one round trip, or two with a store's items. A chunk destroyed meanwhile is missing."""
    found = {}
    of_items = []
    for row in chunks.texts(scope.sql, numbers):
        if row.key is not None:
            found[row.number] = Chunk(
                id=messages.hit_id(scope.owner, row.key),
                text=row.text,
                kind=MESSAGE,
                speaker=row.name,
                sources=((row.session_id, row.message_id),),
                metadata=row.metadata,
                taught=tuple(map(int, row.taught.split(","))) if row.taught else (),
            )
        elif row.memory_id is not None:
            stated = links.statements_in(row.statements)
            found[row.number] = Chunk(
                id=row.memory_id,
                text=row.text,
                kind=row.kind,
                speaker=None,
                sources=links.sources_of(stated),
                metadata=row.metadata,
                sums_up=next((each.session_id for each in stated if each.message_id is None), None),
            )
        else:
            of_items.append(row.number)
    for number, text, id, value in items.of_chunks(scope.sql, of_items):
        found[number] = Chunk(id=id, text=text, kind=items.KIND, speaker=None, sources=(), metadata=value)
    return found


def embed_query(scope: Scope, text: str, dimension: int) -> NDArray[np.float32]:
    """A unit vector comparable with the user's, through Redis if there is one. Raises `ModelError`."""
    embedder, redis = scope.store.embedder, scope.store.redis
    assert embedder is not None
    name = f"embedding:{key_hash(embedder.name, str(dimension))[:12]}:{key_hash(text)}" if redis else ""
    if redis and (cached := redis.get(scope.owner, name)) and len(cached) == 4 * dimension:
        return np.frombuffer(cached, "<f4")
    masked = scope.store.mask(text)
    vector = embedder.embed_query(masked)
    if len(vector) != dimension:
        raise ModelError(f"The embedder gives {len(vector)} dimensions, and the stored vectors have {dimension}")
    asked.keep(scope, masked, vector)
    if redis:
        redis.put(scope.owner, name, vector.astype("<f4").tobytes(), _EMBEDDING_TTL)
    return vector

"""The vectors of a user's latest questions. A question is usually stored next, and need not be embedded again."""

from tiered_memory.models.embedder import Vectors
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage.columns import key_hash

_CACHE_NAME = "asked"
_MOST = 8
_OVERHEAD_BYTES = 300


def keep(scope: Scope, text: str, vector: Vectors) -> None:
    embedder = scope.store.embedder
    if embedder and embedder.is_symmetric:
        latest = [*_kept(scope).items(), (key_hash(text), vector)][-_MOST:]
        scope.store.cache.put(scope.owner, _CACHE_NAME, dict(latest), len(latest) * (vector.nbytes + _OVERHEAD_BYTES))


def vectors_of(scope: Scope, texts: dict[int, str], dimension: int) -> dict[int, Vectors]:
    """Of those of the numbered texts that were asked."""
    kept = _kept(scope)
    found = {number: kept.get(key_hash(text)) for number, text in texts.items()} if kept else {}
    return {number: vector for number, vector in found.items() if vector is not None and len(vector) == dimension}


def _kept(scope: Scope) -> dict[str, Vectors]:
    return scope.store.cache.get(scope.owner, _CACHE_NAME) or {}

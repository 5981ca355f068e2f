"""How well each item fits a query. An item is found as soon as it is put, even before its vectors are stored."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.heads import TERM, quantised, scales_of
from tiered_memory.errors import ModelError
from tiered_memory.language.terms import term_hash, terms
from tiered_memory.models.embedder import Embedder, Vectors
from tiered_memory.runtime.store import Store
from tiered_memory.storage import items
from tiered_memory.storage.chunks import Space
from tiered_memory.storage.columns import key_hash
from tiered_memory.storage.items import ItemChunk, Place
from tiered_memory.storage.sql import Sql, batches
from tiered_memory.text.scripts import has_chinese

_log = logging.getLogger(__name__)
_CACHE_OVERHEAD = 300

Scorer = Callable[[str, Sequence[ItemChunk]], NDArray[np.floating]]


def scores(store: Store, query: str, places: Sequence[Place]) -> dict[str, float]:
    """By path: the cosine of the item's best chunk or, with no working embedder, its share of the query's words."""
    query = store.mask(query)
    by_words = partial(_word_shares, {term_hash(term) for term in terms(query)})
    if store.embedder is not None and query.strip():
        try:
            vector = store.embedder.embed_query(query)
            by_meaning = partial(_cosines, store, store.embedder, vector)
            # An English model reads little Chinese, so there the words count as much.
            scorers: list[Scorer] = [by_meaning, by_words] if has_chinese(query) else [by_meaning]
            return _best(store, Space(store.embedder.name, len(vector)), places, scorers)
        except ModelError as error:
            _log.warning("Items were searched by keywords alone. %s", error)
    return _best(store, Space("", 0), places, [by_words])


def _best(store: Store, space: Space, places: Sequence[Place], scorers: Sequence[Scorer]) -> dict[str, float]:
    best: dict[str, float] = {}
    for owner, path_of in _by_owner(places):
        if found := items.chunks_of(Sql(store.database, owner), space, path_of):
            means = np.mean([scorer(owner, found) for scorer in scorers], axis=0).tolist()
            for chunk, score in zip(found, means, strict=True):
                best[path_of[chunk.item]] = max(score, best.get(path_of[chunk.item], score))
    return best


def _by_owner(places: Sequence[Place]) -> Iterator[tuple[str, dict[int, str]]]:
    by_owner: dict[str, list[Place]] = defaultdict(list)
    for place in places:
        by_owner[place.owner].append(place)
    for owner, own in by_owner.items():
        for batch in batches(own):
            yield owner, {place.item: place.path for place in batch}


def _word_shares(wanted: set[int], owner: str, found: Sequence[ItemChunk]) -> NDArray[np.float64]:
    shared = [len(wanted.intersection(np.frombuffer(chunk.terms, TERM).tolist())) for chunk in found]
    return np.array([count / max(len(wanted), 1) for count in shared])


def _cosines(store: Store, embedder: Embedder, vector: Vectors, owner: str, found: Sequence[ItemChunk]) -> Vectors:
    fresh = _embedded(store, embedder, owner, {chunk.text for chunk in found if chunk.vector is None}, len(vector))
    packed = b"".join(chunk.vector or fresh[chunk.text] for chunk in found)
    codes = np.frombuffer(packed, np.int8).reshape(len(found), len(vector))
    cosines: Vectors = (codes @ vector) * scales_of(codes)
    return cosines


def _embedded(store: Store, embedder: Embedder, owner: str, texts: set[str], dimension: int) -> dict[str, bytes]:
    """Kept in the process's cache until the worker has stored them, so that the next search need not embed again."""
    names = {text: f"item vector:{dimension}:{key_hash(text)}" for text in texts}
    codes: dict[str, bytes] = {text: store.cache.get(owner, name) for text, name in names.items()}
    if missing := [text for text, code in codes.items() if code is None]:
        for text, code in zip(missing, quantised(embedder.embed(missing)), strict=True):
            codes[text] = code.tobytes()
            store.cache.put(owner, names[text], codes[text], dimension + _CACHE_OVERHEAD)
    return codes

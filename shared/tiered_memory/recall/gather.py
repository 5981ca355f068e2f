"""Getting a question's candidates: the part of recall that calls models and loads the index."""

from collections.abc import Sequence
from dataclasses import replace

from tiered_memory.archive import cache, oversized
from tiered_memory.archive.filters import Filters
from tiered_memory.archive.texts import embed_query
from tiered_memory.errors import ModelError
from tiered_memory.language.terms import term_hash, terms
from tiered_memory.models.embedder import Vectors
from tiered_memory.recall.calibration import scale_of
from tiered_memory.recall.layout import layout_of
from tiered_memory.recall.rewrite import Names, Query, rewrite
from tiered_memory.recall.search import Candidates, search
from tiered_memory.recall.variants import variants_of
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage.columns import moment
from tiered_memory.storage.users import User

_VARIANT_WEIGHT = 0.5


def gather(
    scope: Scope, user: User, question: str, *, borrowed: str, k: int, filters: Filters, degraded: list[str]
) -> tuple[Query, Candidates] | None:
    """`None` if there is nothing to search in, or by. A model that fails is noted in `degraded`."""
    enabled, now = scope.store.policy.recall_signals, moment(filters.now).astimezone(scope.zone(user))
    variants = _variants(scope, f"{borrowed} {question}".strip(), degraded)

    def understood(speakers: Names) -> Query:
        named = speakers if "speaker" in enabled else Names()
        query = rewrite(question, now=now, known_speakers=named, borrowed=borrowed)
        wanted = {term_hash(term): _VARIANT_WEIGHT for text in variants for term in terms(text)} | query.terms
        return replace(
            query, terms=wanted if "keywords" in enabled else {}, periods=query.periods if "time" in enabled else ()
        )

    if cache.fits_in_cache(scope, user):
        index = cache.cached_index(scope, user)
        if not len(index):
            return None
        query = understood(layout_of(index).speakers)
        vectors = _vectors(scope, user, query, variants, degraded)
    else:  # the speakers are only known after the first pass, which needs the vector
        query = understood(Names())
        vectors = _vectors(scope, user, query, variants, degraded)
        vector = vectors[0] if vectors else None
        index = oversized.shortlist(scope, user, terms=sorted(query.terms), vector=vector, allowed=filters.allowed, k=k)
        if not len(index):
            return None
        query = understood(layout_of(index).speakers)
    allowed = filters.allowed(index)
    usable = [vector for vector in vectors if len(vector) == index.dimension]
    if not allowed.any() or not (usable or "keywords" in enabled):
        return None
    return query, search(index, query, usable, allowed, k=k)


def _variants(scope: Scope, question: str, degraded: list[str]) -> list[str]:
    store = scope.store
    if store.llm is None or not store.policy.query_variants:
        return []
    try:
        return variants_of(store.mask(question), store.llm, store.policy.query_variants)
    except ModelError as error:
        degraded.append(str(error))
        return []


def _vectors(scope: Scope, user: User, query: Query, variants: Sequence[str], degraded: list[str]) -> list[Vectors]:
    embedder, dimension = scope.store.embedder, cache.space_of(scope, user).dimension
    if embedder is None or "meaning" not in scope.store.policy.recall_signals:
        return []
    if not dimension:
        if not (check := embedder.check()).ok:
            degraded.append(check.detail)
        return []
    if query.is_chinese and not scale_of(embedder).reads_chinese:
        return []
    try:
        return [vector for text in (query.text, *variants) if (vector := embed_query(scope, text, dimension)).any()]
    except ModelError as error:
        degraded.append(str(error))
        return []

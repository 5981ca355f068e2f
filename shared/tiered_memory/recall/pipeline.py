"""From a query to hits and cards."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tiered_memory.archive import loading, oversized
from tiered_memory.archive.heads import ROLES
from tiered_memory.archive.reading import Filters, embed_query, fetch
from tiered_memory.errors import ModelError
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage.columns import moment
from tiered_memory.storage.users import User
from tiered_memory.text.terms import term_hash, terms
from tiered_memory.text.tokens import cut_end, estimate_tokens
from tiered_memory.types import Hit, Message

_LONGEST_QUERY = 4000
_ROLE_NAMES = {code: role for role, code in ROLES.items()}


@dataclass(frozen=True)
class Card:
    hit: Hit
    line: str
    """What the block shows. The block escapes it."""


@dataclass(frozen=True)
class Recalled:
    cards: list[Card] = field(default_factory=list)
    degraded: list[str] = field(default_factory=list)


def recall(
    scope: Scope,
    user: User,
    query: str,
    *,
    k: int,
    filters: Filters,
    recent: Sequence[Message] = (),
    shown: Sequence[str] = (),
    with_lines: bool = False,
) -> Recalled:
    """`recent` is the window before the question, and `shown` the texts that the window and the profile hold."""
    query, result = query[:_LONGEST_QUERY], Recalled()
    wanted = sorted({term_hash(term) for term in terms(query)})
    if not user.state.archive_rows or not wanted:
        return result
    vector, space = None, loading.space_of(scope, user)
    if scope.store.embedder and space.dimension:
        try:
            vector = embed_query(scope, query, space.dimension)
        except ModelError as error:
            result.degraded.append(str(error))
    elif scope.store.embedder and not (check := scope.store.embedder.check()).ok:
        result.degraded.append(check.detail)
    if loading.fits_in_cache(scope, user):
        index = loading.cached_index(scope, user)
    else:
        index = oversized.shortlist(scope, user, terms=wanted, vector=vector, allowed=filters.allowed, k=k)
    rows, found = index.occurrences(wanted)
    keywords = np.zeros(len(index))
    for term in np.unique(found):
        having = np.unique(rows[found == term])
        keywords[having] += np.log1p(len(index) / len(having))
    keywords /= max(keywords.max(initial=0), 1e-9)
    meaning = np.zeros(len(index)) if vector is None else index.cosines(vector)
    scores = np.where(filters.allowed(index) & ((keywords > 0) | (meaning > 0.15)), meaning + 0.3 * keywords, 0)
    best = np.flatnonzero(scores > 0)
    best = best[np.argsort(-scores[best], kind="stable")]
    best = best[np.sort(np.unique(index.heads["item"][best], return_index=True)[1])][:k]
    texts = fetch(scope, index.heads["number"][best].tolist())
    for row in best:
        head = index.heads[row]
        if (chunk := texts.get(int(head["number"]))) and filters.admits(chunk):
            why = {"meaning": float(meaning[row]), "keywords": 0.3 * float(keywords[row])}
            at = moment(int(head["at"]))
            hit = Hit(
                id=chunk.id,
                text=chunk.text,
                kind=chunk.kind,
                score=float(scores[row]),
                at=at,
                sources=chunk.sources,
                metadata=chunk.metadata,
                why=why,
            )
            speaker = chunk.speaker or _ROLE_NAMES[int(head["role"])] or chunk.kind
            line = f"[{at.astimezone(scope.zone(user)).date()}] {speaker}: {cut_end(chunk.text, 120, estimate_tokens)}"
            result.cards.append(Card(hit, line))
    return result

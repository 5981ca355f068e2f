"""From a query to hits and cards: gate, rewrite, search, rank, cut, cards."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tiered_memory.archive.filters import Filters
from tiered_memory.archive.texts import Chunk, fetch
from tiered_memory.errors import ModelError
from tiered_memory.language.cues import is_small_talk
from tiered_memory.recall import conflicts, cut, gate, rank
from tiered_memory.recall.calibration import assumed_scale
from tiered_memory.recall.cards import card_line, lead_in_row
from tiered_memory.recall.gather import gather
from tiered_memory.recall.layout import Values
from tiered_memory.recall.rank import Ranked
from tiered_memory.recall.rewrite import Query, borrowed_from, shortened
from tiered_memory.recall.search import Candidates, Mask
from tiered_memory.recall.signals import Signals, signals_of
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage.columns import moment
from tiered_memory.storage.users import User
from tiered_memory.types import Hit, Message

_SPARE = 2
"""Fetched beyond `k`, for those that only their text shows to be unfit."""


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
    store, policy, question, result = scope.store, scope.store.policy, shortened(query), Recalled()
    if not k or not user.state.archive_rows or (policy.recall_gate and is_small_talk(question)):
        return result
    borrowed = borrowed_from(question, recent) if policy.recall_follow_ups else ""
    gathered = gather(scope, user, question, borrowed=borrowed, k=k, filters=filters, degraded=result.degraded)
    if gathered is None:
        return result
    asked, found = gathered
    if policy.recall_gate and not gate.is_on_topic(store, found, asked, now=filters.now):
        return result

    ranked, lead_ins = _shortlist(scope, found, asked, filters, k=k, shown=shown, for_cards=with_lines)
    ranked = _reranked(store, ranked, f"{borrowed} {question}".strip(), result.degraded)
    if policy.recall_newer_first:
        ranked = conflicts.newer_first(found, ranked, asked)
    for each in ranked[:k]:
        line = ""
        if with_lines:
            line = card_line(
                found, each, lead_ins.get(each.row), wanted=asked.terms, zone=scope.zone(user), policy=policy
            )
        result.cards.append(Card(_hit(each), line))
    return result


def _shortlist(
    scope: Scope, found: Candidates, query: Query, filters: Filters, *, k: int, shown: Sequence[str], for_cards: bool
) -> tuple[list[Ranked], dict[int, Chunk]]:
    """The best with their texts, and by row the turns that lead in to them. It is one round trip, as a rule."""
    store, policy, signals = scope.store, scope.store.policy, signals_of(found, query, now=filters.now)
    parts = rank.weighed(signals, policy.recall_signals, with_vectors=found.vector is not None)
    scores = rank.total(parts)
    order = rank.in_order(found, scores, _relevant(store, found, signals, scores, for_cards=for_cards))
    count = max(k + _SPARE, conflicts.COMPARED, policy.rerank_top if store.reranker else 0)
    while True:
        slots = cut.distinct(found, order, count=count, across_kinds=for_cards) if policy.recall_cut else order[:count]
        best = rank.explained(found, parts, slots)
        before = {each.row: row for each in best if for_cards and (row := lead_in_row(found, each)) is not None}
        ended = conflicts.ended_rows(found, best, filters).tolist()
        in_profile = cut.profile_rows(found, best, filters) if filters.without_items else []
        chunks = _texts(scope, found, [*(each.row for each in best), *before.values(), *ended, *in_profile])
        ranked = [each for each in best if each.row in chunks and filters.admits(chunks[each.row])]
        for each in ranked:
            each.chunk = chunks[each.row]
        conflicts.mark_outdated(ranked, [chunks[row] for row in ended if row in chunks])
        if policy.recall_cut:
            ranked = cut.unrepeated(ranked, shown, across_kinds=for_cards)
        if policy.recall_cut and for_cards:
            ranked = cut.told_once(found, ranked, {row: chunks[row] for row in in_profile if row in chunks}, k=k)
        if len(ranked) >= k or len(best) < count:
            return ranked, {row: chunks[lead_in] for row, lead_in in before.items() if lead_in in chunks}
        count *= 4


def _relevant(store: Store, found: Candidates, signals: Signals, scores: Values, *, for_cards: bool) -> Mask:
    policy, least = store.policy, store.policy.min_similarity
    if not policy.recall_cut:
        return np.ones(len(found.rows), bool)
    if least is None:
        least = assumed_scale(store.embedder).cosine(cut.RELEVANT_SPREADS)
    keep = cut.relevant(found, signals, least_cosine=least, by_context="conversation" in policy.recall_signals)
    return cut.strong(found, scores, keep, for_cards=for_cards)


def _texts(scope: Scope, found: Candidates, rows: list[int]) -> dict[int, Chunk]:
    """By row. One that was destroyed meanwhile is missing."""
    row_of = dict(zip(found.index.heads["number"][rows].tolist(), rows, strict=True))
    return {row_of[number]: chunk for number, chunk in fetch(scope, row_of).items()} if rows else {}


def _reranked(store: Store, ranked: list[Ranked], question: str, degraded: list[str]) -> list[Ranked]:
    if store.reranker is None:
        return ranked
    try:
        return rank.reranked(ranked, store.mask(question), store.reranker, store.policy.rerank_top)
    except ModelError as error:
        degraded.append(str(error))
        return ranked


def _hit(ranked: Ranked) -> Hit:
    chunk = ranked.chunk
    return Hit(
        id=chunk.id,
        text=chunk.text,
        kind=chunk.kind,
        score=ranked.score,
        at=moment(ranked.at),
        sources=chunk.sources,
        metadata=chunk.metadata,
        why=ranked.why,
    )

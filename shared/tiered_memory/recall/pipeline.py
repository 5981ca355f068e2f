"""From a query to hits and cards: gather, gate, rank, cut, read, and write the cards."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tiered_memory.archive.filters import Filters
from tiered_memory.language.cues import Cue, is_small_talk
from tiered_memory.recall import cards, conflicts, cut, gate, instructions, need, rank
from tiered_memory.recall.cards import Card
from tiered_memory.recall.gather import gather
from tiered_memory.recall.rewrite import borrowed_from, shortened
from tiered_memory.recall.search import Candidates
from tiered_memory.recall.shortlist import read
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage.users import User
from tiered_memory.types import Message


@dataclass(frozen=True)
class Recalled:
    cards: list[Card] = field(default_factory=list)
    """The best first."""
    degraded: list[str] = field(default_factory=list)
    searched: Candidates | None = None
    """With the question's vector, also where the gate let nothing through."""
    by_chance: bool = False
    """The cards may have nothing to do with the question, so they are few and brief."""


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
    as_needed: bool = False,
    room: int | None = None,
) -> Recalled:
    """`recent` is the window before the question, and `shown` the texts that the window and the profile hold.

    With `as_needed`, the question decides how many of `k` it gets, and the lines shrink to fit `room` tokens.
    """
    store = scope.store
    policy = store.policy
    degraded: list[str] = []
    question = shortened(query)
    nothing_to_find = k == 0 or user.state.archive_rows == 0
    if nothing_to_find or (policy.recall_gate and is_small_talk(question)):
        return Recalled()

    borrowed = borrowed_from(question, recent) if policy.recall_follow_ups else ""
    gathered = gather(scope, user, question, borrowed=borrowed, k=k, filters=filters, degraded=degraded)
    if gathered is None:
        return Recalled(degraded=degraded)
    asked, found = gathered
    if policy.recall_gate and not gate.is_on_topic(store, found, asked, now=filters.now):
        return Recalled(degraded=degraded, searched=found)

    scores = rank.scored(found, asked, policy.recall_signals, now=filters.now)
    by_chance = as_needed and need.may_match_by_chance(store, found, asked)
    digs_deep = as_needed and not by_chance and need.is_about_the_past(found, asked, now=filters.now)
    keep = cut.worth_keeping(store, found, scores, for_cards=with_lines, digs_deep=digs_deep)
    order = rank.in_order(found, scores.total, keep)
    if by_chance:
        k = min(k, need.FEWEST)
    elif as_needed:
        k = min(k, need.cards_for(scores.total[order], about_the_past=digs_deep))

    instruction = instructions.best_slot(store, found)

    # One round trip, unless the texts show that too many of the best are unfit.
    for count in cut.shortlist_sizes(store, k):
        slots = cut.distinct(found, order, count=count, across_kinds=with_lines) if policy.recall_cut else order[:count]
        if instruction is not None and found.turns[instruction] not in found.turns[slots]:
            slots.append(instruction)
        best = rank.explained(found, scores, slots)
        if with_lines:
            cards.note_surroundings(found, scores, best, generous=digs_deep)
        shortlist = read(scope, found, best, filters)
        ranked = shortlist.ranked
        if with_lines and Cue.PAST not in asked.cues:
            ranked = [each for each in ranked if not each.revoked]
        if policy.recall_cut:
            ranked = cut.unrepeated(ranked, shown, across_kinds=with_lines)
        if policy.recall_cut and with_lines:
            about_talk = Cue.TALK in asked.cues or (Cue.PAST in asked.cues and bool(asked.periods))
            ranked = cut.told_once(found, ranked, shortlist.profile, k=k, about_talk=about_talk)
        enough = min(k, need.ENOUGH) if as_needed else k
        if len(ranked) >= enough or len(best) < count:
            break

    ranked = rank.reranked(store, ranked, f"{borrowed} {question}".strip(), degraded)
    if policy.recall_newer_first:
        ranked = conflicts.newer_first(found, ranked, asked)
    ranked = instructions.first(ranked, k, with_slot=instruction)
    if not with_lines:
        return Recalled([Card(each.hit(), "") for each in ranked], degraded, found)
    writer = cards.Writer(found, asked, shortlist.chunks, policy, scope.zone(user))
    written = writer.cards(ranked, room if as_needed else None, brief=by_chance)
    return Recalled(written, degraded, found, by_chance)

"""Dropping what is weak, repeated or already in view."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from tiered_memory.archive.filters import Filters
from tiered_memory.archive.heads import MESSAGE, ROLES
from tiered_memory.archive.texts import Chunk
from tiered_memory.language.terms import fold
from tiered_memory.language.traits import ENDS_IN_QUESTION, TASTE
from tiered_memory.recall import conflicts
from tiered_memory.recall.calibration import assumed_scale
from tiered_memory.recall.rank import Ranked, Scores
from tiered_memory.recall.search import Candidates, Mask
from tiered_memory.recall.signals import Signals
from tiered_memory.runtime.store import Store

_RELEVANT_SPREADS = 1.0
"""How far above unrelated texts the cosine of a hit must lie, if nothing else speaks for it."""
_GOOD_MATCH = 0.4
_SHARE_OF_BEST, _CARD_SHARE_OF_BEST = 0.3, 0.5
_SAYS_SOMETHING = 5  # keywords
_WORDS_TO_COMPARE = 3
_LONGEST_COMPARED = 2000  # no chunk is as long
_WHOLE_QUERY = 0.999
_SPARE = 2
"""Read beyond `k`, for those that only their text shows to be unfit."""


def worth_keeping(store: Store, found: Candidates, scores: Scores, *, for_cards: bool, digs_deep: bool) -> Mask:
    """Cards cost tokens, so their bar is higher, unless the question is about the past."""
    policy = store.policy
    if not policy.recall_cut:
        return np.ones(len(found.rows), bool)
    keep = matches(store, found) | (found.in_period > 0)
    if "conversation" in policy.recall_signals and keep.any():
        keep |= _is_near_a_match(found, scores.signals)
    if for_cards:
        keep &= ~_is_mere_talk(found)
    share = _CARD_SHARE_OF_BEST if for_cards and not digs_deep else _SHARE_OF_BEST
    return keep & (scores.total >= share * float(scores.total[keep].max(initial=0)))


def shortlist_sizes(store: Store, k: int) -> Iterator[int]:
    """How many texts to read at first, and at each further try."""
    count = max(k + max(_SPARE, k // 4), conflicts.COMPARED, store.policy.rerank_top if store.reranker else 0)
    while True:
        yield count
        count *= 4


def matches(store: Store, found: Candidates) -> Mask:
    """Has a keyword of the query, or is closer in meaning than unrelated texts are."""
    has_keyword: Mask = found.keywords > 0
    if found.vector is None:
        return has_keyword
    least_cosine = store.policy.min_similarity
    if least_cosine is None:
        least_cosine = assumed_scale(store.embedder).cosine(_RELEVANT_SPREADS)
    return has_keyword | (found.cosine >= least_cosine) & (found.index.scales[found.rows] > 0)


def _is_near_a_match(found: Candidates, signals: Signals) -> Mask:
    near: Mask = signals["answers_a_match"] > _GOOD_MATCH
    # Where one text holds the whole query, its neighbours add nothing.
    if found.coverage.max() < _WHOLE_QUERY:
        near |= signals["words_nearby"] > 0
    near |= signals["named_speaker"] * (signals["near_a_match"] + signals["follows_a_match"]) > 0
    return near


def _is_mere_talk(found: Candidates) -> Mask:
    """Such as a stray "Good choice!" or "Why?"."""
    heads = found.heads
    only_asks = heads["traits"] & (ENDS_IN_QUESTION | TASTE) == ENDS_IN_QUESTION
    says_little = (heads["length"] < _SAYS_SOMETHING) & (found.keywords == 0)
    mere_talk: Mask = ((heads["role"] == ROLES["assistant"]) | only_asks) & says_little
    return mere_talk


def distinct(found: Candidates, slots: Iterable[int], *, count: int, across_kinds: bool) -> list[int]:
    """One of those that have the same keywords, speaker and metadata. A different number or a "not" keeps both."""
    seen: dict[Hashable, int] = {}
    speakers, roles, lengths = (found.heads[name] for name in ("speaker", "role", "length"))
    for slot in slots:
        words = np.sort(found.index.terms_of(found.rows[slot])).tobytes()
        role = ROLES["user"] if across_kinds and roles[slot] == ROLES[None] else roles[slot]
        seen.setdefault((words, speakers[slot], role) if lengths[slot] >= _WORDS_TO_COMPARE else slot, slot)
        if len(seen) == count:
            break
    return list(seen.values())


def unrepeated(ranked: Sequence[Ranked], shown: Sequence[str], *, across_kinds: bool) -> list[Ranked]:
    """Without texts that occur twice, or that the window or the profile holds."""
    in_view = {_plain(text) for text in shown if len(text) <= _LONGEST_COMPARED}
    first: dict[Hashable, Ranked] = {}
    for each in ranked:
        chunk, text = each.chunk, _plain(each.chunk.text)
        if text not in in_view:
            first.setdefault((text, chunk.speaker, across_kinds or (chunk.kind, repr(chunk.metadata))), each)
    return list(first.values())


def profile_rows(found: Candidates, ranked: Sequence[Ranked], filters: Filters) -> list[int]:
    """The memories in view that share a word with these hits, and so may have been learned from them."""
    index = found.index
    memories = found.layout.memories[~found.allowed[found.layout.memories]]
    in_view = set(filters.without_items)
    words = set().union(*(found.words(each.row) for each in ranked))
    items = zip(memories.tolist(), index.heads["item"][memories].tolist(), strict=True)
    return [row for row, item in items if item in in_view and not words.isdisjoint(found.words(row))]


def told_once(
    found: Candidates, ranked: Sequence[Ranked], profile: Mapping[int, Chunk], *, k: int, about_talk: bool
) -> list[Ranked]:
    """Without a message that adds nothing to the profile, or a memory that comes with the messages it is from."""

    def adds_nothing(message: Ranked) -> bool:
        learned = [found.words(row) for row, memory in profile.items() if message.chunk.sources[0] in memory.sources]
        return bool(learned) and len(found.words(message.row).difference(*learned)) <= 1

    kept = [each for each in ranked if each.chunk.kind != MESSAGE or not adds_nothing(each)]
    told = {each.chunk.sources[0]: found.words(each.row) for each in kept[:k] if each.chunk.kind == MESSAGE}

    def comes_with_its_source(memory: Ranked) -> bool:
        if memory.chunk.sums_up is not None:
            return _is_outdone(found, memory, kept[:k], about_talk=about_talk)
        words = found.words(memory.row)
        return any(2 * len(words & told[source]) >= len(words) for source in memory.chunk.sources if source in told)

    return [each for each in kept if each.chunk.kind == MESSAGE or not comes_with_its_source(each)]


def _is_outdone(found: Candidates, episode: Ranked, cards: Sequence[Ranked], *, about_talk: bool) -> bool:
    """Messages hold all that it has of the query, and say it without the rest of the conversation.

    Where the conversation itself is wanted, only its own messages can take its place.
    """
    messages = [each for each in cards if each.chunk.kind == MESSAGE]
    if about_talk:
        rivals = [each.slot for each in messages if each.chunk.sources[0][0] == episode.chunk.sums_up]
    else:
        rivals = np.flatnonzero(found.heads["role"] != ROLES[None]).tolist() if messages else []
    return bool(rivals) and not (found.has_term[episode.slot] & ~found.has_term[rivals].any(axis=0)).any()


def _plain(text: str) -> str:
    return " ".join(fold(text).split()).rstrip(".!。 ")

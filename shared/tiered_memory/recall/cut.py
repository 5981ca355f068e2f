"""Dropping what is weak, repeated or already in view."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from tiered_memory.archive.heads import ROLES
from tiered_memory.recall.rank import Ranked
from tiered_memory.recall.search import Candidates, Mask
from tiered_memory.recall.signals import Signals
from tiered_memory.text.terms import fold
from tiered_memory.text.tokens import one_line

RELEVANT_SPREADS = 1.0
"""How far above unrelated texts the cosine of a hit must lie, if nothing else speaks for it."""
_NEARLY_THE_BEST = 0.8
_WORDS_TO_COMPARE = 3
_WHOLE_QUERY = 0.999


def relevant(found: Candidates, signals: Signals, *, least_cosine: float, by_context: bool) -> Mask:
    keep: Mask = (found.keywords > 0) | (found.in_period > 0)
    if found.vector is not None:
        keep |= (found.cosine >= least_cosine) & (found.index.scales[found.rows] > 0)
    if by_context and keep.any():
        keep |= signals["answers_a_match"] > _NEARLY_THE_BEST / 2
        # Where one text holds the whole query, its neighbours add nothing.
        if found.coverage.max() < _WHOLE_QUERY:
            keep |= signals["words_nearby"] > 0
        keep |= signals["named_speaker"] * (signals["near_a_match"] + signals["follows_a_match"]) > 0
    return keep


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
    """Without texts that occur twice, or that the window or the profile holds. `across_kinds` also drops a memory
    that comes with the message it was learned from."""
    in_view = {_plain(text) for text in shown}
    seen: set[Hashable] = set()
    kept = []
    for each in ranked:
        chunk, text = each.chunk, _plain(each.chunk.text)
        key = (text, chunk.speaker, None if across_kinds else (chunk.kind, repr(chunk.metadata)))
        told = across_kinds and chunk.kind != "message" and not seen.isdisjoint(chunk.sources)
        if text not in in_view and key not in seen and not told:
            seen.add(key)
            seen.update(chunk.sources if chunk.kind == "message" and not each.outdated else ())
            kept.append(each)
    return kept


def _plain(text: str) -> str:
    return one_line(fold(text)).rstrip(".!。 ")

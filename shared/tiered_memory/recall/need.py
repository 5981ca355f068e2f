"""How many cards a question calls for: a few for an ordinary request, many for a question about the past."""

import math

import numpy as np

from tiered_memory.language.cues import Cue, asks
from tiered_memory.recall.calibration import scale_of
from tiered_memory.recall.layout import Values
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import Candidates
from tiered_memory.runtime.store import Store
from tiered_memory.text.tokens import estimate_tokens

FEWEST, FEW = 3, 5
ENOUGH = 10
"""A question about the past gets so many even if one hit stands out, and no second round trip for more."""

_CLOSE_FOR_A_REQUEST, _CLOSE_FOR_THE_PAST = 0.4, 0.6  # to the best score
_MOST_WORDS = 0.6
_FAMILIAR_WORDS = 0.6
_FAMILIAR_PAIRS = 0.3  # most pairs of Chinese characters straddle two words
_SMALL_ARCHIVE = 256  # rows
_SPREADS_BY_CHANCE, _SPREADS_A_DOUBLING = 5.3, 0.65
"""How close the nearest unrelated text comes in an archive of that size, and in each twice as large."""
_LONGEST_ASIDE = 24  # tokens


def may_match_by_chance(store: Store, found: Candidates, query: Query) -> bool:
    """Among thousands of texts, some resemble any question. Nothing else ties this one to the user or the past."""
    is_tied = query.cues & (Cue.PERSONAL | Cue.ADVICE | Cue.ASSISTANT) or query.speakers
    if is_tied or found.identifier.any() or found.in_period.any() or len(found.index) <= _SMALL_ARCHIVE:
        return False
    if not store.policy.recall_gate or store.policy.min_similarity is not None:
        return False
    has_most_words = found.coverage.max() >= _MOST_WORDS
    if (has_most_words and Cue.PAST in query.cues) or estimate_tokens(query.text) > _LONGEST_ASIDE:
        return False
    if found.vector is None or store.embedder is None:
        # Chinese leaves out "I", so its words alone must tell.
        return not (_is_well_matched(found, query) if query.pair_columns else has_most_words)
    spreads = _SPREADS_BY_CHANCE + _SPREADS_A_DOUBLING * math.log2(len(found.index) / _SMALL_ARCHIVE)
    return float(found.cosine.max()) < scale_of(store.embedder).cosine(spreads)


def is_about_the_past(found: Candidates, query: Query, *, now: int) -> bool:
    """Wording alone cannot tell "When did the kiln break?" from "When did Rome fall?"; what is stored can."""
    if Cue.ASSISTANT in query.cues or (Cue.PAST | Cue.PERSONAL) in query.cues:
        return True
    if query.speakers and asks(query.text):
        return True
    if not query.cues & (Cue.PAST | Cue.FACT):
        return False
    names_the_past = found.in_period.any() and any(start <= now for start, _ in query.periods)
    return bool(names_the_past or _is_well_matched(found, query))


def cards_for(scores: Values, *, about_the_past: bool) -> int:
    """`scores` are in falling order. Those far below the best add tokens and seldom evidence."""
    margin = _CLOSE_FOR_THE_PAST if about_the_past else _CLOSE_FOR_A_REQUEST
    close = int(np.count_nonzero(scores >= scores[:1] - margin))
    return max(close, ENOUGH) if about_the_past else min(max(close, FEWEST), FEW)


def _is_well_matched(found: Candidates, query: Query) -> bool:
    """One text has most of the question's words, or several have them between them, two or more at a time."""
    if found.identifier.any() or found.coverage.max() >= _MOST_WORDS:
        return True
    # By count and not by rarity, or one word that was never written, such as a nickname, would outweigh the rest.
    pairs = query.pair_columns
    has_word = found.has_term[:, pairs] if pairs else found.has_term
    if has_word.sum(axis=1).max() < 2:
        return False
    return bool(has_word.any(axis=0).mean() >= (_FAMILIAR_PAIRS if pairs else _FAMILIAR_WORDS))

"""Whether a question has anything to do with what is stored."""

from tiered_memory.language.cues import Cue
from tiered_memory.recall.calibration import assumed_scale, scale_of
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import Candidates
from tiered_memory.runtime.store import Store

# How far above unrelated texts the best cosine must lie, in their spreads.
_IMPERSONAL_SPREADS, _PERSONAL_SPREADS = 4.4, 2.2
_ENOUGH_WORDS = 0.6
_ENOUGH_WORDS_ALONE = 0.3
_ENOUGH_PAIRS = 0.2


def is_on_topic(store: Store, found: Candidates, query: Query, *, now: int) -> bool:
    """It judges the query as a whole and errs towards yes: a lost memory costs more than a needless card."""
    personal = bool(query.cues & (Cue.PERSONAL | Cue.ASSISTANT) or query.speakers)
    if Cue.ADVICE in query.cues or found.identifier.any() or _shares_words(found, query):
        return True
    if found.in_period.any() and (personal or any(end <= now for _, end in query.periods)):
        return True
    if personal and found.keywords.any():
        return True
    if found.vector is None or store.embedder is None:
        return False
    if (least := store.policy.min_similarity) is None:
        scale = assumed_scale(store.embedder) if personal else scale_of(store.embedder)
        least = scale.cosine(_PERSONAL_SPREADS if personal else _IMPERSONAL_SPREADS)
    return float(found.cosine.max()) >= least


def _shares_words(found: Candidates, query: Query) -> bool:
    if not found.keywords.any():
        return False
    # Most pairs of characters straddle two words, so even a fitting question has few that were ever written.
    pairs = query.pair_columns
    if pairs and found.has_term[:, pairs].any(axis=0).mean() >= _ENOUGH_PAIRS:
        return True
    meaning_can_tell = found.vector is not None and found.index.scales[found.rows[found.keywords.argmax()]] > 0
    if meaning_can_tell:
        return float(found.coverage.max()) >= _ENOUGH_WORDS
    # By rarity alone, a user who talks of nothing but coffee would get nothing for "coffee habits".
    return bool(found.coverage.max() >= _ENOUGH_WORDS_ALONE or found.has_term.mean(axis=1).max() >= 0.5)

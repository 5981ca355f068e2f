"""Whether a question has anything to do with what is stored."""

from collections.abc import Callable

from tiered_memory.recall.cues import Cue
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import Candidates

ON_TOPIC_SPREADS = 4.3
"""How far above unrelated texts the best cosine must lie."""
_ENOUGH_WORDS = 0.6
_ENOUGH_WORDS_ALONE = 0.3
_ENOUGH_PAIRS = 0.2


def is_on_topic(found: Candidates, query: Query, *, now: int, least_cosine: Callable[[], float]) -> bool:
    """It judges the query as a whole and errs towards yes: a lost memory costs more than a needless card."""
    if query.cues & (Cue.PERSONAL | Cue.ADVICE | Cue.ASSISTANT) or query.speakers or found.identifier.any():
        return True
    if found.in_period.any() and any(end <= now for _, end in query.periods):
        return True
    if _shares_words(found, query):
        return True
    return found.vector is not None and float(found.cosine.max()) >= least_cosine()


def _shares_words(found: Candidates, query: Query) -> bool:
    if not found.keywords.any():
        return False
    # Most pairs of characters straddle two words, so even a fitting question has few that were ever written.
    pairs = [column for column, term in enumerate(sorted(query.terms)) if term in query.pairs]
    if pairs and found.has_term[:, pairs].any(axis=0).mean() >= _ENOUGH_PAIRS:
        return True
    meaning_can_tell = found.vector is not None and found.index.scales[found.rows[found.keywords.argmax()]] > 0
    return float(found.coverage.max()) >= (_ENOUGH_WORDS if meaning_can_tell else _ENOUGH_WORDS_ALONE)

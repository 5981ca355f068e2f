"""Whether a question has anything to do with what is stored."""

from collections.abc import Callable

from tiered_memory.recall.cues import Cue
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import Candidates

ON_TOPIC_SPREADS = 4.0
"""How far above unrelated texts the best cosine must lie."""
_ENOUGH_WORDS = 0.5
_ENOUGH_WORDS_ALONE = 0.3
_ENOUGH_CHINESE = 0.2


def is_on_topic(found: Candidates, query: Query, *, now: int, least_cosine: Callable[[], float]) -> bool:
    """It judges the query as a whole and errs towards yes: a lost memory costs more than a needless card."""
    if query.cues & (Cue.PERSONAL | Cue.ADVICE | Cue.ASSISTANT) or query.speakers or found.identifier.any():
        return True
    if found.in_period.any() and any(end <= now for _, end in query.periods):
        return True
    coverage = float(found.coverage.max(initial=0))
    if found.vector is None or not found.index.scales[found.rows[found.keywords.argmax()]]:
        if coverage >= (_ENOUGH_CHINESE if query.is_chinese else _ENOUGH_WORDS_ALONE):
            return True
    elif coverage >= _ENOUGH_WORDS:
        return True
    return found.vector is not None and float(found.cosine.max()) >= least_cosine()

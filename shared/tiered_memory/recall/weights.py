"""What each signal is worth. `benchmarks/recall_fit.py` prints the fitted table."""

from typing import NamedTuple


class Weight(NamedTuple):
    part: str
    """Its name in `Hit.why` and in `Policy.recall_signals`."""
    with_vectors: float
    keywords_only: float


FITTED = {
    "meaning": Weight("meaning", 1.4, 0.0),
    "meaning_for_missing_words": Weight("meaning", 2.4, 0.0),
    "contrast": Weight("contrast", 3.5, 0.0),
    "keywords": Weight("keywords", 0.4, 2.8),
    "words_nearby": Weight("conversation", 1.8, 2.2),
    "best_of_conversation": Weight("conversation", 1.7, 1.1),
    "answers_a_match": Weight("conversation", 0.6, 2.1),
    "follows_a_match": Weight("conversation", 0.8, 0.8),
    "near_a_match": Weight("conversation", 0.3, 1.0),
    "opens_message": Weight("conversation", 0.8, 1.0),
    "opens_conversation": Weight("conversation", 0.3, 0.0),
    "users_own": Weight("speaker", 2.0, 1.5),
    "named_speaker": Weight("speaker", 2.1, 2.0),
    "assistant_asked_for": Weight("speaker", 2.5, 2.5),
    "tells": Weight("wording", 0.7, 0.5),
    "has_substance": Weight("wording", 0.5, 0.5),
    "about_self": Weight("wording", 0.4, 0.0),
    "has_name": Weight("wording", 0.4, 0.8),
    "taste_for_advice": Weight("wording", 1.6, 1.3),
    "time_for_when": Weight("wording", 1.1, 1.0),
    "number_for_amount": Weight("wording", 1.0, 1.0),
    "in_period": Weight("time", 3.6, 4.8),
    "soon_after_period": Weight("time", 1.0, 1.0),
}
# The labelled sets hardly show these at work, so they are chosen: exact matches win, and the rest break near-ties.
CHOSEN = {
    "identifier": Weight("keywords", 8.0, 8.0),
    "whole_query": Weight("keywords", 2.0, 1.0),
    "second_step": Weight("keywords", 1.5, 2.0),
    "is_memory": Weight("kind", 1.0, 1.0),
    "faded": Weight("weight", -1.0, -1.0),
    "corrected": Weight("weight", -4.0, -4.0),
    "recent": Weight("age", 0.15, 0.15),
}
WEIGHTS = FITTED | CHOSEN

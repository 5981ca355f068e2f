"""What each signal is worth. `benchmarks/recall_fit.py` prints the fitted table."""

from typing import NamedTuple


class Weight(NamedTuple):
    part: str
    """Its name in `Hit.why` and in `Policy.recall_signals`."""
    with_vectors: float
    keywords_only: float


FITTED = {
    "meaning": Weight("meaning", 1.7, 0.0),
    "meaning_for_missing_words": Weight("meaning", 2.5, 0.0),
    "contrast": Weight("contrast", 4.0, 0.0),
    "keywords": Weight("keywords", 1.0, 3.2),
    "words_nearby": Weight("conversation", 2.6, 2.3),
    "best_of_conversation": Weight("conversation", 1.8, 0.9),
    "answers_a_match": Weight("conversation", 0.7, 1.6),
    "follows_a_match": Weight("conversation", 0.5, 0.3),
    "near_a_match": Weight("conversation", 0.3, 0.7),
    "opens_message": Weight("conversation", 0.8, 1.0),
    "opens_conversation": Weight("conversation", 0.5, 0.2),
    "users_own": Weight("speaker", 2.3, 2.0),
    "named_speaker": Weight("speaker", 2.1, 2.0),
    "assistant_asked_for": Weight("speaker", 2.4, 3.0),
    "tells": Weight("wording", 1.0, 0.5),
    "has_substance": Weight("wording", 0.4, 0.4),
    "about_self": Weight("wording", 0.3, 0.1),
    "has_name": Weight("wording", 0.4, 0.5),
    "taste_for_advice": Weight("wording", 1.5, 1.3),
    "time_for_when": Weight("wording", 1.2, 1.2),
    "number_for_amount": Weight("wording", 1.0, 1.0),
    "in_period": Weight("time", 3.4, 4.5),
    "soon_after_period": Weight("time", 1.0, 1.0),
}
# No labelled set shows these at work, so they are chosen: an identifier outweighs the rest, the others break near-ties.
CHOSEN = {
    "identifier": Weight("keywords", 8.0, 8.0),
    "is_memory": Weight("kind", 0.5, 0.5),
    "weight": Weight("weight", 0.5, 0.5),
    "recent": Weight("age", 0.15, 0.15),
}
WEIGHTS = FITTED | CHOSEN

"""The filter that finds a user's lasting words: a logistic regression, trained by `training/notes/train.py`."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from tiered_memory.language.notes.features import slots

ORDER, LIMIT, FACT, DECISION, CHANGE = KINDS = ("order", "limit", "fact", "decision", "change")
_UNSEEN_FEATURES = 30  # or one word would be as sure a sign as a sentence


def score_sentence(sentence: str) -> dict[str, float]:
    """The chance that the sentence is of each of `KINDS`. What is left of 1 is the chance that it is of none."""
    found = slots(sentence)
    evidence = _weights()[found].sum(axis=0, dtype=np.float32) * scale(len(found))
    odds = np.exp(evidence - evidence.max())
    return dict(zip(KINDS, (odds / odds.sum()).tolist(), strict=False))


def scale(features: int) -> float:
    """Keeps a long sentence from being surer than a short one merely for its length."""
    return float((features + _UNSEEN_FEATURES) ** -0.5)


@cache
def _weights() -> NDArray[np.float16]:
    """A row for each slot, and a column for each kind and then for none."""
    with (files(__package__) / "weights.npz").open("rb") as file:
        weights: NDArray[np.float16] = np.load(file)["weights"]
    return weights

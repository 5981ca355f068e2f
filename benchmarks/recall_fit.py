"""Fits the weights of recall/weights.py: python benchmarks/recall_fit.py DIR

It prints the table, and the top-10 evidence recall on conversations and on whole sets that the fit did not see.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from recall_sets import Conversation, asked, read_sets, stored

from tiered_memory import TieredMemory
from tiered_memory.archive.filters import Filters
from tiered_memory.archive.texts import fetch
from tiered_memory.recall.gather import gather
from tiered_memory.recall.signals import signals_of
from tiered_memory.recall.weights import CHOSEN, FITTED
from tiered_memory.storage import users
from tiered_memory.testing import ManualClock

# The fit is pulled towards these round values, with vectors and without. They carry what the public sets cannot
# show, such as long messages, and keep one set's habits from taking over.
PRIOR = {
    "meaning": (2.0, 0.0),
    "meaning_for_missing_words": (2.5, 0.0),
    "contrast": (3.5, 0.0),
    "keywords": (1.5, 3.5),
    "words_nearby": (2.0, 2.0),
    "best_of_conversation": (2.0, 1.0),
    "answers_a_match": (0.5, 1.5),
    "follows_a_match": (0.5, 0.5),
    "near_a_match": (0.5, 0.5),
    "opens_message": (0.8, 1.0),
    "opens_conversation": (0.3, 0.0),
    "users_own": (2.5, 2.5),
    "named_speaker": (2.0, 2.0),
    "assistant_asked_for": (2.5, 2.5),
    "tells": (0.5, 0.5),
    "has_substance": (0.5, 0.5),
    "about_self": (0.3, 0.0),
    "has_name": (0.3, 0.3),
    "taste_for_advice": (1.5, 1.5),
    "time_for_when": (1.0, 1.0),
    "number_for_amount": (1.0, 1.0),
    "in_period": (3.5, 4.5),
    "soon_after_period": (1.0, 1.0),
}
PULL, STEPS, STEP_SIZE, FOLDS, RIVALS = 0.05, 150, 1.5, 5, 60
MARGIN = 1.5  # evidence need not come first, only among the first few


@dataclass(frozen=True)
class Example:
    set_name: str
    fold: int
    with_vectors: bool
    signals: np.ndarray
    chosen: np.ndarray
    """The part of each candidate's score that is not fitted."""
    turn_ids: np.ndarray
    evidence: list[str]

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return self.signals @ weights + self.chosen

    def recall(self, weights: np.ndarray) -> float:
        top = list(dict.fromkeys(self.turn_ids[np.argsort(-self.scores(weights), kind="stable")]))[:10]
        return fmean(turn in top for turn in self.evidence)


def examples_of(memory: TieredMemory, clock: ManualClock, conversation: Conversation, fold: int) -> Iterator[Example]:
    scope = stored(memory, clock, conversation)._scope
    user = users.read(scope.sql)
    chunks = fetch(scope, range(user.state.next_chunk))
    for question in asked(conversation, clock):
        filters = Filters(now=scope.store.now(), kinds=("message",))
        query, found = gather(scope, user, question["text"], borrowed="", k=10, filters=filters, degraded=[])
        signals, with_vectors = signals_of(found, query, now=filters.now), found.vector is not None
        chosen = sum(signals[name] * weight[1 if with_vectors else 2] for name, weight in CHOSEN.items())
        turn_ids = np.array([chunks[number].sources[0][1] for number in found.heads["number"].tolist()])
        matrix = np.array([signals[name] for name in FITTED]).T
        yield Example(conversation.set_name, fold, with_vectors, matrix, chosen, turn_ids, question["evidence"])


def fit(examples: list[Example], *, with_vectors: bool) -> np.ndarray:
    """Gradient descent on a softmax of each evidence turn against its strongest rivals. Each set counts by the root
    of its size."""
    prior = np.array([PRIOR[name][0 if with_vectors else 1] for name in FITTED])
    examples = [each for each in examples if each.with_vectors == with_vectors]
    sizes = Counter(each.set_name for each in examples)
    leads, fixed, shares = [], [], []
    for each in examples:
        order = np.argsort(-each.scores(prior), kind="stable")
        rivals = order[~np.isin(each.turn_ids[order], each.evidence)][:RIVALS]
        for turn in each.evidence:
            if len(rivals) == RIVALS and len(own := order[each.turn_ids[order] == turn]):
                leads.append(each.signals[rivals] - each.signals[own[0]])
                fixed.append(each.chosen[rivals] - each.chosen[own[0]] - MARGIN)
                shares.append(sizes[each.set_name] ** -0.5 / len(each.evidence))
    if not leads:
        return prior
    lead, offset, share, weights = np.array(leads), np.array(fixed), np.array(shares) / sum(shares), prior.copy()
    for _ in range(STEPS):
        odds = np.exp(lead @ weights + offset)
        blame = odds / (1 + odds.sum(axis=1, keepdims=True)) * share[:, None]
        weights = np.maximum(weights - STEP_SIZE * (np.tensordot(blame, lead, 2) + PULL * (weights - prior)), 0)
    return weights


def held_out(examples: list[Example], group: str) -> dict[str, float]:
    results: dict[str, list[float]] = {each.set_name: [] for each in examples}
    for value in {getattr(each, group) for each in examples}:
        seen = [each for each in examples if getattr(each, group) != value]
        weights = {mode: fit(seen, with_vectors=mode) for mode in (True, False)}
        for each in examples:
            if getattr(each, group) == value:
                results[each.set_name].append(each.recall(weights[each.with_vectors]))
    return {name: round(100 * fmean(values), 1) for name, values in results.items()}


def collect(folder: Path, store: str) -> list[Example]:
    clock = ManualClock()
    with TieredMemory(store, embedder="local", llm=None, redis_url=None, clock=clock, worker=False) as memory:
        return [
            example
            for conversations in read_sets(folder).values()
            for number, conversation in enumerate(conversations)
            for example in examples_of(memory, clock, conversation, number % FOLDS)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--store", default=":memory:", help="a file or URL that keeps the vectors for the next run")
    options = parser.parse_args()
    examples = collect(options.folder, options.store)
    columns = fit(examples, with_vectors=True), fit(examples, with_vectors=False)
    for (name, weight), first, second in zip(FITTED.items(), *columns, strict=True):
        print(f'    "{name}": Weight("{weight.part}", {first:.1f}, {second:.1f}),')
    print("conversations held out:", held_out(examples, "fold"))
    print("whole set held out:", held_out(examples, "set_name"))


if __name__ == "__main__":
    main()

"""Scores evidence recall on a folder of labelled conversations: python benchmarks/recall.py DIR"""

from __future__ import annotations

import argparse
import json
import logging
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from recall_baselines import Baselines
from recall_sets import Conversation, Record, asked, read_sets, share_found, stored

from tiered_memory import Context, Memory, Policy, Session, TieredMemory, UserMemory
from tiered_memory.models.embedder import load_embedder
from tiered_memory.testing import ManualClock

OFF_TOPIC = Path(__file__).with_name("recall_off_topic.txt")
LONG_TURNS = 30

Scores = dict[str, float]


def score_question(user: UserMemory, question: Record, notes: list[Memory], baselines: Baselines | None) -> Scores:
    found = [hit.sources[0][1] for hit in user.recall(question["text"], k=10, kinds=["message"])]
    context = user.session("a new conversation").context(question["text"])
    scores = {
        "top 5": 100 * share_found(question, found[:5]),
        "top 10": 100 * share_found(question, found),
        "silenced": 100.0 * (not found),
        "in context": 100 * share_found(question, turns_shown(context, notes)),
        "tokens": context.tokens,
    }
    for name, ranking in (baselines.rankings(question) if baselines else {}).items():
        scores[f"{name} 10"] = 100 * share_found(question, ranking)
    return scores


def turns_shown(context: Context, notes: list[Memory]) -> list[str]:
    quoted = [note for note in notes if note.text in context.text]
    return [turn for each in (*context.hits, *context.facts.values(), *quoted) for _, turn in each.sources]


@contextmanager
def long_conversation(memory: TieredMemory, user: UserMemory, conversation: Conversation) -> Iterator[Session]:
    """One about other things, with more than a window holds."""
    lines = off_topic_questions(conversation)
    session = user.session("a long conversation")
    for number in range(LONG_TURNS):
        question, *others = random.Random(number).sample(lines, 20)
        session.add([{"role": "user", "content": question}, {"role": "assistant", "content": " ".join(others)}])
    memory.flush()
    try:
        yield session
    finally:
        session.delete()


def off_topic_questions(conversation: Conversation) -> list[str]:
    """Those in the conversation's language."""
    is_english = fmean(turn["text"][0].isascii() for turn in conversation.turns) > 0.5
    lines = OFF_TOPIC.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#") and line.isascii() == is_english]


def score_set(
    memory: TieredMemory, clock: ManualClock, conversations: list[Conversation], options: argparse.Namespace
) -> None:
    by_kind: dict[str, list[Scores]] = defaultdict(list)
    quiet = []
    embedder = None if options.quick else load_embedder(options.embedder)
    for conversation in conversations:
        user = stored(memory, clock, conversation)
        baselines = None if options.quick else Baselines(conversation.turns, embedder)
        notes = user.memories(kind="note", limit=None)
        scored = [(each, score_question(user, each, notes, baselines)) for each in asked(conversation, clock)]
        quiet += [not user.recall(text, k=1) for text in off_topic_questions(conversation)]
        if not options.quick:
            with long_conversation(memory, user, conversation) as session:
                for question, scores in scored:
                    shown = turns_shown(session.context(question["text"]), notes)
                    scores["when long"] = 100 * share_found(question, shown)
        for question, scores in scored:
            by_kind[question["kind"]].append(scores)
    rows = {"all": [scores for group in by_kind.values() for scores in group], **dict(sorted(by_kind.items()))}
    columns = list(rows["all"][0])
    print(f"\n{conversations[0].set_name:<34}{'questions':>10}", *(f"{name:>10}" for name in columns))
    for kind, group in rows.items():
        print(f"  {kind:<32}{len(group):>10}", *(f"{fmean(each[name] for each in group):>10.1f}" for name in columns))
    print(f"  off-topic questions with no hit: {100 * fmean(quiet):.1f}% of {len(quiet)}", flush=True)


def policy_from(text: str) -> Policy:
    return Policy(**json.loads(text)) if text.startswith("{") else Policy.preset(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embedder", default="local")
    parser.add_argument("--reranker")
    parser.add_argument("--policy", type=policy_from, default="auto", help="a preset, or Policy's fields as JSON")
    parser.add_argument("--store", default=":memory:", help="a file or URL that keeps the vectors for the next run")
    parser.add_argument("--quick", action="store_true", help="leave out the baselines and the long conversation")
    options, clock = parser.parse_args(), ManualClock()
    logging.basicConfig()  # a model that fails lowers the figures, so it must be seen
    models = {"embedder": options.embedder, "reranker": options.reranker, "llm": None}
    with TieredMemory(
        options.store, **models, policy=options.policy, redis_url=None, clock=clock, worker=False
    ) as memory:
        for conversations in read_sets(options.folder).values():
            score_set(memory, clock, conversations, options)


if __name__ == "__main__":
    main()

"""Reads labelled conversations, and stores them. The format is described in docs/recall.md."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from tiered_memory import TieredMemory, UserMemory
from tiered_memory.testing import ManualClock

Record = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    set_name: str
    id: str
    turns: list[Record]
    questions: list[Record]


def read_sets(folder: Path) -> dict[str, list[Conversation]]:
    sets = {
        path.stem: [
            Conversation(path.stem, str(each["id"]), each["turns"], each["questions"])
            for each in json.loads(path.read_text(encoding="utf-8"))
        ]
        for path in sorted(folder.glob("*.json"))
    }
    if not sets:
        raise SystemExit(f"{folder} has no .json file. docs/recall.md describes the format.")
    return sets


def stored(memory: TieredMemory, clock: ManualClock, conversation: Conversation) -> UserMemory:
    """Each conversation is a user of its own. Turns that the store already has are skipped."""
    user = memory.user(f"{conversation.set_name}/{conversation.id}")
    for session, group in groupby(conversation.turns, key=lambda turn: turn["session"]):
        messages = [
            {"id": turn["id"], "role": turn["role"], "name": turn["name"], "content": turn["text"], "at": turn["at"]}
            for turn in group
        ]
        clock.set(messages[-1]["at"])
        user.session(session).add(messages)
    if not memory.flush():
        raise SystemExit(f"The background work did not finish: {memory.health()}")
    return user


def asked(conversation: Conversation, clock: ManualClock) -> Iterator[Record]:
    for question in conversation.questions:
        clock.set(question["at"])
        yield question


def share_found(question: Record, turn_ids: Sequence[str]) -> float:
    evidence = set(question["evidence"])
    return len(evidence.intersection(turn_ids)) / len(evidence)

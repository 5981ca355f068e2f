"""Finds the JSON in an LLM's reply, however it is wrapped."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tiered_memory.text.reasoning import without_reasoning_tags

_LONGEST_REPLY = 200_000
_MOST_ATTEMPTS = 200
_LISTS = ("memories", "facts", "notes")

Item = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """Unchecked: any field of an item may be missing, or of any type."""

    memories: list[Item]
    inferences: list[Item]


def parse_reply(text: str) -> Reply | None:
    """None if there is no answer in `text`, which is not the same as an answer that lists nothing."""
    answer = without_reasoning_tags(text[-_LONGEST_REPLY:])
    if re.fullmatch(r"(?:```\w*)?\s*(?:\[\s*\]|\{\s*\})\s*(?:```)?", answer.strip()):
        return Reply([], [])
    strays: list[Item] = []
    for value in _json_values(re.sub(r",\s{0,80}(?=[\]}])", "", answer)):
        if isinstance(value, dict) and any(isinstance(value.get(name), list) for name in (*_LISTS, "inferences")):
            return Reply([item for name in _LISTS for item in _items(value.get(name))], _items(value.get("inferences")))
        # A bare list, or what is whole of an answer that was cut off.
        strays += [item for item in _items(value if isinstance(value, list) else [value]) if "source" in item]
    return Reply(strays, []) if strays else None


def _json_values(text: str) -> list[Any]:
    values, end = [], 0
    decoder = json.JSONDecoder(strict=False)
    for opening in islice((found for found in re.finditer(r"[{\[]", text) if found.start() >= end), _MOST_ATTEMPTS):
        try:
            value, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        values.append(value)
    return values


def _items(value: object) -> list[Item]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

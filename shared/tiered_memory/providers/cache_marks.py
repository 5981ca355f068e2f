"""Prompt-cache marks. Claude takes four in a request, and system prompt, tools and client may each set one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tiered_memory.message import Message, Part
from tiered_memory.providers.parts import dicts_in, pruned


def newest_only(messages: Sequence[Message]) -> list[Message]:
    """Only the newest marked message keeps its marks. They cache all that precedes them, too."""
    thinned = list(messages)
    marked = [place for place, message in enumerate(messages) if _is_marked(message)]
    for place in marked[:-1]:
        thinned[place] = _unmarked(messages[place])
    return thinned


def _is_marked(message: Message) -> bool:
    return any(_is_mark(*entry) for each in dicts_in([message.content, message.native]) for entry in each.items())


def _unmarked(message: Message) -> Message:
    content = message.content
    if isinstance(content, list):
        content = [pruned(part, _is_mark) for part in content if not _is_cache_point(part)]
    return replace(message, content=content, native=pruned(message.native, _is_mark))


def _is_mark(key: str, value: Any) -> bool:
    return key in ("cache_control", "cachePoint", "prompt_cache_breakpoint") and isinstance(value, dict)


def _is_cache_point(part: Part) -> bool:
    """Bedrock's mark is a block of its own."""
    return isinstance(part.get("value"), dict) and "cachePoint" in part["value"]

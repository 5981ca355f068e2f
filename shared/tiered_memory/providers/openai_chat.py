"""A request in the shape of OpenAI's chat completions, which most other servers take too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tiered_memory.message import REASONING_PARTS, TEXT_PARTS, Content, Message, Part
from tiered_memory.providers import reasoning, request
from tiered_memory.providers.parts import parts_of, stand_in, text_of, text_part

NATIVE = "openai"
REASONING_FIELD = "reasoning_field"
"""Under `native[NATIVE]`: the field that a reply's reasoning came in. Some servers refuse any but their own."""

_RETURNED = (*reasoning.DETAILS, "extra_content")
_MEDIA = frozenset({"image_url", "input_audio", "file", "video_url"})


def to_dicts(messages: Sequence[Message], block: str, system: str | None) -> list[dict[str, Any]]:
    opening = [Message("system", system)] if system else []
    shaped = request.shaped([*opening, *messages], block)
    said = [message for message in shaped if message.role != "system"]
    instructions = shaped[: len(shaped) - len(said)]
    return [_as_dict(message) for message in (*instructions, *request.alternating(list(_media_moved(said))))]


def fields_beside(message: Message) -> dict[str, Any]:
    """What an OpenAI-compatible server sent beside a reply's content, and wants back there."""
    native = message.native.get(NATIVE)
    extras = native if isinstance(native, dict) else {}
    fields = {name: extras[name] for name in _RETURNED if name in extras}
    thought = reasoning.plain_text(message)
    # The reasoning of a reply that a framework stored, or that was stored as a part, has no field on record.
    field = extras.get(REASONING_FIELD, "reasoning_content" if thought and message.tool_calls else None)
    # DeepSeek wants the field even where it ignores the text. Claude's signed text is in the details alone.
    if field == "reasoning_content" or (field == "reasoning" and thought):
        fields[field] = thought
    return fields


def _media_moved(messages: Sequence[Message]) -> Iterator[Message]:
    """A tool's result can hold only text, so its images and files follow in a user message."""
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        moved: list[Part] = []
        for message in run:
            media = [part for part in parts_of(message) if _is_media(part)] if are_results else []
            if media:
                moved += [text_part(f"Attached to the result of tool call {message.tool_call_id}:"), *media]
                rest = [part for part in parts_of(message) if not _is_media(part)]
                message = replace(message, content=[*rest, text_part("[Its attachments follow.]")])
            yield message
        if moved:
            yield Message("user", moved)


def _as_dict(message: Message) -> dict[str, Any]:
    content = _content(message) or (None if message.tool_calls else "")
    result: dict[str, Any] = {"role": message.role, "content": content}
    if message.role == "assistant":
        result |= fields_beside(message)
    if message.tool_calls:
        result["tool_calls"] = message.tool_calls
    if message.role == "tool":
        result["tool_call_id"] = message.tool_call_id
    elif message.name:
        result["name"] = "".join("_" if c.isspace() or c in "<>|/\\" else c for c in message.name)[:64]
    return result


def _content(message: Message) -> Content:
    if not isinstance(message.content, list):
        return message.content
    parts = [part for part in message.content if part["type"] not in REASONING_PARTS]
    if message.role == "assistant":  # DeepSeek takes no list here. A hosted tool's work shows in the reply's text.
        return "\n".join(filter(None, map(text_of, parts))) or "\n".join(map(stand_in, parts))
    return [_part(part, message.role) for part in parts]


def _part(part: Part, role: str) -> Part:
    kind = part["type"]
    if kind in TEXT_PARTS:
        return text_part(part["text"])
    if role == "user" and _is_media(part):
        return {"type": kind, kind: part[kind]}
    return text_part(stand_in(part))


def _is_media(part: Part) -> bool:
    return part["type"] in _MEDIA and part["type"] in part

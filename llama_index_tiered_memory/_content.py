"""A message's blocks as stored content, and back.

What only LlamaIndex understands is kept beside the content as notes. They hold none of its text, so that they
cannot bring back what the window cut or dropped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.base.llms.types import (
    CachePoint,
    ChatMessage,
    CitableBlock,
    CitationBlock,
    ThinkingBlock,
    ToolCallBlock,
)

from llama_index_tiered_memory._parts import Part, text_block, to_block, to_part
from tiered_memory import Message
from tiered_memory.providers import reasoning
from tiered_memory.providers.parts import stand_in, text_of, text_part
from tiered_memory.types import REASONING_PARTS, Content


def as_json(fields: Mapping[str, Any]) -> dict[str, Any]:
    """As LlamaIndex's own chat stores would keep them, without the values that have no JSON form."""
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        try:
            kept[name] = ChatMessage(additional_kwargs={"": value}).model_dump(mode="json")["additional_kwargs"][""]
        except ValueError:
            continue
    return kept


def to_content(blocks: Sequence[Any]) -> tuple[Content, dict[str, Any]]:
    parts: list[Part] = []
    thinking, marks, shown = [], [], 0
    for block in blocks:
        if isinstance(block, ThinkingBlock):
            parts.append({"type": "reasoning", "reasoning": block.content or ""})
            thinking.append(_thinking_notes(block))
        elif isinstance(block, CitableBlock | CachePoint | CitationBlock):
            inner = [to_part(each) for each in block.content] if isinstance(block, CitableBlock) else []
            parts, shown = parts + inner, shown + len(inner)
            marks.append((shown, len(inner), block.model_dump(mode="json", exclude={"content"})))
        elif not isinstance(block, ToolCallBlock):
            parts.append(to_part(block))
            shown += 1
    notes: dict[str, Any] = {"thinking": thinking} if any(thinking) else {}
    if marks:
        # Places count from the end, since the recalled block may be put in front.
        notes["marks"] = [{"before": shown - end, "wraps": size, "block": block} for end, size, block in marks]
    if len(parts) == 1 and parts[0]["type"] == "text" and not marks:
        return parts[0]["text"], notes
    return parts or None, notes


def to_blocks(message: Message, notes: Mapping[str, Any]) -> list[Any]:
    content = message.content
    if not isinstance(content, list):
        return [] if content is None else [text_block(content)]
    thinking = iter(notes.get("thinking", ()))
    marks = list(notes.get("marks", ()))
    is_signed = reasoning.is_signed(message)
    left = sum(part["type"] not in REASONING_PARTS for part in content)
    blocks: list[Any] = []
    for part in content:
        _place_marks(blocks, marks, left)
        if part["type"] in REASONING_PARTS:
            signed = {"additional_information": {"signature": part["signature"]}} if part.get("signature") else {}
            extras: dict[str, Any] = next(thinking, signed)
            if extras or (text_of(part) and not is_signed):  # without its signature it would be refused
                blocks.append(ThinkingBlock(content=text_of(part) or None, **extras))
        else:
            left -= 1
            if (block := to_block(part)) is not None:
                blocks.append(block)
    _place_marks(blocks, marks, left)
    return blocks


def with_stand_ins(message: Message) -> Message:
    """For a request: text in place of what LlamaIndex has no block for. A hosted tool's work shows in the reply."""
    if message.role == "assistant" or not isinstance(message.content, list):
        return message
    return replace(message, content=[part if to_block(part) else text_part(stand_in(part)) for part in message.content])


def _thinking_notes(block: ThinkingBlock) -> dict[str, Any]:
    information = {name: value for name, value in block.additional_information.items() if value != block.content}
    notes = {"num_tokens": block.num_tokens, "additional_information": as_json(information)}
    return {name: value for name, value in notes.items() if value}


def _place_marks(blocks: list[Any], marks: list[dict[str, Any]], parts_left: int) -> None:
    while marks and marks[0]["before"] >= parts_left:
        mark = marks.pop(0)
        start = len(blocks) - mark["wraps"]
        try:
            blocks[start:] = ChatMessage(blocks=[{**mark["block"], "content": blocks[start:]}]).blocks
        except ValueError:  # a cache mark that was thinned out, or a mark that a redactor rewrote
            continue

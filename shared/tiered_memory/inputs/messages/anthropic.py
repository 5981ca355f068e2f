"""Anthropic's Messages API, which has tool calls and their results among a message's parts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.inputs.messages.chat import checked_call, checked_content
from tiered_memory.message import Message, Part
from tiered_memory.providers.parts import text_of, text_part


def without_envelope(given: Any) -> Any:
    """A reply's dump also names its model, its usage and why it stopped."""
    if isinstance(given, Mapping) and given.get("type") == "message" and "content" in given:
        return {name: value for name, value in given.items() if name in Message.__dataclass_fields__}
    return given


def converted(message: Message, what: str) -> Iterator[Message]:
    """Each result becomes a tool message. They precede whatever else the user's message holds."""
    if not isinstance(message.content, list):
        yield message
        return
    parts: list[Part] = []
    calls = list(message.tool_calls)
    results: list[Message] = []
    for place, part in enumerate(message.content):
        where = f"{what}.content[{place}]"
        if part["type"] == "tool_use":
            call = _call(part, message, where)
            if all(call["id"] != known["id"] for known in calls):
                calls.append(call)
        elif part["type"] == "tool_result":
            results.append(_result(part, message, where))
        else:
            parts.append(part if message.native else _common_part(part))  # an adapter has its own way back
    yield from results
    if parts or calls or not results:
        yield replace(message, content=parts or (None if calls else parts), tool_calls=calls)


def _call(part: Part, message: Message, what: str) -> dict[str, Any]:
    if message.role != "assistant" or not isinstance(part.get("name"), str):
        raise InvalidInput(f"{what} is a tool_use, which needs an id, a name and a message with role 'assistant'.")
    return checked_call(
        {"id": part.get("id"), "function": {"name": part["name"], "arguments": part.get("input")}}, what
    )


def _result(part: Part, message: Message, what: str) -> Message:
    if message.role == "assistant":
        raise InvalidInput(f"{what} is a tool_result in a reply. Put it in the next message, with role 'user'.")
    if not part.get("tool_use_id"):
        raise InvalidInput(f"{what} is a tool_result with no tool_use_id. Set it to the id of the call it answers.")
    call_id = checks.identifier(part["tool_use_id"], f"{what}.tool_use_id")
    content = checked_content(part.get("content") or "", what)
    if isinstance(content, list):
        # A result's documents become text, which can be searched and cut. A user's stay apart from the user's words.
        content = [text_part(text) if (text := text_of(each)) else _common_part(each) for each in content]
    return Message(
        "tool",
        content,
        id=message.id and checks.identifier(f"{message.id}:{call_id}", f"{what}: the message's id with tool_use_id"),
        at=message.at,
        tool_call_id=call_id,
        metadata=message.metadata,
        native={"anthropic": {"is_error": True}} if part.get("is_error") else {},
    )


def _common_part(part: Part) -> Part:
    """Images and PDFs get OpenAI's shape. What that cannot express, such as an uploaded file's id, stays as it is."""
    source = part.get("source")
    if part["type"] not in ("image", "document") or not isinstance(source, dict):
        return part
    url = source.get("url") if part["type"] == "image" else None
    if source.get("type") == "base64" and isinstance(source.get("data"), str) and source.get("media_type"):
        url = f"data:{source['media_type']};base64,{source['data']}"
    if url is None:
        return part
    rest = {name: value for name, value in part.items() if name not in ("type", "source", "title")}
    if part["type"] == "image":
        return {"type": "image_url", "image_url": {"url": url}} | rest
    return {"type": "file", "file": {"file_data": url, "filename": part.get("title") or "document.pdf"}} | rest

"""Tool calls, which a message may hold as blocks, in `additional_kwargs`, or in both."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock

from tiered_memory import Message

NATIVE = "llama_index"


def to_calls(message: ChatMessage, in_kwargs: Any) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The calls in OpenAI's shape, and a note of the form that they came in."""
    blocks = [block for block in message.blocks if isinstance(block, ToolCallBlock)]
    found = [(block.tool_call_id, block.tool_name, block.tool_kwargs) for block in blocks]
    known = {id or name for id, name, _ in found}
    found += [call for call in _listed(in_kwargs) if (call[0] or call[1]) not in known]
    if not found:
        return [], {}
    # Providers that give no id have the result name the tool instead.
    calls = [
        {"id": id or name, "type": "function", "function": {"name": name, "arguments": _raw(arguments)}}
        for id, name, arguments in found
    ]
    if not blocks:  # Gemini's compatible endpoint signs a call there
        listed = [call for call in in_kwargs if isinstance(call, dict) and call.get("extra_content")]
        signatures = {call.get("id"): {"extra_content": call["extra_content"]} for call in listed}
        calls = [call | signatures.get(call["id"], {}) for call in calls]
    form = "kwargs" if not blocks else "raw" if any(isinstance(call[2], str) for call in found) else None
    return calls, {"calls": form} if form else {}


def to_call_blocks(message: Message, notes: Mapping[str, Any]) -> list[ToolCallBlock]:
    """Arguments are parsed unless they came raw: some models' clients take nothing but a dict."""
    blocks = []
    for call in message.tool_calls:
        raw = call["function"]["arguments"]
        arguments = raw if notes.get("calls") == "raw" else _parsed(raw)
        id = original_id(call["id"], notes)
        blocks.append(ToolCallBlock(tool_call_id=id, tool_name=call["function"]["name"], tool_kwargs=arguments))
    return blocks


def original_id(id: str, notes: Mapping[str, Any]) -> str:
    return id.rpartition("~")[0] if notes.get("numbered") else id


def with_distinct_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Parallel calls that share an id are numbered, and their results too, or the window could not pair them."""
    waiting: dict[str | None, list[str]] = defaultdict(list)
    for message in messages:
        if message.role != "tool":
            waiting.clear()
        if any(count > 1 for count in Counter(call["id"] for call in message.tool_calls).values()):
            calls = [call | {"id": f"{call['id']}~{place}"} for place, call in enumerate(message.tool_calls)]
            for old, new in zip(message.tool_calls, calls, strict=True):
                waiting[old["id"]].append(new["id"])
            yield noted(replace(message, tool_calls=calls), numbered=True)
        elif ids := waiting.get(message.tool_call_id):
            yield noted(replace(message, tool_call_id=ids.pop(0)), numbered=True)
        else:
            yield message


def noted(message: Message, **notes: Any) -> Message:
    return replace(message, native={NATIVE: message.native.get(NATIVE, {}) | notes})


def _listed(calls: Any) -> Iterator[tuple[str | None, str, Any]]:
    """Each model's client has its own spelling."""
    for call in calls if isinstance(calls, list) else ():
        if not isinstance(call, dict):
            continue
        fields = call | call["function"] if isinstance(call.get("function"), dict) else call
        if name := _first(fields, "name", "tool_name"):
            arguments = _first(fields, "arguments", "input", "args", "tool_kwargs")
            yield _first(fields, "call_id", "tool_id", "id"), name, arguments


def _first(fields: Mapping[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _raw(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False, default=str)


def _parsed(raw: str) -> dict[str, Any] | str:
    try:
        arguments = json.loads(raw)
    except (ValueError, RecursionError):
        return raw
    return arguments if isinstance(arguments, dict) else raw

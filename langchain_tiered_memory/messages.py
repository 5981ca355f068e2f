"""LangChain's messages as stored messages, and back."""

import json
from collections import defaultdict, deque
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from pydantic_core import to_json

from langchain_tiered_memory import blocks
from langchain_tiered_memory.blocks import Mould, Part
from tiered_memory import InvalidInput, Message
from tiered_memory.types import Content, Role

_FRAMEWORK = "langchain"
_CLASSES: dict[Role, type[BaseMessage]] = {
    "user": HumanMessage,
    "assistant": AIMessage,
    "system": SystemMessage,
    "tool": ToolMessage,
}
_CHAT_ROLES: dict[str, Role] = {"assistant": "assistant", "ai": "assistant", "system": "system", "developer": "system"}
_FIELDS = ("additional_kwargs", "response_metadata", "usage_metadata", "artifact", "status")
# These repeat what is stored as content or as tool calls.
_REPEATS = {"tool_calls", "function_call", "parsed", "reasoning_content", "logprobs", "message"}
_LARGEST_EXTRA = 2**20


def role_of(message: BaseMessage) -> Role:
    if isinstance(message, ChatMessage):
        return _CHAT_ROLES.get(message.role, "user" if message.role in ("user", "human") else "assistant")
    for role, kind in _CLASSES.items():
        if isinstance(message, kind):
            return role
    raise InvalidInput(
        f"A {type(message).__name__} cannot be stored, so nothing was added. "
        "Use a HumanMessage, AIMessage, SystemMessage or ToolMessage."
    )


def to_stored(message: BaseMessage, *, keep_id: bool = False) -> Message:
    role = role_of(message)
    calls = _stored_calls(message) if isinstance(message, AIMessage) else []
    content, native = _stored_content(message)
    native |= {name: value for name in _FIELDS if (value := _extra(message, name)) is not None}
    return Message(
        role,
        content if content or not calls else None,
        id=message.id if keep_id else None,
        name=message.name,
        tool_calls=calls,
        tool_call_id=getattr(message, "tool_call_id", None),
        native={_FRAMEWORK: native} if native else {},
    )


def from_stored(message: Message) -> BaseMessage:
    native = message.native.get(_FRAMEWORK, {})
    fields = {name: native[name] for name in _FIELDS if name in native}
    content: Any = message.content or ""
    if isinstance(content, list) and native.get("reasoning_beside") and content[0]["type"] == "reasoning":
        beside = {"reasoning_content": content[0]["reasoning"]}
        fields["additional_kwargs"], content = fields.get("additional_kwargs", {}) | beside, content[1:]
    if "blocks" in native and (isinstance(content, list) or not content):
        content = _filled(native["blocks"], content or [], message.tool_calls)
    elif native.get("reasoning_beside"):
        content = message.text
    if message.role == "assistant":
        calls = [_langchain_call(call) for call in message.tool_calls]
        fields["tool_calls"] = [call for call in calls if call["type"] == "tool_call"]
        fields["invalid_tool_calls"] = [call for call in calls if call["type"] != "tool_call"]
    elif message.role == "tool":
        fields["tool_call_id"] = message.tool_call_id
    return _CLASSES[message.role](content=content or "", id=message.id, name=message.name, **fields)


def _stored_content(message: BaseMessage) -> tuple[Content, dict[str, Any]]:
    reasoning = message.additional_kwargs.get("reasoning_content")
    parts: list[Part] = [{"type": "reasoning", "reasoning": reasoning}] if reasoning else []
    native: dict[str, Any] = {"reasoning_beside": True} if reasoning else {}
    if isinstance(message.content, str):
        said = [{"type": "text", "text": message.content}] if message.content else []
        return parts + said if parts else message.content, native
    moulds: list[Mould] = []
    for block in _plain(message.content):
        if isinstance(block, dict) and (field := blocks.CALL_ARGUMENTS.get(block.get("type", ""))):
            emptied = {name: value for name, value in block.items() if name != "partial_json"} | {field: None}
            moulds.append({"type": "call", "block": emptied})
        else:
            part, mould = blocks.split(block)
            parts.append(part)
            moulds.append(mould)
    return parts, native | ({"blocks": moulds} if any(len(mould) > 1 for mould in moulds) else {})


def _filled(moulds: list[Mould], parts: list[Part], calls: list[dict[str, Any]]) -> list[Any]:
    waiting: dict[str, deque[Part]] = defaultdict(deque)
    for part in parts:
        waiting[part["type"]].append(part)
    lost_reasoning = not waiting["reasoning"] and any(mould["type"] == "reasoning" for mould in moulds)
    filled = []
    for mould in moulds:
        if mould["type"] == "call":
            filled += _call_block(mould["block"], calls)
        elif waiting[mould["type"]]:
            filled.append(blocks.fill(mould, waiting[mould["type"]].popleft()))
    if lost_reasoning:  # OpenAI refuses an item's id without the reasoning item that preceded it
        for block in filled:
            if isinstance(block, dict) and block.get("type") in ("text", "function_call"):
                block.pop("id", None)
    return filled


def _call_block(block: dict[str, Any], calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for call in calls:
        if call["id"] == block.get("call_id", block.get("id")):
            raw = block["type"] == "function_call"
            arguments = call["function"]["arguments"] if raw else _langchain_call(call)["args"]
            return [block | {blocks.CALL_ARGUMENTS[block["type"]]: arguments}]
    return []


def _stored_calls(message: AIMessage) -> list[dict[str, Any]]:
    """LangChain parses arguments. The string that the model wrote is used wherever the message still has it."""
    written = {
        call.get("id"): call.get("function", {}).get("arguments")
        for call in message.additional_kwargs.get("tool_calls") or ()
    }
    if isinstance(message, AIMessageChunk):
        written |= {chunk["id"]: chunk["args"] for chunk in message.tool_call_chunks}
    calls = []
    for place, call in enumerate([*message.tool_calls, *message.invalid_tool_calls]):
        arguments: Any = "" if call["args"] is None else call["args"]
        raw = written.get(call["id"])
        if not isinstance(arguments, str):  # a reviewer may have edited them since they were written
            arguments = raw if _parsed(raw) == arguments else json.dumps(_plain(arguments), ensure_ascii=False)
        function = {"name": call["name"] or "", "arguments": arguments}
        calls.append({"id": call["id"] or f"unnamed_{place}", "type": "function", "function": function})
    return calls


def _langchain_call(call: dict[str, Any]) -> dict[str, Any]:
    raw = call["function"]["arguments"]
    named = {"id": call["id"], "name": call["function"]["name"]}
    if isinstance(arguments := _parsed(raw or "{}"), dict):
        return named | {"type": "tool_call", "args": arguments}
    return named | {"type": "invalid_tool_call", "args": raw, "error": "The arguments are not a JSON object."}


def _parsed(raw: Any) -> Any:
    try:
        return json.loads(raw)
    except (TypeError, ValueError, RecursionError):
        return None


def _extra(message: BaseMessage, name: str) -> Any:
    """A field that only LangChain reads, as JSON. An artifact that has no such form is left out."""
    value = getattr(message, name, None)
    if name in ("additional_kwargs", "response_metadata"):
        value = {key: each for key, each in (value or {}).items() if key not in _REPEATS and each is not None} or None
    if value is None or (name == "status" and value == "success"):
        return None
    try:
        encoded = to_json(value, bytes_mode="base64", inf_nan_mode="null")
    except ValueError:
        return None
    return json.loads(encoded) if len(encoded) <= _LARGEST_EXTRA else None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, str):
        return value
    return json.loads(to_json(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True))

"""LangChain's messages as stored messages, and back."""

import base64
import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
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
from tiered_memory.providers import openai_chat, reasoning, request
from tiered_memory.providers.parts import parts_of, pruned
from tiered_memory.types import Content, Role

_FRAMEWORK = "langchain"
_CLASSES: dict[Role, type[BaseMessage]] = {
    "user": HumanMessage,
    "assistant": AIMessage,
    "system": SystemMessage,
    "tool": ToolMessage,
}
_ROLES = {kind: role for role, kind in _CLASSES.items()}
_CHAT_ROLES: dict[str, Role] = {"assistant": "assistant", "ai": "assistant", "system": "system", "developer": "system"}
_FIELDS = ("additional_kwargs", "response_metadata", "usage_metadata", "artifact", "status")
# These repeat what is stored as content or as tool calls.
_REPEATS = {"tool_calls", "parsed", "reasoning_content", "logprobs", "message"}
_LARGEST_EXTRA = 2**20


def role_of(message: BaseMessage) -> Role:
    if type(message) in _ROLES:  # `isinstance` is slow on pydantic's classes, and an agent's state is long
        return _ROLES[type(message)]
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
    content, beside = _content(message, native)
    if beside:
        fields["additional_kwargs"] = fields.get("additional_kwargs", {}) | beside
    if message.role == "assistant":
        calls = [_langchain_call(call) for call in message.tool_calls]
        fields["tool_calls"] = [call for call in calls if call["type"] == "tool_call"]
        fields["invalid_tool_calls"] = [call for call in calls if call["type"] != "tool_call"]
    elif message.role == "tool":
        fields["tool_call_id"] = message.tool_call_id
        if message.native.get("anthropic") == {"is_error": True}:
            fields["status"] = "error"
    return _CLASSES[message.role](content=_with_bytes(content) or "", id=message.id, name=message.name, **fields)


def to_request(
    messages: Sequence[Message | BaseMessage], block: str = "", *, question_follows: bool = False
) -> list[BaseMessage]:
    """The messages and the block in a shape that every provider accepts, as `Context.to_messages` describes."""
    return _through_core(messages, lambda stored: request.shaped(stored, block, question_follows=question_follows))


def with_needed_reasoning(turn: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Without the reasoning that is valid only while nothing before it changes, or that no provider asks for."""
    return _through_core(turn, reasoning.needed_only)


def _through_core(
    messages: Sequence[Message | BaseMessage], change: Callable[[list[Message]], list[Message]]
) -> list[BaseMessage]:
    """A LangChain message that needs no change comes back as the same object."""
    stored = [each if isinstance(each, Message) else to_stored(each, keep_id=True) for each in messages]
    given = {id(each): own for each, own in zip(stored, messages, strict=True) if isinstance(own, BaseMessage)}
    return [given[id(each)] if id(each) in given else from_stored(each) for each in change(stored)]


def _content(message: Message, native: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The content, and what belongs beside it in `additional_kwargs`."""
    parts = parts_of(message)
    beside = openai_chat.fields_beside(message) if "blocks" not in native else {}
    thoughts = [part for part in parts if part["type"] == "reasoning"]
    if native.get("reasoning_beside"):
        beside["reasoning_content"] = thoughts[0]["reasoning"] if thoughts else ""
        parts = [part for part in parts if not thoughts or part is not thoughts[0]]
    # A tool's result that was cut to a string stays one. A reply keeps its blocks, where some clients read its calls.
    if "blocks" in native and (message.role == "assistant" or isinstance(message.content, list) or not message.content):
        return _filled(native["blocks"], parts, message.tool_calls), beside
    if thoughts:  # with no mould, a client would pass it on as a part that no provider knows
        if thought := reasoning.plain_text(message):
            beside.setdefault("reasoning_content", thought)
        parts = parts_of(reasoning.without_calls(message))
    elif not beside:
        return message.content, beside
    return (message.text if all(part["type"] == "text" for part in parts) else parts), beside


def _stored_content(message: BaseMessage) -> tuple[Content, dict[str, Any]]:
    thought = message.additional_kwargs.get("reasoning_content")
    native: dict[str, Any] = {"reasoning_beside": True} if isinstance(thought, str) else {}
    needs_part = native and (thought or getattr(message, "tool_calls", None))
    parts: list[Part] = [{"type": "reasoning", "reasoning": thought}] if needs_part else []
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
    """Parts that have no mould were put in front: the block, or a message that was joined to this one."""
    in_front = Counter(part["type"] for part in parts) - Counter(mould["type"] for mould in moulds)
    waiting: dict[str, deque[Part]] = defaultdict(deque)
    filled: list[Any] = []
    for part in parts:
        if in_front[part["type"]]:
            in_front[part["type"]] -= 1
            filled.append(part)
        else:
            waiting[part["type"]].append(part)
    lost_reasoning = not waiting["reasoning"] and any(mould["type"] == "reasoning" for mould in moulds)
    for mould in moulds:
        if mould["type"] == "call":
            filled += _call_block(mould["block"], calls)
        elif waiting[mould["type"]]:
            filled.append(blocks.fill(mould, waiting[mould["type"]].popleft()))
    return [_without_item_id(block) for block in filled] if lost_reasoning else filled


def _without_item_id(block: Any) -> Any:
    """OpenAI refuses an item's id without the reasoning item that preceded it."""
    kind = block.get("type") if isinstance(block, dict) else None
    if kind in ("text", "refusal", "function_call", "custom_tool_call"):
        return {name: value for name, value in block.items() if name != "id"}
    if kind == "tool_call" and "extras" in block:
        return block | {"extras": pruned(block["extras"], lambda key, _: key == "item_id")}
    return block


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
        repeats = _REPEATS | {"function_call"} if getattr(message, "tool_calls", None) else _REPEATS
        value = {key: each for key, each in (value or {}).items() if key not in repeats and each is not None} or None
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
    if isinstance(value, bytes):  # boto3 takes bytes, and would encode a base64 string a second time
        return {"type": "bytes", "base64": base64.b64encode(value).decode()}
    return json.loads(to_json(value, bytes_mode="base64", inf_nan_mode="null", serialize_unknown=True))


def _with_bytes(value: Any) -> Any:
    """The reverse of `_plain`."""
    if isinstance(value, list):
        return [_with_bytes(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"type", "base64"} and value["type"] == "bytes":
        return base64.b64decode(value["base64"])
    return {key: _with_bytes(each) for key, each in value.items()}

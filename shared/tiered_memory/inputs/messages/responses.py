"""OpenAI's Responses API, in which one reply is a run of items: reasoning, text, and calls."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs.messages.chat import dumped
from tiered_memory.message import Message, Part
from tiered_memory.providers.parts import text_part

Named = tuple[Any, str]
"""What a caller gave, and what an error calls it."""

_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_KEPT_WHOLE = ("reasoning", "compaction", "mcp_list_tools", "mcp_approval_request")
_OTHER_ITEMS = ("item_reference", "mcp_approval_response", "tool_search_output")
_CALLERS_FIELDS = ("at", "metadata", "name")


def as_chat_messages(given: Iterable[Named]) -> Iterator[Named]:
    """Items become chat messages, each run of the assistant's a single one. Anything else passes through."""
    for is_reply, run in groupby(_items(given), key=lambda named: _is_of_reply(named[0])):
        if is_reply:
            yield from _replies(run)
        else:
            yield from ((_result(item, what) if _type_of(item) in _RESULTS else item, what) for item, what in run)


def with_common_parts(message: Message) -> Message:
    if message.native or not isinstance(message.content, list):  # an adapter has its own way back
        return message
    return replace(message, content=[_common_part(part) for part in message.content])


def _items(given: Iterable[Named]) -> Iterator[Named]:
    for each, what in given:
        if _field(each, "object") == "response" and isinstance(output := _field(each, "output"), list):
            yield from _items((item, f"{what}.output[{n}]") for n, item in enumerate(output))
            continue
        kind = _type_of(each)
        is_run_by_caller = kind.endswith(("_call", "_output")) and _field(each, "call_id") is not None
        if kind in _OTHER_ITEMS or (is_run_by_caller and kind not in _CALLS + _RESULTS):
            raise InvalidInput(
                f"{what} is a Responses item of type {kind[:40]!r}, which has no form as a chat message. "
                "Give a message, a function_call or a function_call_output in its place."
            )
        yield (dumped(each) if _is_of_reply(each) or kind in _RESULTS else each), what


def _is_of_reply(item: Any) -> bool:
    kind = _type_of(item)
    if kind != "message":
        return kind in _KEPT_WHOLE or kind.endswith("_call")
    content = _field(item, "content")
    if _field(item, "role") != "assistant" or not isinstance(content, list):
        return False
    return any(_type_of(part) in ("output_text", "refusal") for part in content)


def _replies(items: Iterable[Named]) -> Iterator[Named]:
    reply: dict[str, Any] = {}
    first = ""
    for item, what in items:
        if not reply:
            reply = {"role": "assistant", "id": item.get("id"), "content": [], "tool_calls": []}
            first = what
        if item["type"] in _CALLS:
            reply["tool_calls"].append(_call(item, what))
        elif item["type"] == "message":
            reply["content"] += [dumped(part) for part in item["content"]]
            reply |= {name: item[name] for name in _CALLERS_FIELDS if name in item}
        else:
            reply["content"].append({name: value for name, value in item.items() if value is not None})
    if reply:
        yield reply | {"content": reply["content"] or None}, first


def _call(item: Mapping[str, Any], what: str) -> dict[str, Any]:
    if not item.get("call_id") or not isinstance(item.get("name"), str):
        raise InvalidInput(f"{what} is a {item['type']} without a call_id or a name. Give it as the API returned it.")
    arguments = item.get("arguments")
    if item["type"] == "custom_tool_call":
        arguments = json.dumps({"input": str(item.get("input", ""))}, ensure_ascii=False)
    return {"id": item["call_id"], "function": {"name": item["name"], "arguments": arguments}}


def _result(item: Mapping[str, Any], what: str) -> dict[str, Any]:
    if not item.get("call_id") or not isinstance(item.get("output"), str | list):
        raise InvalidInput(f"{what} is a {item['type']}, which needs a call_id, and text or parts as its output.")
    own = {name: item[name] for name in ("id", *_CALLERS_FIELDS) if name in item}
    return own | {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}


def _common_part(part: Part) -> Part:
    """What chat completions cannot express, such as a file's URL, stays as it is."""
    kind = part["type"]
    if kind in ("input_text", "output_text"):
        return text_part(part["text"]) | _present(part, "annotations")
    if kind == "refusal" and isinstance(part.get("refusal"), str):
        return text_part(part["refusal"])
    if kind == "input_image" and isinstance(part.get("image_url"), str):
        return {"type": "image_url", "image_url": {"url": part["image_url"]} | _present(part, "detail")}
    if kind == "input_file" and (part.get("file_data") or part.get("file_id")):
        return {"type": "file", "file": _present(part, "file_data", "file_id", "filename")}
    return part


def _present(part: Part, *names: str) -> dict[str, Any]:
    return {name: part[name] for name in names if part.get(name)}


def _type_of(item: Any) -> str:
    kind = _field(item, "type")
    return kind if isinstance(kind, str) else ""


def _field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)

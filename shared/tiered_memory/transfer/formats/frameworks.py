"""The messages that LangChain, LlamaIndex and OpenAI's Responses API serialise, as plain ones. Nothing is revived."""

import json
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.transfer.formats.record import Record

Json = dict[str, Any]
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "remove")
_LANGCHAIN_FIELDS = ("content", "id", "name", "tool_call_id")


def plain_message(fields: Json) -> Json | None:
    """None for a record that holds nothing said. One of no framework comes back as it is."""
    kind = fields.get("type")
    if fields.get("lc") == 1 and kind == "constructor":
        path = fields.get("id")
        return _langchain(path[-1] if isinstance(path, list) and path else None, _object(fields, "kwargs"))
    if isinstance(fields.get("data"), dict) and "content" in fields["data"] and "role" not in fields:
        beside = {name: value for name, value in fields.items() if name not in ("type", "data")}
        return (message := _langchain(kind, fields["data"])) and beside | message
    if "additional_kwargs" in fields or ("blocks" in fields and kind is None):  # Slack's messages have blocks too
        return _llama_index(fields) if kind is None else _langchain(kind, fields)
    if isinstance(fields.get("message"), dict):  # a log's own fields around the message
        inner = fields["message"]
        beside = {name: value for name, value in fields.items() if name != "message"}
        return (message := inner if "message" in inner else plain_message(inner)) and beside | message
    if "role" in fields and isinstance(fields.get("parts"), list) and not Record(fields).has("content"):
        return _in_parts(fields)
    return fields if "role" in fields else _response_item(fields)


def _object(parent: Json, name: str) -> Json:
    value = parent.get(name) or {}
    if not isinstance(value, dict):
        raise InvalidInput(f"its {name} is not an object. Save the history again.")
    return value


def _objects(parent: Json, name: str) -> list[Json]:
    value = parent.get(name) or []
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise InvalidInput(f"its {name} is not a list of objects. Save the history again.")
    return value


def _call(id: object, name: object, arguments: object) -> Json:
    return {"id": id or name or "unknown", "function": {"name": name or "", "arguments": arguments}}


def _from_extras(extras: Json) -> Json:
    """Applications put times and their own fields there."""
    return {name: value for name, value in extras.items() if name not in ("role", "content") and value is not None}


def _langchain(kind: object, data: Json) -> Json | None:
    role = str(kind).removesuffix("Chunk").removesuffix("Message").lower()
    if role not in _LANGCHAIN_TYPES:
        raise InvalidInput("it is a LangChain object, but not a message. Save the history's list of messages.")
    extras = _object(data, "additional_kwargs")
    if role == "remove" or extras.get("lc_source") == "summarization":  # a summary poses as the user's words
        return None
    calls = _objects(data, "tool_calls") + _objects(data, "invalid_tool_calls")
    message = {"content": None} | _from_extras(extras)
    message |= {name: data[name] for name in _LANGCHAIN_FIELDS if data.get(name) is not None}
    if calls:
        message["tool_calls"] = [_call(call.get("id"), call.get("name"), call.get("args")) for call in calls]
    return message | {"role": data.get("role") if role == "chat" else role}


def _llama_index(fields: Json) -> Json:
    blocks = _objects(fields, "blocks")
    parts = [part for block in blocks if (part := _part(block))]
    message = {name: value for name, value in fields.items() if name not in ("blocks", "additional_kwargs")}
    message = {"content": None} | _from_extras(_object(fields, "additional_kwargs")) | message
    if parts:
        message["content"] = parts[0]["text"] if [part["type"] for part in parts] == ["text"] else parts
    if calls := [block for block in blocks if block.get("block_type") == "tool_call"]:
        message["tool_calls"] = [
            _call(call.get("tool_call_id"), call.get("tool_name"), call.get("tool_kwargs")) for call in calls
        ]
    return message


def _part(block: Json) -> Json | None:
    kind = block.get("block_type")
    if kind == "text":
        return {"type": "text", "text": block.get("text")}
    if kind == "thinking":
        return {"type": "reasoning", "reasoning": block.get("content") or ""}
    if kind == "image" and (block.get("url") or block.get("image")):
        url = block.get("url") or f"data:{block.get('image_mimetype') or 'image/png'};base64,{block['image']}"
        return {"type": "image_url", "image_url": {"url": url}}
    if kind in ("tool_call", "cache"):
        return None
    return {name: value for name, value in block.items() if name != "block_type" and value is not None} | {"type": kind}


def _in_parts(fields: Json) -> Json:
    """As Gemini and Vercel's AI SDK keep a message. Its words are taken, without thoughts and tool traffic."""
    parts = [part if isinstance(part, dict) else {"text": part} for part in fields["parts"]]
    spoken = [part.get("text") for part in parts if part.get("type", "text") == "text" and not part.get("thought")]
    beside = {name: value for name, value in fields.items() if name != "parts"}
    return beside | {"content": "\n".join(text for text in spoken if isinstance(text, str))}


def _response_item(item: Json) -> Json | None:
    kind = item.get("type")
    if kind == "function_call":
        call = _call(item.get("call_id"), item.get("name"), item.get("arguments"))
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    if kind == "function_call_output":
        output = item.get("output")
        content = output if isinstance(output, str | list) else json.dumps(output, ensure_ascii=False)
        return {"role": "tool", "content": content, "tool_call_id": item.get("call_id")}
    return None if kind == "reasoning" else item

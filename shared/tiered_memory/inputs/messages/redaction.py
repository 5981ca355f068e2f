"""`Policy.redact`, applied to a message's prose and to nothing that a provider or an adapter must find unchanged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tiered_memory.message import Message
from tiered_memory.providers import openai_chat, reasoning

_BYTES = {"data", "base64", "image_url", "file", "redacted_content"}
_FORMS = {"type", "block_type", "format", "mime_type", "media_type", "model_provider", "output_version"}
_IDS = {"id", "call_id", "tool_call_id", "tool_use_id", "item_id", "file_id", openai_chat.REASONING_FIELD}
_OPAQUE = frozenset(_BYTES | _FORMS | _IDS)


def redacted(message: Message, redact: Callable[[str], str]) -> Message:
    calls = [
        call | {"function": call["function"] | {"arguments": redact(call["function"]["arguments"])}}
        for call in message.tool_calls
    ]
    content, native = _rewritten([message.content, message.native], redact)
    return reasoning.unsealed_if_altered(message, replace(message, content=content, tool_calls=calls, native=native))


def _rewritten(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [_rewritten(each, redact) for each in value]
    if isinstance(value, dict):
        return {key: each if _is_opaque(key, value) else _rewritten(each, redact) for key, each in value.items()}
    return value


def _is_opaque(key: str, holder: dict[str, Any]) -> bool:
    kind = holder.get("type")
    if (kind, key) == ("text", "data"):  # a plain-text document
        return False
    is_mould_path = key == "path" and "block" in holder
    is_sealed = "signature" in key or key.startswith("encrypted_")
    return key in _OPAQUE or is_mould_path or is_sealed or (kind, key) == ("image_generation_call", "result")

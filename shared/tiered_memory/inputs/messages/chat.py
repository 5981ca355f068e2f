"""One message in the shape of OpenAI's chat completions, which is also the stored shape."""

import json
from collections.abc import Mapping
from typing import Any, get_args

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.message import TEXT_PARTS, Content, Message, Role
from tiered_memory.providers import openai_chat, reasoning
from tiered_memory.providers.parts import text_part

_ROLES = get_args(Role)
_FIELDS = frozenset(Message.__dataclass_fields__)
_EXTRAS = ("annotations", "audio", "extra_content", "function_call", "provider_specific_fields", *reasoning.DETAILS)
_REASONING = ("reasoning_content", "reasoning")
_KNOWN = _FIELDS | {"refusal", "parsed", *_EXTRAS, *_REASONING}


def checked_message(fields: Mapping[str, Any], what: str) -> Message:
    if any(name not in _KNOWN and value is not None for name, value in fields.items()):
        raise InvalidInput(
            f"{what} has a field that is not one of {', '.join(sorted(_FIELDS))}. "
            "Check its spelling, or move it into metadata."
        )
    role: Any = "system" if fields.get("role") == "developer" else fields.get("role")
    if role not in _ROLES:
        raise InvalidInput(f"{what} has no known role. Use 'system', 'user', 'assistant' or 'tool'.")
    if role == "tool" and not fields.get("tool_call_id"):
        raise InvalidInput(f"{what} has role 'tool' but no tool_call_id. Set it to the id of the call that it answers.")
    calls = fields.get("tool_calls") or []
    if not isinstance(calls, list | tuple) or (calls and role != "assistant"):
        raise InvalidInput(f"{what}.tool_calls must be a list, on a message with role 'assistant'.")
    content = fields.get("content")
    if isinstance(content, list | tuple):
        content = [dumped(part) for part in content]
    if calls or not isinstance(content, str):
        content, calls = checks.json_value([content, [dumped(call) for call in calls]], what)
    else:
        content = checks.json_value(content, what)
    native = checks.metadata(fields.get("native"), f"{what}.native", limit=checks.MAX_TEXT_BYTES)
    if extras := _extras(fields):
        native[openai_chat.NATIVE] = checks.json_value(extras, what)
    return Message(
        role,
        checked_content(_with_fields_beside(content, fields, what), what),
        id=checks.optional_identifier(fields.get("id"), f"{what}.id"),
        name=checks.optional_identifier(fields.get("name") or None, f"{what}.name"),
        at=None if fields.get("at") is None else checks.local_moment(fields["at"], f"{what}.at"),
        tool_calls=[checked_call(call, f"{what}.tool_calls[{n}]") for n, call in enumerate(calls)],
        tool_call_id=checks.optional_identifier(fields.get("tool_call_id") or None, f"{what}.tool_call_id"),
        metadata=checks.metadata(fields.get("metadata"), f"{what}.metadata"),
        native=native,
    )


def dumped(value: Any) -> Any:
    return value.model_dump(exclude_none=True, warnings=False) if hasattr(value, "model_dump") else value


def fields_of(given: Any, what: str) -> Mapping[str, Any]:
    if isinstance(given, Message):
        return vars(given)
    if hasattr(given, "model_dump") and hasattr(given, "role") and not hasattr(given, "blocks"):
        fields = dumped(given)
        if "parts" not in fields:  # Gemini's words are there, and would be passed over
            given = {name: value for name, value in fields.items() if name in _KNOWN}
    if not isinstance(given, Mapping):
        raise InvalidInput(
            f"{what} is a {type(given).__name__}. Give a Message or a dict with role and content; "
            "a framework's messages go through its adapter."
        )
    return _with_functions_as_tools(given)


def _with_functions_as_tools(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """In OpenAI's older form a call has no id, and its result names the function instead."""
    if fields.get("role") == "function" and fields.get("name"):
        return {**fields, "role": "tool", "tool_call_id": fields["name"]}
    function = dumped(fields.get("function_call"))
    if isinstance(function, Mapping) and not fields.get("tool_calls"):
        return {**fields, "function_call": None, "tool_calls": [{"id": function.get("name"), "function": function}]}
    return fields


def checked_content(content: Any, what: str) -> Content:
    if content is None or isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise InvalidInput(f"{what}.content is a {type(content).__name__}. Give text, a list of parts, or None.")
    parts = [text_part(part) if isinstance(part, str) else part for part in content]
    for n, part in enumerate(parts):
        typed = isinstance(part, dict) and isinstance(part.get("type"), str)
        if not typed or (part["type"] in TEXT_PARTS and not isinstance(part.get("text"), str)):
            raise InvalidInput(f"{what}.content[{n}] is not a part. Give one like {{'type': 'text', 'text': '…'}}.")
    return parts


def checked_call(call: Any, what: str) -> dict[str, Any]:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise InvalidInput(f"{what} is not a call. Give {{'id': …, 'function': {{'name': …, 'arguments': '…'}}}}.")
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    extras = {name: value for name, value in call.items() if name != "index"}
    identity = {"id": checks.identifier(call.get("id"), f"{what}.id"), "type": "function"}
    return extras | identity | {"function": {"name": function["name"], "arguments": arguments}}


def _extras(fields: Mapping[str, Any]) -> dict[str, Any]:
    extras = {name: fields[name] for name in _EXTRAS if fields.get(name)}
    if name := _reasoning_field(fields):
        extras[openai_chat.REASONING_FIELD] = name
    return extras


def _reasoning_field(fields: Mapping[str, Any]) -> str | None:
    present = [name for name in _REASONING if isinstance(fields.get(name), str)]
    return max(present, key=lambda name: bool(fields[name]), default=None)


def _with_fields_beside(content: Any, fields: Mapping[str, Any], what: str) -> Any:
    """Some servers put a refusal, the words of a spoken reply or the reasoning beside the content."""
    audio = fields.get("audio")
    if not content and fields.get("refusal"):
        content = checks.text(fields["refusal"], f"{what}.refusal", may_be_blank=True)
    elif not content and isinstance(audio, Mapping) and audio.get("transcript"):
        content = checks.text(audio["transcript"], f"{what}.audio.transcript", may_be_blank=True)
    name = _reasoning_field(fields)
    if name is None or not isinstance(content, str | list | None):
        return content
    if not fields[name] and not fields.get("tool_calls"):
        return content
    parts = [text_part(content)] if content and isinstance(content, str) else content or []
    return [{"type": "reasoning", "reasoning": checks.json_value(fields[name], what)}, *parts]

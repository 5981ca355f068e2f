"""From what callers hand to `add` to checked messages."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, get_args

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.text.block import without_block
from tiered_memory.text.strings import map_strings
from tiered_memory.types import TEXT_PARTS, Content, Message, Role

MAX_MESSAGES = 100_000
MessageLike = Message | Mapping[str, Any] | Any
"""A `Message`, an OpenAI-style dict, or the openai client's reply object."""

_ROLES = get_args(Role)
_FIELDS = frozenset(Message.__dataclass_fields__)
_OPENAI_EXTRAS = frozenset({"annotations", "audio", "function_call", "reasoning_details", "provider_specific_fields"})
_OPENAI_REASONING = ("reasoning_content", "reasoning")
_KNOWN = _FIELDS | _OPENAI_EXTRAS | {"refusal", "parsed", *_OPENAI_REASONING}
# Not prose: a redactor that rewrote these would break the message.
_OPAQUE = frozenset(
    {"type", "id", "signature", "encrypted_content", "data", "base64", "image_url", "file", "mime_type"}
)


def checked_messages(given: MessageLike | Iterable[MessageLike], redact: Callable[[str], str] | None) -> list[Message]:
    if isinstance(given, Message | Mapping) or hasattr(given, "model_dump"):
        given = [given]
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InvalidInput(
            f"messages is a {type(given).__name__}, so nothing was added. "
            "Give a dict such as {'role': 'user', 'content': '…'}, a Message, or a list of them."
        )
    messages = []
    for index, each in enumerate(given):
        if index == MAX_MESSAGES:
            raise InvalidInput(f"One call takes at most {MAX_MESSAGES:,} messages, so none was added. Add in batches.")
        try:
            message = _without_recalled_text(checked_message(each, f"messages[{index}]"))
        except InvalidInput as error:
            raise InvalidInput(f"{error} None of the messages was added.") from None
        if message is not None:
            messages.append(message if redact is None else _redacted(message, redact))
    return messages


def checked_message(given: MessageLike, what: str) -> Message:
    fields = _fields_of(given, what)
    role: Any = "system" if fields.get("role") == "developer" else fields.get("role")
    if role not in _ROLES:
        raise InvalidInput(f"{what} has no known role. Use 'system', 'user', 'assistant' or 'tool'.")
    if role == "tool" and not fields.get("tool_call_id"):
        raise InvalidInput(f"{what} has role 'tool' but no tool_call_id. Set it to the id of the call that it answers.")
    calls = fields.get("tool_calls") or []
    if not isinstance(calls, list | tuple) or (calls and role != "assistant"):
        raise InvalidInput(f"{what}.tool_calls must be a list, on a message with role 'assistant'.")
    content = fields.get("content")
    if calls or not isinstance(content, str):
        content, calls = checks.json_value([content, [_dumped(call) for call in calls]], what)
    else:
        content = checks.json_value(content, what)
    native = checks.metadata(fields.get("native"), f"{what}.native", limit=checks.MAX_TEXT_BYTES)
    if extras := {name: fields[name] for name in sorted(_OPENAI_EXTRAS) if fields.get(name)}:
        native["openai"] = checks.json_value(extras, what)
    return Message(
        role,
        _content(_with_openai_fields(content, fields, what), what),
        id=checks.optional_identifier(fields.get("id"), f"{what}.id"),
        name=checks.optional_identifier(fields.get("name") or None, f"{what}.name"),
        at=checks.optional_moment(fields.get("at"), f"{what}.at"),
        tool_calls=[_tool_call(call, f"{what}.tool_calls[{n}]") for n, call in enumerate(calls)],
        tool_call_id=checks.optional_identifier(fields.get("tool_call_id") or None, f"{what}.tool_call_id"),
        metadata=checks.metadata(fields.get("metadata"), f"{what}.metadata"),
        native=native,
    )


def _dumped(value: Any) -> Any:
    return value.model_dump(exclude_none=True, warnings=False) if hasattr(value, "model_dump") else value


def _fields_of(given: MessageLike, what: str) -> Mapping[str, Any]:
    if isinstance(given, Message):
        return vars(given)
    if hasattr(given, "model_dump") and hasattr(given, "role") and not hasattr(given, "blocks"):
        return {name: value for name, value in _dumped(given).items() if name in _KNOWN}
    if not isinstance(given, Mapping):
        raise InvalidInput(
            f"{what} is a {type(given).__name__}. Give a Message or a dict with role and content; "
            "a framework's messages go through its adapter."
        )
    if any(name not in _KNOWN and value is not None for name, value in given.items()):
        raise InvalidInput(
            f"{what} has a field that is not one of {', '.join(sorted(_FIELDS))}. "
            "Check its spelling, or move it into metadata."
        )
    return given


def _with_openai_fields(content: Any, fields: Mapping[str, Any], what: str) -> Any:
    """Some servers put a refusal or the reasoning beside the content."""
    if not content and fields.get("refusal"):
        content = checks.text(fields["refusal"], f"{what}.refusal", may_be_blank=True)
    reasoning = next((fields[name] for name in _OPENAI_REASONING if isinstance(fields.get(name), str)), "")
    if not reasoning or not isinstance(content, str | list | None):
        return content
    parts = [{"type": "text", "text": content}] if content and isinstance(content, str) else content or []
    return [{"type": "reasoning", "reasoning": checks.json_value(reasoning, what)}, *parts]


def _content(content: Any, what: str) -> Content:
    if content is None or isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise InvalidInput(f"{what}.content is a {type(content).__name__}. Give text, a list of parts, or None.")
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    for n, part in enumerate(parts):
        typed = isinstance(part, dict) and isinstance(part.get("type"), str)
        if not typed or (part["type"] in TEXT_PARTS and not isinstance(part.get("text"), str)):
            raise InvalidInput(f"{what}.content[{n}] is not a part. Give one like {{'type': 'text', 'text': '…'}}.")
    return parts


def _tool_call(call: Any, what: str) -> dict[str, Any]:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise InvalidInput(f"{what} is not a call. Give {{'id': …, 'function': {{'name': …, 'arguments': '…'}}}}.")
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
    extras = {name: value for name, value in call.items() if name != "index"}
    identity = {"id": checks.identifier(call.get("id"), f"{what}.id"), "type": "function"}
    return extras | identity | {"function": {"name": function["name"], "arguments": arguments}}


def _without_recalled_text(message: Message) -> Message | None:
    """A request that comes back as history must not store the block as the user's words."""
    if message.role != "user" or not message.content:
        return message
    content = message.content
    if isinstance(content, str):
        content = without_block(content)
    elif content[0]["type"] in TEXT_PARTS and (rest := without_block(content[0]["text"])) != content[0]["text"]:
        content = [{**content[0], "text": rest}, *content[1:]] if rest else content[1:]
    if content is message.content:
        return message
    return replace(message, content=content) if content else None


def _redacted(message: Message, redact: Callable[[str], str]) -> Message:
    calls = [
        call | {"function": call["function"] | {"arguments": redact(call["function"]["arguments"])}}
        for call in message.tool_calls
    ]
    content, native = map_strings([message.content, message.native], redact, except_under=_OPAQUE)
    return replace(message, content=content, tool_calls=calls, native=native)

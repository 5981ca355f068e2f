"""Which reasoning goes back to the model.

Claude signs its thinking together with all that precedes it, so that must go once anything earlier has changed.
DeepSeek's is plain text, and must stay for every turn that called a tool. The Responses API wants a hosted tool's
call together with the reasoning item that led to it. Gemini's signatures sit on the tool calls, and always stay.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tiered_memory.message import REASONING_PARTS, Message, Part
from tiered_memory.providers.parts import dicts_in, parts_of, pruned, text_of

DETAILS = ("reasoning_details", "thinking_blocks")
"""The fields in which OpenRouter, MiniMax and LiteLLM put reasoning, as lists of entries."""

_SEALS = frozenset({"signature", "encrypted_content"})
# Signs that the provider checks the reasoning: Bedrock's sealed form, a Responses item's summary, Gemini's signatures.
_CHECKED = _SEALS | {"redacted_content", "summary", "__gemini_function_call_thought_signatures__"}
_WITHHELD = "withheld"


def needed_only(messages: Sequence[Message]) -> list[Message]:
    """One turn's messages, with only the reasoning that a provider refuses to go without.

    Use it on a finished turn, and on the steps that are kept when anything before them changes.
    """
    takes_it_back = any(message.tool_calls and _has_plain_reasoning(message) for message in messages)
    return [_needed_only(message, keep_plain=takes_it_back) for message in messages]


def without_calls(message: Message) -> Message:
    """What the message said, apart from its tool calls and all that is valid only together with them."""
    content = _without_reasoning(message).content
    if isinstance(content, list):
        content = [part for part in content if "call_id" not in part] or None
    return replace(message, content=content, tool_calls=[], native={})


def sendable(message: Message) -> Message:
    """Without reasoning that lost its signature to a redactor."""
    return _without_reasoning(message) if any(part.get(_WITHHELD) for part in _reasoning(message)) else message


def unsealed_if_altered(original: Message, redacted: Message) -> Message:
    """A signature vouches for the original text, and holds it in encrypted form, so it goes when that text changes.

    The redacted reasoning stays in the transcript, and is never sent.
    """
    if original.role != "assistant":
        return redacted
    signed_details = [details for details in _details(original) if _is_checked(details)]
    kept_details = _details(redacted)
    altered_details = any(details not in kept_details for details in signed_details)
    native = pruned(redacted.native, lambda key, _: key in DETAILS) if altered_details else redacted.native
    parts = parts_of(redacted)
    end = max((place + 1 for place, part in enumerate(parts) if part["type"] in REASONING_PARTS), default=0)
    if parts[:end] == parts_of(original)[:end] or not is_signed(original):
        return replace(redacted, native=native)
    content = [
        {"type": "reasoning", "reasoning": text_of(part), _WITHHELD: True} if part["type"] in REASONING_PARTS else part
        for part in parts
    ]
    return replace(redacted, content=content, native=pruned(native, lambda key, _: key in _SEALS))


def is_signed(message: Message) -> bool:
    """Whether its reasoning parts are of a kind that the provider checks, rather than plain text."""
    parts = _reasoning(message)
    if any(part.get(_WITHHELD) for part in parts):
        return True
    return bool(parts) and _is_checked([parts, pruned(message.native, lambda key, _: key in DETAILS)])


def plain_text(message: Message) -> str:
    """The reasoning that may go back as `reasoning_content`."""
    return "" if is_signed(message) else "\n\n".join(text_of(part) for part in _reasoning(message))


def is_hosted_call(part: Part) -> bool:
    """A tool that the Responses API ran itself, as it spells that or as LangChain's standard blocks do."""
    if part["type"] == "server_tool_call":
        return str(part.get("id")).startswith(("ws_", "fs_", "ci_", "mcp_"))
    return bool(part["type"].endswith("_call")) and "call_id" not in part


def _needed_only(message: Message, *, keep_plain: bool) -> Message:
    if message.role != "assistant":
        return message
    if any(map(is_hosted_call, parts_of(message))):
        return sendable(message)
    if not keep_plain or is_signed(message):
        message = _without_reasoning(message)
    native = pruned(message.native, lambda key, value: key in DETAILS and (not keep_plain or _is_claudes(value)))
    return message if native == message.native else replace(message, native=native)


def _without_reasoning(message: Message) -> Message:
    if not _reasoning(message):
        return message
    parts = parts_of(message)
    hosted = [part.get("id") for part in parts if is_hosted_call(part)]
    kept = [
        part
        for part in parts
        if part["type"] not in REASONING_PARTS
        and not is_hosted_call(part)
        and part.get("tool_call_id", 0) not in hosted
    ]
    return replace(message, content=kept or None)


def _has_plain_reasoning(message: Message) -> bool:
    """An empty `reasoning_content` counts too: DeepSeek sometimes calls a tool without a thought."""
    if any(not _is_claudes(details) for details in _details(message)):
        return True
    return bool(_reasoning(message)) and not is_signed(message)


def _reasoning(message: Message) -> list[Part]:
    return [part for part in parts_of(message) if part["type"] in REASONING_PARTS]


def _details(message: Message) -> list[Any]:
    return [each[name] for each in dicts_in(message.native) for name in DETAILS if each.get(name)]


def _is_checked(value: Any) -> bool:
    return any(each.get("type") == "redacted_thinking" or not _CHECKED.isdisjoint(each) for each in dicts_in(value))


def _is_claudes(details: Any) -> bool:
    return any(
        str(entry.get("format")).startswith("anthropic") or entry.get("type") in ("thinking", "redacted_thinking")
        for entry in dicts_in(details)
    )

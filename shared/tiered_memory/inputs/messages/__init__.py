"""From what callers hand to `add` to checked messages."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs.messages import anthropic, responses
from tiered_memory.inputs.messages.chat import checked_message, fields_of
from tiered_memory.inputs.messages.redaction import redacted
from tiered_memory.message import TEXT_PARTS, Message
from tiered_memory.providers.request import is_filler
from tiered_memory.text.block import without_block, without_folded_steps

__all__ = ["MAX_MESSAGES", "MessageLike", "checked_message", "checked_messages", "redacted"]

MAX_MESSAGES = 100_000
MessageLike = Message | Mapping[str, Any] | Any
"""A `Message`, or a dict or SDK object of OpenAI's chat completions, its Responses API or Anthropic's Messages API."""


def checked_messages(given: MessageLike | Iterable[MessageLike], redact: Callable[[str], str] | None) -> list[Message]:
    if isinstance(given, Message | Mapping) or hasattr(given, "model_dump"):
        given = [given]
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InvalidInput(
            f"messages is a {type(given).__name__}, so nothing was added. "
            "Give a dict such as {'role': 'user', 'content': '…'}, a Message, or a list of them."
        )
    try:
        converted = list(_converted(given))
    except InvalidInput as error:
        raise InvalidInput(f"{error} None of the messages was added.") from None
    said = [message for message in map(_without_recalled_text, converted) if message and not is_filler(message)]
    return said if redact is None else [redacted(message, redact) for message in said]


def _converted(given: Iterable[MessageLike]) -> Iterator[Message]:
    for each, what in responses.as_chat_messages(_named(given)):
        message = checked_message(fields_of(anthropic.without_envelope(each), what), what)
        yield from anthropic.converted(responses.with_common_parts(message), what)


def _named(given: Iterable[MessageLike]) -> Iterator[tuple[MessageLike, str]]:
    for index, each in enumerate(given):
        if index == MAX_MESSAGES:
            raise InvalidInput(f"One call takes at most {MAX_MESSAGES:,} messages. Add in batches.")
        yield each, f"messages[{index}]"


def _without_recalled_text(message: Message) -> Message | None:
    """A request that comes back as history must not store the block or folded steps as if they were said."""
    if message.role not in ("user", "assistant") or not message.content:
        return message
    without_ours = without_block if message.role == "user" else without_folded_steps
    content = message.content
    if isinstance(content, str):
        content = without_ours(content)
    elif content[0]["type"] in TEXT_PARTS and (rest := without_ours(content[0]["text"])) != content[0]["text"]:
        content = [{**content[0], "text": rest}, *content[1:]] if rest else content[1:]
    if content is message.content:
        return message
    return replace(message, content=content or None) if content or message.tool_calls else None

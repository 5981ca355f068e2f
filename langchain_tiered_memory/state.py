"""Reading the list of messages in an agent's or a graph's state."""

import hashlib
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

from langchain_tiered_memory.messages import role_of

ASIDE = "tiered_memory_aside"
"""In the `response_metadata` of a message in the user's role: true if middleware or a tool wrote it."""


def as_messages(value: Any) -> list[BaseMessage]:
    """A state's `messages` in whichever form they were given. One that holds something else has none."""
    try:
        return convert_to_messages(value if isinstance(value, list) else [value]) if value else []
    except (ValueError, NotImplementedError):
        return []


def identified(messages: Sequence[BaseMessage], salt: object) -> list[BaseMessage]:
    """Only the reducer `add_messages` gives ids. Elsewhere, a message is known by its words and what it follows."""
    result: list[BaseMessage] = []
    for message in messages:
        if message.id:
            result.append(message)
        else:
            id = made_id(salt, result[-1].id if result else None, message.content)
            result.append(message.model_copy(update={"id": id}))
    return result


def made_id(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def spoken(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if is_spoken(message)]


def is_spoken(message: BaseMessage) -> bool:
    """Not an instruction, an aside, or the summary that `SummarizationMiddleware` writes in the user's name."""
    is_summary = message.additional_kwargs.get("lc_source") == "summarization"
    return role_of(message) != "system" and not is_summary and not is_aside(message)


def is_aside(message: BaseMessage) -> bool:
    return bool(message.response_metadata.get(ASIDE))


def instructions_in(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if role_of(message) == "system"]


def trailing_questions(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The user's messages that nothing has answered yet."""
    return list(messages[len(answered(messages)) :])


def answered(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """All that precedes the trailing questions."""
    return list(dropwhile(lambda message: role_of(message) == "user", reversed(messages)))[::-1]


def last_question(messages: Sequence[BaseMessage]) -> int | None:
    """The place of the last message in the user's role."""
    return next((place for place in reversed(range(len(messages))) if role_of(messages[place]) == "user"), None)


def start_of_last_turn(messages: Sequence[BaseMessage]) -> int:
    last = last_question(messages)
    return 0 if last is None else len(answered(messages[: last + 1]))


def turns_of(messages: Sequence[BaseMessage]) -> list[Sequence[BaseMessage]]:
    asks = [role_of(message) == "user" for message in messages]
    starts = [place for place in range(1, len(messages)) if asks[place] and not asks[place - 1]]
    return [messages[start:end] for start, end in pairwise([0, *starts, len(messages)]) if end]


def text_of(message: BaseMessage) -> str:
    return str(message.text).strip()

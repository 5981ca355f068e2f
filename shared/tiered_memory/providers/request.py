"""A window as a request that every provider accepts.

It has one system message at most, then a user message, and roles alternate from there. Gemma's and Mistral's chat
templates and Bedrock refuse anything else, and Mistral also refuses a user message straight after a tool's result.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from tiered_memory.message import Content, Message, Part
from tiered_memory.providers import cache_marks, reasoning
from tiered_memory.providers.parts import parts_of, text_part

_OPENER = "[The assistant speaks first.]"
_NOD = "[Noted.]"


def shaped(messages: Sequence[Message], block: str = "", *, question_follows: bool = False) -> list[Message]:
    """The request, with the block in front of the latest user message. What needs no change stays the same object.

    If the caller is to append the question, the block is a message of its own, and the assistant has the last word.
    """
    messages = _without_displaced_thinking([reasoning.sendable(message) for message in messages])
    instructions = {repr(message.content): message for message in messages if message.role == "system"}
    said = [message for message in messages if message.role != "system" and not _is_empty_reply(message)]
    if question_follows and block:
        said.append(Message("user"))
    said = alternating(cache_marks.newest_only(said))
    if block:
        latest = max((place for place, message in enumerate(said) if message.role == "user"), default=None)
        if latest is None:
            said = [Message("user", block)]
        else:
            said[latest] = _prefixed(said[latest], block)
    if question_follows and said and said[-1].role != "assistant":
        said.append(Message("assistant", _NOD))
    return [_joined(list(instructions.values())), *said] if instructions else said


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Neighbours of one role are joined, and a filler stands where a role is missing."""
    result: list[Message] = []
    for role, neighbours in groupby(messages, key=lambda message: message.role):
        run = list(neighbours)
        if not result and role != "user":
            result.append(Message("user", _OPENER))
        elif result and role == "user" and result[-1].role == "tool":
            result.append(Message("assistant", _NOD))
        result += run if role == "tool" else [_joined(run)]
    return result


def is_filler(message: Message) -> bool:
    """A request may come back as history, and nobody said these."""
    return not message.tool_calls and (message.role, message.content) in (("user", _OPENER), ("assistant", _NOD))


def _without_displaced_thinking(messages: list[Message]) -> list[Message]:
    """Moving a system message to the front, or joining two replies, changes what earlier thinking was signed with."""
    end = 0
    for place in range(1, len(messages)):
        role = messages[place].role
        if role == "system" or role == messages[place - 1].role == "assistant":
            end = place + 1
    return [*reasoning.needed_only(messages[:end]), *messages[end:]]


def _is_empty_reply(message: Message) -> bool:
    return message.role == "assistant" and not message.content and not message.tool_calls


def _joined(run: Sequence[Message]) -> Message:
    """It has the extras of the last, whose parts end it: adapters match parts with extras from the end."""
    run = [message for message in run if message.content or message.tool_calls] or run[-1:]
    if len(run) == 1:
        return run[0]
    *earlier, last = run
    several_speakers = len({message.name for message in run}) > 1
    pieces = [*map(reasoning.without_calls, earlier), last]
    labels = [f"{message.name}: " if several_speakers and message.name else "" for message in pieces]
    content: Content
    if not any(isinstance(message.content, list) for message in pieces):
        content = "\n\n".join(label + each.text for label, each in zip(labels, pieces, strict=True) if each.text)
    else:
        content = [part for label, each in zip(labels, pieces, strict=True) for part in _labelled(label, each)]
    calls = [call for message in run for call in message.tool_calls]
    return replace(last, content=content, tool_calls=calls, name=None if several_speakers else last.name)


def _labelled(label: str, message: Message) -> list[Part]:
    parts = parts_of(message)
    return [text_part(label), *parts] if label and parts else parts


def _prefixed(message: Message, block: str) -> Message:
    if isinstance(message.content, list):
        return replace(message, content=[text_part(block), *message.content])
    if message.content is None or is_filler(message):
        return replace(message, content=block)
    return replace(message, content=f"{block}\n\n{message.content}")

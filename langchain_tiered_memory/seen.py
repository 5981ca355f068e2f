"""Which of a graph's messages the user saw. Nodes also write tasks and decisions for each other."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_tiered_memory.messages import role_of
from langchain_tiered_memory.state import spoken, text_of

USUAL_OUTPUT_KEYS = ("output", "answer")
_STRUCTURED = "Returning structured response:"
UNWRITTEN = "tiered_memory_unwritten"
"""In the `response_metadata` of a reply from an agent or a chain with `write=False`."""


def seen(
    messages: Sequence[BaseMessage],
    *,
    is_users: Callable[[BaseMessage], bool],
    nodes: Collection[str] = (),
    unwritten_too: bool = False,
    finished: bool = True,
) -> list[BaseMessage]:
    """`nodes` are the names that a router may choose among. In an unfinished turn, the answer is still to come."""
    turns: list[list[BaseMessage]] = [[]]
    left_out_calls: set[str | None] = set()
    for message in spoken(messages):
        if role_of(message) == "user":
            if is_users(message):
                turns.append([message])
            elif message.name:  # a common way for one agent to report to the next
                turns[-1].append(AIMessage(message.content, id=message.id, name=message.name))
        elif message.response_metadata.get(UNWRITTEN) and not unwritten_too:
            left_out_calls.update(call["id"] for call in getattr(message, "tool_calls", ()))
        elif role_of(message) != "tool" or getattr(message, "tool_call_id", None) not in left_out_calls:
            turns[-1].append(message)
    return [
        message
        for turn in turns
        for message in _without_decisions(turn, nodes, finished=finished or turn is not turns[-1])
    ]


def is_reply(message: BaseMessage) -> bool:
    calls = getattr(message, "tool_calls", None) or getattr(message, "invalid_tool_calls", None)
    return role_of(message) == "assistant" and not calls


def _without_decisions(turn: list[BaseMessage], nodes: Collection[str], *, finished: bool) -> list[BaseMessage]:
    """A decision names a node, or is structured output that prose follows, or has the keys of another decision."""
    replies = [(place, text_of(message)) for place, message in enumerate(turn) if is_reply(message)]
    objects = {place: found for place, text in replies if (found := _json_object(text)) is not None}
    names = {name.casefold() for name in nodes}
    decisions = {place for place, text in replies if text.casefold() in names and place != replies[-1][0]}
    prose = [place for place, text in replies if text and place not in objects and place not in decisions]
    decision_keys: list[set[str]] = []
    for place, found in objects.items():
        followed = not finished or (bool(prose) and place < prose[-1])
        routes = place != replies[-1][0] and any(str(value).casefold() in names for value in found.values())
        if followed or routes or set(found) in decision_keys:
            decisions.add(place)
            decision_keys.append(set(found))
    for place, message in enumerate(turn[: prose[-1] if prose else 0]):
        if _is_structured_output(message, turn[place + 1]):
            decisions |= {place, place + 1}
    return [message for place, message in enumerate(turn) if place not in decisions]


def _is_structured_output(call: BaseMessage, result: BaseMessage) -> bool:
    """As `ToolStrategy` writes it."""
    is_pair = len(getattr(call, "tool_calls", ())) == 1 and role_of(result) == "tool"
    return is_pair and text_of(result).startswith(_STRUCTURED)


def _json_object(text: str) -> dict[str, Any] | None:
    bare = text.removeprefix("```json").removeprefix("```").removesuffix("```").strip()
    try:
        return dict(json.loads(bare)) if bare.startswith("{") else None
    except (ValueError, RecursionError):
        return None

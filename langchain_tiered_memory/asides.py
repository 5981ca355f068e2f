"""Asides: messages in the user's role that middleware or a tool wrote while an agent ran.

A reminder, a grader's feedback or a screenshot is for the model alone. It opens no turn, and is never stored.
"""

from collections.abc import Callable, Collection, Sequence
from typing import TypedDict, TypeVar

from langchain_core.messages import BaseMessage

from langchain_tiered_memory import state
from langchain_tiered_memory.messages import role_of
from tiered_memory import Message

_Step = TypeVar("_Step", bound=Message | BaseMessage)


class Bounds(TypedDict):
    """Where the agent's input ended. It is kept in the agent's state, so an interrupt loses nothing."""

    earlier: str | None
    """The id of the last message before the question."""
    question: str | None
    asides: list[str]
    """The ids of those found so far. Not every checkpointer keeps the mark on a message."""
    finished: bool


def opening_bounds(messages: Sequence[BaseMessage], given: int, last: Bounds | None) -> Bounds:
    """The last `given` messages are the input. `last` is the previous turn's, whose asides are looked for once more."""
    before = messages[: max(0, len(messages) - given)]
    found = mark(before, last, looking=not last["finished"]) if last else []
    named = _named(messages)
    earlier = state.answered(named)
    question = named[-1].id if len(earlier) < len(named) else None
    return Bounds(earlier=earlier[-1].id if earlier else None, question=question, asides=found, finished=False)


def mark(
    messages: Sequence[BaseMessage],
    bounds: Bounds,
    *,
    answers: Callable[[], Collection[str]] = tuple,
    looking: bool = True,
) -> list[str]:
    """Mark the asides, so that they are known in a resent history too. `answers` are the user's, to interrupts."""
    named = _named(messages)
    start = _end_of_question(named, bounds) if looking else len(named)
    known = set(bounds["asides"])
    found = []
    for place, (message, each) in enumerate(zip(messages, named, strict=True)):
        is_new = place >= start and role_of(message) == "user" and state.ASIDE not in message.response_metadata
        if each.id in known or (is_new and state.is_spoken(message) and state.text_of(message) not in answers()):
            # A copy of a message shares this dict with the original.
            message.response_metadata = {**message.response_metadata, state.ASIDE: True}
        if state.is_aside(message):
            found.append(each.id or "")
    return found


def taken_out(messages: Sequence[BaseMessage]) -> tuple[list[BaseMessage], Sequence[BaseMessage]]:
    """The messages without the last turn's asides, and what follows that turn's question if there are any."""
    asked = (place + 1 for place, each in enumerate(messages) if role_of(each) == "user" and state.is_spoken(each))
    start = max(asked, default=0)
    following = messages[start:]
    steps = [each for each in following if not state.is_aside(each)]
    return [*messages[:start], *steps], following if len(steps) < len(following) else ()


def put_back(steps: Sequence[_Step], following: Sequence[BaseMessage]) -> list[_Step | BaseMessage]:
    """Each aside stands before the next reply that is still sent, so none is folded or parts a call from its result."""
    replies = {step.id for step in steps} - {None}
    before: dict[str | None, list[BaseMessage]] = {}
    waiting: list[BaseMessage] = []
    for message in following:
        if state.is_aside(message):
            waiting.append(message)
        elif role_of(message) == "assistant" and message.id in replies:
            before[message.id], waiting = waiting, []
    return [*(each for step in steps for each in (*before.pop(step.id, ()), step)), *waiting]


def _end_of_question(messages: Sequence[BaseMessage], bounds: Bounds) -> int:
    """Where middleware wrote, replaced or trimmed the question, all up to the turn's first reply stands for it."""
    ends = {message.id: place + 1 for place, message in enumerate(messages)}
    if bounds["question"] in ends:
        return ends[bounds["question"]]
    turn = range(ends.get(bounds["earlier"], 0), len(messages))
    return next((place for place in turn if role_of(messages[place]) == "assistant"), len(messages))


def _named(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return state.identified(messages, "")

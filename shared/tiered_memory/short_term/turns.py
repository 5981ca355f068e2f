"""Messages as turns and steps that are valid in a request."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tiered_memory.providers import reasoning
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.types import Message

_LONGEST_TURN = 20_000

Step = list[Message]
"""One message, or an assistant's tool calls with all of their results."""


@dataclass(frozen=True, eq=False)
class Turn:
    """A user message and all that answers it. What precedes the first user message is a turn with no question."""

    stored: Sequence[StoredMessage]
    memo: dict[Any, Any] = field(default_factory=dict)
    """What was worked out from it, for the next context that shows it."""

    @property
    def question(self) -> Message | None:
        first = self.stored[0].message
        return first if first.role == "user" else None

    @property
    def answered(self) -> bool:
        return is_answer(self.stored[-1].message)

    @cached_property
    def replies(self) -> list[Message]:
        """All that follows the question."""
        return [each.message for each in self.stored[1 if self.question else 0 :]]

    @cached_property
    def items(self) -> tuple[int, ...]:
        return tuple(each.item for each in self.stored)

    @cached_property
    def messages(self) -> list[Message]:
        replies = [message for step in steps_of(self.replies) for message in step]
        return [self.question, *replies] if self.question else replies


def turns_of(newest_first: Iterable[StoredMessage]) -> Iterator[Turn]:
    """Newest first."""
    gathered: list[StoredMessage] = []
    for stored in newest_first:
        gathered.append(stored)
        if stored.message.role == "user" or len(gathered) == _LONGEST_TURN:
            yield Turn(gathered[::-1])
            gathered = []
    if gathered:
        yield Turn(gathered[::-1])


def is_answer(message: Message) -> bool:
    return message.role == "assistant" and not message.tool_calls


def steps_of(replies: Sequence[Message], *, running: bool = False) -> Iterator[Step]:
    """Calls that lack a result, and results that lack a call, are left out: no provider accepts them.

    What was said beside such calls stays, unless the turn is `running` and their results may yet come.
    """
    for place, message in enumerate(replies):
        if message.tool_calls:
            results, closed = _results_of(replies, place)
            if len(results) == len(message.tool_calls):
                yield [message, *results]
            elif message.text and (closed or not running):
                yield [reasoning.without_calls(message)]
        elif message.role != "tool" and message.content:
            yield [replace(message, tool_call_id=None) if message.tool_call_id else message]


def _results_of(replies: Sequence[Message], place: int) -> tuple[list[Message], bool]:
    """And whether the assistant has spoken again since."""
    wanted = {call["id"] for call in replies[place].tool_calls}
    results: dict[str | None, Message] = {}
    for later in map(replies.__getitem__, range(place + 1, len(replies))):
        if later.role == "assistant":
            return list(results.values()), True
        if later.role == "tool" and later.tool_call_id in wanted:
            results.setdefault(later.tool_call_id, later)
    return list(results.values()), False

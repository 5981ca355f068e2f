"""Messages as turns that are valid in a request, and their cost in tokens."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from tiered_memory.storage.messages import StoredMessage
from tiered_memory.text.tokens import Counter, cut_middle
from tiered_memory.types import REASONING_PARTS, TEXT_PARTS, Message

MESSAGE_OVERHEAD = 4
ATTACHMENT_TOKENS = 85  # a small image; its bytes are never counted as text
_SHORTEST_OUTPUT = 16
_LONGEST_TURN = 2000

Step = list[Message]
"""One message, or an assistant's tool calls with all of their results."""


@dataclass(frozen=True)
class Turn:
    """A user message and all that answers it. What precedes the first user message is a turn with no question."""

    question: Message | None
    steps: list[Step]
    items: tuple[int, ...]
    answered: bool

    @property
    def messages(self) -> list[Message]:
        return [*([self.question] if self.question else []), *(message for step in self.steps for message in step)]


def turns_of(newest_first: Iterable[StoredMessage]) -> Iterator[Turn]:
    """Newest first."""
    gathered: list[StoredMessage] = []
    for stored in newest_first:
        gathered.append(stored)
        if stored.message.role == "user" or len(gathered) == _LONGEST_TURN:
            yield _turn(gathered[::-1])
            gathered = []
    if gathered:
        yield _turn(gathered[::-1])


def _turn(stored: Sequence[StoredMessage]) -> Turn:
    messages = [each.message for each in stored]
    answered = messages[-1].role == "assistant" and not messages[-1].tool_calls
    question = messages.pop(0) if messages[0].role == "user" else None
    return Turn(question, list(_steps(messages)), tuple(each.item for each in stored), answered)


def _steps(messages: Sequence[Message]) -> Iterator[Step]:
    """Calls that lack a result, and results that lack a call, are left out: no provider accepts them."""
    for place, message in enumerate(messages):
        if message.tool_calls:
            wanted = [call["id"] for call in message.tool_calls]
            results: dict[str | None, Message] = {}
            for later in messages[place + 1 :]:
                if later.role == "tool" and later.tool_call_id in wanted:
                    results.setdefault(later.tool_call_id, later)
                elif later.role == "assistant":
                    break
            if len(results) == len(wanted):
                yield [message, *results.values()]
            elif message.text:
                yield [replace(message, tool_calls=[], native={})]
        elif message.role != "tool" and message.content:
            yield [replace(message, tool_call_id=None) if message.tool_call_id else message]


def without_reasoning(turn: Turn) -> Turn:
    steps = [[_without_reasoning(message) for message in step] for step in turn.steps]
    return replace(turn, steps=[step for step in steps if step[0].content or step[0].tool_calls])


def _without_reasoning(message: Message) -> Message:
    if message.role != "assistant" or not isinstance(message.content, list):
        return message
    return replace(message, content=[part for part in message.content if part["type"] not in REASONING_PARTS] or None)


def message_tokens(message: Message, count: Counter) -> int:
    tokens = MESSAGE_OVERHEAD + count(message.text) + (count(message.name) if message.name else 0)
    for call in message.tool_calls:
        tokens += MESSAGE_OVERHEAD + count(call["function"]["name"]) + count(call["function"]["arguments"])
    for part in message.content if isinstance(message.content, list) else ():
        if part["type"] in REASONING_PARTS:
            tokens += sum(count(part[name]) for name in (part["type"], "text") if isinstance(part.get(name), str))
        elif part["type"] not in TEXT_PARTS:
            tokens += ATTACHMENT_TOKENS
    return tokens


def fitted(
    steps: Sequence[Step], *, room: int, longest_output: int, count: Counter
) -> tuple[list[Message], int] | None:
    """The steps' messages and their tokens, with tool output cut as far as it takes; None if that is not enough."""
    messages = [message for step in steps for message in step]
    tokens = [message_tokens(message, count) for message in messages]
    outputs = sorted(cost for message, cost in zip(messages, tokens, strict=True) if message.role == "tool")
    # Short outputs stay whole, and the long ones share equally what room is left.
    limit, spare = longest_output, room - sum(tokens) + sum(outputs)
    for place, cost in enumerate(outputs):
        if cost > (share := spare // (len(outputs) - place)):
            limit = min(limit, share)
            break
        spare -= cost
    limit = max(limit, _SHORTEST_OUTPUT)
    for place, message in enumerate(messages):
        if message.role == "tool" and tokens[place] > limit:
            around = message_tokens(replace(message, content=None), count)
            messages[place] = replace(message, content=cut_middle(message.text, limit - around, count))
            tokens[place] = message_tokens(messages[place], count)
    return (messages, sum(tokens)) if sum(tokens) <= room else None

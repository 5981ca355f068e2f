"""What messages cost in tokens, and cutting them to fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tiered_memory.providers.parts import parts_of, stand_in, text_of
from tiered_memory.text.tokens import Counter, cut_middle
from tiered_memory.types import REASONING_PARTS, TEXT_PARTS, Message

MESSAGE_OVERHEAD = 4
ATTACHMENT_TOKENS = 85  # a small image; its bytes are never counted as text
SHORTEST_CUT = 24


class Sized(NamedTuple):
    """Messages as they are sent."""

    messages: list[Message]
    tokens: int
    cut: bool = False


def sized(messages: Sequence[Message], count: Counter) -> Sized:
    return Sized(list(messages), sum(message_tokens(message, count) for message in messages))


def message_tokens(message: Message, count: Counter) -> int:
    tokens = MESSAGE_OVERHEAD + count(message.text) + (count(message.name) if message.name else 0)
    for call in message.tool_calls:
        tokens += MESSAGE_OVERHEAD + count(call["function"]["name"]) + count(call["function"]["arguments"])
    for part in message.content if isinstance(message.content, list) else ():
        if part["type"] in REASONING_PARTS:
            tokens += count(text_of(part))
        elif part["type"] not in TEXT_PARTS:
            tokens += max(ATTACHMENT_TOKENS, count(text_of(part)))
    return tokens


def cut_to(messages: Sequence[Message], room: int, count: Counter, *, roles: Sequence[str] = ("tool",)) -> Sized:
    """Of the messages in these roles, the short stay whole, and the long share equally what room is left.

    None is cut below `SHORTEST_CUT`, so the result may still be over the room.
    """
    result = list(messages)
    tokens = [message_tokens(message, count) for message in result]
    cuttable = [place for place, message in enumerate(result) if message.role in roles and not message.tool_calls]
    costs = sorted(tokens[place] for place in cuttable)
    limit = max(_equal_share(costs, room - sum(tokens) + sum(costs)), SHORTEST_CUT)
    too_long = [place for place in cuttable if tokens[place] > limit]
    for place in too_long:
        around = message_tokens(replace(result[place], content=None), count)
        result[place] = replace(result[place], content=cut_middle(as_text(result[place]), limit - around, count))
        tokens[place] = message_tokens(result[place], count)
    return Sized(result, sum(tokens), cut=bool(too_long))


def as_text(message: Message) -> str:
    """With a note in place of each image or file."""
    if not isinstance(message.content, list):
        return message.text
    return "\n".join(stand_in(part) for part in parts_of(message) if part["type"] not in REASONING_PARTS)


def _equal_share(rising_costs: Sequence[int], room: int) -> int:
    for place, cost in enumerate(rising_costs):
        share = room // (len(rising_costs) - place)
        if cost > share:
            return share
        room -= cost
    return max(rising_costs, default=0)

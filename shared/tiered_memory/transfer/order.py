"""In which order a file's messages were said."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from tiered_memory.transfer.entries import Reading, Said
from tiered_memory.transfer.spool import Spool


@dataclass
class Directions:
    """The conversations in which time moves that way."""

    forwards: set[str | int] = field(default_factory=set)
    backwards: set[str | int] = field(default_factory=set)
    has_untimed: bool = False

    @property
    def is_newest_first(self) -> bool:
        return bool(self.backwards) and not self.forwards and not self.has_untimed


class Placed(NamedTuple):
    place: int
    at: float
    role: str
    name: str | None
    is_reply: bool


def directions(spool: Spool[Said], reading: Reading) -> Directions:
    found = Directions()
    latest: dict[str | int, datetime] = {}
    for batch in () if reading.is_in_order else spool.batches():
        for said in batch:
            at = reading.times.settled(said.when)
            if at is None:
                found.has_untimed = True
                continue
            before = latest.get(said.conversation, at)
            if at != before:
                (found.forwards if at > before else found.backwards).add(said.conversation)
            latest[said.conversation] = at
    return found


def from_last_to_first(spool: Spool[Said]) -> Iterator[Said]:
    """Within a row, the replies still follow the question."""
    replies: list[Said] = []
    for batch in spool.batches(reversed(range(spool.count))):
        for said in batch:
            replies.append(said)
            if not said.is_reply:
                yield from reversed(replies)
                replies = []


def places(count: int, disordered: Mapping[str | int, list[Placed]], directions: Directions) -> Sequence[int]:
    """Which record to write in each place. A conversation's messages only trade places among themselves."""
    found = array("q", range(count))
    for conversation, messages in disordered.items():
        ordered = _as_said(messages, runs_backwards=conversation not in directions.forwards)
        for before, after in zip(messages, ordered, strict=True):
            found[before.place] = after.place
    return found


def _as_said(messages: list[Placed], *, runs_backwards: bool) -> list[Placed]:
    """One conversation by time, unless its times are only those of two clocks that disagree."""
    if len({(message.role, message.name) for message in messages}) == 1:
        return messages  # nobody answers, and so a file that grows keeps its order
    rows: list[list[Placed]] = []
    for message in messages:
        if message.is_reply and rows:
            rows[-1].append(message)
        else:
            rows.append([message])
    in_time = sorted(reversed(rows) if runs_backwards else rows, key=lambda row: row[0].at)
    by_time = [message for row in in_time for message in row]
    asked = [message.at for message in messages if message.role == "user"]
    is_skewed = asked == sorted(asked) and _answered(messages) > _answered(by_time)
    return messages if is_skewed else by_time


def _answered(messages: Iterable[Placed]) -> int:
    return sum((first.role, second.role) == ("user", "assistant") for first, second in pairwise(messages))

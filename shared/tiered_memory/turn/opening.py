"""The opening of a request: window and block. It is fixed at a turn's first model call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tiered_memory.short_term.sizes import Sized
from tiered_memory.turn.block import Block
from tiered_memory.types import Message


@dataclass(frozen=True, eq=False)
class Opening:
    turns: Sequence[Sized]
    """Oldest first."""
    block: Block
    essential_lines: int
    """How many of the block's lines are goal, pinned items and instructions."""
    profile_lines: int
    """Those, and the rest of the profile."""
    entities: tuple[str, ...]
    degraded: tuple[str, ...]

    @cached_property
    def messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.messages]

    @cached_property
    def text(self) -> str:
        return self.block.text

    @cached_property
    def tokens(self) -> int:
        return sum(turn.tokens for turn in self.turns) + self.block.tokens

    def reads_as(self, other: "Opening") -> bool:
        return self is other or (self.text == other.text and self.messages == other.messages)

    def within(self, room: int) -> "Opening":
        """Making way for tool steps: older turns go, then summary and cards, the newest turn, and the profile."""
        if self.tokens <= room:
            return self
        newest_tokens = self.turns[-1].tokens if self.turns else 0
        block = self.block.within(room - newest_tokens, keep=self.profile_lines)
        if block.tokens + newest_tokens > room:
            return replace(self, turns=(), block=block.within(room, keep=self.essential_lines))
        turns = list(self.turns)
        while block.tokens + sum(turn.tokens for turn in turns) > room:
            del turns[0]
        return replace(self, turns=turns, block=block)

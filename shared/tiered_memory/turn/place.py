"""Where in a conversation a request stands: what precedes its question, and what follows it."""

from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.runtime.store import Store
from tiered_memory.short_term.tail import Tail
from tiered_memory.short_term.turns import Turn, is_answer
from tiered_memory.short_term.window import Earlier, as_asked
from tiered_memory.text.block import without_block
from tiered_memory.types import Message


class Place(NamedTuple):
    earlier: Earlier
    current: Turn | None
    """The stored turn that the question opens."""
    question: Message | None
    replies: Sequence[Message]
    position: int | str
    """The last message before the question, or the name of a turn that is not stored."""
    as_stored: str
    """The question's text in the transcript. With `position`, it names the turn before and after it is stored."""

    @property
    def answered(self) -> bool:
        return bool(self.replies) and is_answer(self.replies[-1])


def find(store: Store, tail: Tail, query: str | None, *, name: str | None, held: Sequence[Message]) -> Place:
    """`name` is that of a turn that is not stored, and `held` is what the caller holds of the turn."""
    as_stored = store.redact(without_block(query)).strip() if query else ""
    latest = tail.turns[0] if tail.turns else None
    question = latest.question if latest else None
    if latest and question and (query is None or (not latest.answered and question.text.strip() == as_stored)):
        earlier = Earlier(tail.turns[1:], tail.questions - 1, tail.is_whole)
        replies = [*latest.replies, *held] if name is None else held
        position = name or last_item(earlier.turns)
        return Place(earlier, latest, as_asked(question), replies, position, question.text.strip())
    earlier = Earlier(tail.turns, tail.questions, tail.is_whole)
    if query is None:
        return Place(earlier, None, None, (), name or last_item(tail.turns), "")
    return Place(earlier, None, as_asked(Message("user", query)), held, name or last_item(tail.turns), as_stored)


def last_item(newest_first: Sequence[Turn]) -> int:
    return newest_first[0].stored[-1].item if newest_first else 0

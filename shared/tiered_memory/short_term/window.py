"""The window: the turns before the question.

A prompt cache serves only a request that begins as an earlier one did. So a finished turn always looks the same, and
the window starts at every fifth turn of the conversation: it grows four times, and then five turns leave together.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tiered_memory.providers import reasoning, request
from tiered_memory.short_term import folding
from tiered_memory.short_term.sizes import Sized, cut_to, sized
from tiered_memory.short_term.turns import Step, Turn, steps_of
from tiered_memory.text.block import defused, holds_block
from tiered_memory.text.tokens import Counter
from tiered_memory.types import TEXT_PARTS, Message

_STRIDE = 5
_SHORTEST_CYCLE = 4
_NEWEST_TURNS = 2
_TOOL_SHARE = 10
_CLOSING_STEP_SHARE = 2
_LEAST_TOOL_TOKENS = 100
_LEAST_TOKENS_FOR_A_CUT_TURN = 100
_OLD_SEARCH = "(What this search of the memory found may have changed since. Search again if you need it.)"


class Earlier(NamedTuple):
    """The turns that a window may show."""

    turns: Sequence[Turn]
    """Newest first."""
    questions: int
    """How many the conversation has, up to the newest of these."""
    is_whole: bool


def stride(max_turns: int) -> int:
    """How many turns leave the window together."""
    return max(1, min(_STRIDE, max_turns - 1))


class Window:
    def __init__(self, earlier: Earlier, question: Message | None, *, most: int, budget: int, count: Counter) -> None:
        self.question = question
        self._source = earlier
        self._turns = earlier.turns[:most]
        self._stride = stride(most)
        self._budget = budget
        self._count = count
        self._cut_newest: Sized | None = None
        self.size = 0
        """How many turns are admitted."""

    @property
    def shown(self) -> list[Sized]:
        """The admitted turns, oldest first."""
        return [self._form(place) for place in reversed(range(self.size))]

    @property
    def earlier(self) -> list[Message]:
        """The admitted messages."""
        return self.messages_of(self.size)

    @property
    def tokens(self) -> int:
        return self.tokens_of(self.size)

    @property
    def newest_is_cut(self) -> bool:
        return self._cut_newest is not None

    def turns_of(self, size: int) -> Sequence[Turn]:
        return self._turns[:size]

    def messages_of(self, size: int) -> list[Message]:
        return [message for place in reversed(range(size)) for message in self._form(place).messages]

    def tokens_of(self, size: int) -> int:
        return sum(self._form(place).tokens for place in range(size))

    def admit_newest(self, room: int) -> None:
        """The last turn, cut if it must be, and the one before it if the two leave half of the room."""
        if self._turns and not self._fitting(room, most=1) and room >= _LEAST_TOKENS_FOR_A_CUT_TURN:
            cut = cut_to(self._form(0).messages, room * 2 // 3, self._count, roles=("user", "assistant", "tool"))
            cut = _with_fillers_counted(cut, self._count)
            self._cut_newest = cut if cut.tokens <= room else None
        self.size = max(self._fitting(room, most=1), self._fitting(room // 2, most=_NEWEST_TURNS))

    def size_for(self, room: int) -> int:
        """The most turns that fit and start where later windows will start too, or failing that, that fit."""
        fitting = self._fitting(room, most=len(self._turns))
        if self._source.is_whole and fitting == len(self._source.turns):
            return fitting
        # Where turns are so long that only four fit, a cycle of four still keeps three of four requests steady.
        cycle = min(self._stride, max(fitting, _SHORTEST_CYCLE))
        steady = fitting - (fitting - self._source.questions) % cycle
        # A single turn is worth it only where that keeps every window of the cycle steady.
        least = 1 if fitting >= cycle else _NEWEST_TURNS
        return steady if steady >= least else max(fitting, self.size)

    def _fitting(self, room: int, *, most: int) -> int:
        """Whole turns, newest first, up to the first that does not fit: a window has no gaps."""
        most = min(most, len(self._turns))
        for place in range(most):
            room -= self._form(place).tokens
            if room < 0:
                return place
        return most

    def _form(self, place: int) -> Sized:
        if place == 0 and self._cut_newest:
            return self._cut_newest
        turn = self._turns[place]
        budget, form = turn.memo.get(Sized, (None, None))
        if budget != self._budget:
            form = _finished(turn, self._budget, self._count)
            form = _with_fillers_counted(form, self._count)
            turn.memo[Sized] = self._budget, form
        assert isinstance(form, Sized)
        return form


def as_asked(question: Message) -> Message:
    """With any copy of a block in it made plain text."""
    if isinstance(question.content, list):
        parts = [
            {**part, "text": defused(part["text"])} if part["type"] in TEXT_PARTS else part for part in question.content
        ]
        return question if parts == question.content else replace(question, content=parts)
    text = defused(question.text)
    return question if text == question.text else replace(question, content=text)


def _finished(turn: Turn, budget: int, count: Counter) -> Sized:
    """A tool step that ends the turn has room of its own: it is the answer, or the model has not read it yet."""
    question = [as_asked(turn.question)] if turn.question else []
    steps = list(steps_of([_without_recalled_text(message) for message in turn.replies]))
    tool_room = max(budget // _TOOL_SHARE, _LEAST_TOOL_TOKENS)
    if steps and steps[-1][0].tool_calls:
        closing_room = budget // _CLOSING_STEP_SHARE
        closing = cut_to(_with_needed_reasoning(steps[-1]), closing_room, count)
        if closing.tokens <= closing_room:
            before = _within(question, steps[:-1], tool_room, count)
            return Sized(
                [*before.messages, *closing.messages], before.tokens + closing.tokens, before.cut or closing.cut
            )
    return _within(question, steps, tool_room, count)


def _without_recalled_text(message: Message) -> Message:
    """An old search result may quote what has been forgotten or superseded since."""
    return replace(message, content=_OLD_SEARCH) if message.role == "tool" and holds_block(message.text) else message


def _within(question: Sequence[Message], steps: Sequence[Step], tool_room: int, count: Counter) -> Sized:
    """The tool steps share `tool_room`: their results are cut, and if that is not enough they are folded."""
    replies = _with_needed_reasoning([message for step in steps for message in step])
    said = sized([*question, *(message for message in replies if not _is_of_a_tool_step(message))], count)
    whole = cut_to([*question, *replies], said.tokens + tool_room, count)
    if whole.tokens <= said.tokens + tool_room:
        return whole
    tool_steps = [step for step in steps if step[0].tool_calls]
    lines = [folding.line_of(step, number, count) for number, step in enumerate(tool_steps, start=1)]
    note = folding.note_of(lines, tool_room, count)
    rest = _with_needed_reasoning([step[0] for step in steps if not step[0].tool_calls])
    return sized([*question, *note.messages, *rest], count)


def _with_fillers_counted(turn: Sized, count: Counter) -> Sized:
    """A turn that lacks a question, or ends in a tool's result, gets a message in the missing role."""
    said = [message for message in turn.messages if message.role != "system"]
    alternating = request.alternating([*said, Message("user")])
    fillers = sized([message for message in alternating if request.is_filler(message)], count)
    return turn._replace(tokens=turn.tokens + fillers.tokens)


def _with_needed_reasoning(replies: Sequence[Message]) -> list[Message]:
    return [message for message in reasoning.needed_only(replies) if message.content or _is_of_a_tool_step(message)]


def _is_of_a_tool_step(message: Message) -> bool:
    return message.role == "tool" or bool(message.tool_calls)

"""The running turn's steps in a request. They are only added to, until their room is used up and a fold frees half."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from tiered_memory.providers import reasoning
from tiered_memory.short_term import folding
from tiered_memory.short_term.folding import StepLine
from tiered_memory.short_term.sizes import SHORTEST_CUT, Sized, cut_to, sized
from tiered_memory.short_term.turns import Step
from tiered_memory.text.tokens import Counter
from tiered_memory.turn.opening import Opening
from tiered_memory.types import Message

_NO_NOTE = Sized([], 0)


class Room(NamedTuple):
    tokens: int
    newest_step: int
    """The most that the newest step may take, so that what the model has not read yet arrives whole."""
    holds_opening: bool
    """Window and block take their tokens from it too, as under a `max_tokens` that the caller set."""
    is_callers: bool
    """The caller set it, and so is told what it has cost."""
    count: Counter


@dataclass(frozen=True)
class Request:
    """All that is sent besides the question. Threads share it, so a change makes a new one."""

    full_opening: Opening
    opening: Opening
    """What of it has stayed."""
    lines: tuple[StepLine, ...] = ()
    """One for each folded step."""
    note: Sized = _NO_NOTE
    kept: tuple[Sized, ...] = ()

    @classmethod
    def of(cls, opening: Opening) -> "Request":
        return cls(opening, opening)

    @property
    def step_messages(self) -> list[Message]:
        return [message for each in (self.note, *self.kept) for message in each.messages]

    @property
    def step_tokens(self) -> int:
        return self.note.tokens + _tokens(self.kept)

    def extended(self, step: Step, room: Room) -> "Request":
        longer = replace(self, kept=(*self.kept, sized(step, room.count)))
        return longer if longer.step_tokens <= _beside(self.opening, room) else _folded(longer, room)

    def unsigned(self, count: Counter) -> "Request":
        """Without the thinking that a provider signed together with a beginning that is no longer sent."""
        return replace(self, kept=_unsigned(self.kept, count))


def _folded(request: Request, room: Room) -> Request:
    *older, newest = _unsigned(request.kept, room.count)
    note_reserve = room.tokens // 10 if older or request.lines else 0
    opening = request.full_opening
    if room.holds_opening:
        opening = opening.within(min(room.tokens // 2, room.tokens - newest.tokens - note_reserve))
    limit = _beside(opening, room) + room.newest_step - room.tokens
    same_opening = opening.reads_as(request.opening)
    if same_opening and not older:  # nothing before it changes, so its thinking still holds
        return replace(request, kept=(_cut(request.kept[-1], limit - request.note.tokens, room),))

    request = replace(request, opening=opening, kept=(*older, newest))
    free = _beside(opening, room)
    if not same_opening and request.step_tokens <= free * 3 // 4:
        return request
    lines, instructions, staying = _fold_oldest(request.lines, older, free // 2 - newest.tokens, free // 3, room.count)
    # The lines give way to what the model has not read, and a result that is cut anyway gives way to the lines.
    limit -= _tokens([*instructions, *staying])
    newest = _cut(newest, limit if newest.tokens <= limit else limit - note_reserve, room)
    note = folding.note_of(lines, min(free // 3, limit - newest.tokens), room.count)
    return replace(request, lines=lines, note=note, kept=(*instructions, *staying, newest))


def _fold_oldest(
    folded: Sequence[StepLine], older: Sequence[Sized], target: int, most_for_lines: int, count: Counter
) -> tuple[tuple[StepLine, ...], list[Sized], Sequence[Sized]]:
    """All the lines, the system messages from among the folded steps, and the steps that stay."""
    lines = list(folded)
    line_tokens = sum(line.tokens for line in lines)
    step_tokens = _tokens(older)
    instructions: list[Sized] = []
    for place, step in enumerate(older):
        if min(line_tokens, most_for_lines) + step_tokens <= target:
            return tuple(lines), instructions, older[place:]
        if step.messages[0].role == "system":
            instructions.append(step)
            continue
        lines.append(folding.line_of(step.messages, len(lines) + 1, count))
        line_tokens += lines[-1].tokens
        step_tokens -= step.tokens
    return tuple(lines), instructions, []


def _cut(step: Sized, limit: int, room: Room) -> Sized:
    """The call is always sent. Where it alone breaks the limit, there is no use in starving its results."""
    if step.tokens <= limit:
        return step
    call, *results = step.messages
    call_tokens = sized([call], room.count).tokens
    if call_tokens + SHORTEST_CUT * len(results) > limit:
        limit = call_tokens + room.tokens // 2
    return cut_to(step.messages, limit, room.count)


def _unsigned(steps: Sequence[Sized], count: Counter) -> tuple[Sized, ...]:
    needed = iter(reasoning.needed_only([message for step in steps for message in step.messages]))
    result = []
    for step in steps:
        messages = list(islice(needed, len(step.messages)))
        result.append(step if messages == step.messages else sized(messages, count)._replace(cut=step.cut))
    return tuple(result)


def _beside(opening: Opening, room: Room) -> int:
    return room.tokens - opening.tokens if room.holds_opening else room.tokens


def _tokens(steps: Sequence[Sized]) -> int:
    return sum(step.tokens for step in steps)

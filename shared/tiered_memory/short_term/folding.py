"""Steps that a request has no room for, each as a line that says what was called and how it ended."""

from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.short_term.sizes import Sized, as_text, sized
from tiered_memory.short_term.turns import Step
from tiered_memory.text.block import escaped, folded_steps
from tiered_memory.text.tokens import Counter, cut_end, one_line
from tiered_memory.types import Message

_SAID_TOKENS = 16
_ARGUMENT_TOKENS = 18
_RESULT_START_TOKENS, _RESULT_END_TOKENS = 12, 8
_MOST_CALLS = 8
_READ_CHARACTERS = 400


class StepLine(NamedTuple):
    text: str
    tokens: int


def line_of(step: Step, number: int, count: Counter) -> StepLine:
    first, *results = step
    ended = {result.tool_call_id: as_text(result) for result in results}
    pieces = [f'said "{_start(first.text, _SAID_TOKENS, count)}"'] if first.text.strip() else []
    for call in first.tool_calls[:_MOST_CALLS]:
        arguments = _both_ends(call["function"]["arguments"], _ARGUMENT_TOKENS // 2, _ARGUMENT_TOKENS // 2, count)
        result = _both_ends(ended[call["id"]], _RESULT_START_TOKENS, _RESULT_END_TOKENS, count)
        pieces.append(f"{call['function']['name']}({arguments}) → {result or '(nothing)'}")
    if len(first.tool_calls) > _MOST_CALLS:
        pieces.append(f"and {len(first.tool_calls) - _MOST_CALLS} more calls")
    text = escaped(f"{number}. {'; '.join(pieces) or 'thought'}")
    return StepLine(text, count(f"{text}\n"))


def note_of(lines: Sequence[StepLine], room: int, count: Counter) -> Sized:
    """The newest lines that fit, as a message from the assistant. It is empty if not even their number fits."""
    left_out, tokens = len(lines), _note(lines, len(lines), count).tokens
    while left_out and tokens + lines[left_out - 1].tokens <= room:
        left_out -= 1
        tokens += lines[left_out].tokens
    for skipped in range(left_out, len(lines) + 1):  # a tokenizer need not add up
        note = _note(lines, skipped, count)
        if lines and note.tokens <= room:
            return note
    return Sized([], 0)


def _note(lines: Sequence[StepLine], left_out: int, count: Counter) -> Sized:
    gap = [f"({left_out} not listed)"] if left_out else []
    return sized([Message("assistant", folded_steps([*gap, *(line.text for line in lines[left_out:])]))], count)


def _start(text: str, limit: int, count: Counter) -> str:
    return cut_end(one_line(text[:_READ_CHARACTERS]), limit, count)


def _both_ends(text: str, start: int, end: int, count: Counter) -> str:
    """A result opens with its subject and closes with its outcome, and a path ends with its name."""
    if len(text) <= _READ_CHARACTERS and count(one_line(text)) <= start + end:
        return one_line(text)
    ending = _start(text[-_READ_CHARACTERS:][::-1], end, count)[::-1]
    return f"{_start(text, start, count).removesuffix('…')}…{ending.removeprefix('…')}"

"""Lining a resent history up with the transcript, in time that grows with their lengths."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_STEPS_A_LINE = 4
_FREE_STEPS = 10_000


class Line(NamedTuple):
    """A message, as far as lining up needs it."""

    key: str | None
    role: str
    fingerprint: int | None
    """None for a forgotten message of which too little is left to know it by its words."""
    is_tool_step: bool = False
    forgotten: bool = False


class Alignment(NamedTuple):
    kept: int
    """How many lines of the transcript stand. The history contradicts any after these."""
    matches: list[tuple[int, int]]
    """Places in the transcript and in the history that hold the same message, in order."""

    @property
    def known(self) -> int:
        """How many lines of the history the transcript accounts for."""
        return self.matches[-1][1] + 1 if self.matches else 0


def align(transcript: Sequence[Line], history: Sequence[Line]) -> Alignment:
    """The history may lack the transcript's start, as from a client that sends only its last messages."""
    best = _walk(transcript, history, 0)[0]
    if best.kept == len(transcript):
        return best
    reaching_the_end, stopping_short = _starts(transcript, history)
    tried = dict([*_walks(transcript, history, reaching_the_end), *_walks(transcript, history, stopping_short)])
    for start in sorted(tried):
        found = tried[start]
        matches, most = len(found.matches), len(best.matches)
        # One repeated "yes" in the middle is chance, not an overlap.
        if (found.kept == len(transcript) and matches >= most) or matches > max(most, 1):
            best = found
        if best.kept == len(transcript):
            break
    return best


def is_same(stored: Line, sent: Line) -> bool:
    return stored.key == sent.key or stored.fingerprint == sent.fingerprint


def _starts(transcript: Sequence[Line], history: Sequence[Line]) -> tuple[list[int], list[int]]:
    """Where the history could begin, with the longest overlap first: those that may reach the end, and the others.

    The overlap is counted in plain lines, which no walk passes over, so that one pass measures it for every start.
    """
    opening = next((line for line in history if line.role != "system"), None)
    forgotten = {name for line in transcript if line.forgotten for name in (line.key, line.fingerprint)} - {None}

    def is_plain(line: Line) -> bool:
        is_forgotten = line.key in forgotten or line.fingerprint in forgotten
        return not (is_forgotten or line.role == "system" or line.is_tool_step)

    plain = [line.fingerprint for line in transcript if is_plain(line)]
    overlaps = _overlaps([line.fingerprint for line in history if is_plain(line)], plain)
    reaching_the_end, stopping_short = [], {}
    before = 0
    for start, line in enumerate(transcript):
        if start and opening and is_same(line, opening):
            if before + overlaps[before] == len(plain):
                reaching_the_end.append(start)
            else:
                stopping_short[start] = overlaps[before]
        before += is_plain(line)
    return reaching_the_end, sorted(stopping_short, key=lambda start: -stopping_short[start])


def _overlaps(pattern: Sequence[object], text: Sequence[object]) -> list[int]:
    """For each place in `text`, and for its end, how long `pattern` agrees with it from there: the Z algorithm."""
    joined = [*pattern, object(), *text]
    lengths = [0] * (len(joined) + 1)
    left = right = 0
    for place in range(1, len(joined)):
        length = min(right - place, lengths[place - left]) if place < right else 0
        while place + length < len(joined) and joined[length] == joined[place + length]:
            length += 1
        lengths[place] = length
        if place + length > right:
            left, right = place, place + length
    return lengths[len(pattern) + 1 :]


def _walks(
    transcript: Sequence[Line], history: Sequence[Line], starts: Iterable[int]
) -> Iterator[tuple[int, Alignment]]:
    """In a chat that repeats itself nearly every line is a start, so only the likeliest are walked."""
    allowed = _FREE_STEPS + _STEPS_A_LINE * (len(transcript) + len(history))
    for start in starts:
        found, steps = _walk(transcript, history, start)
        yield start, found
        allowed -= steps
        if allowed <= 0:
            return


def _walk(transcript: Sequence[Line], history: Sequence[Line], start: int) -> tuple[Alignment, int]:
    """Match from `start` on, passing over what clients commonly leave out or rewrite. Also gives the steps taken."""
    here, sent = start, 0
    matches: list[tuple[int, int]] = []
    kept = len(transcript)
    while here < len(transcript):
        stored = transcript[here]
        line = history[sent] if sent < len(history) else None
        if line is not None and is_same(stored, line):
            matches.append((here, sent))
            here += 1
            sent += 1
        elif line is not None and line.role == "system":
            sent += 1
        elif stored.forgotten or stored.role == "system" or (stored.is_tool_step and line and not line.is_tool_step):
            here += 1
        else:
            kept = matches[-1][0] + 1 if matches else start
            break
    return Alignment(kept, matches), here - start + sent + 1

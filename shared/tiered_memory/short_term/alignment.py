"""Lining a resent history up with the transcript."""

from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.storage.tombstones import mark_of


class Line(NamedTuple):
    """A message, as far as lining up needs it."""

    key: str | None
    role: str
    fingerprint: int
    is_tool_step: bool = False
    forgotten: bool = False
    """Only its place is left, and in `fingerprint` its mark."""


class Alignment(NamedTuple):
    kept: int
    """How many lines of the transcript stand. The history contradicts any after these."""
    known: int
    """How many lines of the history the transcript accounts for."""


def align(transcript: Sequence[Line], history: Sequence[Line]) -> Alignment:
    """The history may lack the transcript's start, as from a client that sends only its last messages."""
    best, most = _walk(transcript, history, 0)
    opening = next((line for line in history if line.role != "system"), None)
    for start in range(1, len(transcript)):
        if best.kept == len(transcript) or len(transcript) - start < most:
            break
        if opening is not None and _same(transcript[start], opening):
            found, matches = _walk(transcript, history, start)
            # One repeated "yes" in the middle is chance, not an overlap.
            if (found.kept == len(transcript) and matches >= most) or matches > max(most, 1):
                best, most = found, matches
    return best


def _same(stored: Line, sent: Line) -> bool:
    if stored.key == sent.key:
        return True
    return stored.fingerprint == (mark_of(sent.fingerprint) if stored.forgotten else sent.fingerprint)


def _walk(transcript: Sequence[Line], history: Sequence[Line], start: int) -> tuple[Alignment, int]:
    """Match from `start` on, passing over what clients commonly leave out or rewrite."""
    here, sent, matches = start, 0, 0
    agreed = Alignment(start, 0)
    while here < len(transcript):
        stored, line = transcript[here], history[sent] if sent < len(history) else None
        if line is not None and _same(stored, line):
            here, sent, matches = here + 1, sent + 1, matches + 1
            agreed = Alignment(here, sent)
        elif line is not None and line.role == "system":
            sent += 1
        elif stored.forgotten or stored.role == "system" or (stored.is_tool_step and line and not line.is_tool_step):
            here += 1
        else:
            return agreed, matches
    return Alignment(here, agreed.known), matches

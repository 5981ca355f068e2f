"""The part of `Policy` that steers recall."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RecallOptions:
    cards: int = 5
    """The most cards in a context; 0 turns recall off there."""

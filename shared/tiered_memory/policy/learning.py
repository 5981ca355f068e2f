"""The part of `Policy` that steers learning and forgetting."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from tiered_memory.types import Finding, Memory, Message


@dataclass(frozen=True, kw_only=True)
class LearningOptions:
    learn: bool = True
    """Learn memories from what users say."""
    extractors: Sequence[Callable[[Message], Iterable[Finding]]] = ()
    """Run on each user message, beside the built-in rules."""
    importance: Callable[[Memory], float] | None = None
    """A memory's initial weight, from 0 to 1."""
    verifier: Callable[[Memory, Memory], bool | None] | None = None
    """Given an older and a newer memory that contradict: True keeps the newer, False the older, None asks the user."""
    ttl: Mapping[str, timedelta] = field(default_factory=dict)
    """How long each kind is kept. The kind "message" stands for messages."""
    decay: float = 0.05
    """λ in weight = initial × e^(−λ × days since use) × (1 − redundancy)."""

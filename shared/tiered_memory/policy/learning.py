"""The part of `Policy` that steers learning and forgetting."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from inspect import iscoroutinefunction

from tiered_memory.errors import InvalidInput
from tiered_memory.types import Finding, Memory, Message

_LONGEST = timedelta(days=365 * 1000)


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
    """λ in weight = initial × e^(−λ × days since use) × (1 − redundancy). With 0, nothing fades."""
    reminder_cooldown: timedelta = timedelta(days=1)
    """How long `reminders()` keeps quiet about what it has raised."""

    def __post_init__(self) -> None:
        if not isinstance(self.learn, bool):
            raise InvalidInput("Policy.learn must be True or False.")
        if not isinstance(self.extractors, list | tuple) or not all(map(_is_function, self.extractors)):
            raise InvalidInput("Policy.extractors must be a list of plain functions from a Message to Findings.")
        for name in ("importance", "verifier"):
            if getattr(self, name) is not None and not _is_function(getattr(self, name)):
                raise InvalidInput(f"Policy.{name} must be a plain function, not an async one, or None.")
        if not isinstance(self.ttl, Mapping) or not all(
            isinstance(kind, str) and _is_span(span) and span for kind, span in self.ttl.items()
        ):
            raise InvalidInput("Policy.ttl must map kinds to positive timedeltas, as in {'event': timedelta(days=90)}.")
        if type(self.decay) not in (int, float) or not 0 <= self.decay < float("inf"):
            raise InvalidInput("Policy.decay must be a number, 0 or more.")
        if not _is_span(self.reminder_cooldown):
            raise InvalidInput("Policy.reminder_cooldown must be a datetime.timedelta, zero or more.")
        # Copies, so that a later change to the caller's own list or dict cannot get past these checks.
        object.__setattr__(self, "extractors", tuple(self.extractors))
        object.__setattr__(self, "ttl", dict(self.ttl))


def _is_function(value: object) -> bool:
    return callable(value) and not iscoroutinefunction(value)


def _is_span(value: object) -> bool:
    return isinstance(value, timedelta) and timedelta(0) <= value <= _LONGEST

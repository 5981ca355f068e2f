"""The part of `Policy` that steers learning and forgetting."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING

from tiered_memory.errors import InvalidInput
from tiered_memory.language.notes import score_sentence
from tiered_memory.types import Finding, Memory, Message

if TYPE_CHECKING:
    from pydantic import BaseModel

_ROLES = ("user", "assistant", "tool")
_LONGEST_INSTRUCTIONS = 10_000
_LONGEST = timedelta(days=365 * 1000)


@dataclass(frozen=True, kw_only=True)
class LearningOptions:
    learn: bool = True
    """Learn memories from what users say."""
    extractors: Sequence[Callable[[Message], Iterable[Finding]]] = ()
    """Run on each user message, beside the built-in rules."""
    note_filter: Callable[[str], Mapping[str, float]] | None = score_sentence
    """Gives a sentence's chances of being an "order", "limit", "fact", "decision" or "change". None keeps no notes."""
    instructions: str | None = None
    """Tells the learning LLM what this application cares about."""
    profile: "type[BaseModel] | None" = None
    """A pydantic model, whose fields become keys for the LLM to fill. Values are validated."""
    learn_from: Collection[str] = ("user",)
    """With "assistant" and "tool", the LLM also notes conclusions and results, marked as theirs."""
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
        for name in ("note_filter", "importance", "verifier"):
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
        is_short_text = isinstance(self.instructions, str) and len(self.instructions) <= _LONGEST_INSTRUCTIONS
        if self.instructions is not None and not is_short_text:
            raise InvalidInput(f"Policy.instructions must be a text of at most {_LONGEST_INSTRUCTIONS:,} characters.")
        if self.profile is not None:
            _check_profile(self.profile)
        object.__setattr__(self, "learn_from", _checked_roles(self.learn_from))
        # Copies, so that a later change to the caller's own list or dict cannot get past these checks.
        object.__setattr__(self, "extractors", tuple(self.extractors))
        object.__setattr__(self, "ttl", dict(self.ttl))


def _check_profile(model: object) -> None:
    from pydantic import BaseModel, PydanticUserError

    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise InvalidInput("Policy.profile must be a pydantic model's class, or None.")
    try:
        model.model_json_schema()
    except PydanticUserError:
        raise InvalidInput("Policy.profile has a field with no JSON Schema. Use types that JSON can hold.") from None


def _checked_roles(roles: object) -> tuple[str, ...]:
    if not isinstance(roles, list | tuple | set | frozenset) or not roles or any(role not in _ROLES for role in roles):
        raise InvalidInput(
            f"Policy.learn_from must list some of these: {', '.join(_ROLES)}. To learn nothing, set learn=False."
        )
    return tuple(role for role in _ROLES if role in roles)


def _is_function(value: object) -> bool:
    return callable(value) and not iscoroutinefunction(value)


def _is_span(value: object) -> bool:
    return isinstance(value, timedelta) and timedelta(0) <= value <= _LONGEST

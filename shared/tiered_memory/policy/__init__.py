"""`Policy`: every choice about what is kept, recalled and shown."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.policy.defaults import Default, is_whole_number
from tiered_memory.policy.learning import LearningOptions
from tiered_memory.policy.recall import RecallOptions
from tiered_memory.text.tokens import estimate_tokens

__all__ = ["Policy"]

_PRESETS: dict[str, dict[str, Any]] = {
    "auto": {},
    "minimal": {"max_tokens": 500, "cards": 0},
    "chat": {"max_tokens": 2000, "cards": 2},
    "task": {"max_tokens": 4000, "cards": 5},
}
_SHARE_OF_MODEL_CONTEXT = 0.6
_LEAST = {
    "max_tokens": 1,
    "turn_tokens": 0,
    "max_turns": 1,
    "profile_items": 0,
    "profile_tokens": 0,
    "summary_tokens": 0,
    "summary_every": 1,
    "cache_mb": 0,
}


@dataclass(frozen=True, kw_only=True)
class Policy(RecallOptions, LearningOptions):
    """Settings, all optional. The defaults are the preset "auto"."""

    max_tokens: int = Default(4000)
    """The budget for block, window and question. Given with no `turn_tokens`, it bounds the tool steps too."""
    turn_tokens: int = Default(32_000)
    """Room for the running turn's tool steps, beside `max_tokens`. It is 0 if only `max_tokens` is given."""
    max_turns: int = 10
    """The most turns in the window. A turn is a user message and all that answers it."""
    token_counter: Callable[[str], int] = estimate_tokens
    profile_items: int = 40
    """The most facts and instructions in a block; the others are reached by recall."""
    profile_tokens: int = 310
    """Up to here a block's profile is filled with notes; twice this for a question about the user or their past."""
    summary_tokens: int = 300
    """The size of a conversation's running summary; 0 turns summaries off."""
    summary_every: int = 6
    """The turns that leave the window between two updates of the summary."""
    episode_after: timedelta = timedelta(hours=1)
    """The silence after which a conversation counts as ended, and its summary is kept as a memory."""
    redact: Callable[[str], str] | None = None
    """Rewrites text before it is stored."""
    mask_secrets: bool = True
    """Keep recognised secrets out of all but the transcript."""
    cache_mb: float = 256
    """The size of the in-process cache, for all users together."""
    lease: timedelta = timedelta(seconds=30)
    """How long a worker may hold a job before another takes it over."""
    catch_up: timedelta = timedelta(seconds=0.4)
    """The longest that a read waits for the worker, just after an `add` to another conversation. Zero for never."""

    def __post_init__(self) -> None:
        RecallOptions.__post_init__(self)
        LearningOptions.__post_init__(self)
        for name, least in _LEAST.items():
            value = getattr(self, name)
            is_number = is_whole_number(value) or (name == "cache_mb" and type(value) is float)
            if not is_number or not value >= least:
                raise InvalidInput(f"Policy.{name} must be a whole number, {least} or more.")
        for name in ("episode_after", "lease"):
            if not isinstance(getattr(self, name), timedelta) or getattr(self, name) <= timedelta(0):
                raise InvalidInput(f"Policy.{name} must be a positive datetime.timedelta.")
        if not isinstance(self.catch_up, timedelta) or self.catch_up < timedelta(0):
            raise InvalidInput("Policy.catch_up must be a datetime.timedelta, zero or more.")
        if not callable(self.token_counter):
            raise InvalidInput("Policy.token_counter must be a function from a text to its number of tokens.")
        if self.redact is not None and not callable(self.redact):
            raise InvalidInput("Policy.redact must be a function from a text to the text to store, or None.")
        if isinstance(self.turn_tokens, Default) and not isinstance(self.max_tokens, Default):
            object.__setattr__(self, "turn_tokens", Default(0))

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Policy:
        """The preset "auto", "minimal", "chat" or "task", with any changes."""
        if name not in _PRESETS:
            raise InvalidInput(f"There is no such policy preset. Use one of {', '.join(_PRESETS)}, or a Policy(...).")
        return cls(**{**_PRESETS[name], **changes})

    @classmethod
    def for_context_size(cls, tokens: int, **changes: Any) -> Policy:
        """A budget of 60% of a model's context, which leaves room for the system prompt, tools and the reply."""
        if type(tokens) is not int or tokens < 2:
            raise InvalidInput("The context size must be a whole number of tokens, such as 8192.")
        return cls(max_tokens=int(tokens * _SHARE_OF_MODEL_CONTEXT), **changes)

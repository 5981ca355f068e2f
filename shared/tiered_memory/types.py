"""The values that the library takes and returns."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from tiered_memory.message import REASONING_PARTS as REASONING_PARTS
from tiered_memory.message import TEXT_PARTS as TEXT_PARTS
from tiered_memory.message import Content as Content
from tiered_memory.message import Message
from tiered_memory.message import Role as Role
from tiered_memory.providers import openai_chat, parts, request

__all__ = ["AuditEntry", "Check", "Context", "Conversation", "Finding", "Health", "Hit", "Item", "Memory", "Message"]

Status = Literal["active", "superseded", "pending", "rejected", "archived"]
Source = tuple[str, str]
Id = str | int | UUID
Time = datetime | str


@dataclass(frozen=True, kw_only=True)
class Memory:
    """One long-term memory."""

    id: str
    text: str
    kind: str = "fact"
    key: str | None = None
    value: Any = None
    status: Status = "active"
    valid_from: datetime
    valid_to: datetime | None = None
    expires_at: datetime | None = None
    confidence: float = 1.0
    pinned: bool = False
    sources: tuple[Source, ...] = ()
    derived_from: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A recalled message or memory. `why` holds the parts of `score`."""

    id: str
    text: str
    kind: str
    score: float
    at: datetime
    sources: tuple[Source, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    why: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """One line of a user's list of conversations. `messages` is a count."""

    id: str
    title: str
    started_at: datetime
    updated_at: datetime
    messages: int
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Item:
    """What was put into a `TieredStore`, in a namespace that belongs to the user."""

    id: str
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None


@dataclass(frozen=True)
class Finding:
    """What an extractor found in a message. It becomes a `Memory`, or a further source of one."""

    text: str
    _: KW_ONLY
    key: str | None = None
    kind: str = "fact"
    value: Any = None
    confidence: float = 1.0
    pinned: bool = False
    at: datetime | None = None
    """When it happened or became true; the message's time if left out."""
    announces_change: bool = False
    """The user said that something changed ("I moved"), so an established value may be replaced unasked."""
    ends: bool = False
    """The key's value no longer holds ("I'm not vegetarian any more"), and nothing replaces it."""
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Context:
    """What to send to the model for one turn."""

    messages: tuple[Message, ...] = ()
    text: str = ""
    facts: dict[str, Memory] = field(default_factory=dict)
    hits: tuple[Hit, ...] = ()
    summary: str | None = None
    goal: str | None = None
    entities: tuple[str, ...] = ()
    tokens: int = 0
    token_split: dict[str, int] = field(default_factory=dict)
    degraded: tuple[str, ...] = ()
    _unstored_question: str | None = field(default=None, repr=False)

    def to_messages(self, *, question: bool = True) -> list[Message]:
        """The window and the question as a request, with the block in front of the latest user message.

        Roles alternate and a user message comes first: neighbours of one role are joined, and a short filler stands
        where a role is missing. `add` and `sync` never store the block or a filler.

        Args:
            question: False if you append the question yourself. It is then left out, whether it was stored or not,
                and the list ends with the block as a user message and a filler from the assistant.
        """
        messages = list(map(parts.copied, self._with_question()))
        follows = not question and bool(messages) and messages[-1].role == "user"
        return request.shaped(messages[:-1] if follows else messages, self.text, question_follows=follows)

    def to_openai(self, system: str | None = None) -> list[Any]:
        """`to_messages()` as the `messages` argument of a chat completion, for OpenAI or a compatible server.

        Args:
            system: The system prompt. Any system messages in the window are appended to it.
        """
        return openai_chat.to_dicts(list(map(parts.copied, self._with_question())), self.text, system)

    def _with_question(self) -> list[Message]:
        question = [] if self._unstored_question is None else [Message("user", self._unstored_question)]
        return [*self.messages, *question]


@dataclass(frozen=True, kw_only=True)
class Check:
    """One part of the system, as `health()` saw it. `fix` is empty when there is nothing to do."""

    name: str
    ok: bool
    detail: str
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class Health:
    """`backlog` counts the background jobs that wait, and `parked` those that were given up on."""

    ok: bool
    checks: tuple[Check, ...]
    backlog: int
    parked: int


@dataclass(frozen=True, kw_only=True)
class AuditEntry:
    """What changed, when and through what. It holds ids, never content."""

    id: int
    at: datetime
    action: str
    via: str
    items: tuple[str, ...] = ()

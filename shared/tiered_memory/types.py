"""The values that the library takes and returns."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

__all__ = ["AuditEntry", "Check", "Context", "Finding", "Health", "Hit", "Memory", "Message"]

Role = Literal["system", "user", "assistant", "tool"]
Status = Literal["active", "superseded", "pending", "rejected", "archived"]
Content = str | list[dict[str, Any]] | None
Source = tuple[str, str]
Id = str | int | UUID
Time = datetime | str

TEXT_PARTS = frozenset({"text", "input_text", "output_text"})
REASONING_PARTS = frozenset({"reasoning", "thinking", "redacted_thinking", "reasoning_content"})
_OPENAI_PARTS = {"user": {"image_url", "input_audio", "file"}, "assistant": {"refusal"}}


@dataclass(frozen=True)
class Message:
    """One message of a conversation. Parts and tool calls have OpenAI's shape."""

    role: Role
    content: Content = None
    _: KW_ONLY
    id: str | None = None
    name: str | None = None
    at: datetime | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    tool_call_id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    native: dict[str, Any] = field(default_factory=dict)
    """A framework's own extras, under its name. They are given back to that framework alone."""

    @property
    def text(self) -> str:
        """What was said: the text parts, without images or reasoning."""
        if not isinstance(self.content, list):
            return self.content or ""
        return "\n".join(part["text"] for part in self.content if part.get("type") in TEXT_PARTS)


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
        """The window and the question, with the block in front of the latest user message.

        `question=False` is for callers that append the question themselves. If it was not stored yet, the block
        then ends the list as a user message of its own. If it was, and ends the window, it is left out likewise.
        """
        messages = deepcopy(list(self.messages))
        pending = self._unstored_question
        if pending is not None and question:
            messages.append(Message("user", pending))
        elif pending is None and not question and messages and messages[-1].role == "user":
            pending = messages.pop().text
        if not self.text:
            return messages
        latest = max((i for i, message in enumerate(messages) if message.role == "user"), default=None)
        if latest is None or (pending is not None and not question):
            return [*messages, Message("user", self.text)]
        messages[latest] = _prefixed(messages[latest], self.text)
        return messages

    def to_openai(self, system: str | None = None) -> list[Any]:
        """The `messages` argument of an OpenAI chat completion."""
        opening = [{"role": "system", "content": system}] if system else []
        return opening + [_openai_message(message) for message in self.to_messages()]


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


def _prefixed(message: Message, block: str) -> Message:
    if isinstance(message.content, list):
        return replace(message, content=[{"type": "text", "text": block}, *message.content])
    return replace(message, content=f"{block}\n\n{message.text}")


def _openai_message(message: Message) -> dict[str, Any]:
    result: dict[str, Any] = {"role": message.role, "content": _openai_content(message)}
    if message.tool_calls:
        result["tool_calls"] = message.tool_calls
    if message.role == "tool":
        result["tool_call_id"] = message.tool_call_id
    elif message.name and (name := "".join("_" if c.isspace() or c in "<>|/\\" else c for c in message.name)):
        result["name"] = name[:64]
    return result


def _openai_content(message: Message) -> Content:
    """Only the parts that OpenAI takes for this role: it refuses reasoning, and images from anyone but the user."""
    content = message.content
    if isinstance(content, list):
        content = [kept for part in content if (kept := _openai_part(part, message.role))]
    return content or (None if message.tool_calls else "")


def _openai_part(part: Mapping[str, Any], role: str) -> dict[str, Any] | None:
    kind = part["type"]
    if kind in TEXT_PARTS:
        return {"type": "text", "text": part["text"]}
    if kind in _OPENAI_PARTS.get(role, ()) and kind in part:
        return {"type": kind, kind: part[kind]}
    return None

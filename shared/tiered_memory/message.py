"""`Message`, the one form in which every provider's and framework's messages are stored."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]
Part = dict[str, Any]
Content = str | list[Part] | None

TEXT_PARTS = frozenset({"text", "input_text", "output_text"})
REASONING_PARTS = frozenset({"reasoning", "thinking", "redacted_thinking", "reasoning_content"})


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

"""Messages that an engine or an agent needs back, but that are not to be stored."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tiered_memory import Context, Message
from tiered_memory.providers import reasoning, request


@dataclass
class Held:
    messages: list[Message] = field(default_factory=list)
    is_whole_history: bool = False
    """The caller has set it, so it stands for the stored window too."""
    _asked: tuple[int, str | None] | None = None
    _context: Context = field(default_factory=Context)

    def replace(self, messages: list[Message]) -> None:
        self.messages = messages
        self.is_whole_history = True
        self._asked = None

    def request(self, input: str | None, context_for: Callable[[str | None], Context]) -> list[Message]:
        """Window, held messages and block. The engine appends a question that it has not put yet."""
        asks = [place for place, message in enumerate(self.messages) if message.role == "user"]
        unanswered = bool(asks) and asks[-1] == len(self.messages) - 1
        is_put = bool(asks) and (input is None or (unanswered and self.messages[-1].text.strip() == input.strip()))
        start = asks[-1] if is_put else len(self.messages)
        question = self.messages[start].text if is_put else input
        if self._asked != (start, question):  # within a turn, the request's beginning must not change
            self._context = context_for(question)
            self._asked = (start, question)
        window = [] if self.is_whole_history else list(self._context.messages)
        if window and window[-1].role == "user":  # another memory has stored this very question
            window.pop()
        messages = [*window, *reasoning.needed_only(self.messages[:start]), *self.messages[start:]]
        return request.shaped(messages, self._context.text, question_follows=not is_put and input is not None)

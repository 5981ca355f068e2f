"""Messages that an engine or an agent needs back, but that are not to be stored."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from llama_index_tiered_memory._frame import Frame
from tiered_memory import Context, Message
from tiered_memory.providers import reasoning, request
from tiered_memory.short_term.turns import is_answer
from tiered_memory.short_term.window import as_asked


@dataclass
class Held:
    messages: list[Message] = field(default_factory=list)
    is_whole_history: bool = False
    """The caller has set it, so it stands for the stored window too."""
    frame: Frame = field(default_factory=Frame)
    _name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def replace(self, messages: list[Message]) -> None:
        self.messages = messages
        self.is_whole_history = True

    def request(self, input: str | None, context_for: Callable[..., Context]) -> list[Message]:
        """Window, held messages and block. The engine appends a question that it has not put yet."""
        start = self._place_of_question(input)
        if start is None:
            context = context_for(input)
            earlier, turn = self.messages, []
        else:
            earlier, (question, *steps) = self.messages[:start], self.messages[start:]
            context = context_for(question.text, turn=f"{self._name}:{start}", steps=steps, continued=input is not None)
            turn = [question]
        window = list(context.messages)
        if context._unstored_question is None and (turn or input is not None):
            asked = max(place for place, message in enumerate(window) if message.role == "user")
            turn += window[asked + 1 :] if turn else []
            del window[asked:]
        said = [as_asked(each) if each.role == "user" else each for each in (*reasoning.needed_only(earlier), *turn)]
        messages = said if self.is_whole_history else [*window, *said]
        return request.shaped(messages, context.text, question_follows=start is None and input is not None)

    def _place_of_question(self, input: str | None) -> int | None:
        """That of the last question, unless `input` is a new one."""
        last = max((place for place, message in enumerate(self.messages) if message.role == "user"), default=None)
        if last is None or input is None:
            return last
        is_open = not is_answer(self.messages[-1])
        return last if is_open and self.messages[last].text.strip() == input.strip() else None

"""What an agent writes around the question, such as its workflow's state.

It does so once, in the message that the memory returned, and counts on getting that back at each later step.
"""

from collections.abc import Sequence

from llama_index.core.base.llms.types import ChatMessage, MessageRole, TextBlock


class Frame:
    def __init__(self) -> None:
        self._watched: TextBlock | None = None
        self._as_returned = ""

    def watch(self, request: Sequence[ChatMessage]) -> None:
        """At a turn's first model call."""
        self._watched = _end_of_question(request[-1:])
        self._as_returned = self._watched.text if self._watched else ""

    def put_around(self, request: Sequence[ChatMessage]) -> None:
        """At the later ones. The block may have changed since, so only what stood around the text is taken."""
        question = _end_of_question(request)
        if self._watched and question and self._as_returned:
            before, found, after = self._watched.text.rpartition(self._as_returned)
            if found:
                question.text = f"{before}{question.text}{after}"


def _end_of_question(request: Sequence[ChatMessage]) -> TextBlock | None:
    blocks = next((message.blocks for message in reversed(request) if message.role == MessageRole.USER), [])
    return next((block for block in reversed(blocks) if isinstance(block, TextBlock)), None)

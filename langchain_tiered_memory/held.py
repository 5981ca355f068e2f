"""Requests for a turn that the caller holds: it is not in the transcript, or not yet, or the window is not wanted."""

import uuid
from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_tiered_memory import prompting, state
from langchain_tiered_memory.messages import to_request, with_needed_reasoning
from langchain_tiered_memory.options import Conversation
from tiered_memory import Context


class HeldTurn:
    """It lasts as long as one run of an agent or a chain, and keeps the beginning of that run's requests the same."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._key = uuid.uuid4().hex
        self._contexts: dict[str, Context] = {}
        self._unsigned: dict[int, tuple[BaseMessage, BaseMessage]] = {}

    def after_window(
        self, turn: Sequence[BaseMessage], *, instructions: Sequence[BaseMessage], question_follows: bool = False
    ) -> list[BaseMessage]:
        """The stored window, and then the turn from its question on."""
        context = self._context(turn, window=True)
        own = {message.id for message in turn} - {None}
        window = [message for message in prompting.window_of(context) if message.id not in own]
        messages = [] if question_follows else self._without_earlier_reasoning(turn)
        return to_request([*instructions, *window, *messages], context.text, question_follows=question_follows)

    def with_block(self, messages: Sequence[BaseMessage], *, task: bool = False) -> list[BaseMessage]:
        """The caller's own messages, with the block in front of the last question."""
        block = self.block(messages, task=task)
        if not block:
            return list(messages)
        sent = self._without_earlier_reasoning(messages)
        place = state.last_question(sent)
        if place is None:
            place = len(state.instructions_in(sent))
            return [*sent[:place], HumanMessage(block), *sent[place:]]
        said = sent[place].content
        content = f"{block}\n\n{said}" if isinstance(said, str) else [{"type": "text", "text": block}, *said]
        sent[place] = sent[place].model_copy(update={"content": content})
        return sent

    def block(self, messages: Sequence[BaseMessage], *, task: bool = False) -> str:
        return self._context(messages, window=False, task=task).text

    def _context(self, messages: Sequence[BaseMessage], *, window: bool, task: bool = False) -> Context:
        start = state.start_of_last_turn(messages)
        end = (state.last_question(messages) or 0) + 1
        query = prompting.query_of(messages[start:end])
        if query not in self._contexts:
            self._contexts[query] = self._conversation.context(query, task=task)
        return self._contexts[query]

    def _without_earlier_reasoning(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The block has left the earlier questions, and Claude refuses thinking that was signed with it there."""
        start = state.start_of_last_turn(messages)
        for turn in state.turns_of(messages[:start]):
            if any(id(message) not in self._unsigned for message in turn):
                pairs = zip(turn, with_needed_reasoning(turn), strict=True)
                self._unsigned |= {id(message): (message, unsigned) for message, unsigned in pairs}
        return [*(self._unsigned[id(message)][1] for message in messages[:start]), *messages[start:]]

"""Requests for a turn that the caller holds: it is not in the transcript, or not yet, or the window is not wanted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_tiered_memory import asides, prompting, state
from langchain_tiered_memory.messages import from_stored, to_request, to_stored, with_needed_reasoning
from langchain_tiered_memory.options import Conversation
from tiered_memory import Context, Message


class HeldTurn:
    """It lasts as long as one run of an agent or a chain, and so converts each message only once."""

    def __init__(self, conversation: Conversation, speaker: str) -> None:
        """`speaker` keeps apart the turns of nodes that answer the same question."""
        self._conversation = conversation
        self._speaker = speaker
        # By `id(message)`. Keeping the message keeps that number from being used again.
        self._steps: dict[int, tuple[BaseMessage, Message]] = {}
        self._finished: dict[int, tuple[BaseMessage, BaseMessage]] = {}

    def after_window(
        self,
        turn: Sequence[BaseMessage],
        *,
        instructions: Sequence[BaseMessage] = (),
        task: bool = False,
        following: Sequence[BaseMessage] = (),
    ) -> list[BaseMessage]:
        """The stored window, and then the turn with its old steps folded. A `task` gets no window."""
        context = self._context(turn, task=task, continued=bool(following))
        messages = context._with_question()
        question = max(place for place, message in enumerate(messages) if message.role == "user")
        own = {message.id for message in turn} - {None}
        # After an interrupt, or on going back to a checkpoint, the transcript has some of this turn already.
        window = takewhile(lambda message: message.id not in own, messages[:question])
        sent: list[Message | BaseMessage] = [
            *instructions,
            *window,
            *self._up_to_question(turn),
            *messages[question + 1 :],
        ]
        return prompting.request_of(sent, context.text, following)

    def before_question(self, question: Sequence[BaseMessage], *, task: bool = False) -> list[BaseMessage]:
        context = self._context(question, task=task)
        return to_request(prompting.window_of(context), context.text, question_follows=True)

    def with_block(self, messages: Sequence[BaseMessage], following: Sequence[BaseMessage] = ()) -> list[BaseMessage]:
        """The caller's own messages, with the block in front of the last question."""
        context = self._context(messages, window=False, continued=bool(following))
        sent = self._up_to_question(messages)
        if context.text and sent:
            said = sent[-1].content
            block = context.text
            content = f"{block}\n\n{said}" if isinstance(said, str) else [{"type": "text", "text": block}, *said]
            sent[-1] = sent[-1].model_copy(update={"content": content})
        elif context.text:
            sent = [HumanMessage(context.text)]
        # The core drops a step's thinking if it was signed with another block.
        returned = {message.id: message for message in context.messages}
        for message in messages[_end_of_question(messages) :]:
            stored = self._stored(message)
            changed = returned.get(stored.id, stored)
            sent.append(message if changed == stored else from_stored(changed))
        return asides.put_back(sent, following)

    def block(self, question: Sequence[BaseMessage]) -> str:
        return self._context(question, window=False).text

    def _context(
        self, messages: Sequence[BaseMessage], *, window: bool = True, task: bool = False, continued: bool = False
    ) -> Context:
        end = _end_of_question(messages)
        question = messages[state.start_of_last_turn(messages) : end]
        return self._conversation.context(
            prompting.query_of(question),
            task=task,
            window=window,
            turn=f"{self._speaker}:{question[-1].id if question else None}",
            steps=[self._stored(message) for message in messages[end:]],
            continued=continued and end < len(messages),
        )

    def _stored(self, step: BaseMessage) -> Message:
        if id(step) not in self._steps:
            stored = replace(to_stored(step), id=step.id or f"step_{len(self._steps)}")
            self._steps[id(step)] = (step, stored)
        return self._steps[id(step)][1]

    def _up_to_question(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The block has left the earlier questions, and Claude refuses thinking that was signed with it there."""
        opening = messages[: _end_of_question(messages)]
        for turn in state.turns_of(opening):
            if any(id(message) not in self._finished for message in turn):
                sendable = map(prompting.as_asked, with_needed_reasoning(turn))
                self._finished |= {id(pair[0]): pair for pair in zip(turn, sendable, strict=True)}
        return [self._finished[id(message)][1] for message in opening]


def _end_of_question(messages: Sequence[BaseMessage]) -> int:
    last = state.last_question(messages)
    return 0 if last is None else last + 1

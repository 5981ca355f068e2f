"""An agent or a chain that does not store its own turn: a graph's node, a router, or one that a tool called."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_tiered_memory import asides, state
from langchain_tiered_memory.graph_turn import graph_turn
from langchain_tiered_memory.held import HeldTurn
from langchain_tiered_memory.messages import role_of
from langchain_tiered_memory.options import Conversation
from langchain_tiered_memory.place import Place
from langchain_tiered_memory.runs import Run
from langchain_tiered_memory.seen import UNWRITTEN
from tiered_memory.text.block import holds_block


class _Part(NamedTuple):
    start: int | None
    """Where the turn begins among its messages. None if they are to be sent as they are, with the block."""
    task: bool
    """Nothing that it was given is the user's."""


class Speaker:
    def __init__(self, conversation: Conversation, place: Place, run: Run | None) -> None:
        self._conversation = conversation
        self._place = place
        self._held = HeldTurn(conversation, run.path if run else "")
        self._nested = place.in_tool or place.kept
        self._turn = graph_turn(place.graph, run, conversation) if place.graph and run and not self._nested else None
        self._answers_user = False
        self._opening: tuple[str | None, _Part] | None = None

    def join(self, given: Sequence[BaseMessage], now: Sequence[BaseMessage]) -> None:
        """Have the graph's turn stored. `given` was the input, and `now` is what other middleware made of that."""
        if self._turn is None:
            return
        question = _last_question(given)
        if question:
            self._turn.recognise(question, _last_question(now) or question)
        if self._conversation.options.write:
            self._turn.join(self._conversation)

    def prompt(self, messages: Sequence[BaseMessage], following: Sequence[BaseMessage] = ()) -> list[BaseMessage]:
        """`following` is what follows the question, if that has asides. `messages` lacks them."""
        question = _last_question(messages)
        if self._place.kept and question and holds_block(question.text):
            return asides.put_back(messages, following)
        said = state.spoken(messages)
        start, task = self._part(said)
        if start is None:
            return self._held.with_block(messages, following)
        own = [message for message in messages if role_of(message) != "system"] if task else said[start:]
        return self._held.after_window(
            own, instructions=state.instructions_in(messages), task=task, following=following
        )

    def history(self, question: Sequence[BaseMessage]) -> list[BaseMessage] | str:
        """For a prompt that appends the question itself. Where no window is wanted, it is only the block's text."""
        start, task = self._part(question)
        return self._held.block(question) if start is None else self._held.before_question(question, task=task)

    def continued(self, results: Sequence[BaseMessage]) -> list[BaseMessage]:
        """A hand-written tool loop may give only the results, of calls that are not stored until the graph ends."""
        return [*self._turn.so_far(), *results] if self._turn else list(results)

    def mark(self, replies: Sequence[BaseMessage]) -> None:
        """So that the graph leaves them out of the transcript."""
        if self._turn and not self._conversation.options.write:
            for message in replies:
                message.response_metadata[UNWRITTEN] = True

    def finish(self, made: Sequence[BaseMessage]) -> None:
        if self._turn is None or not self._conversation.options.write:
            return
        if self._answers_user:
            self._turn.offer(made)
        else:
            self._turn.report(made)

    def _part(self, said: Sequence[BaseMessage]) -> _Part:
        """It is decided once, unless other middleware has since trimmed the messages."""
        if self._opening:
            first, part = self._opening
            if part.task or part.start is None or (part.start < len(said) and said[part.start].id == first):
                return part
        part = self._find_part(said)
        self._opening = (None if part.task or part.start is None else said[part.start].id, part)
        self._answers_user |= not part.task
        return part

    def _find_part(self, said: Sequence[BaseMessage]) -> _Part:
        start = None
        if not self._nested and state.last_question(said) is not None:
            start = self._turn.start_in(said) if self._turn else state.start_of_last_turn(said)
        windowed = self._conversation.options.window and self._window_stands_for(said[: start or 0])
        return _Part((start or 0) if windowed else None, task=start is None)

    def _window_stands_for(self, earlier: Sequence[BaseMessage]) -> bool:
        """Where nobody stores the conversation, the caller's own history is all that there is."""
        if not any(role_of(message) == "assistant" for message in earlier):
            return True
        return bool(self._turn and self._turn.is_stored) or bool(self._conversation.known(each.id for each in earlier))


def _last_question(messages: Sequence[BaseMessage]) -> BaseMessage | None:
    said = state.spoken(messages)
    place = state.last_question(said)
    return None if place is None else said[place]

"""An agent's state, and how much of it the session already has."""

import hashlib
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any, TypedDict

from langchain_core.messages import BaseMessage

from langchain_tiered_memory import prompting
from langchain_tiered_memory.messages import role_of, to_stored
from tiered_memory import Session

_LOOK_BACK = 50


class Progress(TypedDict):
    """Kept in the agent's state, so it lasts exactly as long as the messages that it speaks of."""

    resent: list[str]
    """The ids of a history that came as input. The transcript may have the same messages under other ids."""
    saved: dict[str, str]
    """A digest for each message of the finished turns. Unless edited it is never offered again, even after `erase`."""


def opening_progress(messages: Sequence[BaseMessage]) -> Progress:
    """Input that holds a reply is a resent history. Any other is new, even if the same was said before."""
    said = _conversation(messages)
    history = said[: len(said) - len(prompting.trailing_questions(said))]
    replied = any(role_of(message) == "assistant" for message in history)
    return Progress(resent=[message.id for message in history if message.id] if replied else [], saved={})


class Thread:
    def __init__(self, session: Session, state: Sequence[BaseMessage], progress: Progress) -> None:
        self._session, self._state = session, state
        self._said = _conversation(state)
        self._digests = {message.id or "": _digest(message) for message in self._said}
        saved = progress["saved"]
        self._unsaved = [each for each in self._said if saved.get(each.id or "") != self._digests[each.id or ""]]
        self._question = [each for each in prompting.trailing_questions(self._said) if each.id not in saved]
        self._resent = not self._digests.keys().isdisjoint(progress["resent"])
        self._alone = not saved and not self._resent  # the state has this turn and no other

    def prompt(self, requested: Sequence[BaseMessage]) -> list[Any]:
        """What to send in place of `requested`. A new question is not stored yet, since the model may fail."""
        self._save(self._unsaved[: len(self._unsaved) - self._held_back()])
        changed = self._changed_in(requested)
        if self._question:
            window = prompting.with_question(self._session, self._question, edits=changed)
        else:
            window = prompting.turn_so_far(self._session, edits=changed)
        # An app may send its system message with every turn, and other middleware may add messages for this call only.
        instructions = {str(each.content): each for each in requested if role_of(each) == "system"}
        added = [each for each in _conversation(requested) if each.id not in self._digests and role_of(each) != "tool"]
        return [*instructions.values(), *window, *added]

    def save_question(self) -> None:
        if self._question:
            self._save(self._unsaved, new=self._question)

    def finish(self) -> Progress:
        replied = bool(self._said) and role_of(self._said[-1]) == "assistant"
        exchange = [*prompting.trailing_questions(self._said[:-1]), self._said[-1]] if replied else []
        self._save(self._unsaved, new=exchange)
        return Progress(resent=[], saved=self._digests)

    def _held_back(self) -> int:
        """A question that is answered anew is stored already, and a history without it would rewind past it."""
        if self._resent and self._question and self._question[-1].id in {each.id for each in self._session.messages()}:
            return 0
        return len(self._question)

    def _save(self, messages: Sequence[BaseMessage], *, new: Sequence[BaseMessage] = ()) -> None:
        """`new` are those that this run has not offered before."""
        repeats = self._earlier_ids() & {message.id for message in new} if new and self._alone else set()
        stored = [to_stored(message, keep_id=message.id not in repeats) for message in messages]
        if self._resent:
            self._session.sync(stored)
        else:
            self._session.add(stored)

    def _earlier_ids(self) -> set[str | None]:
        """LangChain stamps an id on a message object, which may be sent again, and a cached reply keeps its id."""
        newest_first = reversed(self._session.messages(last=_LOOK_BACK))
        return {message.id for message in dropwhile(lambda message: message.role == "user", newest_first)}

    def _changed_in(self, requested: Sequence[BaseMessage]) -> dict[str | None, BaseMessage]:
        """What outer middleware rewrote for this call."""
        state = {message.id: message for message in self._state}
        return {each.id: each for each in requested if each.id in state and each != state[each.id]}


def _conversation(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Without instructions, and without the summary that `SummarizationMiddleware` writes in the user's name."""
    return [
        message
        for message in messages
        if role_of(message) != "system" and message.additional_kwargs.get("lc_source") != "summarization"
    ]


def _digest(message: BaseMessage) -> str:
    said = ascii((message.content, getattr(message, "tool_calls", None)))
    return hashlib.blake2b(said.encode(), digest_size=6).hexdigest()

"""The state of an agent that stores its own conversation, and how much of it the session already has."""

import hashlib
import uuid
from collections.abc import Sequence
from itertools import dropwhile
from typing import NotRequired, TypedDict

from langchain_core.messages import BaseMessage

from langchain_tiered_memory import prompting, state
from langchain_tiered_memory.messages import role_of, to_stored
from langchain_tiered_memory.options import Conversation

_LOOK_BACK = 50


class Progress(TypedDict):
    """Kept in the agent's state, so it lasts exactly as long as the messages that it speaks of."""

    resent: list[str]
    """The ids of a history that came as input. The transcript may have the same messages under other ids."""
    saved: dict[str, str]
    """A digest for each message of the finished turns. Unless edited it is never offered again, even after `erase`."""
    salt: NotRequired[str]
    """For the ids of messages that the state has none for."""


def opening_progress(messages: Sequence[BaseMessage]) -> Progress:
    """Input that holds a reply is a resent history. Any other is new, even if the same was said before."""
    salt = uuid.uuid4().hex
    said = state.spoken(state.identified(messages, salt))
    history = state.answered(said)
    replied = any(role_of(message) == "assistant" for message in history)
    return Progress(resent=[message.id or "" for message in history] if replied else [], saved={}, salt=salt)


class Thread:
    """It lasts as long as one run, so that each step stores only what that step added."""

    def __init__(self, conversation: Conversation, progress: Progress) -> None:
        self._conversation = conversation
        self._salt = progress.get("salt", "")
        self._resent = set(progress["resent"])
        self._saved = dict(progress["saved"])
        self._alone = not self._saved and not self._resent  # the state has this turn and no other
        self._lined_up = False
        self._given: Sequence[BaseMessage] = ()
        self._state: list[BaseMessage] = []
        self._said: list[BaseMessage] = []
        self._digests: dict[str, tuple[BaseMessage, str]] = {}
        self._unsaved: list[BaseMessage] = []
        self._question: list[BaseMessage] = []

    def look_at(self, messages: Sequence[BaseMessage]) -> None:
        """Take the state as it is now. The other methods act on that."""
        self._given = messages
        self._state = state.identified(messages, self._salt)
        self._said = state.spoken(self._state)
        self._unsaved = [each for each in self._said if self._saved.get(each.id or "") != self._digest(each)]
        self._question = [each for each in state.trailing_questions(self._said) if each.id not in self._saved]

    def save_steps(self) -> None:
        """All but a new question, since the model may fail."""
        self._save(self._unsaved[: len(self._unsaved) - self._held_back()])

    def save_question(self) -> None:
        if self._question:
            self._save(self._unsaved, new=self._question)

    def finish(self) -> Progress:
        replied = bool(self._said) and role_of(self._said[-1]) == "assistant"
        exchange = [*state.trailing_questions(self._said[:-1]), self._said[-1]] if replied else []
        self._save(self._unsaved, new=[each for each in exchange if each.id not in self._saved])
        return Progress(resent=[], saved={each.id or "": self._digest(each) for each in self._said}, salt=self._salt)

    def prompt(self, requested: Sequence[BaseMessage], following: Sequence[BaseMessage]) -> list[BaseMessage]:
        """What to send in place of `requested`. `following` is what follows the question, if that has asides."""
        edits, added = self._changes_in(requested)
        instructions = state.instructions_in(requested)
        if self._question:
            window = prompting.with_question(
                self._conversation, self._question, instructions=instructions, edits=edits, following=following
            )
        else:
            window = prompting.turn_so_far(
                self._conversation, instructions=instructions, edits=edits, following=following
            )
        return [*window, *added]

    def _held_back(self) -> int:
        """A question that is answered anew is stored already, and a history without it would rewind past it."""
        if self._resent and self._question and self._conversation.known([self._question[-1].id]):
            return 0
        return len(self._question)

    def _save(self, messages: Sequence[BaseMessage], *, new: Sequence[BaseMessage] = ()) -> None:
        """`new` are those that this run has not offered before."""
        if not messages:
            return
        repeats = self._earlier_ids() & {message.id for message in new} if new and self._alone else set()
        if self._needs_lining_up(messages):
            end = next(place for place, each in enumerate(self._said) if each is messages[-1]) + 1
            self._conversation.sync(to_stored(message, keep_id=True) for message in self._said[:end])
            self._lined_up = end == len(self._said)
        else:
            self._conversation.add(to_stored(message, keep_id=message.id not in repeats) for message in messages)
        self._saved |= {message.id or "": self._digest(message) for message in messages}
        self._unsaved = self._unsaved[len(messages) :]

    def _needs_lining_up(self, messages: Sequence[BaseMessage]) -> bool:
        """Once the transcript has followed a resent history to its end, later steps are simply added."""
        among = self._said if not self._lined_up else messages
        return any(message.id in self._resent for message in among)

    def _earlier_ids(self) -> set[str | None]:
        """LangChain stamps an id on a message object, which may be sent again, and a cached reply keeps its id."""
        newest_first = reversed(self._conversation.session.messages(last=_LOOK_BACK))
        return {message.id for message in dropwhile(lambda message: message.role == "user", newest_first)}

    def _changes_in(self, requested: Sequence[BaseMessage]) -> tuple[prompting.Edits, list[BaseMessage]]:
        """What outer middleware rewrote, and what it added, for this call only."""
        unchanged = {id(message) for message in self._given}
        others = [(place, each) for place, each in enumerate(requested) if id(each) not in unchanged]
        if not others:
            return {}, []
        by_id = {message.id: message for message in self._state}
        edits: dict[str | None, BaseMessage] = {}
        added = []
        for place, message in others:
            original = by_id.get(message.id) if message.id else self._unnamed_original(requested, place)
            if original is None:
                added.append(message)
            elif (edited := message.model_copy(update={"id": original.id})) != original:
                edits[original.id] = edited
        return edits, [message for message in state.spoken(added) if role_of(message) != "tool"]

    def _unnamed_original(self, requested: Sequence[BaseMessage], place: int) -> BaseMessage | None:
        """The message without an id of which this is a copy: it follows the same message, or has the same words."""
        before = requested[place - 1].id if place else None
        sent = {id(message) for message in requested}
        for index in reversed(range(len(self._given))):
            given = self._given[index]
            if given.id or id(given) in sent or given.type != requested[place].type:
                continue
            if before == (self._given[index - 1].id if index else None) or given.content == requested[place].content:
                return self._state[index]
        return None

    def _digest(self, message: BaseMessage) -> str:
        seen, digest = self._digests.get(message.id or "", (None, ""))
        if seen is not message:
            said = ascii((message.content, getattr(message, "tool_calls", None)))
            digest = hashlib.blake2b(said.encode(), digest_size=6).hexdigest()
            self._digests[message.id or ""] = (message, digest)
        return digest

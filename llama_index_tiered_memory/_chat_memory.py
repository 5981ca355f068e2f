"""`TieredChatMemory`: the memory of a chat engine or an agent."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any, Self

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemory
from pydantic import ConfigDict, Field, PrivateAttr

from llama_index_tiered_memory import _nesting, _scratchpad, _stores
from llama_index_tiered_memory._content import with_stand_ins
from llama_index_tiered_memory._frame import Frame
from llama_index_tiered_memory._held import Held
from llama_index_tiered_memory._messages import to_chat_message, to_stored
from tiered_memory import Context, Message, Session, TieredMemory, UserMemory
from tiered_memory.inputs import checks
from tiered_memory.runtime.nesting import EMPTY_SESSION
from tiered_memory.sharing import checked_shared
from tiered_memory.short_term.turns import is_answer
from tiered_memory.types import Id

_EXAMPLE = "TieredChatMemory.from_defaults(memory=memory, user_id='ana', session_id='monday')"


class TieredChatMemory(BaseMemory):
    """One conversation of one user. It is cheap to make, and serialises to ids alone.

    An agent or an engine that runs inside a tool call is told about the user, and stores nothing: its input is a task.

    The async methods run these on a thread.
    """

    model_config = ConfigDict(extra="forbid")

    user_id: str
    session_id: str
    max_tokens: int | None = Field(default=None, gt=0)
    write: bool = True
    learn: bool = True
    store_key: str = Field(repr=False)
    shared_keys: list[tuple[str, str]] = Field(default_factory=list, repr=False)
    _unwritten: Held = PrivateAttr(default_factory=Held)
    _frame: Frame = PrivateAttr(default_factory=Frame)
    _memory: TieredMemory | None = PrivateAttr(default=None)

    def __init__(
        self,
        *,
        memory: TieredMemory | None = None,
        user_id: Id | None = None,
        session_id: Id | None = None,
        max_tokens: int | None = None,
        write: bool = True,
        learn: bool = True,
        shared: Iterable[UserMemory] | None = None,
        store_key: str | None = None,
        shared_keys: Iterable[tuple[str, str]] = (),
    ) -> None:
        """The arguments are those of `from_defaults`. The two keys stand for the stores in serialised state."""
        if store_key is None or memory is not None:
            user = _stores.bound_user(memory, user_id, _EXAMPLE)
            user_id, session_id = user.id, user.session(uuid.uuid4() if session_id is None else session_id).id
        key = store_key if memory is None else _stores.key_of(memory)
        fields: dict[str, Any] = {
            "user_id": user_id,
            "session_id": session_id,
            "max_tokens": max_tokens,
            "write": checks.flag(write, "write"),
            "learn": checks.flag(learn, "learn"),
            "store_key": key,
            "shared_keys": [*shared_keys, *map(_stores.key_of_user, checked_shared(shared))],
        }
        super().__init__(**fields)
        self._memory = memory or _stores.find(self.store_key)

    @classmethod
    def class_name(cls) -> str:
        return "TieredChatMemory"

    @classmethod
    def from_defaults(  # type: ignore[override]
        cls,
        *,
        memory: TieredMemory | None = None,
        user_id: Id | None = None,
        session_id: Id | None = None,
        max_tokens: int | None = None,
        write: bool = True,
        learn: bool = True,
        shared: Iterable[UserMemory] | None = None,
        chat_history: Sequence[ChatMessage] | None = None,
    ) -> Self:
        """Make the memory of one conversation.

        Args:
            memory: The store, or a tenant's view of it.
            user_id: There is no default user.
            session_id: Left out, a new conversation begins.
            max_tokens: A budget for the request, in place of the policy's.
            write: False stores nothing. This object keeps its messages, and sends them after the stored window.
            learn: False stores the messages, but keeps them out of long-term memory, the archive and summaries.
            shared: Other users to recall from too.
            chat_history: It is lined up with the transcript, as by `set`.
        """
        chat_memory = cls(
            memory=memory,
            user_id=user_id,
            session_id=session_id,
            max_tokens=max_tokens,
            write=write,
            learn=learn,
            shared=shared,
        )
        if chat_history:
            chat_memory.set(list(chat_history))
        return chat_memory

    @property
    def session(self) -> Session:
        """The conversation's own handle, for `set_goal`, `forget` and the rest."""
        return self._user().session(self.session_id)

    def get(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        """The window, and what is recalled for `input` or else for the last user message."""
        held = self._held()
        messages = held.request(input, self._context_for_held) if held else self._request(input)
        request = [to_chat_message(with_stand_ins(message)) for message in messages]
        frame = held.frame if held else self._frame
        if input is None:
            frame.watch(request)
        elif messages and not is_answer(messages[-1]):
            frame.put_around(request)
        return request

    def _request(self, input: str | None) -> list[Message]:
        session = self.session
        # Agents read once more after the answer. No model is being asked then, so nothing counts as used.
        asking = input is not None or any(message.role == "user" for message in session.messages(last=1))
        # An agent gives no input at a turn's first model call, and the stored question at each later one.
        context = session._context(
            input, max_tokens=self.max_tokens, shared=self._shared(), note_use=asking, continued=input is not None
        )
        # A question that is not stored yet will be appended by the engine.
        return context.to_messages(question=context._unstored_question is None)

    async def aget(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        """As `get`. In a `FunctionAgent`'s tool loop it first takes over the finished steps, and returns them too."""
        if input is not None:
            await _scratchpad.hand_over(self, self._is_same_conversation)
        return await super().aget(input, **kwargs)

    def get_all(self) -> list[ChatMessage]:
        """The whole transcript, with nothing recalled in it."""
        held = self._held() or Held()
        stored = [] if held.is_whole_history else self.session.messages()
        return [to_chat_message(message) for message in (*stored, *held.messages)]

    def put(self, message: ChatMessage) -> None:
        self.put_messages([message])

    def put_messages(self, messages: list[ChatMessage]) -> None:
        """All or none."""
        if held := self._held():
            held.messages += to_stored(messages)
        else:
            self.session.add(to_stored(messages), learn=self.learn)

    def set(self, messages: list[ChatMessage]) -> None:
        """Make the transcript follow this history. What is stored already is neither added nor learned again."""
        history = to_stored(messages)
        if held := self._held():
            held.replace(history)
        elif history:
            self.session.sync(history, learn=self.learn)
        elif self.session.messages(last=1):
            self.reset()

    def reset(self) -> None:
        """Begin the conversation afresh. What was said and learned stays recallable."""
        if held := self._held():
            held.replace([])
        else:
            self.session.clear()

    def _is_same_conversation(self, other: object) -> bool:
        ids = (self.store_key, self.user_id, self.session_id)
        return isinstance(other, TieredChatMemory) and (other.store_key, other.user_id, other.session_id) == ids

    def _user(self) -> UserMemory:
        self._memory = self._memory or _stores.opened(self.store_key)
        return _stores.bound_user(self._memory, self.user_id, _EXAMPLE)

    def _shared(self) -> list[UserMemory]:
        return [_stores.opened(key).user(user_id) for key, user_id in self.shared_keys]

    def _held(self) -> Held | None:
        """Where the messages go instead of the store. A task's last as long as its tool call."""
        notes = _nesting.task_notes()
        if notes is None:
            return None if self.write else self._unwritten
        held: Held = notes.setdefault((self.store_key, self.user_id, self.session_id), Held(is_whole_history=True))
        return held

    def _context_for_held(self, question: str | None, **turn: Any) -> Context:
        session = self.session if _nesting.task_notes() is None else self._user().session(EMPTY_SESSION)
        return session._context(question, max_tokens=self.max_tokens, shared=self._shared(), **turn)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

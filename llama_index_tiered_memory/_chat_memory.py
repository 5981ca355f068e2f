"""`TieredChatMemory`: the memory of a chat engine or an agent."""

import uuid
from collections.abc import Sequence
from typing import Any, Self

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemory
from pydantic import ConfigDict, Field, PrivateAttr

from llama_index_tiered_memory import _stores
from llama_index_tiered_memory._content import with_stand_ins
from llama_index_tiered_memory._messages import to_chat_message, to_stored
from tiered_memory import InvalidInput, Session, TieredMemory
from tiered_memory.types import Id

_EXAMPLE = "TieredChatMemory.from_defaults(memory=memory, user_id='ana', session_id='monday')"


class TieredChatMemory(BaseMemory):
    """One conversation of one user. It is cheap to make, and serialises to ids alone.

    The async methods are `BaseMemory`'s, which run these on a thread.
    """

    model_config = ConfigDict(extra="forbid")

    user_id: str
    session_id: str
    max_tokens: int | None = Field(default=None, gt=0)
    store_key: str = Field(repr=False)
    _memory: TieredMemory | None = PrivateAttr(default=None)

    def __init__(
        self,
        *,
        memory: TieredMemory | None = None,
        user_id: Id | None = None,
        session_id: Id | None = None,
        max_tokens: int | None = None,
        store_key: str | None = None,
    ) -> None:
        """Without a `session_id` a new conversation begins. `store_key` stands for `memory` in serialised state."""
        if store_key is None or memory is not None:
            user = _stores.bound_user(memory, user_id, _EXAMPLE)
            user_id, session_id = user.id, user.session(uuid.uuid4() if session_id is None else session_id).id
        key = store_key if memory is None else _stores.key_of(memory)
        fields: dict[str, Any] = {"user_id": user_id, "session_id": session_id, "max_tokens": max_tokens}
        super().__init__(**fields | {"store_key": key})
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
        chat_history: Sequence[ChatMessage] | None = None,
    ) -> Self:
        """`max_tokens` overrides the policy's budget. `chat_history` is lined up with the transcript, as by `set`."""
        chat_memory = cls(memory=memory, user_id=user_id, session_id=session_id, max_tokens=max_tokens)
        if chat_history:
            chat_memory.set(list(chat_history))
        return chat_memory

    @property
    def session(self) -> Session:
        """The conversation's own handle, for `set_goal`, `forget` and the rest."""
        self._memory = self._memory or _stores.find(self.store_key)
        if self._memory is None:
            raise InvalidInput(
                "This TieredChatMemory was restored from serialised state, but its store is not open in this process. "
                "Open it with TieredMemory(url), and keep that object, before you run the agent."
            )
        return _stores.bound_user(self._memory, self.user_id, _EXAMPLE).session(self.session_id)

    def get(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        """The window, and what is recalled for `input` or else for the last user message."""
        session = self.session
        # Agents read once more after the answer. No model is being asked then, so nothing counts as used.
        asking = input is not None or any(message.role == "user" for message in session.messages(last=1))
        context = session.context(input, max_tokens=self.max_tokens, note_use=asking)
        # A question that is not stored yet will be appended by the engine.
        messages = context.to_messages(question=context._unstored_question is None)
        return [to_chat_message(with_stand_ins(message)) for message in messages]

    def get_all(self) -> list[ChatMessage]:
        """The whole transcript, with nothing recalled in it."""
        return [to_chat_message(message) for message in self.session.messages()]

    def put(self, message: ChatMessage) -> None:
        self.put_messages([message])

    def put_messages(self, messages: list[ChatMessage]) -> None:
        """All or none."""
        self.session.add(to_stored(messages))

    def set(self, messages: list[ChatMessage]) -> None:
        """Make the transcript follow this history. What is stored already is neither added nor learned again."""
        if history := to_stored(messages):
            self.session.sync(history)
        elif self.session.messages(last=1):
            self.reset()

    def reset(self) -> None:
        """Begin the conversation afresh. What was said and learned stays recallable."""
        self.session.clear()

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

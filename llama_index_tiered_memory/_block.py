"""`TieredMemoryBlock`: the long-term and archive tiers inside LlamaIndex's own `Memory`."""

from typing import Any, Self

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemoryBlock
from pydantic import ConfigDict, Field, PrivateAttr

from llama_index_tiered_memory import _nesting
from llama_index_tiered_memory._messages import to_stored
from llama_index_tiered_memory._stores import bound_user
from tiered_memory import TieredMemory, UserMemory
from tiered_memory.runtime.nesting import EMPTY_SESSION
from tiered_memory.types import Id

_EXAMPLE = "TieredMemoryBlock(memory=memory, user_id='ana')"
_DEFAULT_SESSION = "llama_index"


class TieredMemoryBlock(BaseMemoryBlock[str]):
    """Gives the profile and the cards for the latest question, and stores the messages that overflow `Memory`."""

    model_config = ConfigDict(extra="forbid")

    name: str = "tiered_memory"
    user_id: str
    max_tokens: int | None = Field(default=None, gt=0)
    _user: UserMemory = PrivateAttr()

    def __init__(self, *, memory: TieredMemory | None = None, user_id: Id | None = None, **fields: Any) -> None:
        user = bound_user(memory, user_id, _EXAMPLE)
        fields["user_id"] = user.id
        super().__init__(**fields)
        self._user = user

    async def _aget(self, messages: list[ChatMessage] | None = None, **block_kwargs: Any) -> str:
        question = next((message.content for message in reversed(messages or []) if message.role == "user"), None)
        context = await self._user.session(EMPTY_SESSION).acontext(question, max_tokens=self.max_tokens)
        return context.text

    async def aput(
        self, messages: list[ChatMessage], from_short_term_memory: bool = False, session_id: str | None = None
    ) -> None:
        """Unlike the base class, it does not write the session's id into the messages."""
        accepted = self.accept_short_term_memory or not from_short_term_memory
        if accepted and _nesting.task_notes() is None:
            await self._user.session(session_id or _DEFAULT_SESSION).aadd(to_stored(messages))

    async def _aput(self, messages: list[ChatMessage]) -> None:
        await self.aput(messages)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self.__copy__()

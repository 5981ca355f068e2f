"""`TieredChatMessageHistory`. Its base class is deprecated in LangChain, so nothing else imports this module."""

import sys
from collections.abc import Sequence

from anyio import to_thread
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage, convert_to_messages

from langchain_tiered_memory import identity, prompting
from langchain_tiered_memory.messages import from_stored, to_stored
from tiered_memory import InvalidInput, Message, TieredMemory
from tiered_memory.types import Id

__all__ = ["TieredChatMessageHistory"]


class TieredChatMessageHistory(BaseChatMessageHistory):
    """One conversation. `messages` is for the model: the window and the block. `transcript()` is all of it."""

    def __init__(self, memory: TieredMemory, *, user_id: Id, session_id: Id) -> None:
        if user_id is None:
            raise InvalidInput('user_id is None. Pass it, as in TieredChatMessageHistory(memory, user_id="ana", …).')
        self._session = identity.user_of(identity.checked(memory), user_id).session(session_id)
        self._handed_out: set[str] = set()

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        return [] if _measured_to_cut_the_input() else self._read()

    async def aget_messages(self) -> list[BaseMessage]:
        return [] if _measured_to_cut_the_input() else await to_thread.run_sync(self._read)

    def transcript(self) -> list[BaseMessage]:
        """Every message as it was stored, with no block: what to show to a person."""
        return [from_stored(message) for message in self._session.messages()]

    async def atranscript(self) -> list[BaseMessage]:
        return [from_stored(message) for message in await self._session.amessages()]

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self._session.add(self._new(messages))

    async def aadd_messages(self, messages: Sequence[BaseMessage]) -> None:
        await self._session.aadd(self._new(messages))

    def clear(self) -> None:
        """Empty the conversation. What was said and learned stays recallable."""
        self._session.clear()
        self._handed_out.clear()

    async def aclear(self) -> None:
        await to_thread.run_sync(self.clear)

    def _read(self) -> list[BaseMessage]:
        last = self._session.messages(last=1)
        if last and (last[0].role in ("user", "tool") or last[0].tool_calls):
            messages = prompting.awaiting_results(self._session)
        else:
            messages = prompting.before_question(self._session, [])
        self._handed_out.update(message.id for message in messages if message.id)
        return messages

    def _new(self, messages: Sequence[BaseMessage]) -> list[Message]:
        """They get fresh ids: a model's cache repeats a reply's, and a caller may send one message object twice."""
        return [to_stored(each) for each in convert_to_messages(messages) if each.id not in self._handed_out]


def _measured_to_cut_the_input() -> bool:
    """Whether this is the read with which `RunnableWithMessageHistory` ends a turn.

    It cuts that many messages off the turn's input, and saves the rest. A fact learned meanwhile would make this read
    longer than the first, and the question would be lost. So it is given nothing to cut, and `_new` drops the
    history by id. Only the caller's name tells the two reads apart; a kept first read goes stale on a failed turn.
    """
    return sys._getframe(2).f_code.co_name in ("_exit_history", "_aexit_history")

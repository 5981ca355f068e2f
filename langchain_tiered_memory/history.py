"""`TieredChatMessageHistory`. Its base class is deprecated in LangChain, so nothing else imports this module."""

from collections.abc import Sequence

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import ensure_config

from langchain_tiered_memory import prompting, runs
from langchain_tiered_memory.messages import from_stored, to_request, to_stored
from langchain_tiered_memory.options import Conversation, Options
from langchain_tiered_memory.place import place_within
from tiered_memory import InvalidInput, Message, TieredMemory
from tiered_memory.concurrency.twins import in_thread
from tiered_memory.types import Id

__all__ = ["TieredChatMessageHistory"]


class TieredChatMessageHistory(BaseChatMessageHistory):
    """One conversation. `messages` is for the model: the window and the block. `transcript()` is all of it."""

    def __init__(self, memory: TieredMemory, *, user_id: Id, session_id: Id) -> None:
        if user_id is None:
            raise InvalidInput('user_id is None. Pass it, as in TieredChatMessageHistory(memory, user_id="ana", …).')
        self._conversation = Conversation(Options(memory), user_id=user_id, session_id=session_id)
        self._session = self._conversation.session
        self._handed_out: set[str] = set()

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        return self._read_once_a_turn()

    async def aget_messages(self) -> list[BaseMessage]:
        return await in_thread(self._read_once_a_turn)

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
        await in_thread(self.clear, writer=self._conversation.owner)

    def _read_once_a_turn(self) -> list[BaseMessage]:
        """`RunnableWithMessageHistory` reads again after the turn, and cuts that many messages off what it saves.

        A fact learned meanwhile would make the second read longer, and the question would be lost.
        """
        turn = self._wrappers_run()
        if turn is None:
            return self._read()
        key = (TieredChatMessageHistory, id(self))
        if key not in turn.notes:
            turn.notes[key] = self._read()
        return list(turn.notes[key])

    def _wrappers_run(self) -> runs.Run | None:
        """Both of the wrapper's reads are made by steps of one run, whose config names the history."""
        step = runs.current()
        return step.parent if step and "message_history" in ensure_config()["configurable"] else None

    def _has_a_task(self) -> bool:
        """The wrapper runs inside a tool, so its input is not the user's."""
        turn = self._wrappers_run()
        return turn is not None and place_within(turn).in_tool

    def _read(self) -> list[BaseMessage]:
        if self._has_a_task():
            return to_request([], self._conversation.context("", task=True).text, question_follows=True)
        last = self._session.messages(last=1)
        if last and (last[0].role in ("user", "tool") or last[0].tool_calls):
            messages = prompting.awaiting_results(self._conversation)
        else:
            messages = prompting.before_question(self._conversation, [])
        self._handed_out.update(message.id for message in messages if message.id)
        return messages

    def _new(self, messages: Sequence[BaseMessage]) -> list[Message]:
        """They get fresh ids: a model's cache repeats a reply's, and a caller may send one message object twice."""
        if self._has_a_task():
            return []
        return [to_stored(each) for each in convert_to_messages(messages) if each.id not in self._handed_out]

"""A session's context as the messages that a LangChain model is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_tiered_memory.messages import from_stored, role_of, to_stored
from tiered_memory import Context, Message, Session

Edits = Mapping[str | None, BaseMessage]
"""Messages to send in place of those with the same id."""

_UNEDITED: Edits = {}
_MOST_PARALLEL_CALLS = 128


def before_question(session: Session, question: Sequence[BaseMessage]) -> list[BaseMessage]:
    """For a prompt that appends the question itself: the window, then the block as a message of its own."""
    context = session.context(_text(question))
    return _window(context, question=False) + ([HumanMessage(context.text)] if context.text else [])


def with_question(session: Session, question: Sequence[BaseMessage], *, edits: Edits = _UNEDITED) -> list[BaseMessage]:
    """The window and a question that is not stored yet."""
    context = session.context(_text(question))
    messages = [*_window(context, question=False), *question]
    return _with_block([edits.get(message.id, message) for message in messages], context.text)


def turn_so_far(session: Session, *, edits: Edits = _UNEDITED) -> list[BaseMessage]:
    """The window, whose last turn is still being answered."""
    context = session.context()
    return _with_block([edits.get(message.id, message) for message in _window(context, question=True)], context.text)


def awaiting_results(session: Session) -> list[BaseMessage]:
    """`turn_so_far`, and the tool calls that the window leaves out until the caller appends their results."""
    messages, step = turn_so_far(session), _open_step(session.messages(last=_MOST_PARALLEL_CALLS))
    if not step:
        return messages
    return [message for message in messages if message.id != step[0].id] + [from_stored(each) for each in step]


def trailing_questions(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The user's messages that nothing has answered yet."""
    answered = list(dropwhile(lambda message: role_of(message) == "user", reversed(messages)))
    return list(messages[len(answered) :])


def _open_step(newest: list[Message]) -> list[Message]:
    start = next((place for place in reversed(range(len(newest))) if newest[place].role != "tool"), len(newest))
    step = newest[start:]
    return step if step and len(step[0].tool_calls) >= len(step) else []


def _text(question: Sequence[BaseMessage]) -> str:
    return "\n".join(to_stored(message).text for message in question)


def _window(context: Context, *, question: bool) -> list[BaseMessage]:
    # The block is put in afterwards, so that each message's parts still match its moulds.
    return [from_stored(message) for message in replace(context, text="").to_messages(question=question)]


def _with_block(messages: list[BaseMessage], block: str) -> list[BaseMessage]:
    if not block:
        return messages
    for place in reversed(range(len(messages))):
        if role_of(message := messages[place]) == "user":
            said = message.content
            content = f"{block}\n\n{said}" if isinstance(said, str) else [{"type": "text", "text": block}, *said]
            return [*messages[:place], message.model_copy(update={"content": content}), *messages[place + 1 :]]
    return [HumanMessage(block), *messages]

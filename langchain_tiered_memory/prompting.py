"""A session's context as the messages that a LangChain model is sent."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_tiered_memory import asides
from langchain_tiered_memory.messages import from_stored, role_of, to_request, to_stored
from langchain_tiered_memory.options import Conversation
from tiered_memory import Context, Message
from tiered_memory.text.block import defused

Edits = Mapping[str | None, BaseMessage]
"""Messages to send in place of those with the same id."""

_UNEDITED: Edits = {}
_MOST_PARALLEL_CALLS = 128


def before_question(
    conversation: Conversation, question: Sequence[BaseMessage], *, instructions: Sequence[BaseMessage] = ()
) -> list[BaseMessage]:
    """For a prompt that appends the question itself: the window, then the block as an exchange of its own."""
    context = conversation.context(query_of(question))
    return to_request([*instructions, *window_of(context)], context.text, question_follows=True)


def with_question(
    conversation: Conversation,
    question: Sequence[BaseMessage],
    *,
    instructions: Sequence[BaseMessage] = (),
    edits: Edits = _UNEDITED,
    following: Sequence[BaseMessage] = (),
) -> list[BaseMessage]:
    """The window and a question that is not stored yet."""
    context = conversation.context(query_of(question))
    window = [edits.get(each.id, each) for each in window_of(context)]
    asked = [as_asked(edits.get(each.id, each)) for each in question]
    return request_of([*instructions, *window, *asked], context.text, following)


def turn_so_far(
    conversation: Conversation,
    *,
    instructions: Sequence[BaseMessage] = (),
    edits: Edits = _UNEDITED,
    following: Sequence[BaseMessage] = (),
) -> list[BaseMessage]:
    """The window, whose last turn is still being answered."""
    context = conversation.context(continued=bool(following))
    window = [edits.get(each.id, each) for each in context._with_question()]
    return request_of([*instructions, *window], context.text, following)


def request_of(
    messages: Sequence[Message | BaseMessage], block: str, following: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """With the block in front of the question, and the asides of `following` among the steps."""
    if not following:
        return to_request(messages, block)
    roles = [each.role if isinstance(each, Message) else role_of(each) for each in messages]
    end = max((place + 1 for place, role in enumerate(roles) if role == "user"), default=0)
    return to_request([*to_request(messages[:end], block), *asides.put_back(messages[end:], following)])


def with_results(
    conversation: Conversation, results: Sequence[BaseMessage], *, instructions: Sequence[BaseMessage] = ()
) -> list[BaseMessage]:
    """`turn_so_far`, which goes on with tool results that are not stored yet."""
    context = conversation.context(steps=[to_stored(message) for message in results])
    return to_request([*instructions, *context._with_question()], context.text)


def awaiting_results(conversation: Conversation) -> list[BaseMessage]:
    """`turn_so_far`, and the tool calls that the window leaves out until the caller appends their results."""
    messages = turn_so_far(conversation)
    step = _open_step(conversation.session.messages(last=_MOST_PARALLEL_CALLS))
    if not step:
        return messages
    return [message for message in messages if message.id != step[0].id] + [from_stored(each) for each in step]


def as_asked(message: BaseMessage) -> BaseMessage:
    """With any copy of a block in the user's words made plain text."""
    if role_of(message) != "user":
        return message
    said = message.content
    content = defused(said) if isinstance(said, str) else [_defused_part(part) for part in said]
    return message if content == said else message.model_copy(update={"content": content})


def query_of(question: Sequence[BaseMessage]) -> str:
    return "\n".join(to_stored(message).text for message in question)


def window_of(context: Context) -> list[Message]:
    """Without the question that it was made for."""
    messages = context._with_question()
    return messages[:-1] if messages and messages[-1].role == "user" else messages


def _defused_part(part: Any) -> Any:
    if isinstance(part, str):
        return defused(part)
    return {**part, "text": defused(part["text"])} if isinstance(part.get("text"), str) else part


def _open_step(newest: list[Message]) -> list[Message]:
    start = next((place for place in reversed(range(len(newest))) if newest[place].role != "tool"), len(newest))
    step = newest[start:]
    return step if step and len(step[0].tool_calls) >= len(step) else []

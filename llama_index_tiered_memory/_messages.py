"""LlamaIndex's messages in the stored form, and back."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, MessageRole, ThinkingBlock

from llama_index_tiered_memory._calls import NATIVE, noted, original_id, to_call_blocks, to_calls, with_distinct_ids
from llama_index_tiered_memory._content import as_json, to_blocks, to_content
from tiered_memory import InvalidInput, Message
from tiered_memory.providers import openai_chat, reasoning
from tiered_memory.types import Role

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "chatbot": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_NO_CALL = "unknown"
_THOUGHT, _ANSWER = "Thought: ", "\nAnswer: "
_CODE, _CODE_RESULT = "<execute>", "Result of executing the code given:"


def to_stored(messages: Iterable[ChatMessage]) -> list[Message]:
    if isinstance(messages, ChatMessage | str) or not isinstance(messages, Iterable):
        raise InvalidInput("messages must be a list of ChatMessage, so nothing was stored.")
    stored: list[Message] = []
    for index, given in enumerate(messages):
        if not isinstance(given, ChatMessage):
            raise InvalidInput(
                f"messages[{index}] is a {type(given).__name__}, so none of the messages was stored. "
                "Give ChatMessage(role='user', content='…')."
            )
        message = _with_trace_as_reasoning(_stored(given))
        if stored and _is_code_result(message, stored[-1]):
            message = noted(replace(message, role="assistant"), role="user")
        stored.append(message)
    return list(with_distinct_ids(stored))


def to_chat_message(message: Message) -> ChatMessage:
    notes = message.native.get(NATIVE, {})
    blocks = to_blocks(message, notes)
    kwargs = dict(notes.get("kwargs", {}))
    if not any(isinstance(block, ThinkingBlock) for block in blocks):
        kwargs = {name: value for name, value in kwargs.items() if name not in _REASONING_KEYS}
    # OpenAI-like clients pass such fields on only together with tool calls that are in `additional_kwargs` too.
    beside = openai_chat.fields_beside(message) if openai_chat.NATIVE in message.native else {}
    if "beside" in notes:
        beside[notes["beside"]] = reasoning.plain_text(message)
    kwargs |= {name: value for name, value in beside.items() if value or message.tool_calls}
    if message.tool_calls and (notes.get("calls") == "kwargs" or (beside and not notes)):
        kwargs["tool_calls"] = [call | {"id": original_id(call["id"], notes)} for call in message.tool_calls]
    else:
        blocks += to_call_blocks(message, notes)
    if message.role == "tool" and message.tool_call_id and message.tool_call_id != _NO_CALL:
        kwargs["tool_call_id"] = original_id(message.tool_call_id, notes)
    if message.name:
        kwargs["name"] = message.name
    role = notes["role"] if notes.get("role") in _ROLES else message.role
    return ChatMessage(role=MessageRole(role), blocks=blocks, additional_kwargs=kwargs)


def _stored(message: ChatMessage) -> Message:
    given_role = MessageRole(message.role).value
    role = _ROLES[given_role]
    # LlamaIndex has already made blocks of the images.
    kwargs = as_json({name: value for name, value in message.additional_kwargs.items() if name != "images"})
    beside = next((name for name in _REASONING_KEYS if isinstance(kwargs.get(name), str)), None)
    content, notes = to_content([*_take_reasoning(message, kwargs), *message.blocks])
    if beside:
        notes["beside"] = beside
    calls, form = to_calls(message, kwargs.pop("tool_calls", None))
    call_id = kwargs.pop("tool_call_id", None)
    name = kwargs.pop("name") if isinstance(kwargs.get("name"), str) else None
    notes |= form | ({"kwargs": kwargs} if kwargs else {}) | ({"role": given_role} if given_role != role else {})
    return Message(
        role,
        content,
        name=name,
        tool_calls=calls,
        tool_call_id=call_id or (_NO_CALL if role == "tool" else None),
        native={NATIVE: notes} if notes else {},
    )


def _take_reasoning(message: ChatMessage, kwargs: dict[str, Any]) -> list[ThinkingBlock]:
    """Some models put their reasoning beside the blocks, where the window could not leave it out."""
    texts = [kwargs.pop(name) for name in _REASONING_KEYS if isinstance(kwargs.get(name), str)]
    has_own = any(isinstance(block, ThinkingBlock) for block in message.blocks)
    return [] if has_own else [ThinkingBlock(content=text) for text in texts[:1] if text]


def _with_trace_as_reasoning(message: Message) -> Message:
    """`ReActAgent` stores its thoughts, actions and observations as the reply. Only the answer was said."""
    trace = message.content
    if message.role != "assistant" or not isinstance(trace, str) or not trace.startswith(_THOUGHT):
        return message
    if _ANSWER not in trace:
        return message
    # An observation may hold "Answer:", and so may the answer: take the one that follows the last thought.
    last_thought = max(trace.rfind(f"\n{_THOUGHT}", 0, trace.rindex(_ANSWER)), 0)
    end = trace.index(_ANSWER, last_thought)
    answer = trace[end + len(_ANSWER) :]
    return replace(message, content=[{"type": "reasoning", "reasoning": trace[:end]}, {"type": "text", "text": answer}])


def _is_code_result(message: Message, previous: Message) -> bool:
    """`CodeActAgent` reports what its code printed in the user's role. It must not be learned as the user's words."""
    ran_code = previous.role == "assistant" and _CODE in previous.text
    return ran_code and message.role == "user" and message.text.startswith(_CODE_RESULT)

"""The requests that OpenAI refuses with status 400. Each check returns the first fault, or None."""

import re

_PARTS = {
    "system": {"text"},
    "developer": {"text"},
    "user": {"text", "image_url", "input_audio", "file"},
    "assistant": {"text", "refusal"},
    "tool": {"text"},
}


def chat_fault(body):
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        return "messages must be a list that is not empty"
    unanswered = set()
    for index, message in enumerate(messages):
        if fault := _message_fault(message):
            return f"messages[{index}]: {fault}"
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                return f"messages[{index}]: a tool message must answer an open call of the assistant message before it"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        else:
            unanswered = {call["id"] for call in message.get("tool_calls") or ()}
    return f"tool calls without a result: {sorted(unanswered)}" if unanswered else None


def embeddings_fault(body):
    inputs = body.get("input")
    inputs = [inputs] if isinstance(inputs, str) else inputs
    if not isinstance(inputs, list) or not 1 <= len(inputs) <= 2048 or not all(inputs):
        return "input must be 1 to 2,048 texts, none of them empty"
    sizes = [len(str(text).encode()) for text in inputs]  # the worst case: a token for each byte
    if max(sizes) > 8192 or sum(sizes) > 300_000:
        return "too many tokens"
    return None


def _message_fault(message):
    role, content = message.get("role"), message.get("content")
    if role not in _PARTS:
        return "unknown role"
    if "name" in message and not re.fullmatch(r"[^\s<|\\/>]{1,64}", message["name"] or ""):
        return "invalid name"
    if (calls := message.get("tool_calls")) is not None and (fault := _calls_fault(role, calls)):
        return fault
    if content is None:
        return None if calls else "content is missing"
    if isinstance(content, list) and content:
        valid = all(isinstance(part, dict) and part.get("type") in _PARTS[role] & part.keys() for part in content)
        return None if valid else f"a part that the role {role} cannot have"
    return None if isinstance(content, str) else "content must be text or a list of parts that is not empty"


def _calls_fault(role, calls):
    if role != "assistant" or not calls:
        return "tool_calls must be on an assistant message, and not empty"
    for call in calls:
        function = call.get("function") or {}
        if not call.get("id") or call.get("type") != "function" or not function.get("name"):
            return "a tool call needs an id, the type 'function' and a name"
        if not isinstance(function.get("arguments"), str):
            return "a tool call's arguments must be a string"
    return "tool call ids repeat" if len({call["id"] for call in calls}) < len(calls) else None

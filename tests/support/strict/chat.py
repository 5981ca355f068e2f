"""Chat completions, with the further rules of the servers that copy that protocol."""

import json
from itertools import pairwise

from tests.support.openai_rules import chat_fault
from tests.support.strict.base import StrictServer, alternation_fault, seal


class Chat(StrictServer):
    fields = frozenset({"role", "content", "name", "tool_calls", "tool_call_id"})

    def fault(self, request):
        unknown = {name for message in request["messages"] for name in message} - self.fields
        return chat_fault(request) or (f"Unsupported properties: {unknown}" if unknown else self.own_fault(request))

    def own_fault(self, request):
        return None

    def beside(self, reply):
        return {}

    def body(self, request, reply):
        message = {"content": reply.text or None} | self.beside(reply)
        if reply.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": "look_up", "arguments": json.dumps(arguments)}}
                for id, arguments in reply.calls
            ]
        self.reply(message)
        return self._chat(request)


class Gemma(Chat):
    """The chat templates of Gemma and Mistral. As in Mistral's, tool steps do not count as turns."""

    def own_fault(self, request):
        messages = request["messages"]
        said = messages[1:] if messages[0]["role"] == "system" else messages
        roles = [message["role"] for message in said]
        if "system" in roles:
            return "A system message must be the first message"
        if ("tool", "user") in pairwise(roles):
            return "Unexpected role 'user' after role 'tool'"
        return alternation_fault([each["role"] for each in said if each["role"] != "tool" and "tool_calls" not in each])


class DeepSeek(Chat):
    """Thinking mode: a message that called a tool must bring its reasoning back, in every later request."""

    field = "reasoning_content"
    fields = Chat.fields | {field}

    def __init__(self):
        super().__init__()
        self._issued = {}

    def value(self, reply):
        return reply.thought

    def beside(self, reply):
        self._issued |= {id: self.value(reply) for id, _ in reply.calls}
        return {self.field: self.value(reply)}

    def own_fault(self, request):
        for message in request["messages"]:
            if message["role"] == "assistant" and isinstance(message.get("content"), list):
                return "An assistant message's content must be a string"
            if any(message.get(self.field) != self._issued[call["id"]] for call in message.get("tool_calls", ())):
                return f"The `{self.field}` in the thinking mode must be passed back to the API"
        return None


class OpenRouter(DeepSeek):
    field = "reasoning_details"
    fields = Chat.fields | {field}

    def value(self, reply):
        return [
            {"type": "reasoning.text", "text": reply.thought, "format": "google-gemini-v1", "index": 0},
            {"type": "reasoning.encrypted", "data": seal(reply.thought), "format": "google-gemini-v1", "index": 1},
        ]


class GeminiChat(Chat):
    """Gemini's compatible endpoint, which signs the first call of each step."""

    def body(self, request, reply):
        body = super().body(request, reply)
        for call in body.body["choices"][0]["message"].get("tool_calls", [])[:1]:
            call["extra_content"] = _signed(call)
        return body

    def own_fault(self, request):
        firsts = [message["tool_calls"][0] for message in request["messages"] if "tool_calls" in message]
        is_whole = all(call.get("extra_content") == _signed(call) for call in firsts)
        return None if is_whole else "Function call is missing a thought_signature"


def _signed(call):
    return {"google": {"thought_signature": seal(call["id"])}}

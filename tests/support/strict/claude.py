"""Claude, through Anthropic's Messages API and through Bedrock's Converse API.

A thinking block is valid only after the very system prompt, tools and messages that it was produced from. Blocks may
be left out from the start or the end, but not between others. Cache marks do not count as a change.
"""

import json

from tests.support.openai_server import Raw
from tests.support.strict.base import StrictServer, alternation_fault, seal

_THINKING = ("thinking", "redacted_thinking")
_BLOCKS = {"text", "image", "document", "search_result", "tool_use", "tool_result", *_THINKING}


class Claude(StrictServer):
    def __init__(self):
        super().__init__()
        self.seals_thinking = True
        """Whether every third reply also has a redacted block."""
        self.thinking_returned = 0
        """How many valid blocks came back, over all requests."""
        self._issued = {}

    def read(self, request):
        """The request's opening, and each message as its role and its blocks."""
        messages = [(message["role"], _blocks(message["content"])) for message in request["messages"]]
        return [_blocks(request.get("system") or []), request.get("tools")], messages

    def fault(self, request):
        marks = json.dumps(request).count('"cache_control":') + json.dumps(request).count('"cachePoint":')
        if marks > 4:
            return f"A maximum of 4 blocks with cache_control may be provided. Found {marks}"
        opening, messages = self.read(request)
        if messages[-1][0] != "user":
            return "The conversation must end with a user message"
        roles = [role for role, _ in messages]
        return alternation_fault(roles) or _block_fault(messages) or self._thinking_fault(opening, messages)

    def _thinking_fault(self, opening, messages):
        prefix = seal(_canonical(opening))
        previous = None
        for role, block in _flat(messages):
            if block["type"] not in _THINKING:
                prefix = seal(prefix, role, _canonical(block))
                continue
            signature = block.get("signature") or block.get("data")
            issued = self._issued.get(signature)
            if issued is None or issued["text"] != block.get("thinking"):
                return f"Invalid `signature` in `{block['type']}` block"
            if issued["prefix"] != prefix or previous not in (None, issued["previous"]):
                return "The block is bound to a different conversation"
            previous = signature
            self.thinking_returned += 1
        self._end = {"prefix": prefix, "previous": previous}
        return None

    def blocks(self, reply):
        thought = reply.thought if reply.number % 2 else ""  # newer models may show only the signature
        blocks = [{"type": "thinking", "thinking": thought, "signature": self._sign(thought, reply)}]
        if self.seals_thinking and reply.number % 3 == 0:
            blocks.append({"type": "redacted_thinking", "data": self._sign(None, reply)})
        if reply.text:
            blocks.append({"type": "text", "text": reply.text})
        return blocks + [{"type": "tool_use", "id": id, "name": "look_up", "input": args} for id, args in reply.calls]

    def _sign(self, text, reply):
        signature = seal(text, self.mark, reply.number)
        self._issued[signature] = self._end | {"text": text}
        self._end = self._end | {"previous": signature}
        return signature

    def body(self, request, reply):
        message = {
            "id": f"msg_{self.mark}_{reply.number}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
        }
        message["usage"] = {"input_tokens": 1, "output_tokens": 1}
        ending = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
        if not request.get("stream"):
            return message | ending | {"content": self.blocks(reply)}
        events = [
            {"type": "message_start", "message": message | {"content": []}},
            *(event | {"index": n} for n, block in enumerate(self.blocks(reply)) for event in _events(block)),
            {"type": "message_delta", "delta": ending, "usage": message["usage"]},
            {"type": "message_stop"},
        ]
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return Raw(body=stream, headers={"Content-Type": "text/event-stream"})


class Bedrock(Claude):
    def read(self, request):
        messages = [
            (message["role"], [_from_converse(block) for block in message["content"] if "cachePoint" not in block])
            for message in request["messages"]
        ]
        return [request.get("system"), request.get("toolConfig")], messages

    def body(self, request, reply):
        message = {"role": "assistant", "content": [_to_converse(block) for block in self.blocks(reply)]}
        return {
            "output": {"message": message},
            "stopReason": "tool_use" if reply.calls else "end_turn",
            "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
            "metrics": {"latencyMs": 1},
        }


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _flat(messages):
    return [(role, block) for role, blocks in messages for block in blocks]


def _canonical(value):
    if isinstance(value, list):
        return [_canonical(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {name: _blocks(each) if name == "content" else each for name, each in value.items()}
    return sorted((name, _canonical(each)) for name, each in fields.items() if name != "cache_control")


def _block_fault(messages):
    awaited = set()
    for _, blocks in messages:
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "Messages and text blocks must not be empty"
        if unknown := {block["type"] for block in blocks} - _BLOCKS:
            return f"Unknown blocks: {unknown}"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(awaited) or any(each["type"] != "tool_result" for each in blocks[: len(results)]):
            return "Each tool_use must have its tool_result at the start of the next message"
        awaited = {block["id"] for block in blocks if block["type"] == "tool_use"}
    return None


def _events(block):
    opening, deltas = block, []
    if block["type"] == "thinking":
        opening = block | {"thinking": "", "signature": ""}
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in ("thinking", "signature") if block[name]]
    elif block["type"] == "text":
        opening, deltas = block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    elif block["type"] == "tool_use":
        opening = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    yield {"type": "content_block_start", "content_block": opening}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}


def _from_converse(block):
    [(kind, value)] = block.items()
    if kind == "reasoningContent" and "redactedContent" in value:
        return {"type": "redacted_thinking", "data": value["redactedContent"]}
    if kind == "reasoningContent":
        thought = value["reasoningText"]
        return {"type": "thinking", "thinking": thought["text"], "signature": thought.get("signature")}
    if kind == "toolUse":
        return value | {"type": "tool_use", "id": value["toolUseId"]}
    if kind == "toolResult":
        return value | {"type": "tool_result", "tool_use_id": value["toolUseId"]}
    return {"type": kind, kind: value}


def _to_converse(block):
    if block["type"] == "redacted_thinking":
        return {"reasoningContent": {"redactedContent": block["data"]}}
    if block["type"] == "thinking":
        return {"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}}
    if block["type"] == "tool_use":
        return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
    return {"text": block["text"]}

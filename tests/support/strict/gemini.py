"""Gemini's generateContent. In the running turn, the first call of each step must have its thought signature."""

import base64

from tests.support.strict.base import StrictServer, alternation_fault, seal


class Gemini(StrictServer):
    """It does not take the placeholder with which clients switch the check off, since that hides a lost signature."""

    def fault(self, request):
        contents = request["contents"]
        asked = max((n for n, content in enumerate(contents) if _is_question(content)), default=0)
        awaited = 0
        for place, content in enumerate(contents):
            calls = [part for part in content["parts"] if "functionCall" in part]
            if sum("functionResponse" in part for part in content["parts"]) != awaited:
                return "The number of function responses must equal the number of function calls before them"
            awaited = len(calls)
            signature = calls[0].get("thoughtSignature") if calls else None
            if calls and signature is None and place > asked:
                return "Function call is missing a thought_signature"
            if signature and _decoded(signature) != _decoded(seal(calls[0]["functionCall"]["args"])):
                return "Corrupted thought signature"
        return alternation_fault([content["role"] for content in contents])

    def body(self, request, reply):
        parts = [{"functionCall": {"name": "look_up", "args": arguments}} for _, arguments in reply.calls]
        parts = parts or [{"text": reply.text}]
        parts[0]["thoughtSignature"] = seal(reply.calls[0][1] if reply.calls else reply.text)
        content = {"role": "model", "parts": [{"text": reply.thought, "thought": True}, *parts]}
        return {
            "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
            "modelVersion": "gemini-3-pro-preview",
        }


def _is_question(content):
    return content["role"] == "user" and not any("functionResponse" in part for part in content["parts"])


def _decoded(signature):
    """Protobuf's JSON takes either base64 alphabet."""
    return base64.urlsafe_b64decode(signature + "==")

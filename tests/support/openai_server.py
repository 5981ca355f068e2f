"""A strict OpenAI-compatible server on loopback: chat with streaming and tool calls, and embeddings.

with OpenAIServer() as server:                  # or the `openai_server` fixture
    server.reply("Hello", calls(("weather", {"city": "Graz"})))     # the next two chat replies
    server.misbehave(Raw(429), HANG)            # the next two requests of any kind
    ...                                         # server.url, .requests, .chats, .rejected
"""

import base64
import json
import threading
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.openai_rules import chat_fault, embeddings_fault
from tiered_memory.testing import HashEmbedder

HANG = "hang"
"""Answers nothing until the server closes."""
DROP = "drop"
"""Closes the connection without an answer."""

_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


@dataclass
class Raw:
    """An answer as given. A string is sent as HTML, anything else as JSON."""

    status: int = 200
    body: object = field(default_factory=lambda: {"error": {"message": "scripted failure"}})
    headers: dict = field(default_factory=dict)


def calls(*wanted):
    """A reply that calls tools: pairs of a name and its arguments, as a dict or a raw string."""
    functions = [{"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)} for name, a in wanted]
    return {
        "tool_calls": [{"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": f} for f in functions]
    }


class OpenAIServer:
    def __init__(self):
        self.requests = []
        """Each request's body, with its `path` and `authorization` added."""
        self.rejected = []
        """Why each refused request was refused."""
        self.default_reply = "OK."
        self.plain_embeddings = False
        """Refuse `dimensions` and base64, as many compatible servers do."""
        self._replies, self._faults = deque(), deque()
        self._closed = threading.Event()

    def __enter__(self):
        self._http = _HTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def chats(self):
        """The `messages` of each chat request."""
        return [request["messages"] for request in self.requests if "messages" in request]

    def reply(self, *replies):
        """Queue chat replies: text, a message's fields, or a function of the request that gives either."""
        self._replies.extend(replies)

    def misbehave(self, *faults):
        """Queue answers that replace the proper ones: `Raw`, `HANG` or `DROP`."""
        self._faults.extend(faults)

    def answer(self, request):
        self.requests.append(request)
        with suppress(IndexError):
            if (fault := self._faults.popleft()) == HANG:
                self._closed.wait()
            return fault
        if request["path"] == "/v1/chat/completions":
            return self._refuse(chat_fault(request)) or self._chat(request)
        if request["path"] == "/v1/embeddings":
            return self._refuse(embeddings_fault(request)) or self._embeddings(request)
        return Raw(404)

    def _refuse(self, fault):
        if fault is None:
            return None
        self.rejected.append(fault)
        return Raw(400, {"error": {"message": fault, "type": "invalid_request_error"}})

    def _chat(self, request):
        reply = self._replies.popleft() if self._replies else self.default_reply
        reply = reply(request) if callable(reply) else reply
        message = {"role": "assistant", "content": None} | ({"content": reply} if isinstance(reply, str) else reply)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 0, "model": request.get("model")}
        finish = "tool_calls" if message.get("tool_calls") else "stop"
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return Raw(body=head | {"object": "chat.completion", "choices": [choice], "usage": _USAGE})
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in _deltas(message)]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        events = [json.dumps(head | {"object": "chat.completion.chunk", "choices": [choice]}) for choice in choices]
        stream = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        return Raw(body=stream, headers={"Content-Type": "text/event-stream"})

    def _embeddings(self, request):
        packed = request.get("encoding_format") == "base64"
        if self.plain_embeddings and (packed or "dimensions" in request):
            return self._refuse("dimensions and base64 are not supported")
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        vectors = HashEmbedder(request.get("dimensions") or 384).embed([str(text) for text in texts])
        encoded = [base64.b64encode(vector.tobytes()).decode() if packed else vector.tolist() for vector in vectors]
        data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(encoded)]
        return Raw(body={"object": "list", "data": data, "model": request.get("model"), "usage": _USAGE})


def _deltas(message):
    yield {"role": "assistant", "content": ""}
    for piece in _pieces(message["content"] or ""):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


class _HTTPServer(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.owner.answer(body | {"path": self.path, "authorization": self.headers["Authorization"]})
        if answer in (HANG, DROP):
            return
        is_text = isinstance(answer.body, str)
        payload = (answer.body if is_text else json.dumps(answer.body)).encode()
        headers = {"Content-Type": "text/html" if is_text else "application/json", "Content-Length": len(payload)}
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_):
        pass

"""What the strict servers share: a scripted model, and the rule that roles alternate."""

import base64
import hashlib
from collections import deque
from dataclasses import dataclass
from itertools import count, pairwise

from tests.support.openai_server import OpenAIServer, Raw

_SERVERS = count(1)


@dataclass
class Reply:
    number: int
    thought: str
    text: str
    calls: list
    """Pairs of an id and the arguments for the tool `look_up`."""


class StrictServer(OpenAIServer):
    """A subclass gives `fault(request)`, the reason to refuse or None, and `body(request, reply)`."""

    def __init__(self):
        super().__init__()
        self.aside = ""
        """Appended to each thought."""
        self.mark = next(_SERVERS)
        """In each id that this server issues, since a conversation may pass through several."""
        self._steps = deque()

    @property
    def root(self):
        return self.url.removesuffix("/v1")

    def plan(self, *calls_in_each_step):
        self._steps = deque(calls_in_each_step)

    def answer(self, request):
        self.requests.append(request)
        if fault := self.fault(request):
            self.rejected.append(fault)
            error = {"code": 400, "message": fault, "type": "invalid_request_error", "status": "INVALID_ARGUMENT"}
            return Raw(400, {"error": error, "message": fault}, {"x-amzn-ErrorType": "ValidationException"})
        number = len(self.requests)
        wanted = self._steps.popleft() if self._steps else 0
        calls = [(f"call_{self.mark}_{number}_{n}", {"topic": f"page {number}.{n}"}) for n in range(wanted)]
        thought = f'Thought {number}: 想一想 "first".\n\nThen act. {self.aside}'
        body = self.body(request, Reply(number, thought, "" if calls else f"Answer {number}.", calls))
        return body if isinstance(body, Raw) else Raw(body=body)


def seal(*values):
    """Base64 with digits and both of its signs, so that any rewriting or second encoding shows."""
    return base64.b64encode(b"\xfb\xff\xbf\xd3\x5d\xb7" + hashlib.sha256(repr(values).encode()).digest()).decode()


def alternation_fault(roles):
    if not roles or roles[0] != "user":
        return "A conversation must start with a user message"
    if any(first == second for first, second in pairwise(roles)):
        return "Conversation roles must alternate"
    return None

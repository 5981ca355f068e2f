"""OpenAI's Responses API. A reasoning item and the item that it led to come back together, or without their ids."""

import json

from tests.support.strict.base import StrictServer, seal


class Responses(StrictServer):
    def __init__(self):
        super().__init__()
        self.searches = True
        """Whether every fourth reply, from the first on, begins with a web search."""
        self._thoughts = {}
        self._led_to = {}

    def fault(self, request):
        items = request["input"]
        ids = [item.get("id") for item in items]
        led_from = {later: thought for thought, later in self._led_to.items()}
        for place, item in enumerate(items):
            id, kind = item.get("id"), item.get("type")
            if kind == "reasoning" and id not in self._thoughts:
                return f"Item with id '{id}' not found"
            if id in led_from and ids[place - 1] != led_from[id]:
                return f"Item '{id}' of type '{kind}' was provided without its required 'reasoning' item"
            if kind == "reasoning" and ids[place + 1 : place + 2] != [self._led_to.get(id)]:
                return f"Item '{id}' of type 'reasoning' was provided without its required following item"
            if kind == "reasoning" and any(item.get(name) != value for name, value in self._thoughts[id].items()):
                return f"Item '{id}' could not be verified"
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        results = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
        return None if sorted(calls) == sorted(results) else "Each function call needs exactly one output"

    def body(self, request, reply):
        number = f"{self.mark}_{reply.number}"
        done = {"status": "completed"}
        said = [
            done
            | {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": "look_up"}
            | {"arguments": json.dumps(arguments)}
            for id, arguments in reply.calls
        ]
        if reply.text:
            text = {"type": "output_text", "text": reply.text, "annotations": []}
            said = [done | {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [text]}]
        output = [self._thought(f"rs_{number}", reply, said[0]), *said]
        if self.searches and reply.number % 4 == 1:
            action = {"type": "search", "query": "the news"}
            search = done | {"type": "web_search_call", "id": f"ws_{number}", "action": action}
            output = [self._thought(f"rs_{number}_search", reply, search), search, *output]
        head = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": request["model"]}
        return head | done | {"output": output, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}

    def _thought(self, id, reply, following):
        summary = [{"type": "summary_text", "text": text} for text in ("**Plan**", reply.thought)]
        self._thoughts[id] = {"type": "reasoning", "id": id, "summary": summary, "encrypted_content": seal(id)}
        self._led_to[id] = following["id"]
        return self._thoughts[id]

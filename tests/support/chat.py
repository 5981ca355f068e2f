"""Short ways to write conversations, and the rules of a valid request."""


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def calling(*ids, arguments="{}", content=None):
    calls = [{"id": id, "type": "function", "function": {"name": "look_up", "arguments": arguments}} for id in ids]
    return assistant(content, tool_calls=calls)


def result(id, content="done"):
    return {"role": "tool", "content": content, "tool_call_id": id}


def exchanges(count, *, start=0):
    return [
        message for n in range(start, start + count) for message in (user(f"question {n}"), assistant(f"answer {n}"))
    ]


def texts(items):
    return [item.text for item in items]


def assert_valid_request(messages):
    """Each call is followed at once by all of its results, and no result stands alone."""
    awaited = set()
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in awaited
            awaited.remove(message["tool_call_id"])
        else:
            assert not awaited
            awaited = {call["id"] for call in message.get("tool_calls", ())}
            assert len(awaited) == len(message.get("tool_calls", ()))
            assert message["content"] is not None or awaited
    assert not awaited

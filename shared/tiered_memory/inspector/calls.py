"""Which call each tool result answers."""

from collections.abc import Sequence
from typing import Any

from tiered_memory.browse.browser import Browser
from tiered_memory.browse.values import Record
from tiered_memory.types import Message

Call = dict[str, Any]
_LOOKED_BACK = 20


def of_messages(messages: Sequence[Message]) -> list[Call | None]:
    """One for each message. Some providers use the same ids in every step, so the latest call with an id counts."""
    calls: dict[str | None, Call] = {}
    answered = []
    for message in messages:
        calls |= {call["id"]: call for call in message.tool_calls}
        answered.append(calls.get(message.tool_call_id) if message.role == "tool" else None)
    return answered


def of_records(browser: Browser, records: Sequence[Record]) -> list[Call | None]:
    """For consecutive messages of one conversation. Results that open them have their call further back."""
    known = list(records)
    while known and known[0].message.role == "tool":
        earlier = browser.messages(session=known[0].session_id, before=known[0].number, limit=_LOOKED_BACK)
        known[:0] = reversed(earlier.rows)
        if earlier.older is None or any(each.message.role != "tool" for each in earlier.rows):
            break
    return of_messages([each.message for each in known])[len(known) - len(records) :]

"""Reading a message's parts, and searching the JSON that frameworks keep beside them."""

from collections.abc import Callable, Iterator
from typing import Any

from tiered_memory.message import REASONING_PARTS, TEXT_PARTS, Message, Part


def text_part(text: str) -> Part:
    return {"type": "text", "text": text}


def parts_of(message: Message) -> list[Part]:
    if isinstance(message.content, list):
        return message.content
    return [text_part(message.content)] if message.content else []


def text_of(part: Part) -> str:
    """What a model reads of a part as text. It is empty for an image or a file."""
    kind = part["type"]
    if kind in TEXT_PARTS:
        return str(part["text"])
    if kind in REASONING_PARTS:
        return _texts(part.get(kind) or part.get("text") or part.get("content") or part.get("summary"))
    if kind == "refusal":
        return _texts(part.get("refusal"))
    if kind == "search_result":
        return _texts([part.get("title"), part.get("source"), part.get("content")])
    source = part.get("source")
    if kind == "document" and isinstance(source, dict) and source.get("type") in ("text", "content"):
        return _texts([part.get("title"), part.get("context"), source.get("data"), source.get("content")])
    return ""


def stand_in(part: Part) -> str:
    """For a part that the receiver has no form for: its text, or else a note of what is missing."""
    found = (each.get(name) for each in dicts_in(part) for name in ("title", "filename", "url", "file_url", "file_id"))
    names = [name for name in found if isinstance(name, str) and not name.startswith("data:")]
    return text_of(part) or f"[Not shown: {' '.join([part['type'], *names])}]"


def dicts_in(value: Any) -> Iterator[dict[str, Any]]:
    """At any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            if isinstance(each, dict | list):
                yield from dicts_in(each)


def pruned(value: Any, unwanted: Callable[[str, Any], bool]) -> Any:
    """A copy without the entries, at any depth, whose key and value are unwanted."""
    if isinstance(value, list):
        return [pruned(each, unwanted) for each in value]
    if isinstance(value, dict):
        return {key: pruned(each, unwanted) for key, each in value.items() if not unwanted(key, each)}
    return value


def copied(message: Message) -> Message:
    """Several times faster than `deepcopy`, since a message holds only JSON."""
    return Message(**_copy(vars(message)))


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: each if isinstance(each, str) else _copy(each) for key, each in value.items()}
    return [_copy(each) for each in value] if isinstance(value, list) else value


def _texts(value: Any) -> str:
    if isinstance(value, list):
        return "\n\n".join(text for each in value if (text := _texts(each)))
    if isinstance(value, dict):
        return _texts(value.get("text"))
    return value if isinstance(value, str) else ""

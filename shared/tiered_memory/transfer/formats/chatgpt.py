"""A conversation of ChatGPT's export: a tree, of which the branch that the user last saw is taken."""

from collections.abc import Iterator
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language import labels
from tiered_memory.transfer.entries import UNSEEN, Reading, Said
from tiered_memory.transfer.formats.records import said

_SHOWN = ("text", "multimodal_text", "code", None)
_EXPORT_AGAIN = "Export the conversations again."


def read(conversation: dict[str, Any], reading: Reading, line: int) -> Iterator[Said]:
    nodes = conversation["mapping"]
    if not isinstance(nodes, dict) or not all(isinstance(node, dict) for node in nodes.values()):
        raise InvalidInput(f"the conversation's mapping is not a tree of messages. {_EXPORT_AGAIN}")
    reading.is_in_order = reading.is_known_format = True
    own = reading.new_conversation()
    id = conversation.get("conversation_id") or conversation.get("id")
    reading.conversations[own].id = checks.optional_identifier(id, "the conversation's id")
    reading.conversations[own].when = reading.times.read(conversation.get("create_time"), line)
    metadata = {"title": reading.clean(title)} if isinstance(title := conversation.get("title"), str) else {}
    reading.conversations[own].title = metadata.get("title")
    unseen = sum(bool(node.get("message")) for node in nodes.values())
    for key in branch(nodes, conversation.get("current_node") or _last_leaf(nodes)):
        message = _object(nodes[key], "message")
        if _was_shown(message) and (text := _text(_object(message, "content"))).strip():
            fields = {"role": _role(message), "content": text, "id": key, "metadata": metadata}
            yield from said(fields, reading, own, reading.times.read(message.get("create_time"), line))
            unseen -= 1
    reading.skipped[UNSEEN] += unseen


def _object(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name) or {}
    if not isinstance(value, dict):
        raise InvalidInput(f"a node of the conversation has a broken {name}. {_EXPORT_AGAIN}")
    return value


def _last_leaf(nodes: dict[str, Any]) -> str | None:
    parents = {str(node.get("parent")) for node in nodes.values()}

    def written(key: str) -> float:
        time = _object(nodes[key], "message").get("create_time")
        return time if isinstance(time, int | float) else 0

    return max(reversed([key for key in nodes if key not in parents] or nodes), key=written, default=None)


def branch(nodes: dict[str, Any], key: object) -> list[str]:
    """From the root to that node."""
    path: dict[str, None] = {}
    while key is not None:
        if not isinstance(key, str) or key not in nodes or key in path:
            raise InvalidInput(f"the conversation's tree has a missing node or a loop. {_EXPORT_AGAIN}")
        path[key] = None
        key = nodes[key].get("parent")
    return list(reversed(path))


def _role(message: dict[str, Any]) -> str:
    role = labels.label(str(_object(message, "author").get("role") or ""))
    if not role:
        raise InvalidInput(f"a message of the conversation has no author. {_EXPORT_AGAIN}")
    return role


def _was_shown(message: dict[str, Any]) -> bool:
    """Not the system prompt, custom instructions, reasoning, or the traffic with tools."""
    return (
        bool(message)
        and message.get("recipient") in ("all", None)
        and _object(message, "content").get("content_type") in _SHOWN
        and not _object(message, "metadata").get("is_visually_hidden_from_conversation")
        and _role(message) in ("user", "assistant")
    )


def _text(content: dict[str, Any]) -> str:
    """Spoken messages hold their transcript in a part. Images are pointers into the archive, and are left out."""
    parts = content.get("parts") or [content.get("text")]
    if not isinstance(parts, list):
        raise InvalidInput(f"a node of the conversation has broken parts. {_EXPORT_AGAIN}")
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str) and text)

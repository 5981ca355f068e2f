"""A conversation of Claude's export, of which the words on the branch that the user last saw are taken."""

from collections.abc import Iterator
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.transfer.entries import UNSEEN, Entry, Reading
from tiered_memory.transfer.formats.chatgpt import branch
from tiered_memory.transfer.formats.records import entries_in

MESSAGES = "chat_messages"
_PARENT = "parent_message_uuid"


def is_conversation(fields_so_far: dict[str, Any], start_of_messages: str) -> bool:
    return bool(fields_so_far.keys() & {"uuid", "account", "name"}) and '"role"' not in start_of_messages


def read(conversation: dict[str, Any], reading: Reading, line: int) -> Iterator[Entry]:
    messages = conversation[MESSAGES]
    if not all(isinstance(message, dict) for message in messages):
        raise InvalidInput(f"its {MESSAGES} are not all objects. Export the conversations again.")
    place = reading.new_conversation()
    own = reading.conversations[place]
    own.id = checks.optional_identifier(conversation.get("uuid"), "the conversation's uuid")
    own.when = reading.times.read(conversation.get("created_at"), line)
    own.title = reading.clean(name) if isinstance(name := conversation.get("name"), str) else None
    shown = _last_branch(messages)
    reading.skipped[UNSEEN] += len(messages) - len(shown)
    for message in shown:
        yield from entries_in(_plain(message), reading, line, place)


def _last_branch(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Only newer exports say which message answers which, and then they hold the edited and retried ones too."""
    by_id = {str(message.get("uuid")): message for message in messages}
    parents = {id: str(message.get(_PARENT)) for id, message in by_id.items()}
    nodes = {id: {"parent": parent if parent in by_id else None} for id, parent in parents.items()}
    roots = {parent for parent in parents.values() if parent not in by_id}
    if len(by_id) < len(messages) or len(roots) != 1 or not any(node["parent"] for node in nodes.values()):
        return messages
    answered = set(parents.values())
    leaves = [id for id in reversed(by_id) if id not in answered]
    latest = max(leaves, key=lambda id: str(by_id[id].get("created_at")))
    return [by_id[id] for id in branch(nodes, latest)]


def _plain(message: dict[str, Any]) -> dict[str, Any]:
    """`text` also holds the reasoning, and a stand-in for each tool call. An attachment is not the user's words."""
    fields = {
        name: value for name, value in message.items() if name not in ("attachments", "files", "files_v2", _PARENT)
    }
    if isinstance(blocks := message.get("content"), list) and blocks:
        texts = [each.get("text") for each in blocks if isinstance(each, dict) and each.get("type") == "text"]
        fields |= {"content": [text for text in texts if isinstance(text, str) and text], "text": None}
    attached = [
        each for name in ("attachments", "files") if isinstance(message.get(name), list) for each in message[name]
    ]
    if names := [each["file_name"] for each in attached if isinstance(each, dict) and each.get("file_name")]:
        fields["files"] = names
    return fields

"""JSON and JSON Lines: messages, in any nesting of lists, conversations and chat stores."""

import re
from collections.abc import Generator, Iterator
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.transfer.entries import LARGEST_RECORD, Reading, Said, at_line
from tiered_memory.transfer.formats import chatgpt, frameworks, names
from tiered_memory.transfer.formats.json_cursor import Cursor, too_large
from tiered_memory.transfer.formats.records import Record, messages_in
from tiered_memory.transfer.source import Source, fault

_LISTS = {"messages", "chatmessages", "history", "chathistory", "conversation", "conversations", "sessions", "chats"}
_LISTS |= {"threads", "turns", "data", "items", "records", "results"}
_HOLDERS = {"[": _LISTS, "{": {"chatstore", "store", "sessions", "conversations", "chats", "threads"}}
_FIRST_MESSAGE = re.compile(r'\[\s*\{[^{}]*?"(?:role"\s*:|lc"\s*:|type"\s*:\s*"(?:human|ai|system)")')
_MOST_FIELDS = 10_000


def read(source: Source, reading: Reading) -> Iterator[Said]:
    cursor = Cursor(source.chunks)
    if cursor.peek() == '"':  # some releases of LlamaIndex save their JSON inside a JSON string
        cursor = Cursor(iter([_only_value(cursor)]))
    while cursor.peek():
        yield from _value(cursor, reading, 0)
        if cursor.peek() == ",":
            raise fault(cursor.line, "a comma follows the record. Remove it, or put all the records in [ and ].")


def _only_value(cursor: Cursor) -> str:
    text: str = cursor.value()
    if cursor.peek() or not text.lstrip().startswith(("{", "[")):
        raise fault(1, "it is text, not a message. Each record must be an object with a role and content.")
    return text


def _value(cursor: Cursor, reading: Reading, conversation: int) -> Iterator[Said]:
    opening = cursor.peek()
    if opening == "{":
        yield from _object(cursor, reading, conversation)
    elif opening == "[":
        yield from _array(cursor, reading, reading.new_conversation())
    elif opening in ("`", "/", "#"):
        raise fault(cursor.line, "it is a comment or a code fence, which JSON does not have. Remove it.")
    else:
        line = cursor.line
        cursor.value()
        raise fault(line, "it is not a message. Each record must be an object with a role and content.")


def _array(cursor: Cursor, reading: Reading, conversation: int) -> Iterator[Said]:
    for _ in cursor.elements():
        yield from _value(cursor, reading, conversation)


def _object(cursor: Cursor, reading: Reading, conversation: int) -> Iterator[Said]:
    line = cursor.line
    fields, own = yield from _fields(cursor, reading)
    with at_line(line):
        if own is not None:
            _describe(own, fields, reading, line)
        elif "mapping" in fields:
            yield from chatgpt.read(fields, reading, line)
        elif (
            any(value != [] for value in fields.values()) and (message := frameworks.plain_message(fields)) is not None
        ):
            yield from messages_in(Record(message), reading, line, conversation)


def _fields(cursor: Cursor, reading: Reading) -> Generator[Said, None, tuple[dict[str, Any], int | None]]:
    """Streams the messages that an object holds. Returns its other fields, and its conversation if it held any."""
    fields: dict[str, Any] = {}
    line, size, own = cursor.line, 0, None
    for key in cursor.members():
        name, opening = names.plain(key), cursor.peek()
        is_message = "role" in fields or "content" in fields
        if not is_message and name in _HOLDERS.get(opening, ()):
            own = reading.new_conversation() if own is None else own
            yield from _held(cursor, reading, name, own)
        elif not is_message and opening == "[" and not names.meanings([key]) and _holds_messages(cursor):
            if own is not None or any(value != [] for value in fields.values()):
                raise fault(cursor.line, "it has messages under a key that is not known. Call that key 'messages'.")
            yield from _under_id(cursor, reading, key)
        elif key in fields and name in ("role", "content"):
            raise fault(cursor.line, f"it has the field {name} twice. Keep one.")
        else:
            start = cursor.offset
            fields[key] = cursor.value()
            size += len(key) + cursor.offset - start
            if size > LARGEST_RECORD or len(fields) > _MOST_FIELDS:
                raise too_large(line)
    return fields, own


def _holds_messages(cursor: Cursor) -> bool:
    return _FIRST_MESSAGE.match(cursor.ahead(2000)) is not None


def _held(cursor: Cursor, reading: Reading, name: str, conversation: int) -> Iterator[Said]:
    if cursor.peek() == "[":
        yield from _array(cursor, reading, conversation)
    elif name == "chatstore":
        yield from _object(cursor, reading, conversation)
    else:
        for key in cursor.members():
            yield from _under_id(cursor, reading, key)


def _under_id(cursor: Cursor, reading: Reading, key: str) -> Iterator[Said]:
    conversation = len(reading.conversations)  # the one that the value is about to open
    with at_line(cursor.line):
        id = checks.identifier(key, "the conversation's id")
    yield from _value(cursor, reading, 0)
    if conversation < len(reading.conversations):
        reading.conversations[conversation].id = id


def _describe(own: int, fields: dict[str, Any], reading: Reading, line: int) -> None:
    if "role" in fields and "content" in fields:
        raise InvalidInput("it is both a message and a list of messages. Move that list into its metadata.")
    record, conversation = Record(fields), reading.conversations[own]
    if conversation.has_messages:
        conversation.id = record.take_id("session") or record.take_id("id")
        conversation.when = record.take_time(reading, line)
    if users := record.values("user_id"):
        reading.note_user(users[0])

"""JSON and JSON Lines: messages, in any nesting of lists, conversations and chat stores."""

import re
from collections.abc import Generator, Iterator
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language import labels
from tiered_memory.transfer.entries import LARGEST_RECORD, Entry, Reading, at_line
from tiered_memory.transfer.formats import chatgpt, claude, coding_logs, frameworks, mem0
from tiered_memory.transfer.formats.coding_logs import CodingRecord
from tiered_memory.transfer.formats.json_cursor import Cursor, too_large
from tiered_memory.transfer.formats.record import Record
from tiered_memory.transfer.formats.records import chosen_answer, entries_in
from tiered_memory.transfer.source import Source, fault

Found = Entry | CodingRecord
_LISTS = {"messages", "chatmessages", "history", "chathistory", "conversation", "conversations", "sessions", "chats"}
_LISTS |= {"threads", "turns", "data", "items", "records", "results", "memories"}
_HOLDERS = {"[": _LISTS, "{": {"chatstore", "store", "sessions", "conversations", "chats", "threads"}}
_FIRST_MESSAGE = re.compile(r'\[\s*\{[^{}]*?"(?:role"\s*:|lc"\s*:|type"\s*:\s*"(?:human|ai|system)")')
_PAIRS_OR_NOTHING = re.compile(r'\[\s*(?:\]|\[\s*")')
_TELLING_START = 2000
_MOST_FIELDS = 10_000


def read(source: Source, reading: Reading) -> Iterator[Entry]:
    return coding_logs.converted(_values(source, reading), reading)


def _values(source: Source, reading: Reading) -> Iterator[Found]:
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


def _value(cursor: Cursor, reading: Reading, conversation: int) -> Iterator[Found]:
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


def _array(cursor: Cursor, reading: Reading, conversation: int) -> Iterator[Found]:
    for _ in cursor.elements():
        yield from _value(cursor, reading, conversation)


def _object(cursor: Cursor, reading: Reading, conversation: int) -> Iterator[Found]:
    line = cursor.line
    fields, own = yield from _fields(cursor, reading)
    with at_line(line):
        if own is not None:
            _describe(own, fields, reading, line)
            yield from chosen_answer(fields, reading, line, own)
            yield from mem0.relations(fields, reading)
        elif reading.is_coding_log or coding_logs.is_coding_record(fields):
            reading.is_coding_log = reading.is_known_format = reading.is_in_order = True
            yield CodingRecord(fields, line)
        elif "mapping" in fields:
            yield from chatgpt.read(fields, reading, line)
        elif isinstance(fields.get(claude.MESSAGES), list) and "role" not in fields:
            yield from claude.read(fields, reading, line)
        elif any(value != [] for value in fields.values()):
            yield from entries_in(frameworks.plain_message(fields), reading, line, conversation)


def _fields(cursor: Cursor, reading: Reading) -> Generator[Found, None, tuple[dict[str, Any], int | None]]:
    """Streams the messages that an object holds. Returns its other fields, and its conversation if it held any."""
    fields: dict[str, Any] = {}
    line, size, own = cursor.line, 0, None
    for key in cursor.members():
        name, opening = labels.plain(key), cursor.peek()
        may_hold_messages = not reading.is_coding_log and not _is_read_whole(cursor, fields, key)
        if may_hold_messages and name in _HOLDERS.get(opening, ()):
            own = reading.new_conversation() if own is None else own
            yield from _held(cursor, reading, name, own)
        elif may_hold_messages and opening == "[" and not labels.meanings([key]) and _holds_messages(cursor):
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


def _is_read_whole(cursor: Cursor, fields: dict[str, Any], key: str) -> bool:
    """Whether the value that comes next is part of one record, whatever it is called."""
    if key == "history":
        return "role" in fields or "content" in fields or bool(_PAIRS_OR_NOTHING.match(cursor.ahead(_TELLING_START)))
    if key == claude.MESSAGES and claude.is_conversation(fields, cursor.ahead(_TELLING_START)):
        return True
    return "role" in fields or "content" in fields


def _holds_messages(cursor: Cursor) -> bool:
    return _FIRST_MESSAGE.match(cursor.ahead(_TELLING_START)) is not None


def _held(cursor: Cursor, reading: Reading, name: str, conversation: int) -> Iterator[Found]:
    if cursor.peek() == "[":
        yield from _array(cursor, reading, conversation)
    elif name == "chatstore":
        yield from _object(cursor, reading, conversation)
    else:
        for key in cursor.members():
            yield from _under_id(cursor, reading, key)


def _under_id(cursor: Cursor, reading: Reading, key: str) -> Iterator[Found]:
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
    if conversation.last_role:
        conversation.id = record.take_id("session") or record.take_id("id")
        conversation.title = reading.clean(title) if isinstance(title := fields.get("title"), str) else None
        conversation.when = record.take_time(reading, line)
    if users := record.values("user_id"):
        reading.note_user(users[0])

"""`add`: messages and the work that they cause, in one transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tiered_memory.archive import contents
from tiered_memory.archive.contents import Analysed
from tiered_memory.archive.heads import MESSAGE
from tiered_memory.retention import forget
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.short_term import transcript, working_memory
from tiered_memory.storage import messages, outlines, sessions, tombstones
from tiered_memory.storage.columns import moment
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.write import Write
from tiered_memory.text.block import holds_block
from tiered_memory.text.tokens import estimate_tokens
from tiered_memory.types import Message

_FEW = 16


class Arrival(NamedTuple):
    message: Message
    learn: bool = True
    item: int | None = None
    """Its place, if that is chosen already."""
    copy_of: str | None = None
    expires_at: int | None = None
    """Of a copy, which lives no longer than its original."""


def add(scope: Scope, session_id: str, given: Sequence[Message], *, learn: bool) -> list[Message]:
    if not given:
        return []
    to_write = [Arrival(message, learn) for message in given]
    analysed = contents.analyse(scope.store, _likely_new(scope, session_id, given) if learn else ())

    def reads(sql: Sql) -> None:
        _known(sql, session_id, to_write)
        sessions.read(sql, sessions.key_of(session_id))

    return scope.write(lambda write: write_messages(scope, write, session_id, to_write, analysed), reads=reads)


def _likely_new(scope: Scope, session_id: str, given: Sequence[Message]) -> Sequence[Message]:
    """Many messages with ids may be a history that is sent again. That is worth a round trip to find out."""
    named = [messages.key_of(session_id, message.id) for message in given if message.id is not None]
    if len(named) <= _FEW:
        return given
    known = {each.message_id for each in outlines.by_keys(scope.sql, named)}
    return [message for message in given if message.id not in known]


def write_messages(
    scope: Scope, write: Write, session_id: str, given: Sequence[Arrival], analysed: Analysed | None = None
) -> list[Message]:
    known, gone = _known(write, session_id, given)
    expires_at = scope.expiry(MESSAGE, write.now)
    new: dict[str, StoredMessage] = {}
    edited: dict[str, StoredMessage] = {}
    for arrival in given:
        message = arrival.message
        identified = replace(message, id=message.id or uuid.uuid4().hex, at=message.at or moment(write.now))
        stored = StoredMessage(0, session_id, identified, arrival.expires_at or expires_at, copy_of=arrival.copy_of)
        stored.recallable = arrival.learn and not _quotes_recall(message)
        key = stored.key
        if old := known.get(key):
            if not old.cleared and _said(old.message) != _said(message):
                identified = replace(identified, at=message.at or old.message.at)
                edited[key] = replace(
                    stored, item=old.item, message=identified, expires_at=old.expires_at, copy_of=old.copy_of
                )
        elif key not in gone:
            stored.item = new[key].item if key in new else arrival.item or write.next_item()
            new[key] = stored
    if edited:
        forget.make_way_for_edits(scope, write, edited.keys())
        write.audit("edit", [messages.hit_id(scope.owner, key) for key in edited])
    if new:
        write.audit("add", [messages.hit_id(scope.owner, key) for key in new])
    if written := [*edited.values(), *new.values()]:
        _store(scope, write, session_id, written, list(new.values()), analysed)
    return [stored.message for stored in written]


def insert(store: Store, write: Write, new: Sequence[StoredMessage], analysed: Analysed | None = None) -> None:
    """Into the transcript and the archive, and queued for learning. The session's row is the caller's to keep."""
    messages.insert(write, new)
    contents.add_messages(store, write, new, analysed or {})
    for queue in queues.learning(store):
        roles = queues.roles_read_by(store, queue)
        teaching = [stored.item for stored in new if stored.recallable and stored.message.role in roles]
        if teaching:
            write.enqueue(queue, min(teaching))


def _known(sql: Sql, session_id: str, given: Sequence[Arrival]) -> tuple[dict[str, StoredMessage], set[str]]:
    """By the keys of the given messages: those that are stored, and those that were forgotten."""
    named = [messages.key_of(session_id, message.id) for message, *_ in given if message.id is not None]
    return messages.by_keys(sql, named), tombstones.known(sql, named)


def _store(
    scope: Scope,
    write: Write,
    session_id: str,
    written: Sequence[StoredMessage],
    appended: Sequence[StoredMessage],
    analysed: Analysed | None,
) -> None:
    store, session = scope.store, sessions.key_of(session_id)
    turns = sum(stored.message.role == "user" for stored in appended)
    tokens = sum(estimate_tokens(stored.message.text) for stored in appended if stored.message.role != "tool")
    row = sessions.touch(write, session_id, turns=turns, tokens=tokens)
    insert(store, write, written, analysed)
    working_memory.queue_if_due(store, write, session, row)
    if len(appended) == len(written):
        stamps = {"previous_stamp": row.previous_stamp, "stamp": row.stamp}
        write.after_commit.append(partial(transcript.extend_cached, scope, session, **stamps, added=appended))
    store.activity.note_addition(scope.owner, session)


def _quotes_recall(message: Message) -> bool:
    """The result of a memory search is in the archive already."""
    return message.role == "tool" and holds_block(message.text)


def _said(message: Message) -> tuple[object, ...]:
    return message.role, message.content or None, message.tool_calls, message.tool_call_id

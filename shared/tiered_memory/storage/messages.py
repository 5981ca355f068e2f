"""The messages table."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

from sqlalchemy import Select, bindparam, case, delete, func, select, update

from tiered_memory.storage import sessions
from tiered_memory.storage.columns import key_hash, micros, moment, to_json
from tiered_memory.storage.sql import Row, Sql, among, mine, padded_batches, unexpired
from tiered_memory.storage.tables import messages
from tiered_memory.storage.write import Write
from tiered_memory.types import Message

_LAST = 2**62
_BODY = ("content", "tool_calls", "tool_call_id", "native")


@dataclass
class StoredMessage:
    item: int
    session_id: str
    message: Message
    """With its id and time."""
    expires_at: int | None = None
    cleared: bool = False
    recallable: bool = True
    learned: int = 0
    weight: float = 1.0
    copy_of: str | None = None
    """The key of the cleared message that `sync` was sent again."""
    utc_offset: int = 0
    """In seconds, as the message's time was given. It tells which day "tomorrow" is where no zone is set."""
    abridged: bool = False
    """Only the beginning of its text was read: see `Sql.longest_text`."""

    def __post_init__(self) -> None:
        if self.message.at is not None and (offset := self.message.at.utcoffset()):
            self.utc_offset = int(offset.total_seconds())
            self.message = replace(self.message, at=moment(self.at))

    @property
    def source(self) -> tuple[str, str]:
        return self.session_id, str(self.message.id)

    @cached_property
    def key(self) -> str:
        return key_of(*self.source)

    @property
    def at(self) -> int:
        assert self.message.at is not None
        return micros(self.message.at)


def key_of(session_id: str, message_id: str) -> str:
    return key_hash(session_id, message_id)


def hit_id(owner: str, key: str) -> str:
    """Two users may use the same session and message ids, and one's hit must not name the other's message."""
    return f"msg_{owner[:8]}{key}"


def key_in(owner: str, id: str) -> str | None:
    prefix = hit_id(owner, "")
    return id.removeprefix(prefix) if id.startswith(prefix) and id.isascii() and id.isprintable() else None


def fingerprint(message: Message) -> int:
    """What survives a trip through a client or a framework: role, text, images and the ids of tool calls."""
    parts = message.content if isinstance(message.content, list) else []
    images = [part["image_url"] for part in parts if "image_url" in part]
    urls = [image.get("url") if isinstance(image, dict) else image for image in images]
    calls = [call["id"] for call in message.tool_calls]
    answers = message.tool_call_id if message.role == "tool" else None
    essence = to_json([message.role, message.text.strip(), urls, calls, answers])
    return int.from_bytes(hashlib.sha256(essence.encode()).digest()[:7])


def is_tool_step(message: Message) -> bool:
    return message.role == "tool" or bool(message.tool_calls)


def as_row(stored: StoredMessage) -> dict[str, Any]:
    """The columns that `from_row` reads."""
    message = stored.message
    body = {name: value for name in _BODY if (value := getattr(message, name)) or name == "content"}
    if stored.utc_offset:
        body["utc_offset"] = stored.utc_offset
    return {
        "item": stored.item,
        "session_id": stored.session_id,
        "message_id": message.id,
        "role": message.role,
        "name": message.name,
        "at": stored.at,
        "metadata": message.metadata,
        "body": body,
        "expires_at": stored.expires_at,
        "cleared": stored.cleared,
        "recallable": stored.recallable,
        "learned": stored.learned,
        "weight": stored.weight,
        "copy_of": stored.copy_of,
    }


def from_row(row: Iterable[Any]) -> StoredMessage:
    item, session_id, message_id, role, name, at, metadata, body, *state = row
    said = dict(body)
    utc_offset = said.pop("utc_offset", 0)
    message = Message(role, id=message_id, name=name, at=moment(at), metadata=metadata, **said)
    stored = StoredMessage(item, session_id, message, *state)
    stored.utc_offset = utc_offset
    return stored


_c = messages.c
_STORED = select(
    *(_c.item, _c.session_id, _c.message_id, _c.role, _c.name, _c.at, _c.metadata, _c.body),
    *(_c.expires_at, _c.cleared, _c.recallable, _c.learned, _c.weight, _c.copy_of),
).where(mine(messages))
_UNEXPIRED = unexpired(messages)
_IN_SESSION = _c.session == bindparam("of_session")
_NEWEST = (
    _STORED.where(_IN_SESSION, _c.cleared == False, _c.item < bindparam("before"), _UNEXPIRED)  # noqa: E712
    .order_by(_c.item.desc())
    .limit(bindparam("most"))
)
_OLDEST = _STORED.where(_c.item >= bindparam("start"), _UNEXPIRED).order_by(_c.item).limit(bindparam("most"))
_OLDEST_IN_SESSION = _OLDEST.where(_IN_SESSION)
_OLDEST_VISIBLE = _OLDEST_IN_SESSION.where(_c.cleared == False)  # noqa: E712
_BY_KEY = _STORED.where(among(_c.key))
_ONE = _STORED.where(_c.item == bindparam("of_item"))
_DEMOTED_QUESTIONS = _STORED.where(_c.weight < 1, _c.role == "user")
_SMALL_BODY = case((func.length(_c.body) <= bindparam("longest"), _c.body)).label("body")
_CHANGE = update(messages).where(mine(messages), among(_c.item))
_DELETE = delete(messages).where(mine(messages), among(_c.item))


def _stored(sql: Sql, query: Select[Any], **values: Any) -> list[StoredMessage]:
    if sql.longest_text is None:
        return [from_row(row) for row in sql.rows(query, **values)]
    return _completed(sql, sql.rows(_without_large_bodies(query), **values, longest=sql.longest_text))


@lru_cache(maxsize=32)
def _without_large_bodies(query: Select[Any]) -> Select[Any]:
    return query.with_only_columns(*(_SMALL_BODY if each is _c.body else each for each in query.selected_columns))


def _completed(sql: Sql, rows: Iterable[Row]) -> list[StoredMessage]:
    """The large messages are read one at a time. One that has gone meanwhile is blank, since callers count rows."""
    found = []
    for row in rows:
        if row.body is not None:
            found.append(from_row(row))
            continue
        whole = sql.row(_ONE, of_item=row.item) or row._replace(body={}, recallable=False)
        found.append(_abridged(from_row(whole), sql.longest_text))
    return found


def _abridged(stored: StoredMessage, longest: int | None) -> StoredMessage:
    message = stored.message
    calls = [call | {"function": call.get("function", {}) | {"arguments": "{}"}} for call in message.tool_calls]
    message = replace(message, content=message.text[:longest], tool_calls=calls, native={})
    return replace(stored, message=message, abridged=True)


def insert(write: Write, new: Iterable[StoredMessage]) -> None:
    session_key = cache(sessions.key_of)
    write.insert(
        messages,
        (
            as_row(stored)
            | {"key": stored.key, "session": session_key(stored.session_id)}
            | {"fingerprint": fingerprint(stored.message), "tool_step": is_tool_step(stored.message)}
            for stored in new
        ),
    )


def withdraw(write: Write, items: Iterable[int]) -> None:
    """What they taught is forgotten. They count as read, which tells them from those that were never to be learned."""
    change(write, items, recallable=False, learned=1)


def change(write: Write, items: Iterable[int], **values: Any) -> None:
    write.run_among(_CHANGE, items, **values)


def remove(write: Write, items: Iterable[int]) -> None:
    write.run_among(_DELETE, items)


def by_keys(sql: Sql, keys: Iterable[str]) -> dict[str, StoredMessage]:
    return {stored.key: stored for batch in padded_batches(keys) for stored in _stored(sql, _BY_KEY, among=batch)}


def newest(sql: Sql, session: str, *, now: int, limit: int | None, before: int = _LAST) -> list[StoredMessage]:
    """The end of the transcript, newest first."""
    return _stored(sql, _NEWEST, of_session=session, now=now, before=before, most=_LAST if limit is None else limit)


def oldest(sql: Sql, *, start: int, now: int, limit: int) -> list[StoredMessage]:
    """The user's messages from an item on, in all sessions, cleared ones too."""
    return _stored(sql, _OLDEST, start=start, now=now, most=limit)


def of_session(sql: Sql, session: str, *, start: int, now: int, limit: int, cleared_too: bool) -> list[StoredMessage]:
    query = _OLDEST_IN_SESSION if cleared_too else _OLDEST_VISIBLE
    return _stored(sql, query, of_session=session, start=start, now=now, most=limit)


def demoted_questions(sql: Sql) -> list[StoredMessage]:
    """No index serves it: it passes over all of the user's messages."""
    return _stored(sql, _DEMOTED_QUESTIONS)


def clear(write: Write, session: str, *, start: int = 0) -> None:
    hide = update(messages).where(mine(messages), _IN_SESSION, ~_c.cleared, _c.item >= start).values(cleared=True)
    write.run(hide, of_session=session)

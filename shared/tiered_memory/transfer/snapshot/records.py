"""The records of an export, written and read side by side. Their names and meanings are promised for ever."""

from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from tiered_memory.archive.heads import MESSAGE
from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.inputs.messages import checked_message
from tiered_memory.short_term.summary import Digest
from tiered_memory.storage import memories
from tiered_memory.storage.columns import moment
from tiered_memory.storage.links import Statement, Wording
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.transfer.snapshot import fields
from tiered_memory.transfer.snapshot.fields import Fields, list_of, one_of
from tiered_memory.types import Status

Record = dict[str, Any]
_LEARNERS = {"rules": 1, "llm": 2, "extractors": 4}
_TIME_NOTE = "raised_at"
_NOTES: dict[str, fields.Check[Any]] = {_TIME_NOTE: fields.time, "speaker": fields.hashed, "document": fields.hashed}
_SAID = ("name", "tool_calls", "tool_call_id", "metadata", "native")


@dataclass(frozen=True)
class SavedSession:
    id: str
    written_at: int
    goal: str | None
    digest: Digest | None
    digested_to: int
    episode_id: str | None
    episode_due: bool
    summaries_after: int | None


def iso(time: int | None) -> str | None:
    return None if time is None else moment(time).isoformat().replace("+00:00", "Z")


def _unless_empty(**values: Any) -> Record:
    return {name: value for name, value in values.items() if value}


def _unless_one(**values: float) -> Record:
    return {name: value for name, value in values.items() if value != 1}


def of_session(session: SavedSession) -> Record:
    working = session.digest and {
        "through_position": session.digested_to,
        "summary": session.digest.summary,
        "entities": session.digest.entities,
        "requests": session.digest.requests,
        **_unless_empty(expires_at=iso(session.digest.expires_at)),
    }
    return {"type": "session", "id": session.id, "written_at": iso(session.written_at)} | _unless_empty(
        goal=session.goal,
        working_memory=working,
        episode_due=session.episode_due,
        summaries_after=session.summaries_after,
    )


def to_session(record: Fields) -> SavedSession:
    digest, digested_to = record.optional("working_memory", _to_digest) or (None, 0)
    session = SavedSession(
        record.take("id", checks.identifier),
        record.take("written_at", fields.time),
        record.optional("goal", checks.text),
        digest,
        digested_to,
        record.optional("episode", fields.memory_id),
        record.default("episode_due", checks.flag, False),
        record.optional("summaries_after", fields.position),
    )
    return record.done(session)


def _to_digest(value: object, what: str) -> tuple[Digest, int]:
    record = Fields(value, what)
    digest = Digest(
        summary=record.take("summary", fields.any_text),
        entities=record.take("entities", list_of(fields.any_text)),
        requests=record.take("requests", list_of(fields.any_text)),
        expires_at=record.optional("expires_at", fields.time),
    )
    return record.done((digest, record.take("through_position", fields.position)))


def of_message(stored: StoredMessage) -> Record:
    message = stored.message
    return {
        "type": "message",
        "position": stored.item,
        "session": stored.session_id,
        "id": message.id,
        "at": iso(stored.at),
        "role": message.role,
        "content": message.content,
        **_unless_empty(**{name: getattr(message, name) for name in _SAID}),
        **_unless_empty(
            expires_at=iso(stored.expires_at),
            cleared=stored.cleared,
            transcript_only=not stored.recallable,
            learned_by=[name for name, bit in _LEARNERS.items() if stored.learned & bit],
        ),
        **_unless_one(weight=stored.weight),
    }


def to_message(record: Fields) -> StoredMessage:
    state: Record = {
        "item": record.take("position", fields.position),
        "session_id": record.take("session", checks.identifier),
        "expires_at": record.optional("expires_at", fields.time),
        "cleared": record.default("cleared", checks.flag, False),
        "recallable": not record.default("transcript_only", checks.flag, False),
        "learned": record.default("learned_by", _to_learned, 0),
        "weight": record.default("weight", fields.number, 1.0),
    }
    identity = {"id": record.take("id", checks.identifier), "at": record.take("at", checks.moment)}
    return StoredMessage(message=checked_message(record.rest() | identity, "message"), **state)


def _to_learned(value: object, what: str) -> int:
    given: list[str] = list_of(one_of(_LEARNERS))(value, what)
    return sum(_LEARNERS[name] for name in set(given))


def of_memory(memory: StoredMemory) -> Record:
    return {
        "type": "memory",
        "position": memory.item,
        "id": memory.id,
        "kind": memory.kind,
        **_unless_empty(key=memory.key),
        "text": memory.text,
        **({} if memory.value is None else {"value": memory.value}),
        "status": memory.status,
        "statements": [
            {"at": iso(each.at), "position": each.order}
            | _unless_empty(
                session=each.session_id,
                message=each.message_id,
                quotes=each.quotes,
                wording=each.wording and each.wording._asdict(),
            )
            for each in memory.statements
        ],
        "changed_at": iso(memory.changed_at),
        "used_at": iso(memory.used_at),
        **_unless_empty(
            version_of=memory.chain if memory.key is None and memory.chain != memory.id else None,
            pinned=memory.pinned,
            valid_to=iso(memory.valid_to),
            ended_at=iso(memory.ended_at),
            expires_at=iso(memory.expires_at),
            derived_from=memory.derived_from,
            metadata=memory.metadata,
            notes={name: iso(note) if name == _TIME_NOTE else note for name, note in memory.notes.items()},
        ),
        **_unless_one(confidence=memory.confidence, weight=memory.weight),
    }


def to_memory(record: Fields) -> StoredMemory:
    id, key = record.take("id", fields.memory_id), record.optional("key", checks.identifier)
    memory = StoredMemory(
        item=record.take("position", fields.position),
        id=id,
        key=key,
        chain=record.default("version_of", fields.memory_id, id) if key is None else memories.chain_of(key),
        kind=record.take("kind", checks.identifier),
        text=record.take("text", fields.any_text),
        value=record.optional("value", checks.json_value),
        status=record.take("status", one_of(get_args(Status))),
        statements=sorted(record.take("statements", list_of(_to_statement)), key=lambda each: each[:2]),
        changed_at=record.take("changed_at", fields.time),
        used_at=record.take("used_at", fields.time),
        pinned=record.default("pinned", checks.flag, False),
        valid_to=record.optional("valid_to", fields.time),
        ended_at=record.optional("ended_at", fields.time),
        expires_at=record.optional("expires_at", fields.time),
        derived_from=record.default("derived_from", list_of(fields.memory_id), []),
        metadata=record.default("metadata", checks.metadata, {}),
        notes=record.default("notes", _to_notes, {}),
        confidence=record.default("confidence", fields.number, 1.0),
        weight=record.default("weight", fields.number, 1.0),
    )
    if not memory.statements or memory.kind == MESSAGE:
        raise InvalidInput("A memory needs at least one statement, and a kind other than 'message'.")
    return record.done(memory)


def _to_notes(value: object, what: str) -> dict[str, Any]:
    notes = checks.metadata(value, what)
    return {name: _NOTES[name](note, f"{what}.{name}") if name in _NOTES else note for name, note in notes.items()}


def _to_statement(value: object, what: str) -> Statement:
    record = Fields(value, what)
    when = record.take("at", fields.time), record.take("position", fields.position)
    session = record.optional("session", checks.identifier)
    message = session and record.optional("message", checks.identifier)
    quotes = tuple(map(tuple, record.default("quotes", list_of(list_of(checks.identifier)), [])))
    wording = record.optional("wording", checks.json_value)
    return record.done(Statement(*when, session, message, quotes, wording and Wording(**wording)))


def of_forgotten(stone: Tombstone) -> Record:
    place = {"session_hash": stone.session, "position": stone.item, "mark": stone.mark} if stone.session else None
    name = "memory" if stone.key.startswith("mem_") else "message_hash"
    return {"type": "forgotten", name: stone.key} | _unless_empty(place=place)


def to_forgotten(record: Fields) -> Tombstone:
    if memory := record.optional("memory", fields.memory_id):
        return record.done(Tombstone(memory))
    key, place = record.take("message_hash", fields.hashed), record.optional("place", Fields)
    if place is None:
        return record.done(Tombstone(key))
    session, item = place.take("session_hash", fields.hashed), place.take("position", fields.position)
    mark = place.take("mark", partial(checks.count, most=0xFFFF))
    return record.done(place.done(Tombstone(key, session, item, mark)))

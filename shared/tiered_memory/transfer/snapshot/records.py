"""The records of an export. Their names and meanings are promised for ever.

Each has `of`, from what is stored, and `stored`, the way back. What is stored was checked once, so `of` checks nothing.
"""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from tiered_memory.archive.heads import MESSAGE
from tiered_memory.inputs.messages import checked_message
from tiered_memory.short_term.summary import Digest
from tiered_memory.storage import memories
from tiered_memory.storage.columns import moment
from tiered_memory.storage.items import StoredItem
from tiered_memory.storage.links import Statement, Wording
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.transfer.snapshot.fields import (
    AnyText,
    Hash,
    Identifier,
    ItemId,
    JsonObject,
    JsonValue,
    Label,
    MemoryId,
    Metadata,
    NarrowMark,
    Position,
    Record,
    Share,
    Text,
    Time,
    WideMark,
    Zone,
)
from tiered_memory.types import Status

Learner = Literal["rules", "llm", "extractors"]
_LEARNERS: dict[Learner, int] = {"rules": 1, "llm": 2, "extractors": 4}
_SAID = ("name", "tool_calls", "tool_call_id", "metadata", "native")


class Header(Record):
    version: int
    exported_at: Time
    user: Identifier
    timezone: Zone | None = None


class WorkingMemory(Record):
    through_position: Position
    summary: AnyText
    entities: list[AnyText]
    requests: list[AnyText]
    expires_at: Time | None = None

    def stored(self) -> Digest:
        return Digest(self.summary, self.entities, self.requests, self.expires_at)


class SessionRecord(Record):
    id: Identifier
    written_at: Time
    title: Text | None = None
    metadata: Metadata = Field(default={})
    goal: Text | None = None
    working_memory: WorkingMemory | None = None
    episode_due: bool = False
    summaries_after: Position | None = None
    episode: MemoryId | None = None
    """From version 1, in which an episode does not name its session."""

    @property
    def digested_to(self) -> int:
        return self.working_memory.through_position if self.working_memory else self.summaries_after or 0


class MessageRecord(Record):
    """The fields of type `Any` are checked together, as `add` checks them."""

    position: Position
    session: Identifier
    id: Identifier
    at: Time
    utc_offset: int = Field(default=0, gt=-86_400, lt=86_400)
    role: Any
    content: Any = None
    name: Any = None
    tool_calls: Any = None
    tool_call_id: Any = None
    metadata: Any = None
    native: Any = None
    expires_at: Time | None = None
    cleared: bool = False
    copy_of: Hash | None = None
    transcript_only: bool = False
    learned_by: list[Learner] = Field(default=[])
    weight: Share = 1.0

    @classmethod
    def of(cls, stored: StoredMessage) -> Self:
        message = stored.message
        return cls.model_construct(
            position=stored.item,
            session=stored.session_id,
            id=message.id,
            at=stored.at,
            utc_offset=stored.utc_offset,
            role=message.role,
            content=message.content,
            **{name: getattr(message, name) or None for name in _SAID},
            expires_at=stored.expires_at,
            cleared=stored.cleared,
            copy_of=stored.copy_of,
            transcript_only=not stored.recallable,
            learned_by=[name for name, bit in _LEARNERS.items() if stored.learned & bit],
            weight=stored.weight,
        )

    def written(self) -> dict[str, Any]:
        return super().written() | {"content": self.content}

    def stored(self) -> StoredMessage:
        said = {name: getattr(self, name) for name in ("id", "role", "content", *_SAID)}
        return StoredMessage(
            item=self.position,
            session_id=self.session,
            message=checked_message(said | {"at": moment(self.at)}, "message"),
            expires_at=self.expires_at,
            cleared=self.cleared,
            copy_of=self.copy_of,
            utc_offset=self.utc_offset,
            recallable=not self.transcript_only,
            learned=sum(_LEARNERS[name] for name in set(self.learned_by)),
            weight=self.weight,
        )


class Quote(Record):
    session: Identifier
    message: Identifier


class WordingRecord(Record):
    text: AnyText
    value: JsonValue = None
    metadata: Metadata = Field(default={})


class StatementRecord(Record):
    at: Time
    position: Position
    session: Identifier | None = None
    message: Identifier | None = None
    quotes: list[Quote] = Field(default=[])
    wording: WordingRecord | None = None

    @model_validator(mode="after")
    def _a_message_is_in_a_session(self) -> Self:
        if self.message is not None and self.session is None:
            raise ValueError("it names a message, but no session")
        return self

    @classmethod
    def of(cls, statement: Statement) -> Self:
        return cls.model_construct(
            at=statement.at,
            position=statement.order,
            session=statement.session_id,
            message=statement.message_id,
            quotes=[Quote.model_construct(session=session, message=message) for session, message in statement.quotes],
            wording=statement.wording and WordingRecord.model_construct(**statement.wording._asdict()),
        )

    def stored(self) -> Statement:
        quotes = tuple((quote.session, quote.message) for quote in self.quotes)
        wording = Wording(**dict(self.wording)) if self.wording else None
        return Statement(self.at, self.position, self.session, self.message, quotes, wording)


class Notes(Record):
    """The notes that code reads as more than a flag."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Identifier, JsonValue]

    raised_at: Time | None = None
    speaker: Hash | None = None
    document: Hash | None = None
    lasting: Identifier | None = None

    def stored(self) -> dict[str, Any]:
        return {name: note for name, note in self if note is not None}


class MemoryRecord(Record):
    position: Position
    id: MemoryId
    kind: Identifier
    key: Identifier | None = None
    text: AnyText
    value: JsonValue = None
    status: Status
    statements: list[StatementRecord] = Field(min_length=1)
    changed_at: Time
    used_at: Time
    version_of: MemoryId | None = None
    pinned: bool = False
    valid_to: Time | None = None
    ended_at: Time | None = None
    expires_at: Time | None = None
    derived_from: list[MemoryId] = Field(default=[])
    metadata: Metadata = Field(default={})
    notes: Notes | None = None
    confidence: Share = 1.0
    weight: Share = 1.0

    @field_validator("kind")
    @classmethod
    def _is_no_message(cls, kind: str) -> str:
        if kind == MESSAGE:
            raise ValueError("the kind 'message' is for messages")
        return kind

    @classmethod
    def of(cls, memory: StoredMemory) -> Self:
        is_later_version = memory.key is None and memory.chain != memory.id
        return cls.model_construct(
            **{name: getattr(memory, name) for name in _SAME_IN_A_MEMORY},
            position=memory.item,
            statements=[StatementRecord.of(each) for each in memory.statements],
            version_of=memory.chain if is_later_version else None,
            notes=Notes.model_construct(**memory.notes) if memory.notes else None,
        )

    def stored(self) -> StoredMemory:
        by_time = {(each.at, each.position): each.stored() for each in self.statements}
        return StoredMemory(
            **{name: getattr(self, name) for name in _SAME_IN_A_MEMORY},
            item=self.position,
            statements=[by_time[time] for time in sorted(by_time)],
            chain=(self.version_of or self.id) if self.key is None else memories.chain_of(self.key),
            notes=self.notes.stored() if self.notes else {},
        )


_SAME_IN_A_MEMORY = MemoryRecord.model_fields.keys() - {"position", "statements", "version_of", "notes"}


class ItemRecord(Record):
    namespace: list[Label] = Field(min_length=1)
    key: AnyText
    value: JsonObject
    texts: list[AnyText] | None = None
    created_at: Time
    updated_at: Time
    expires_at: Time | None = None
    ttl_microseconds: int | None = Field(default=None, ge=0, le=2**60)

    @classmethod
    def of(cls, item: StoredItem) -> Self:
        same = {name: getattr(item, name) for name in _SAME_IN_AN_ITEM}
        return cls.model_construct(**same, namespace=list(item.namespace), ttl_microseconds=item.ttl)

    def stored(self) -> StoredItem:
        """It gets its owner and number when it is written."""
        same = {name: getattr(self, name) for name in _SAME_IN_AN_ITEM}
        return StoredItem(**same, owner="", item=0, namespace=tuple(self.namespace), ttl=self.ttl_microseconds)


_SAME_IN_AN_ITEM = ItemRecord.model_fields.keys() - {"namespace", "ttl_microseconds"}


class Place(Record):
    session_hash: Hash
    position: Position
    mark: NarrowMark | None = None
    wide_mark: WideMark | None = None
    cleared: bool = False


class ForgottenRecord(Record):
    memory: MemoryId | None = None
    item: ItemId | None = None
    message_hash: Hash | None = None
    place: Place | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        named = [name for name in (self.memory, self.item, self.message_hash) if name]
        if len(named) != 1 or (self.place and not self.message_hash):
            raise ValueError("it must name one memory, one item, or one message and perhaps its place")
        return self

    @classmethod
    def of(cls, stone: Tombstone) -> Self:
        if stone.key.startswith("mem_"):
            return cls.model_construct(memory=stone.key)
        if stone.key.startswith("item_"):
            return cls.model_construct(item=stone.key)
        if stone.session is None:
            return cls.model_construct(message_hash=stone.key)
        place = Place.model_construct(
            session_hash=stone.session,
            position=stone.item,
            mark=stone.mark,
            wide_mark=None if stone.wide_mark is None else f"{stone.wide_mark:014x}",
            cleared=stone.cleared,
        )
        return cls.model_construct(message_hash=stone.key, place=place)

    def stored(self) -> Tombstone:
        key = str(self.memory or self.item or self.message_hash)
        place = self.place
        if place is None:
            return Tombstone(key)
        wide_mark = None if place.wide_mark is None else int(place.wide_mark, 16)
        return Tombstone(key, place.session_hash, place.position, place.mark, wide_mark, place.cleared)


TYPES: dict[str, type[Record]] = {
    "session": SessionRecord,
    "message": MessageRecord,
    "memory": MemoryRecord,
    "item": ItemRecord,
    "forgotten": ForgottenRecord,
}

"""The memories table."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from sqlalchemy import Select, Text, bindparam, delete, func, or_, select, true, type_coerce, update

from tiered_memory.storage.columns import key_hash, moment, to_json
from tiered_memory.storage.sql import Row, Sql, among, mine
from tiered_memory.storage.tables import memories
from tiered_memory.storage.write import Write
from tiered_memory.types import Memory, Source, Status

INFERENCE = "inference"
ENDING = "ending"
"""A note on a value of no duration, such as "No longer vegan", which ends the value before it."""
CONSOLIDATION = "consolidation"
"""A note on a summary of faded memories."""


class Statement(NamedTuple):
    """One time that a memory was stated: in a message, or by a call of `remember`."""

    at: int
    order: int
    """Breaks a tie in `at`: the later write wins."""
    session_id: str | None = None
    message_id: str | None = None

    @property
    def source(self) -> Source | None:
        return None if self.session_id is None or self.message_id is None else (self.session_id, self.message_id)


def sources_in(statements: Iterable[Iterable[Any]]) -> tuple[Source, ...]:
    return tuple(dict.fromkeys(source for each in statements if (source := Statement(*each).source)))


@dataclass(kw_only=True)
class StoredMemory:
    text: str
    kind: str = "fact"
    key: str | None = None
    value: Any = None
    statements: list[Statement] = field(default_factory=list)
    """Oldest first, and never empty once stored."""
    item: int = 0
    id: str = ""
    chain: str = ""
    status: Status = "active"
    pinned: bool = False
    valid_to: int | None = None
    ended_at: int | None = None
    """When it stopped being true with no successor."""
    expires_at: int | None = None
    changed_at: int = 0
    used_at: int = 0
    confidence: float = 1.0
    weight: float = 1.0
    derived_from: list[str] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    """The library's own bookkeeping."""
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def valid_from(self) -> int:
        return self.statements[0].at

    @property
    def sources(self) -> tuple[Source, ...]:
        return sources_in(self.statements)

    @property
    def is_ending(self) -> bool:
        return ENDING in self.notes

    @property
    def is_standing(self) -> bool:
        """It belongs in the profile, and never fades."""
        return self.key is not None or self.pinned or self.kind == "instruction"

    @property
    def fingerprint(self) -> str:
        """Equal for memories that say the same. The same words on another day are another event."""
        day = moment(self.valid_from).date().isoformat() if self.kind == "event" else ""
        return key_hash(self.kind, " ".join(self.text.casefold().split()), to_json([self.value, self.metadata]), day)

    def detached(self) -> Memory:
        """For a memory that is kept: a caller may change its dicts without changing ours."""
        if self.metadata or isinstance(self.value, list | dict):
            return deepcopy(self.public())
        return replace(self.public(), metadata={})

    def public(self) -> Memory:
        return Memory(
            id=self.id,
            text=self.text,
            kind=self.kind,
            key=self.key,
            value=self.value,
            status=self.status,
            valid_from=moment(self.valid_from),
            valid_to=None if self.valid_to is None else moment(self.valid_to),
            expires_at=None if self.expires_at is None else moment(self.expires_at),
            confidence=self.confidence,
            pinned=self.pinned,
            sources=self.sources,
            derived_from=tuple(self.derived_from),
            metadata=self.metadata,
        )


_c = memories.c
_FIELDS = [each.name for each in fields(StoredMemory)]
_STORED = select(*(_c[name] for name in _FIELDS)).where(mine(memories))
_BY_ID = _STORED.where(among(_c.id))
_BY_CHAIN = _STORED.where(among(_c.chain)).order_by(_c.item)
_CHAIN_END = _STORED.where(
    _c.chain == bindparam("of_chain"), or_(_c.status == "active", _c.status == "pending")
).order_by(_c.item)
_BY_FINGERPRINT = _STORED.where(_c.fingerprint == bindparam("of_fingerprint")).order_by(_c.item)
_STANDING = _STORED.where(_c.standing == true(), or_(_c.valid_to.is_(None), _c.valid_to > bindparam("time")))
_SAVE = update(memories).where(mine(memories), _c.item == bindparam("of_item"))
_DELETE = delete(memories).where(mine(memories), among(_c.item))


def chain_of(key: str) -> str:
    return key_hash(key)


def _from_row(row: Row) -> StoredMemory:
    values = dict(zip(_FIELDS, row, strict=True))
    values["statements"] = [Statement(*each) for each in values["statements"]]
    return StoredMemory(**values)


def _as_row(memory: StoredMemory) -> dict[str, Any]:
    indexed = {"valid_from": memory.valid_from, "fingerprint": memory.fingerprint, "standing": memory.is_standing}
    return vars(memory) | indexed


def _stored(sql: Sql, query: Select[Any], **values: Any) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows(query, **values)]


def _note_change(write: Write, memory: StoredMemory) -> None:
    write.state.memory_revision = write.revision
    if memory.expires_at is not None:
        write.state.memory_expiry = min(memory.expires_at, write.state.memory_expiry or memory.expires_at)


def insert(write: Write, memory: StoredMemory) -> None:
    _note_change(write, memory)
    write.insert(memories, [_as_row(memory)])


def save(write: Write, memory: StoredMemory) -> None:
    _note_change(write, memory)
    write.run(_SAVE, of_item=memory.item, **_as_row(memory))


def remove(write: Write, items: Iterable[int]) -> None:
    write.state.memory_revision = write.revision
    write.run_among(_DELETE, items)


def note_use(write: Write, ids: Iterable[str], at: int) -> None:
    write.run_among(update(memories).where(mine(memories), among(_c.id), _c.used_at < at).values(used_at=at), ids)


def by_ids(sql: Sql, ids: Iterable[str]) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows_among(_BY_ID, ids)]


def unchanged(sql: Sql, seen: Sequence[StoredMemory]) -> list[StoredMemory]:
    """Those that are still as they were read."""
    current = {memory.id: memory for memory in by_ids(sql, [memory.id for memory in seen])}
    return [memory for memory in seen if current.get(memory.id) == memory]


def of_chains(sql: Sql, chains: Iterable[str]) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows_among(_BY_CHAIN, chains)]


def end_of_chain(sql: Sql, chain: str) -> list[StoredMemory]:
    """Its active value and its pending changes."""
    return _stored(sql, _CHAIN_END, of_chain=chain)


def alike(sql: Sql, fingerprint: str) -> list[StoredMemory]:
    return _stored(sql, _BY_FINGERPRINT, of_fingerprint=fingerprint)


def standing(sql: Sql, *, not_ended_by: int) -> list[StoredMemory]:
    """Keyed memories, instructions and pinned ones, of any status."""
    return _stored(sql, _STANDING, time=not_ended_by)


def page(
    sql: Sql, *, kind: str | None = None, status: str | None = None, after: int = 0, limit: int | None = None
) -> list[StoredMemory]:
    query = _STORED.where(_c.item > after).order_by(_c.item).limit(limit)
    if kind is not None:
        query = query.where(_c.kind == kind)
    if status is not None:
        query = query.where(_c.status == status)
    return _stored(sql, query)


def stated_in(sql: Sql, session_id: str) -> list[StoredMemory]:
    """At least the memories with a source in that session; the caller checks `sources`."""
    return _stored(sql, _STORED.where(type_coerce(_c.statements, Text).contains(to_json(session_id), autoescape=True)))


def open_matters(sql: Sql) -> list[StoredMemory]:
    """Pending changes, and active tasks and events."""
    is_open = (_c.status == "active") & or_(_c.kind == "task", _c.kind == "event")
    return _stored(sql, _STORED.where(or_(_c.status == "pending", is_open)).order_by(_c.item))


def first_note(sql: Sql, name: str) -> Any:
    """That note of the oldest memory that has it, or None."""
    has_it = type_coerce(_c.notes, Text).contains(to_json(name), autoescape=True)
    row = sql.row(select(_c.notes).where(mine(memories), has_it).order_by(_c.item).limit(1))
    return row and row.notes.get(name)


def derived(sql: Sql) -> list[StoredMemory]:
    return _stored(sql, _STORED.where(type_coerce(_c.derived_from, Text) != "[]"))


def derived_from(sql: Sql, id: str) -> list[StoredMemory]:
    return _stored(sql, _STORED.where(type_coerce(_c.derived_from, Text).contains(to_json(id), autoescape=True)))


def expired(sql: Sql, now: int) -> list[StoredMemory]:
    return _stored(sql, _STORED.where(_c.expires_at <= now))


def next_expiry(sql: Sql) -> int | None:
    soonest: int | None = sql.rows(select(func.min(_c.expires_at)).where(mine(memories)))[0][0]
    return soonest

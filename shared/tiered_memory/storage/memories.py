"""The memories table.

An *abridged* memory has only its first and last statements, so that saying a thing again costs the same every time.
"""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from sqlalchemy import BigInteger, Select, Text, bindparam, delete, func, or_, select, true, type_coerce, update

from tiered_memory.storage import links, messages
from tiered_memory.storage.columns import key_hash, moment, to_json
from tiered_memory.storage.links import Statement, Wording
from tiered_memory.storage.sql import Row, Sql, among, mine
from tiered_memory.storage.tables import memories
from tiered_memory.storage.write import Write
from tiered_memory.types import Memory, Source, Status

INFERENCE = "inference"
NOTE = "note"
"""The kind of a user's own lasting words. It is not one of the `notes` below, which are bookkeeping."""
LASTING = "lasting"
"""A note on a memory with no key: what the notes filter took it for, such as "order" or "limit"."""
ENDING = "ending"
"""A note on a value of no duration, such as "No longer vegan", which ends the value before it."""
CONSOLIDATION = "consolidation"
"""A note on a summary of faded memories."""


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
        """The messages that it was stated in, and those that it quotes."""
        return links.sources_of(self.statements)

    @property
    def said_in(self) -> tuple[Source, ...]:
        return tuple(dict.fromkeys(filter(None, [each.source for each in self.statements])))

    @property
    def wording(self) -> Wording:
        return Wording(self.text, self.value, self.metadata)

    @property
    def summed_up(self) -> str | None:
        """The id of the conversation, if this is its episode."""
        first = self.statements[0]
        return first.session_id if first.message_id is None else None

    @property
    def is_ending(self) -> bool:
        return ENDING in self.notes

    @property
    def is_standing(self) -> bool:
        """It is in the profile by more than the filter's word."""
        return self.key is not None or self.pinned or self.kind == "instruction"

    @property
    def in_profile(self) -> bool:
        return self.is_standing or LASTING in self.notes

    @property
    def lasting(self) -> str | None:
        return self.notes.get(LASTING)

    @property
    def is_note(self) -> bool:
        """A caller's own memories may have the kind too, and are no notes."""
        return self.kind == NOTE and LASTING in self.notes

    @property
    def fingerprint(self) -> str:
        """Equal for memories that say the same. The same words on another day are another event."""
        day = moment(self.valid_from).date().isoformat() if self.kind == "event" else ""
        return key_hash(self.kind, " ".join(self.text.casefold().split()), to_json([self.value, self.metadata]), day)

    def detached(self) -> Memory:
        """For a memory that is kept: a caller may change its dicts without changing ours."""
        if self.metadata or isinstance(self.value, list | dict):
            return deepcopy(self.public())
        return self._public(metadata={})

    def public(self) -> Memory:
        return self._public(self.metadata)

    def _public(self, metadata: dict[str, Any]) -> Memory:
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
            metadata=metadata,
        )


_c = memories.c
_ALL = 2**62
_LINKED = ("statements", "derived_from")
_COLUMNS = [each.name for each in fields(StoredMemory) if each.name not in _LINKED]
_STORED = select(*(_c[name] for name in _COLUMNS), links.STATEMENTS, links.BASES).where(mine(memories))
_ABRIDGED = select(*(_c[name] for name in _COLUMNS), links.FIRST_AND_LAST, links.BASES).where(mine(memories))
_BY_ID = _STORED.where(among(_c.id))
_BY_ITEM = _STORED.where(among(_c.item)).order_by(_c.item)
_BY_CHAIN = _STORED.where(among(_c.chain)).order_by(_c.item)
_ABRIDGED_BY_ID = _ABRIDGED.where(among(_c.id))
_ABRIDGED_BY_ITEM = _ABRIDGED.where(among(_c.item))
_CHAIN = _ABRIDGED.where(_c.chain == bindparam("of_chain")).order_by(_c.item)
_CHAIN_END = _CHAIN.where(or_(_c.status == "active", _c.status == "pending"))
_BY_FINGERPRINT = _ABRIDGED.where(_c.fingerprint == bindparam("of_fingerprint")).order_by(_c.item)
_STANDING = _STORED.where(_c.standing == true(), or_(_c.valid_to.is_(None), _c.valid_to > bindparam("time")))
_SAVE = update(memories).where(mine(memories), _c.item == bindparam("of_item"))
_NOTE_USE = update(memories).where(mine(memories), among(_c.id), _c.used_at < bindparam("at"))
_DELETE = delete(memories).where(mine(memories), among(_c.item))


def chain_of(key: str) -> str:
    return key_hash(key)


def _from_row(row: Row) -> StoredMemory:
    *values, statements, bases = row
    return StoredMemory(
        **dict(zip(_COLUMNS, values, strict=True)),
        statements=links.statements_in(statements),
        derived_from=links.bases_in(bases),
    )


def _as_row(memory: StoredMemory) -> dict[str, Any]:
    indexed = {"valid_from": memory.valid_from, "fingerprint": memory.fingerprint, "standing": memory.in_profile}
    return {name: getattr(memory, name) for name in _COLUMNS} | indexed


def _stored(sql: Sql, query: Select[Any], **values: Any) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows(query, **values)]


def by_items(sql: Sql, items: Iterable[int]) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows_among(_BY_ITEM, sorted(items))]


def _note_change(write: Write, memory: StoredMemory) -> None:
    write.state.note_memory_change(memory.item, write.revision)
    if memory.expires_at is not None:
        write.state.memory_expiry = min(memory.expires_at, write.state.memory_expiry or memory.expires_at)


def insert(write: Write, memory: StoredMemory) -> None:
    _note_change(write, memory)
    write.insert(memories, [_as_row(memory)])
    links.add(write, memory.item, memory.statements, memory.derived_from)


def save(write: Write, memory: StoredMemory) -> None:
    """All but its links."""
    _note_change(write, memory)
    write.run(_SAVE, of_item=memory.item, **_as_row(memory))


def remove(write: Write, items: Sequence[int]) -> None:
    write.state.memory_revision = write.revision
    write.state.memory_log = []
    links.remove(write, items)
    write.run_among(_DELETE, items)


def note_use(write: Write, ids: Iterable[str], at: int) -> None:
    write.run_among(_NOTE_USE, ids, at=at, used_at=at)


def by_ids(sql: Sql, ids: Iterable[str]) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows_among(_BY_ID, ids)]


def unchanged(sql: Sql, seen: Sequence[StoredMemory]) -> list[StoredMemory]:
    """Those that are still as they were read."""
    current = {memory.id: memory for memory in by_ids(sql, [memory.id for memory in seen])}
    return [memory for memory in seen if current.get(memory.id) == memory]


def of_chains(sql: Sql, chains: Iterable[str]) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows_among(_BY_CHAIN, chains)]


def abridged(sql: Sql, ids: Iterable[str]) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows_among(_ABRIDGED_BY_ID, ids)]


def abridged_items(sql: Sql, items: Iterable[int]) -> list[StoredMemory]:
    return [_from_row(row) for row in sql.rows_among(_ABRIDGED_BY_ITEM, items)]


def abridged_chain(sql: Sql, chain: str) -> list[StoredMemory]:
    return _stored(sql, _CHAIN, of_chain=chain)


def end_of_chain(sql: Sql, chain: str) -> list[StoredMemory]:
    """Its active value and its pending changes, abridged."""
    return _stored(sql, _CHAIN_END, of_chain=chain)


def alike(sql: Sql, fingerprint: str) -> list[StoredMemory]:
    """Abridged."""
    return _stored(sql, _BY_FINGERPRINT, of_fingerprint=fingerprint)


def standing(sql: Sql, *, not_ended_by: int) -> list[StoredMemory]:
    """Keyed, pinned and lasting memories, and instructions, of any status."""
    return _stored(sql, _STANDING, time=not_ended_by)


def page(
    sql: Sql, *, kind: str | None = None, status: str | None = None, after: int = 0, limit: int | None = None
) -> list[StoredMemory]:
    wanted = {name: value for name, value in (("kind", kind), ("status", status)) if value is not None}
    return _stored(sql, _page(*wanted), **wanted, after=after, most=_ALL if limit is None else limit)


@cache
def _page(*columns: str) -> Select[Any]:
    equal = (_c[name] == bindparam(name) for name in columns)
    return (
        _STORED.where(_c.item > bindparam("after"), *equal).order_by(_c.item).limit(bindparam("most", type_=BigInteger))
    )


def resting_on(sql: Sql, sources: Iterable[Source]) -> list[StoredMemory]:
    """The memories that were stated in these messages, or quote them."""
    return by_items(sql, links.resting_on(sql, (messages.key_of(*source) for source in sources)))


def episodes_of(sql: Sql, sessions: Iterable[str]) -> list[StoredMemory]:
    """Takes the sessions' keys."""
    return by_items(sql, links.resting_on(sql, sessions))


def open_matters(sql: Sql) -> list[StoredMemory]:
    """Pending changes, and active tasks and events."""
    is_open = (_c.status == "active") & or_(_c.kind == "task", _c.kind == "event")
    return _stored(sql, _STORED.where(or_(_c.status == "pending", is_open)).order_by(_c.item))


def first_note(sql: Sql, name: str) -> str | None:
    """That note of the oldest memory that has it, or None."""
    has_it = type_coerce(_c.notes, Text).contains(to_json(name), autoescape=True)
    row = sql.row(select(_c.notes).where(mine(memories), has_it).order_by(_c.item).limit(1))
    return row.notes.get(name) if row else None


def derived_from(sql: Sql, ids: Iterable[str]) -> list[StoredMemory]:
    return by_items(sql, links.derived_from(sql, ids))


def expired(sql: Sql, now: int) -> list[StoredMemory]:
    return _stored(sql, _STORED.where(_c.expires_at <= now))


def next_expiry(sql: Sql) -> int | None:
    soonest: int | None = sql.rows(select(func.min(_c.expires_at)).where(mine(memories)))[0][0]
    return soonest

"""`export`: one moment of one user, streamed to a file."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tiered_memory.long_term import expiry
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import items, memories, messages, sessions, tombstones, users
from tiered_memory.storage.columns import has_expired
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sessions import StoredSession
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.transfer.report import TransferReport
from tiered_memory.transfer.snapshot import envelope
from tiered_memory.transfer.snapshot.fields import Record, iso
from tiered_memory.transfer.snapshot.records import (
    TYPES,
    ForgottenRecord,
    ItemRecord,
    MemoryRecord,
    MessageRecord,
    SessionRecord,
    WorkingMemory,
)
from tiered_memory.transfer.source import checked_path

T = TypeVar("T")
_PAGE = 200
_TYPE_NAMES = {model: name for name, model in TYPES.items()}
_BEFORE_ANY_EXPIRY = -(2**62)


def export(scope: Scope, path: object) -> TransferReport:
    target, now, counts = checked_path(path), scope.store.now(), Counter[str]()

    def counted(record: Record) -> dict[str, Any]:
        name = _TYPE_NAMES[type(record)]
        counts[name] += 1
        return {"type": name} | record.written()

    with scope.store.database.snapshot() as connection:
        sql = Sql(scope.store.database, scope.owner, connection)
        user = users.read(sql)
        zone = scope.timezone or (user.timezone if user else None)
        header = {"exported_at": iso(now), "user": scope.identity.user_id, "timezone": zone}
        envelope.write(target, header, map(counted, _records(sql, now, expiry.due(sql, user, now))))
    return TransferReport(format="export", messages=counts["message"], memories=counts["memory"], items=counts["item"])


def _records(sql: Sql, now: int, sweep: expiry.Sweep) -> Iterator[Record]:
    yield from _paged(lambda after: _sessions(sql, after, now), lambda each: each.id, None)
    said = _paged(
        lambda after: messages.oldest(sql, start=after + 1, now=_BEFORE_ANY_EXPIRY, limit=_PAGE),
        lambda each: each.item,
        0,
    )
    known = _paged(lambda after: memories.page(sql, after=after, limit=_PAGE), lambda each: each.item, 0)
    both: list[Iterator[StoredMessage | StoredMemory]] = [said, (kept for each in known for kept in sweep.over([each]))]
    for stored in heapq.merge(*both, key=lambda each: each.item):
        yield _message(stored, now) if isinstance(stored, StoredMessage) else MemoryRecord.of(stored)
    held = _paged(lambda after: items.page(sql, now=now, after=after, limit=_PAGE), lambda each: each.item, 0)
    yield from map(ItemRecord.of, held)
    stones = _paged(lambda after: tombstones.page(sql, after=after, limit=_PAGE), lambda each: each.key, "")
    yield from map(ForgottenRecord.of, stones)
    yield from (ForgottenRecord.of(Tombstone(id)) for id in sorted(sweep.gone))


def _paged(page: Callable[[Any], Sequence[T]], cursor: Callable[[T], Any], after: Any) -> Iterator[T]:
    while found := page(after):
        yield from found
        after = cursor(found[-1])


def _sessions(sql: Sql, after: str | None, now: int) -> list[SessionRecord]:
    keys = [sessions.key_of(row.session_id) for row in sessions.page(sql, limit=_PAGE, after=after)]
    rows = {row.session: row for row in sessions.read_many(sql, keys)}
    return [_session(rows[key], now) for key in keys]


def _session(row: StoredSession, now: int) -> SessionRecord:
    working = None
    if row.digest and not has_expired(row.digest.get("expires_at"), now):
        working = WorkingMemory.model_construct(through_position=row.digested_to, **row.digest)
    return SessionRecord.model_construct(
        id=row.session_id,
        written_at=row.written_at,
        title=row.title,
        metadata=row.metadata or {},
        goal=row.goal,
        working_memory=working,
        episode_due=row.episode_due,
        summaries_after=row.summaries_after,
    )


def _message(stored: StoredMessage, now: int) -> Record:
    """One that has expired, but is not swept away yet, leaves only what the sweep would leave."""
    if not has_expired(stored.expires_at, now):
        return MessageRecord.of(stored)
    session = sessions.key_of(stored.session_id)
    fingerprint = messages.fingerprint(stored.message)
    return ForgottenRecord.of(
        Tombstone(stored.key, session, stored.item, wide_mark=fingerprint, cleared=stored.cleared)
    )

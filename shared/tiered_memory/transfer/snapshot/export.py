"""`export`: one moment of one user, streamed to a file."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tiered_memory.long_term import profile
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term.summary import Digest
from tiered_memory.storage import memories, messages, sessions, tombstones, users
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sql import Sql
from tiered_memory.transfer.report import TransferReport
from tiered_memory.transfer.snapshot import envelope, records
from tiered_memory.transfer.snapshot.records import Record, SavedSession
from tiered_memory.transfer.source import checked_path

T = TypeVar("T")
_PAGE = 200
_BEFORE_ANY_EXPIRY = -(2**62)


def export(scope: Scope, path: object) -> TransferReport:
    target, now, counts = checked_path(path), scope.store.now(), Counter[str]()
    profile.settled(scope, users.read(scope.sql))

    def counted(record: Record) -> Record:
        counts[record["type"]] += 1
        return record

    with scope.store.database.snapshot() as connection:
        sql = Sql(scope.store.database, scope.owner, connection)
        user = users.read(sql)
        zone = scope.timezone or (user.timezone if user else None)
        header = {"exported_at": records.iso(now), "user": scope.identity.user_id, "timezone": zone}
        envelope.write(target, header, map(counted, _records(sql, now)))
    return TransferReport(format="export", messages=counts["message"], memories=counts["memory"])


def _records(sql: Sql, now: int) -> Iterator[Record]:
    yield from map(records.of_session, _paged(lambda after: _sessions(sql, after, now), lambda each: each.id, None))
    said = _paged(
        lambda after: messages.oldest(sql, start=after + 1, now=_BEFORE_ANY_EXPIRY, limit=_PAGE),
        lambda each: each.item,
        0,
    )
    known = _paged(lambda after: memories.page(sql, after=after, limit=_PAGE), lambda each: each.item, 0)
    both: list[Iterator[StoredMessage | StoredMemory]] = [said, known]
    for stored in heapq.merge(*both, key=lambda each: each.item):
        yield _message(stored, now) if isinstance(stored, StoredMessage) else records.of_memory(stored)
    stones = _paged(lambda after: tombstones.page(sql, after=after, limit=_PAGE), lambda each: each.key, "")
    yield from map(records.of_forgotten, stones)


def _paged(page: Callable[[Any], Sequence[T]], cursor: Callable[[T], Any], after: Any) -> Iterator[T]:
    while found := page(after):
        yield from found
        after = cursor(found[-1])


def _sessions(sql: Sql, after: str | None, now: int) -> list[SavedSession]:
    keys = [sessions.key_of(row.session_id) for row in sessions.page(sql, limit=_PAGE, after=after)]
    rows, saved = {row.session: row for row in sessions.read_many(sql, keys)}, []
    for row in (rows[key] for key in keys):
        digest = Digest(**row.digest) if row.digest else None
        if digest and _has_expired(digest.expires_at, now):
            digest = None
        saved.append(
            SavedSession(
                row.session_id,
                row.written_at,
                row.goal,
                digest,
                row.digested_to,
                None,
                row.episode_due,
                row.summaries_after,
            )
        )
    return saved


def _message(stored: StoredMessage, now: int) -> Record:
    """One that has expired, but is not swept away yet, leaves only what the sweep would leave."""
    if not _has_expired(stored.expires_at, now):
        return records.of_message(stored)
    session, fingerprint = sessions.key_of(stored.session_id), messages.fingerprint(stored.message)
    return records.of_forgotten(
        tombstones.of_message(
            stored.key, session=session, item=stored.item, fingerprint=fingerprint, cleared=stored.cleared
        )
    )


def _has_expired(expires_at: int | None, now: int) -> bool:
    return expires_at is not None and expires_at <= now

"""The audit trail."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from tiered_memory.storage.columns import moment
from tiered_memory.storage.sql import Sql, mine
from tiered_memory.storage.tables import audit
from tiered_memory.types import AuditEntry

MOST_ITEMS = 100


def record(sql: Sql, changes: Mapping[str, Sequence[str]], *, first_id: int, at: int, via: str, token: int) -> None:
    sql.insert(
        audit,
        (
            {"id": first_id + n, "at": at, "action": action, "via": via, "items": items[:MOST_ITEMS], "token": token}
            for n, (action, items) in enumerate(changes.items())
        ),
    )


def was_committed(sql: Sql, entry_id: int, token: int) -> bool:
    return bool(sql.row(select(audit.c.id).where(mine(audit), audit.c.id == entry_id, audit.c.token == token)))


def entries(sql: Sql, *, limit: int | None, before: int | None) -> list[AuditEntry]:
    query = select(audit).where(mine(audit)).order_by(audit.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(audit.c.id < before)
    return [
        AuditEntry(id=row.id, at=moment(row.at), action=row.action, via=row.via, items=tuple(row.items))
        for row in sql.rows(query)
    ]

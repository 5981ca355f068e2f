"""The audit trail."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Text, select, type_coerce

from tiered_memory.storage.columns import moment, to_json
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


def entries(
    sql: Sql, *, limit: int | None, before: int | None, action: str | None, via: str | None, item: str | None
) -> list[AuditEntry]:
    if action is not None and not action.isprintable():
        return []
    query = select(audit).where(mine(audit)).order_by(audit.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(audit.c.id < before)
    if action is not None:
        query = query.where(audit.c.action == action)
    if via is not None:
        query = query.where(audit.c.via == via)
    if item is not None:
        query = query.where(type_coerce(audit.c["items"], Text).contains(to_json(item), autoescape=True))
    return [
        AuditEntry(id=row.id, at=moment(row.at), action=row.action, via=row.via, items=tuple(row.items))
        for row in sql.rows(query)
    ]

"""Counting a conversation's questions, which gives each turn a number that every process agrees on."""

from sqlalchemy import bindparam, func, select

from tiered_memory.storage.sql import Sql, mine
from tiered_memory.storage.tables import messages

_c = messages.c
_COUNT = select(func.count().label("questions")).where(
    mine(messages),
    _c.session == bindparam("of_session"),
    _c.cleared == False,  # noqa: E712
    _c.item <= bindparam("last"),
    _c.role == bindparam("of_role"),
)


def count(sql: Sql, session: str, *, up_to: int) -> int:
    row = sql.row(_COUNT, of_session=session, last=up_to, of_role="user")
    return int(row.questions) if row else 0

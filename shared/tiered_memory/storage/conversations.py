"""A user's conversations as a list, with what a sidebar shows of each."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, ScalarSelect, Select, bindparam, false, func, select, tuple_, update

from tiered_memory.storage.sql import Sql, mine, unexpired
from tiered_memory.storage.tables import messages, sessions

_ALL = 2**62


class Listed(NamedTuple):
    session_id: str
    title: str | None
    metadata: dict[str, Any] | None
    first_question: dict[str, Any] | None
    """That message's body. The default title is read from it each time, so that it is forgotten with it."""
    started_at: int
    updated_at: int
    messages: int


def _transcript(session: ColumnElement[str], column: ColumnElement[Any]) -> Select[Any]:
    shown = messages.c.cleared == false(), unexpired(messages)
    return select(column).where(mine(messages), messages.c.session == session, *shown)


def _first(query: Select[Any]) -> ScalarSelect[Any]:
    return query.order_by(messages.c.item).limit(1).scalar_subquery()


def _last(query: Select[Any]) -> ScalarSelect[Any]:
    return query.order_by(messages.c.item.desc()).limit(1).scalar_subquery()


def _tells_nothing_forgotten() -> ColumnElement[bool]:
    """Neither the message nor its original is one that `messages.withdraw` took out of recall."""
    original = messages.alias("original")
    withdrawn = select(original.c.item).where(
        original.c.owner == bindparam("me"),
        original.c.key == func.coalesce(messages.c.copy_of, messages.c.key),
        original.c.recallable == false(),
        original.c.learned != 0,
    )
    return ~withdrawn.exists()


def _page(*conditions: ColumnElement[bool], continued: bool) -> Select[Any]:
    """Only the page's own conversations are counted and read."""
    own = sessions.c
    updated_at = func.coalesce(_last(_transcript(own.session, messages.c.at)), own.written_at).label("updated_at")
    last_item = func.coalesce(_last(_transcript(own.session, messages.c.item)), 0).label("last_item")
    dated = select(own.session, own.session_id, own.title, own.metadata, updated_at, last_item).where(mine(sessions))
    listed = dated.where(*conditions).subquery("listed")
    order = (listed.c.updated_at, listed.c.last_item, listed.c.session)
    chosen = select(listed).order_by(*(each.desc() for each in order)).limit(bindparam("most"))
    if continued:
        before = dated.with_only_columns(updated_at, last_item, own.session).where(own.session == bindparam("after"))
        chosen = chosen.where(tuple_(*order) < before.scalar_subquery())
    page = chosen.subquery("page").c
    questions = _transcript(page.session, messages.c.body).where(messages.c.role == "user", _tells_nothing_forgotten())
    return select(
        page.session_id,
        page.title,
        page.metadata,
        _first(questions),
        func.coalesce(_first(_transcript(page.session, messages.c.at)), page.updated_at),
        page.updated_at,
        _transcript(page.session, func.count()).scalar_subquery(),
    ).order_by(page.updated_at.desc(), page.last_item.desc(), page.session.desc())


_FIRST_PAGE = _page(continued=False)
_LATER_PAGE = _page(continued=True)
_ONE = _page(sessions.c.session == bindparam("of_session"), continued=False)


def one(sql: Sql, session: str, *, now: int) -> Listed | None:
    row = sql.row(_ONE, now=now, most=1, of_session=session)
    return None if row is None else Listed(*row)


_NAME = update(sessions).where(
    mine(sessions), sessions.c.session == bindparam("of_session"), sessions.c.title.is_(None)
)


def name_if_unnamed(sql: Sql, session: str, title: str) -> None:
    sql.send(_NAME, of_session=session, title=title)


def page(sql: Sql, *, now: int, limit: int | None, after: str | None) -> list[Listed]:
    """The latest first. `after` is a session's key."""
    most = _ALL if limit is None else limit
    if after is None:
        return [Listed(*row) for row in sql.rows(_FIRST_PAGE, now=now, most=most)]
    return [Listed(*row) for row in sql.rows(_LATER_PAGE, now=now, most=most, after=after)]

"""The pages that list, a page at a time."""

from collections.abc import Callable, Sequence
from typing import TypeVar, get_args

from starlette.responses import Response

from tiered_memory.errors import InvalidInput
from tiered_memory.inspector.render import render
from tiered_memory.inspector.visit import NEWEST, Visit
from tiered_memory.storage import browse, messages, sessions
from tiered_memory.types import Status

T = TypeVar("T")
PAGE = 50
_HITS = 20


def users(visit: Visit) -> Response:
    start = visit.optional("from")
    exact = [start] if start and visit.knows(start) else []
    found = [*exact, *visit.memory.users(limit=PAGE + 1, after=start)]
    following = next(iter(found[PAGE:]), None)
    return render("users", tenant=visit.memory._tenant, ids=found[:PAGE], start=start or "", following=following)


def conversations(visit: Visit) -> Response:
    skip = visit.number("skip", 0)
    found = browse.latest_sessions(visit.scope.sql, skip=skip, limit=PAGE + 1)
    return visit.page("conversations", **_paged(found, lambda _: skip + PAGE))


def conversation(visit: Visit) -> Response:
    id, before = visit.user.session(visit.required("session")).id, visit.number("before", NEWEST)
    found = messages.newest(visit.scope.sql, sessions.key_of(id), now=visit.now, limit=PAGE + 1, before=before)
    return visit.page("conversation", session_id=id, at_end=before == NEWEST, **_paged(found, lambda last: last.item))


def memories(visit: Visit) -> Response:
    status, before, statuses = visit.optional("status"), visit.number("before", NEWEST), get_args(Status)
    if status not in (None, *statuses):
        raise InvalidInput(f"status must be one of {', '.join(statuses)}.")
    found = browse.latest_memories(visit.scope.sql, now=visit.now, before=before, limit=PAGE + 1, status=status)
    return visit.page("memories", shown_status=status, statuses=statuses, **_paged(found, lambda last: last.item))


def archive(visit: Visit) -> Response:
    if query := (visit.optional("query") or "").strip():
        return visit.page("archive", query=query, hits=visit.user.recall(query, k=_HITS))
    before = visit.number("before", NEWEST)
    found = browse.archived_messages(visit.scope.sql, now=visit.now, before=before, limit=PAGE + 1)
    return visit.page("archive", query="", mask=visit.scope.store.mask, **_paged(found, lambda last: last.item))


def audit(visit: Visit) -> Response:
    found = visit.user.audit(limit=PAGE + 1, after=visit.number("before", 0) or None)
    return visit.page("audit", **_paged(found, lambda last: last.id))


def _paged(found: Sequence[T], place_after: Callable[[T], int]) -> dict[str, object]:
    """`found` holds one row more than a page if another page follows."""
    return {"rows": found[:PAGE], "following": place_after(found[PAGE - 1]) if len(found) > PAGE else None}

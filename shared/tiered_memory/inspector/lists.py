"""The pages that list, a page at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar, get_args

from starlette.responses import Response

from tiered_memory.errors import InvalidInput
from tiered_memory.inspector import calls
from tiered_memory.inspector.render import render
from tiered_memory.inspector.visit import Visit
from tiered_memory.language.finding import Needle
from tiered_memory.memory import TieredMemory
from tiered_memory.types import Status

T = TypeVar("T")
PAGE = 50
_USERS_AT_ONCE = 2000
_MOST_SKIPPED = 10**6
_LEAD_IN = 5
_MEMORIES_FOUND = 5
_HITS = 20
_NAMED = 4


def users(visit: Visit) -> Response:
    """`from` is the id that a page starts at. If no user has it, it is searched for."""
    text = visit.typed("find")
    start = visit.optional("from")
    if start and not text and not visit.memory.user(start).exists():
        text, start = start.strip(), None
    ids = _user_ids(visit.memory, start)
    found = list(islice(filter(Needle(text).is_in, ids) if text else ids, PAGE + 1))
    following = next(iter(found[PAGE:]), None)
    return render("users", tenant=visit.memory.tenant_id, ids=found[:PAGE], text=text, following=following)


def conversations(visit: Visit) -> Response:
    skip = min(visit.number("skip") or 0, _MOST_SKIPPED)
    found = visit.user.conversations(limit=skip + PAGE + 1, after=visit.optional("after"))[skip:]
    return visit.page("conversations", rows=found[:PAGE], last=_last_if_more(found))


def conversation(visit: Visit) -> Response:
    """`at` is the number of a message to start a little ahead of."""
    id = visit.required("session")
    after = visit.number("after")
    if at := visit.number("at"):
        lead_in = visit.browser.messages(session=id, cleared=False, before=at, limit=max(1, min(_LEAD_IN, PAGE - 1)))
        after = (lead_in.rows[-1].number if lead_in.rows else at) - 1
    page = visit.browser.messages(session=id, cleared=False, before=visit.number("before"), after=after, limit=PAGE)
    rows = page.rows[::-1]
    return visit.page(
        "conversation",
        session_id=id,
        conversation=visit.browser.conversation(id),
        page=page,
        rows=list(zip(rows, calls.of_records(visit.browser, rows), strict=True)),
        has_cleared=bool(visit.browser.messages(session=id, cleared=True, recallable=True, limit=1).rows),
    )


def memories(visit: Visit) -> Response:
    query = visit.typed("query")
    chosen = {"status": visit.optional("status"), "kind": visit.optional("kind")}
    page = visit.browser.memories(
        status=chosen["status"],
        kind=chosen["kind"],
        containing=query or None,
        before=visit.number("before"),
        after=visit.number("after"),
        limit=PAGE,
    )
    chosen["ticket"] = _ticket(visit, query)
    return visit.page("memories", page=page, chosen=chosen, query=query, statuses=get_args(Status))


def items(visit: Visit) -> Response:
    found = visit.user.items(limit=PAGE + 1, after=visit.optional("after"))
    return visit.page("store", rows=found[:PAGE], last=_last_if_more(found))


def archive(visit: Visit) -> Response:
    """A search lists every message that has the text. Its first page adds memories, and what recall finds besides."""
    query = visit.typed("query")
    page = visit.browser.messages(
        containing=query or None,
        recallable=None if query else True,
        before=visit.number("before"),
        after=visit.number("after"),
        limit=PAGE,
    )
    besides = {}
    if query and page.newer is None:
        needle = Needle(query)
        shown = {record.id for record in page.rows}
        hits = visit.user.recall(query, k=_HITS)
        besides = {
            "memories": visit.browser.memories(containing=query, limit=_MEMORIES_FOUND),
            "items": [hit for hit in hits if needle.is_in(hit.text) and hit.kind == "item"],
            "loose": [hit for hit in hits if not needle.is_in(hit.text) and hit.id not in shown],
        }
    return visit.page("archive", query=query, ticket=_ticket(visit, query), page=page, besides=besides)


def audit(visit: Visit) -> Response:
    """`entry` shows one entry with all that it names."""
    chosen = {name: visit.optional(name) for name in ("action", "via", "item")}
    entry_id = visit.number("entry")
    if entry_id is None:
        found = visit.user.audit(limit=PAGE + 1, after=visit.number("before") or None, **chosen)
    else:
        found = [entry for entry in visit.user.audit(limit=1, after=entry_id + 1) if entry.id == entry_id]
        if not found:
            raise InvalidInput("The audit trail has no such entry. Start again from the first page.")
    most = _NAMED if entry_id is None else None
    named = visit.browser.find(id for entry in found[:PAGE] for id in entry.items[:most])
    return visit.page("audit", rows=found[:PAGE], last=_last_if_more(found), chosen=chosen, named=named, most=most)


def _user_ids(memory: TieredMemory, start: str | None) -> Iterator[str]:
    if start and memory.user(start).exists():
        yield start
    while batch := memory.users(limit=_USERS_AT_ONCE, after=start):
        yield from batch
        start = batch[-1]


def _ticket(visit: Visit, query: str) -> str | None:
    return visit.optional("ticket") or visit.tickets.issue(query)


def _last_if_more(found: Sequence[T]) -> T | None:
    """`found` holds one row more than a page if another page follows."""
    return found[PAGE - 1] if len(found) > PAGE else None

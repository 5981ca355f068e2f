"""A user's three tiers side by side, the changes that wait, and the trial of a question."""

import uuid
from collections.abc import Mapping
from typing import NamedTuple

from starlette.responses import Response

from tiered_memory.inspector.visit import NEWEST, Visit
from tiered_memory.storage import browse
from tiered_memory.types import Memory

_SHOWN = 8
_ARCHIVED = 6
_CONVERSATIONS = 5
_CONFLICTS = 3


class Share(NamedTuple):
    """One stretch of the token bar, in per cent."""

    name: str
    tokens: int
    start: float
    width: float


def tiers(visit: Visit) -> Response:
    user, sql, now = visit.user, visit.scope.sql, visit.now
    conversations = [row.session_id for row in browse.latest_sessions(sql, skip=0, limit=_CONVERSATIONS)]
    session_id = visit.optional("session") or next(iter(conversations), None)
    standing, others = (
        browse.latest_memories(sql, now=now, before=NEWEST, limit=most, status="active", standing=standing)
        for standing, most in ((True, _SHOWN), (False, _SHOWN // 2))
    )
    return visit.page(
        "user",
        session_id=session_id,
        conversations=conversations if session_id in (None, *conversations) else [session_id, *conversations],
        working=None if session_id is None else user.session(session_id).context("", note_use=False),
        profile=[stored.public() for stored in standing],
        others=[stored.public() for stored in others],
        archived=browse.archived_messages(sql, now=now, before=NEWEST, limit=_ARCHIVED),
        mask=visit.scope.store.mask,
        policy=visit.memory.policy,
        **_conflicts(visit),
        **_trial(visit, session_id),
    )


def _conflicts(visit: Visit) -> dict[str, object]:
    pending = visit.user.memories(status="pending", limit=_CONFLICTS + 1)
    facts = visit.user.facts() if pending else {}
    pairs: list[tuple[Memory | None, Memory]] = [(facts.get(change.key or ""), change) for change in pending]
    return {"conflicts": pairs[:_CONFLICTS], "more_conflicts": len(pairs) > _CONFLICTS}


def _trial(visit: Visit, session_id: str | None) -> dict[str, object]:
    question, afresh = visit.optional("question"), visit.optional("where") != "here"
    if question is None:
        return {"question": "", "afresh": afresh, "trial": None}
    session = visit.user.session(uuid.uuid4() if afresh or session_id is None else session_id)
    trial = session.context(question, note_use=False)
    largest = max((abs(part) for hit in trial.hits for part in hit.why.values()), default=0) or 1
    shares = _shares(trial.token_split)
    return {"question": question, "afresh": afresh, "trial": trial, "shares": shares, "largest_part": largest}


def _shares(split: Mapping[str, int]) -> list[Share]:
    used = {name: tokens for name, tokens in split.items() if tokens > 0}
    shares, start = [], 0.0
    for name, tokens in used.items():
        shares.append(Share(name, tokens, start, width := 100 * tokens / sum(used.values())))
        start += width
    return shares

"""A user's three tiers side by side, the changes that wait, and the trial of a question."""

import uuid
from collections.abc import Mapping
from typing import NamedTuple

from starlette.responses import Response

from tiered_memory.inspector import calls, pins
from tiered_memory.inspector.visit import Visit
from tiered_memory.types import Memory

_SHOWN = 8
_NOTE = "note"
_NOTES = 3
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
    conversations = visit.user.conversations(limit=_CONVERSATIONS)
    titles = {each.id: each.title for each in conversations}
    session_id = visit.optional("session") or next(iter(titles), None)
    if session_id is not None and session_id not in titles:
        chosen = visit.browser.conversation(session_id)
        titles = {session_id: chosen.title if chosen else "", **titles}
    working = None if session_id is None else visit.user.session(session_id).context("", note_use=False)
    facts = visit.user.facts()
    return visit.page(
        "user",
        session_id=session_id,
        titles=titles,
        working=working,
        window=list(zip(working.messages, calls.of_messages(working.messages), strict=True)) if working else [],
        profile=_what_holds(visit, facts),
        notes=visit.browser.memories(kind=_NOTE, status="active", pinned=False, limit=_NOTES).rows,
        left_out=pins.left_out(visit.user),
        archived=visit.browser.messages(recallable=True, limit=_ARCHIVED).rows,
        policy=visit.memory.policy,
        **_conflicts(visit, facts),
        **_trial(visit, session_id),
    )


def _what_holds(visit: Visit, facts: Mapping[str, Memory]) -> list[Memory]:
    """What is pinned, the newest facts, and a few of the latest others."""
    pinned = visit.browser.memories(status="active", pinned=True, limit=_SHOWN).rows
    newest = sorted(facts.values(), key=lambda fact: fact.valid_from, reverse=True)
    standing = [*pinned, *(fact for fact in newest if not fact.pinned)]
    latest = visit.browser.memories(status="active", pinned=False).rows
    others = [each for each in latest if each.key is None and each.kind != _NOTE]
    return standing[:_SHOWN] + others[: _SHOWN // 2]


def _conflicts(visit: Visit, facts: Mapping[str, Memory]) -> dict[str, object]:
    pending = visit.user.memories(status="pending", limit=_CONFLICTS + 1)
    pairs: list[tuple[Memory | None, Memory]] = [(facts.get(change.key or ""), change) for change in pending]
    return {"conflicts": pairs[:_CONFLICTS], "more_conflicts": len(pairs) > _CONFLICTS}


def _trial(visit: Visit, session_id: str | None) -> dict[str, object]:
    question = visit.typed("question")
    afresh = visit.optional("where") != "here"
    if not question:
        return {"question": "", "afresh": afresh, "trial": None}
    session = visit.user.session(uuid.uuid4() if afresh or session_id is None else session_id)
    trial = session.context(question, note_use=False)
    largest = max((abs(part) for hit in trial.hits for part in hit.why.values()), default=0) or 1
    return {
        "question": question,
        "afresh": afresh,
        "trial": trial,
        "shares": _shares(trial.token_split),
        "largest_part": largest,
        "parts": {name for hit in trial.hits for name, part in hit.why.items() if round(part, 2)},
    }


def _shares(split: Mapping[str, int]) -> list[Share]:
    used = {name: tokens for name, tokens in split.items() if tokens > 0}
    shares, start = [], 0.0
    for name, tokens in used.items():
        shares.append(Share(name, tokens, start, width := 100 * tokens / sum(used.values())))
        start += width
    return shares

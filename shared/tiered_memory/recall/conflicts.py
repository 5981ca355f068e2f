"""Of two statements that conflict, the newer comes first."""

from collections.abc import Sequence

import numpy as np

from tiered_memory.archive.filters import Filters, among
from tiered_memory.archive.heads import ROLES, STATUSES, label_hash
from tiered_memory.language import traits
from tiered_memory.language.cues import Cue
from tiered_memory.recall.layout import Rows
from tiered_memory.recall.rank import Ranked
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import Candidates

COMPARED = 10
_SAME_SUBJECT = 0.5
_JUST_ABOVE = 1e-4
_NONE: Rows = np.zeros(0, np.intp)


def ended_rows(found: Candidates, read: Sequence[Ranked], filters: Filters) -> Rows:
    """Memories that no longer hold, and stem from these messages."""
    taught = [item for each in read for item in each.chunk.taught]
    if not taught:
        return _NONE
    rows: Rows = found.layout.memories
    return _ended(found, rows[among(found.index.heads["item"][rows], taught)], filters)


def has_changed_since(found: Candidates, session_id: str, filters: Filters) -> bool:
    """Whether a memory that began in this conversation no longer holds."""
    heads = found.index.heads
    ended = heads[_ended(found, found.layout.memories, filters)]
    began = ended["at"][ended["valid_to"] != ended["at"]]  # an ending is stored as over at once
    return bool(np.isin(began, heads["at"][heads["session"] == label_hash(session_id)]).any())


def _ended(found: Candidates, rows: Rows, filters: Filters) -> Rows:
    heads = found.index.heads
    status = heads["status"][rows]
    when = filters.now if filters.as_of is None else filters.as_of
    is_replaced = (status == STATUSES["superseded"]) & (heads["valid_to"][rows] <= when)
    return np.compress(is_replaced | (status == STATUSES["rejected"]), rows)


def newer_first(found: Candidates, ranked: list[Ranked], query: Query) -> list[Ranked]:
    """A newer statement moves to just above the one that it replaces. A query that names a time wants that time."""
    if query.periods:
        return ranked
    head = ranked[:COMPARED]
    words = {each.row: found.words(each.row) for each in head}
    asked = set(query.terms)
    for place in range(1, len(head)):
        newer = head[place]
        for target, older in enumerate(head[:place]):
            if (newer.at, newer.row) <= (older.at, older.row) or not _may_replace(found, newer):
                continue
            old, new = words[older.row], words[newer.row]
            fits_as_well = bool(old & asked) and old & asked <= new
            alike = fits_as_well and len(old & new) >= _SAME_SUBJECT * max(len(old), len(new))
            replaced = (
                older.outdated and (fits_as_well or Cue.PERSONAL in query.cues) and _began_as(found, older, newer)
            )
            if replaced or (alike and _both_state(found, older, newer)):
                room = head[target - 1].score - older.score if target else 2 * _JUST_ABOVE
                newer.why["newer"] = older.score - newer.score + min(_JUST_ABOVE, room / 2)
                head.insert(target, head.pop(place))
                break
    return head + ranked[COMPARED:]


def _may_replace(found: Candidates, newer: Ranked) -> bool:
    role, corrected = found.heads["role"][newer.slot], found.heads["weight"][newer.slot] < 1
    return bool(role == ROLES[None] or (role == ROLES["user"] and not corrected and not newer.outdated))


def _began_as(found: Candidates, older: Ranked, newer: Ranked) -> bool:
    """Whether `newer` dates from the moment at which a memory ended that was at least as old as `older`."""
    heads = found.index.heads
    return bool(((heads["valid_to"] == newer.at) & (heads["at"] <= older.at)).any())


def _both_state(found: Candidates, older: Ranked, newer: Ranked) -> bool:
    old, new = found.heads[older.slot], found.heads[newer.slot]
    users_own = old["role"] in (ROLES["user"], ROLES[None]) and old["speaker"] == new["speaker"]
    return users_own and not new["traits"] & traits.ENDS_IN_QUESTION and found.keywords[older.slot] > 0

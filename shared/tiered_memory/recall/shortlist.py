"""The texts of the best candidates, and of all that their cards and cuts need, in one round trip."""

from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.archive.filters import Filters
from tiered_memory.archive.heads import STATUSES, label_hash
from tiered_memory.archive.index import UserIndex
from tiered_memory.archive.texts import Chunk, fetch
from tiered_memory.language.notes.topics import says_no_more
from tiered_memory.recall import conflicts, cut
from tiered_memory.recall.layout import Rows
from tiered_memory.recall.rank import Ranked
from tiered_memory.recall.search import Candidates
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories


class Shortlist(NamedTuple):
    ranked: list[Ranked]
    """With their texts, and without those that were destroyed meanwhile or that the filters refuse."""
    chunks: dict[int, Chunk]
    """All that was read, by row."""
    profile: dict[int, Chunk]
    """The memories in view that may stem from the ranked, by row."""


class _Ended(NamedTuple):
    is_ending: bool
    order: str
    """Its text, if it was an instruction."""


def read(scope: Scope, found: Candidates, best: Sequence[Ranked], filters: Filters) -> Shortlist:
    in_profile = cut.profile_rows(found, best, filters) if filters.without_items else []
    quoted = [row for each in best for row in (each.row, each.before, each.after, each.elsewhere) if row is not None]
    chunks = _by_row(scope, found, [*quoted, *in_profile])

    ranked = [each for each in best if each.row in chunks and filters.admits(chunks[each.row])]
    for each in ranked:
        each.chunk = chunks[each.row]
    _mark_outdated(scope, found, ranked, conflicts.ended_rows(found, ranked, filters))
    for each in ranked:
        if each.chunk.sums_up is not None:
            each.outdated = each.partly_holds = conflicts.has_changed_since(found, each.chunk.sums_up, filters)
    return Shortlist(ranked, chunks, {row: chunks[row] for row in in_profile if row in chunks})


def _mark_outdated(scope: Scope, found: Candidates, ranked: Sequence[Ranked], ended: Rows) -> None:
    """The heads tell enough of most ended memories. Only instructions and possible endings are read."""
    if not len(ended):
        return
    heads = found.index.heads[ended]
    is_in_doubt = (heads["kind"] == label_hash("instruction")) | (heads["valid_to"] == heads["at"])
    read = _endings(scope, found.index, heads["item"][is_in_doubt].tolist())
    # An ending, such as "No longer vegan", is stored as over at once. Its message still holds.
    over = set(heads["item"][~is_in_doubt].tolist()) | {item for item, each in read.items() if not each.is_ending}
    learned = found.index.heads[found.layout.memories]
    current = set(learned["item"][(learned["status"] == STATUSES["active"]) & (learned["echo"] == 0)].tolist())
    for each in ranked:
        taught = over.intersection(each.chunk.taught)
        orders = [read[item].order for item in taught & read.keys() if read[item].order]
        each.outdated = bool(taught)
        each.partly_holds = not current.isdisjoint(each.chunk.taught)
        each.revoked = says_no_more(each.chunk.text, orders)


def _endings(scope: Scope, index: UserIndex, items: list[int]) -> dict[int, _Ended]:
    """These never change, so they are kept with the index, which is dropped when anything is forgotten."""
    known: dict[int, _Ended] = index.lineage.setdefault("ended", {})
    for memory in memories.abridged_items(scope.sql, [item for item in items if item not in known]):
        known[memory.item] = _Ended(memory.is_ending, memory.text if memory.kind == "instruction" else "")
    return {item: known[item] for item in items if item in known}


def _by_row(scope: Scope, found: Candidates, rows: list[int]) -> dict[int, Chunk]:
    if not rows:
        return {}
    row_of = dict(zip(found.index.heads["number"][rows].tolist(), rows, strict=True))
    return {row_of[number]: chunk for number, chunk in fetch(scope, row_of).items()}

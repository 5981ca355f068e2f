"""The texts of the best candidates, and of all that their cards and cuts need, in one round trip."""

from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.archive.filters import Filters
from tiered_memory.archive.texts import Chunk, fetch
from tiered_memory.recall import conflicts, cut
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


def read(scope: Scope, found: Candidates, best: Sequence[Ranked], filters: Filters) -> Shortlist:
    ended = conflicts.ended_rows(found, best, filters).tolist()
    in_profile = cut.profile_rows(found, best, filters) if filters.without_items else []
    quoted = [row for each in best for row in (each.row, each.before, each.after, each.elsewhere) if row is not None]
    chunks = _by_row(scope, found, [*quoted, *ended, *in_profile])

    ranked = [each for each in best if each.row in chunks and filters.admits(chunks[each.row])]
    for each in ranked:
        each.chunk = chunks[each.row]
    conflicts.mark_outdated(
        ranked, _without_endings(scope, found, ranked, {row: chunks[row] for row in ended if row in chunks})
    )
    return Shortlist(ranked, chunks, {row: chunks[row] for row in in_profile if row in chunks})


def _without_endings(scope: Scope, found: Candidates, ranked: Sequence[Ranked], ended: dict[int, Chunk]) -> list[Chunk]:
    """An ending, such as "No longer vegan", is stored as over at once. Its message still holds."""
    heads = found.index.heads
    shown = {source for each in ranked for source in each.chunk.sources}
    instants = [
        chunk.id
        for row, chunk in ended.items()
        if heads["valid_to"][row] == heads["at"][row] and not shown.isdisjoint(chunk.sources)
    ]
    endings = {memory.id for memory in memories.abridged(scope.sql, instants) if memory.is_ending} if instants else ()
    return [chunk for chunk in ended.values() if chunk.id not in endings]


def _by_row(scope: Scope, found: Candidates, rows: list[int]) -> dict[int, Chunk]:
    if not rows:
        return {}
    row_of = dict(zip(found.index.heads["number"][rows].tolist(), rows, strict=True))
    return {row_of[number]: chunk for number, chunk in fetch(scope, row_of).items()}

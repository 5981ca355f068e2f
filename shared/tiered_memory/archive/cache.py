"""Keeping a user's index in the in-process cache, and catching it up by revision."""

import threading
from dataclasses import dataclass, field

from tiered_memory.archive.heads import HEAD, TERM
from tiered_memory.archive.index import SEARCH_BYTES, Entries, GrowingIndex, UserIndex
from tiered_memory.archive.postings import INVERTED_BYTES
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import chunks, users
from tiered_memory.storage.chunks import BLOCK_SIZE, Space
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.users import User

_CACHE_NAME = "index"
_ENTRY_OVERHEAD = 2048
_ROW_OVERHEAD = 16
_SPARE_ROOM = 1.125


@dataclass
class _Cached:
    epoch: int
    space: Space
    revision: int
    growing: GrowingIndex
    snapshot: UserIndex
    lock: threading.Lock = field(default_factory=threading.Lock)


def space_of(scope: Scope, user: User) -> Space:
    name = scope.store.embedder_name
    return Space(name, user.state.dimensions.get(name, 0))


def fits_in_cache(scope: Scope, user: User) -> bool:
    state = user.state
    stored = state.archive_bytes + state.archive_rows * (space_of(scope, user).dimension + _ROW_OVERHEAD)
    terms = (state.archive_bytes - state.archive_rows * HEAD.itemsize) // TERM.itemsize
    added = terms * INVERTED_BYTES + state.archive_rows * SEARCH_BYTES
    return stored * _SPARE_ROOM + added + _ENTRY_OVERHEAD <= scope.store.cache.limit


def first_reads(scope: Scope, sql: Sql) -> None:
    """What `cached_index` is expected to read, after the user."""
    cached: _Cached | None = scope.store.cache.get(scope.owner, _CACHE_NAME)
    if cached:
        chunks.changes(sql, cached.space, cached.revision)


def cached_index(scope: Scope, user: User) -> UserIndex:
    """At least as new as `user`, which the caller has just read."""
    state, space, cache = user.state, space_of(scope, user), scope.store.cache
    cached: _Cached | None = cache.get(scope.owner, _CACHE_NAME)
    if cached and (cached.epoch, cached.space) == (state.epoch, space):
        if cached.revision == state.index_revision:
            return cached.snapshot
        with cached.lock:
            if _catch_up(scope.sql, cached, user):
                cache.put(scope.owner, _CACHE_NAME, cached, cached.growing.size + _ENTRY_OVERHEAD)
                return cached.snapshot
    growing = GrowingIndex(space.dimension)
    growing.append(read_range(scope.sql, space, 0, state.next_chunk))
    cached = _Cached(state.epoch, space, state.index_revision, growing, growing.snapshot())
    cache.put(scope.owner, _CACHE_NAME, cached, growing.size + _ENTRY_OVERHEAD)
    return cached.snapshot


def read_range(sql: Sql, space: Space, start: int, stop: int, *, with_vectors: bool = True) -> list[Entries]:
    """Chunks from `start`, the first of a block: from blocks where they exist, and from rows between them."""
    dimension = space.dimension if with_vectors else 0
    blocks = []
    if stop - start >= BLOCK_SIZE:
        blocks = list(
            chunks.packed_blocks(sql, space, start // BLOCK_SIZE, stop // BLOCK_SIZE, with_vectors=with_vectors)
        )
    parts: list[Entries] = []
    row_space = space if with_vectors else Space("", 0)
    for block in [*sorted(blocks, key=lambda block: block.number), None]:
        gap_end = block.number * BLOCK_SIZE if block else stop
        if start < gap_end:
            parts.append(Entries.from_rows(chunks.entries(sql, row_space, start, gap_end), dimension))
        if block:
            parts.append(Entries.from_block(block, dimension))
            start = gap_end + BLOCK_SIZE
    return parts


def _catch_up(sql: Sql, cached: _Cached, user: User) -> bool:
    """False if it must be loaded anew: it is far behind, or a fail-over or a restore has lost what it holds."""
    if cached.revision >= user.state.index_revision:  # another thread has been here, or the database went back
        latest = users.read(sql)
        return latest is not None and cached.revision in latest.state.index_history
    growing = cached.growing
    is_far_behind = user.state.next_chunk - growing.last_number > 4 * BLOCK_SIZE  # blocks are then quicker than rows
    if is_far_behind or cached.revision not in user.state.index_history:
        return False
    changes = chunks.changes(sql, cached.space, cached.revision)
    if changes is None:
        return False
    # What came after `user` was read waits for the next call, so that rows always arrive in order.
    known, end = growing.last_number, user.state.next_chunk
    changed = {entry.number: entry.head for entry in changes.chunks if entry.number <= known}
    new = [entry for entry in changes.chunks if known < entry.number < end]
    codes = {number: code for number, code in changes.vectors.items() if number < end}
    if changed:
        growing.set_heads(changed)
    if new:
        growing.append([Entries.from_rows(new, cached.space.dimension)])
    if codes:
        growing.set_vectors(codes)
    cached.snapshot = growing.snapshot()
    cached.revision = user.state.index_revision
    return True

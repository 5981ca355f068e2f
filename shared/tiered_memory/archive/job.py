"""The job that embeds chunks, and packs full blocks."""

from collections.abc import Sequence

import numpy as np

from tiered_memory.archive import asked, contents, unread
from tiered_memory.archive.heads import quantised
from tiered_memory.archive.index import Entries
from tiered_memory.errors import ModelError
from tiered_memory.models.embedder import Embedder
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.step import Step
from tiered_memory.runtime.store import Store
from tiered_memory.storage import chunks, users
from tiered_memory.storage.chunks import BLOCK_SIZE, Space, Unembedded
from tiered_memory.storage.jobs import Job
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.write import Write

PROBE = "Hello."
_REACH = 8 * BLOCK_SIZE


def first_reads(store: Store, sql: Sql, job: Job) -> None:
    users.read(sql)
    if job.queue.model and store.embedder:
        _batch(sql, Space(job.queue.model, store.embedder.dimensions or 0), job)


def index(scope: Scope, job: Job) -> Step:
    store, name = scope.store, job.queue.model
    if (user := users.read(scope.sql)) is None:
        return Step()
    space = Space(name, user.state.dimensions.get(name, 0))
    stop = min(job.start + _REACH, user.state.next_chunk)
    codes: dict[int, bytes] = {}
    failures: dict[int, str] = {}
    if name and store.embedder:
        rows = _batch(scope.sql, space, job)
        if len(rows) == _batch_size(job):
            stop = rows[-1].number + 1
        known = asked.vectors_of(scope, dict(rows), store.embedder.dimensions or 0)
        codes |= {number: quantised(vector).tobytes() for number, vector in known.items()}
        _embed(store.embedder, [row for row in rows if row.number not in known], codes, failures)
        if len(set(map(len, codes.values()))) > 1:
            raise ModelError("The embedder changed the size of its vectors in the middle of a batch")
        unread.warn_once(store, [row.text for row in rows])

    found = Space(name, len(next(iter(codes.values()), b"")))

    def still_wanted(sql: Sql) -> list[int]:
        rows = chunks.unembedded(sql, found, min(codes), max(codes) + 1, limit=_REACH) if codes else []
        return [row.number for row in rows if row.number in codes]

    def commit(write: Write) -> None:
        if codes:
            set_dimension(store, write, found.dimension)
            chunks.insert_vectors(write, found, {number: codes[number] for number in still_wanted(write)})
        _pack(write, Space(name, write.state.dimensions.get(name, 0)), job.start, stop)

    following = stop if stop < user.state.next_chunk else None
    return Step(commit, following, parked=min(failures.items(), default=None), reads=still_wanted)


def _batch(sql: Sql, space: Space, job: Job) -> list[Unembedded]:
    return chunks.unembedded(sql, space, job.start, job.start + _REACH, limit=_batch_size(job))


def _batch_size(job: Job) -> int:
    """A batch that outlasted its lease must shrink."""
    return max(8, BLOCK_SIZE >> 2 * (job.attempts - 1))


def set_dimension(store: Store, write: Write, dimension: int) -> None:
    """A model that changed its size under the same name is another model: everything is embedded again."""
    known = write.state.dimensions.get(store.embedder_name)
    write.state.dimensions[store.embedder_name] = dimension
    if known not in (None, dimension):
        contents.adopt_embedder(store, write)


def _embed(embedder: Embedder, rows: Sequence[Unembedded], codes: dict[int, bytes], failures: dict[int, str]) -> None:
    """If the embedder works but refuses this batch, halve it until the texts at fault stand alone."""
    if not rows:
        return
    texts = [row.text for row in rows]  # with the speaker's name added, all that one person says would look alike
    try:
        vectors = embedder.embed(texts)
    except ModelError:
        embedder.embed([PROBE])  # if it fails too, the embedder is at fault, and the whole job is tried later
        if len(rows) > 1:
            _embed(embedder, rows[: len(rows) // 2], codes, failures)
            _embed(embedder, rows[len(rows) // 2 :], codes, failures)
            return
        try:
            vectors = embedder.embed(texts)
        except ModelError as error:
            embedder.embed([PROBE])
            failures[rows[0].number] = str(error)
            return
    codes.update(zip((row.number for row in rows), map(np.ndarray.tobytes, quantised(vectors)), strict=True))


def _pack(write: Write, space: Space, start: int, stop: int) -> None:
    first, end = start // BLOCK_SIZE, min(-(-stop // BLOCK_SIZE), write.state.next_chunk // BLOCK_SIZE)
    if first >= end or (space.embedder and not space.dimension):
        return
    for number in sorted(set(range(first, end)) - chunks.block_numbers(write, space, first, end)):
        rows = chunks.entries(write, space, number * BLOCK_SIZE, (number + 1) * BLOCK_SIZE)
        if not space.embedder or all(row.vector is not None for row in rows):
            chunks.insert_block(write, space, number, Entries.from_rows(rows, space.dimension).packed())

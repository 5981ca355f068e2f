"""Reads the keywords of stored chunks again, after an upgrade has changed how text is read. Vectors are kept."""

from functools import partial

import numpy as np

from tiered_memory.archive import contents
from tiered_memory.archive.heads import HEAD
from tiered_memory.runtime import queues
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage import chunks, schema, users
from tiered_memory.storage.chunks import BLOCK_SIZE
from tiered_memory.storage.jobs import Queue
from tiered_memory.storage.write import Write

_CHUNKS_A_WRITE = 4 * BLOCK_SIZE


def reindex(store: Store) -> None:
    """Doing it twice is harmless, so it may be interrupted, or run by several processes at once."""
    if schema.index_format(store.database) >= contents.INDEX_FORMAT:
        return
    for identity in users.everyone(store.database):
        scope, start = Scope(store, identity, via="upgrade"), 0
        while scope.write_if_known(partial(_reindex_from, start)):
            start += _CHUNKS_A_WRITE
    schema.set_index_format(store.database, contents.INDEX_FORMAT)


def _reindex_from(start: int, write: Write) -> bool:
    """True if the user has more chunks."""
    stop, changed = start + _CHUNKS_A_WRITE, {}
    for row in chunks.worded(write, start, stop):
        fields = dict(zip(HEAD.names or (), np.frombuffer(row.head, HEAD)[0].item(), strict=True))
        piece = contents.indexed(row.text, fields, speaker=row.speaker)
        head = np.array([tuple(piece.head.values())], HEAD).tobytes()
        if (head, piece.terms) != (row.head, row.terms):
            changed[row.number] = head, piece.terms
            write.state.archive_bytes += len(piece.terms) - len(row.terms)
    if changed:
        chunks.set_terms(write, changed)
        write.state.epoch = users.random_stamp()
        # The store may be opened with no embedder, only to be upgraded: the blocks to pack are the user's own.
        write.enqueue(Queue(queues.INDEX, write.user.embedder), min(changed))
    return stop < write.state.next_chunk

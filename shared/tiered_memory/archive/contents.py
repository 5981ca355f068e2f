"""Putting messages and memories into the archive, and taking them out."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from tiered_memory.archive.chunks import split
from tiered_memory.archive.heads import HEAD, MESSAGE, NEVER, ROLES, STATUSES, TERM, label_hash
from tiered_memory.language.terms import term_hash, terms
from tiered_memory.language.traits import TIME, days_away, name_hashes, traits
from tiered_memory.runtime import queues
from tiered_memory.runtime.store import Store
from tiered_memory.storage import chunks
from tiered_memory.storage.chunks import BLOCK_SIZE
from tiered_memory.storage.columns import moment
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.users import random_stamp
from tiered_memory.storage.write import Write
from tiered_memory.types import Message

INDEX_FORMAT = 3
"""Raise it when `indexed` gives something else for the same chunk: a store is then re-indexed when it is opened."""

_BLANK_HEAD = dict.fromkeys(HEAD.names or (), 0)
_in_order = itemgetter(*_BLANK_HEAD)


class Piece(NamedTuple):
    text: str
    terms: bytes
    head: dict[str, Any]


Analysed = Mapping[tuple[str, str | None], list[Piece]]
"""By text and speaker."""


def analyse(store: Store, messages: Iterable[Message]) -> Analysed:
    """The slow part of adding messages, which needs no lock: masking, cutting and stemming."""
    said = {(message.text, message.name) for message in messages}
    return {(text, speaker): _read_pieces(store, store.mask(text), speaker) for text, speaker in said}


def add_messages(store: Store, write: Write, messages: Iterable[StoredMessage], analysed: Analysed) -> None:
    """Those that are not among the `analysed` are analysed here."""
    pieces = []
    for stored in messages:
        if stored.recallable:
            said = stored.message.text, stored.message.name
            read = analysed[said] if said in analysed else analyse(store, [stored.message])[said]
            head = _message_head(stored)
            pieces += [_with_head(piece, head) for piece in read]
    _add(store, write, pieces)


def add_memories(store: Store, write: Write, memories: Iterable[StoredMemory]) -> None:
    pieces = [piece for each in memories for piece in _pieces(store, _searched_text(each), _memory_head(each))]
    _add(store, write, pieces)


def refresh_memory(store: Store, write: Write, memory: StoredMemory) -> None:
    """After a change of status, validity, expiry or weight. Its text and metadata never change."""
    change_heads(store, write, [memory.item], **_memory_head(memory))


def change_heads(store: Store, write: Write, items: Iterable[int], **values: Any) -> None:
    changed = {}
    for row in chunks.of_items(write, items):
        head = np.frombuffer(bytearray(row.head), HEAD)
        for name, value in values.items():
            head[name] = value
        if (packed := head.tobytes()) != row.head:
            changed[row.number] = packed
    if changed:
        chunks.set_heads(write, changed)
        _repack(store, write, min(changed))


def remove(store: Store, write: Write, items: Iterable[int]) -> None:
    if rows := chunks.of_items(write, items):
        numbers = [row.number for row in rows]
        chunks.remove(write, numbers)
        write.state.epoch = random_stamp()
        write.state.archive_rows -= len(rows)
        write.state.archive_bytes -= sum(HEAD.itemsize + row.size for row in rows)
        _repack(store, write, min(numbers))


def adopt_embedder(store: Store, write: Write) -> None:
    """Queue all of the user's chunks for this store's embedder. Those that have its vectors are passed over."""
    write.user.embedder = store.embedder_name
    write.enqueue(queues.indexing(store), 0)


def _repack(store: Store, write: Write, number: int) -> None:
    if number // BLOCK_SIZE < write.state.next_chunk // BLOCK_SIZE:
        write.enqueue(queues.indexing(store), number)


def _message_head(stored: StoredMessage) -> dict[str, Any]:
    return {
        "item": stored.item,
        "at": stored.at,
        "valid_to": NEVER,
        "expires_at": stored.expires_at or NEVER,
        "session": label_hash(stored.session_id),
        "kind": label_hash(MESSAGE),
        "role": ROLES[stored.message.role],
        "weight": stored.weight,
    }


def _searched_text(memory: StoredMemory) -> str:
    """A note is often about what its file and folders are called, and may never say so itself."""
    if "document" not in memory.notes:
        return memory.text
    file = PurePath(str(memory.metadata.get("file", "")))
    heading = str(memory.metadata.get("heading", "")).casefold()
    untold = [name for name in (*file.parent.parts, file.stem) if name.casefold() not in heading]
    return f"{'/'.join(untold)}: {memory.text}" if untold else memory.text


def _memory_head(memory: StoredMemory) -> dict[str, Any]:
    return {
        "item": memory.item,
        "at": memory.valid_from,
        "valid_to": NEVER if memory.valid_to is None else memory.valid_to,
        "expires_at": memory.expires_at or NEVER,
        "kind": label_hash(memory.kind),
        "status": STATUSES[memory.status],
        "weight": memory.weight,
        "echo": memory.is_note and bool(memory.said_in),
    }


def _pieces(store: Store, text: str, head: dict[str, Any]) -> list[Piece]:
    return [_with_head(piece, head) for piece in _read_pieces(store, text, None)]


def _read_pieces(store: Store, text: str, speaker: str | None) -> list[Piece]:
    max_tokens = store.embedder.max_tokens if store.embedder else None
    return [_read(piece, speaker) for piece in split(text, max_tokens)]


def indexed(text: str, head: dict[str, Any], *, speaker: str | None) -> Piece:
    """A chunk with all that is read from its words."""
    return _with_head(_read(text, speaker), head)


def _with_head(piece: Piece, head: dict[str, Any]) -> Piece:
    days = days_away(piece.text, moment(head["at"])) if piece.head["traits"] & TIME else 0
    return piece._replace(head=head | piece.head | {"days_away": days})


def _read(text: str, speaker: str | None) -> Piece:
    words = [term_hash(term) for term in terms(text)]
    first_name, second_name = name_hashes(speaker)
    read = {
        "length": min(len(words), 0xFFFF),
        "term_count": len(words),
        "traits": traits(text),
        "speaker": first_name,
        "second_name": second_name,
    }
    return Piece(text, np.array(words, TERM).tobytes(), read)


def _add(store: Store, write: Write, pieces: Sequence[Piece]) -> None:
    if not pieces:
        return
    state = write.state
    first = state.next_chunk
    heads = np.zeros(len(pieces), HEAD)
    heads[:] = [_in_order(_BLANK_HEAD | piece.head) for piece in pieces]
    heads["number"] = np.arange(first, first + len(pieces))
    packed, size = heads.tobytes(), HEAD.itemsize
    chunks.insert(
        write,
        (
            {"number": first + n, "item": head["item"], "head": packed[n * size : (n + 1) * size]}
            | {"terms": hashed, "text": text}
            for n, (text, hashed, head) in enumerate(pieces)
        ),
    )
    state.next_chunk += len(pieces)
    state.archive_rows += len(pieces)
    state.archive_bytes += len(packed) + sum(len(piece.terms) for piece in pieces)
    if write.user.embedder != store.embedder_name:
        adopt_embedder(store, write)
    elif store.embedder:
        write.enqueue(queues.indexing(store), first)
    else:
        _repack(store, write, first)

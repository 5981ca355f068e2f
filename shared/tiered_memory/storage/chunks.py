"""The archive's tables: chunks, their vectors, and the packed blocks of both."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    Float,
    LargeBinary,
    and_,
    bindparam,
    cast,
    delete,
    func,
    null,
    select,
    type_coerce,
    union_all,
    update,
)

from tiered_memory.storage import links
from tiered_memory.storage.columns import Int8Vector
from tiered_memory.storage.database import Database
from tiered_memory.storage.sql import Sql, among, mine
from tiered_memory.storage.tables import blocks, chunks, memories, messages, vectors
from tiered_memory.storage.write import Write

BLOCK_SIZE = 256
_MOST_CHANGES = 8 * BLOCK_SIZE


class Space(NamedTuple):
    """Vectors are comparable only within one space. Keywords alone have the name "" and no dimensions."""

    embedder: str
    dimension: int


class Entry(NamedTuple):
    """What a search needs of a chunk."""

    number: int
    head: bytes
    terms: bytes
    vector: bytes | None


class Changes(NamedTuple):
    chunks: list[Entry]
    """Without their vectors."""
    vectors: dict[int, bytes]


class Block(NamedTuple):
    number: int
    heads: bytes
    terms: bytes
    scales: bytes = b""
    vectors: bytes = b""


class Sized(NamedTuple):
    number: int
    head: bytes
    size: int
    """Of its terms, in bytes."""


class Worded(NamedTuple):
    number: int
    head: bytes
    terms: bytes
    text: str
    speaker: str | None


class Unembedded(NamedTuple):
    number: int
    text: str


class Quoted(NamedTuple):
    """A chunk's text, with the fields of either its message or its memory."""

    number: int
    text: str
    key: str | None
    session_id: str
    message_id: str
    name: str | None
    taught: str | None
    """The items of the memories that rest on the message, between commas."""
    memory_id: str | None
    kind: str
    statements: str
    metadata: dict[str, Any]


def _in_space(table: Any) -> Any:
    return and_(mine(table), table.c.embedder == bindparam("embedder"), table.c.dimension == bindparam("dimension"))


def _in_range(table: Any) -> Any:
    return and_(table.c.number >= bindparam("start"), table.c.number < bindparam("stop"))


def _beside(table: Any, column: str) -> Any:
    return and_(mine(table), table.c.owner == chunks.c.owner, table.c[column] == chunks.c[column])


_c = chunks.c
_IN_RANGE = and_(mine(chunks), _in_range(chunks))
# Look-ups by key, not joins: just after a bulk load, the planner's statistics are stale and its joins quadratic.
_VECTOR = select(vectors.c.vector).where(_beside(vectors, "number"), _in_space(vectors))
_SPEAKER = select(messages.c.name).where(_beside(messages, "item"))
_HAS_VECTOR = _VECTOR.with_only_columns(vectors.c.number).scalar_subquery().is_not(None)
_ENTRIES = select(_c.number, _c.head, _c.terms, _VECTOR.scalar_subquery().label("vector"))
_RANGE = _ENTRIES.where(_IN_RANGE).order_by(_c.number)
_AMONG = _ENTRIES.where(mine(chunks), among(_c.number))
_CHANGES = union_all(
    select(_c.number, _c.head, _c.terms, type_coerce(null(), Int8Vector).label("vector")).where(
        mine(chunks), _c.revision > bindparam("since")
    ),
    select(vectors.c.number, cast(null(), LargeBinary), cast(null(), LargeBinary), vectors.c.vector).where(
        _in_space(vectors), vectors.c.revision > bindparam("since")
    ),
).limit(bindparam("most"))
_UNEMBEDDED = select(_c.number, _c.text).where(_IN_RANGE, ~_HAS_VECTOR).order_by(_c.number).limit(bindparam("most"))
_TEXTS = (
    select(
        *(_c.number, _c.text, messages.c.key, messages.c.session_id, messages.c.message_id, messages.c.name),
        links.memories_resting_on(messages.c.key, messages.c.owner).label("taught"),
        *(memories.c.id, memories.c.kind, links.STATEMENTS),
        func.coalesce(messages.c.metadata, memories.c.metadata).label("metadata"),
    )
    .select_from(chunks.outerjoin(messages, _beside(messages, "item")).outerjoin(memories, _beside(memories, "item")))
    .where(mine(chunks), among(_c.number))
)
_OF_ITEMS = select(_c.number, _c.head, func.length(_c.terms).label("size")).where(mine(chunks), among(_c.item))
_WORDED = (
    select(_c.number, _c.head, _c.terms, _c.text, _SPEAKER.scalar_subquery().label("speaker"))
    .where(_IN_RANGE)
    .order_by(_c.number)
)
_SET_HEAD = update(chunks).where(mine(chunks), _c.number == bindparam("of_number"))
_BLOCK_RANGE = and_(_in_space(blocks), _in_range(blocks))
_KEYWORD_BLOCKS = select(blocks.c.number, blocks.c.heads, blocks.c.terms).where(_BLOCK_RANGE)
_BLOCKS = _KEYWORD_BLOCKS.add_columns(blocks.c.scales, blocks.c.vectors)
_BLOCK_NUMBERS = select(blocks.c.number).where(_BLOCK_RANGE)


def insert(write: Write, rows: Iterable[Mapping[str, Any]]) -> None:
    write.state.index_revision = write.revision
    write.insert(chunks, ({**row, "revision": write.revision} for row in rows))


def of_items(sql: Sql, items: Iterable[int]) -> list[Sized]:
    return [Sized(*row) for row in sql.rows_among(_OF_ITEMS, items)]


def set_heads(write: Write, heads: Mapping[int, bytes]) -> None:
    write.state.index_revision = write.revision
    for number, head in heads.items():
        write.send(_SET_HEAD, of_number=number, head=head, revision=write.revision)
    _drop_blocks(write, heads)


def worded(sql: Sql, start: int, stop: int) -> list[Worded]:
    return [Worded(*row) for row in sql.rows(_WORDED, start=start, stop=stop)]


def set_terms(write: Write, changed: Mapping[int, tuple[bytes, bytes]]) -> None:
    """`changed` gives the head and the terms for each number."""
    write.state.index_revision = write.revision
    for number, (head, terms) in changed.items():
        write.send(_SET_HEAD, of_number=number, head=head, terms=terms, revision=write.revision)
    _drop_blocks(write, changed)


def remove(write: Write, numbers: Sequence[int]) -> None:
    for table in (chunks, vectors):
        write.run_among(delete(table).where(mine(table), among(table.c.number)), numbers)
    _drop_blocks(write, numbers)


def _drop_blocks(write: Write, numbers: Iterable[int]) -> None:
    stale = {number // BLOCK_SIZE for number in numbers}
    write.run_among(delete(blocks).where(mine(blocks), among(blocks.c.number)), stale)


def entries(sql: Sql, space: Space, start: int, stop: int) -> list[Entry]:
    """In order."""
    return [Entry(*row) for row in sql.rows(_RANGE, **space._asdict(), start=start, stop=stop)]


def entries_among(sql: Sql, space: Space, numbers: Iterable[int]) -> list[Entry]:
    found = [Entry(*row) for row in sql.rows_among(_AMONG, numbers, **space._asdict())]
    return sorted(found, key=lambda entry: entry.number)


def changes(sql: Sql, space: Space, since: int) -> Changes | None:
    """The chunks and vectors written after that revision. None if they are many."""
    rows = sql.rows(_CHANGES, **space._asdict(), since=since, most=_MOST_CHANGES)
    if len(rows) == _MOST_CHANGES:
        return None
    changed = sorted((Entry(*row) for row in rows if row.head is not None), key=lambda entry: entry.number)
    return Changes(changed, {row.number: row.vector for row in rows if row.vector is not None})


def texts(sql: Sql, numbers: Iterable[int]) -> list[Quoted]:
    return [Quoted(*row) for row in sql.rows_among(_TEXTS, numbers)]


def unembedded(sql: Sql, space: Space, start: int, stop: int, *, limit: int) -> list[Unembedded]:
    return [Unembedded(*row) for row in sql.rows(_UNEMBEDDED, **space._asdict(), start=start, stop=stop, most=limit)]


def insert_vectors(write: Write, space: Space, codes: Mapping[int, bytes]) -> None:
    write.state.index_revision = write.revision
    common = {**space._asdict(), "revision": write.revision}
    write.insert(vectors, ({**common, "number": number, "vector": code} for number, code in codes.items()))


def nearest(sql: Sql, space: Space, code: bytes, *, limit: int) -> list[int]:
    """An exact search by pgvector. There is no shared HNSW index, which would drop a small user's results."""
    distance = vectors.c.vector.op("<=>", return_type=Float)(bindparam("query", type_=Int8Vector))
    query = select(vectors.c.number).where(_in_space(vectors)).order_by(distance, vectors.c.number).limit(limit)
    return [row.number for row in sql.rows(query, **space._asdict(), query=code)]


def packed_blocks(sql: Sql, space: Space, start: int, stop: int, *, with_vectors: bool) -> list[Block]:
    query = _BLOCKS if with_vectors else _KEYWORD_BLOCKS
    return [Block(*row) for row in sql.rows(query, **space._asdict(), start=start, stop=stop)]


def block_numbers(sql: Sql, space: Space, start: int, stop: int) -> set[int]:
    return {row.number for row in sql.rows(_BLOCK_NUMBERS, **space._asdict(), start=start, stop=stop)}


def insert_block(write: Write, space: Space, number: int, packed: Mapping[str, bytes]) -> None:
    write.insert(blocks, [{**space._asdict(), "number": number, **packed}])


def sample_texts(database: Database, limit: int) -> list[str]:
    """Some text of any users, to tell which language the store is in."""
    query = select(_c.text).limit(limit)
    return database.read(lambda connection: list(connection.execute(query).scalars()))

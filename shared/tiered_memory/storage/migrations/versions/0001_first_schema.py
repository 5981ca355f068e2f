# ruff: noqa: C408
"""The first schema. A migration spells its tables out, since it must not change when the live ones do."""

import uuid
from typing import Any

from alembic.operations import Operations
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, text

from tiered_memory.storage.columns import AnyText, Int8Vector, Json

revision = "0001"
down_revision = None

# Name: (primary key, required columns, optional columns).
_TABLES: dict[str, tuple[dict[str, Any], ...]] = {
    "tm_store": (dict(name=Text), dict(value=Text), {}),
    "tm_users": (
        dict(owner=Text),
        dict(
            tenant_key=Text,
            tenant=AnyText,
            user_id=AnyText,
            revision=BigInteger,
            state=Json,
            embedder=Text,
            dimension=Integer,
            maintain_after=BigInteger,
        ),
        dict(timezone=Text),
    ),
    "tm_sessions": (
        dict(owner=Text, session=Text),
        dict(
            session_id=AnyText,
            stamp=BigInteger,
            previous_stamp=BigInteger,
            version=BigInteger,
            written_at=BigInteger,
            digested_to=BigInteger,
            open_turns=Integer,
            open_tokens=BigInteger,
            digest_due=Boolean,
            episode_due=Boolean,
        ),
        dict(goal=AnyText, digest=Json, episode_id=Text),
    ),
    "tm_messages": (
        dict(owner=Text, item=BigInteger),
        dict(
            key=Text,
            session=Text,
            session_id=AnyText,
            message_id=AnyText,
            role=Text,
            at=BigInteger,
            fingerprint=BigInteger,
            tool_step=Boolean,
            cleared=Boolean,
            recallable=Boolean,
            learned=Integer,
            weight=Double,
            metadata=Json,
            body=Json,
        ),
        dict(name=AnyText, expires_at=BigInteger),
    ),
    "tm_memories": (
        dict(owner=Text, item=BigInteger),
        dict(
            id=Text,
            chain=Text,
            fingerprint=Text,
            kind=AnyText,
            status=Text,
            standing=Boolean,
            pinned=Boolean,
            valid_from=BigInteger,
            changed_at=BigInteger,
            used_at=BigInteger,
            confidence=Double,
            weight=Double,
            statements=Json,
            derived_from=Json,
            notes=Json,
            metadata=Json,
            value=Json,
            text=AnyText,
        ),
        dict(key=AnyText, valid_to=BigInteger, ended_at=BigInteger, expires_at=BigInteger),
    ),
    "tm_chunks": (
        dict(owner=Text, number=BigInteger),
        dict(item=BigInteger, revision=BigInteger, head=LargeBinary, terms=LargeBinary, text=AnyText),
        {},
    ),
    "tm_vectors": (
        dict(owner=Text, number=BigInteger, embedder=Text, dimension=Integer),
        dict(revision=BigInteger, vector=Int8Vector),
        {},
    ),
    "tm_blocks": (
        dict(owner=Text, embedder=Text, dimension=Integer, number=BigInteger),
        dict(heads=LargeBinary, terms=LargeBinary, scales=LargeBinary, vectors=LargeBinary),
        {},
    ),
    "tm_jobs": (
        dict(owner=Text, kind=Text, model=Text, parked=Boolean),
        dict(
            waiting_since=BigInteger, run_after=BigInteger, attempts=Integer, lease=BigInteger, leased_until=BigInteger
        ),
        dict(queued_from=BigInteger, resume_from=BigInteger, error=Text),
    ),
    "tm_tombstones": (dict(owner=Text, key=Text), {}, dict(session=Text, item=BigInteger, mark=Integer)),
    "tm_audit": (
        dict(owner=Text, id=BigInteger),
        dict(at=BigInteger, action=Text, via=AnyText, items=Json, token=BigInteger),
        {},
    ),
}


def upgrade(op: Operations) -> None:
    # Keys are hashes. Comparing them by a language's rules would slow every index.
    bytewise = {Text: Text().with_variant(Text(collation="C"), "postgresql")}
    for table, (key, required, optional) in _TABLES.items():
        op.create_table(
            table,
            *(
                Column(name, bytewise.get(kind, kind), primary_key=True, autoincrement=False)
                for name, kind in key.items()
            ),
            *(Column(name, kind) for name, kind in optional.items()),
            *(Column(name, bytewise.get(kind, kind), nullable=False) for name, kind in required.items()),
        )
    _create_indexes(op)
    op.execute(text("INSERT INTO tm_store VALUES ('id', :id)").bindparams(id=uuid.uuid4().hex))
    if op.get_bind().dialect.name == "postgresql":
        _tune_postgres(op)


def _create_indexes(op: Operations) -> None:
    op.create_index("tm_users_by_id", "tm_users", ["tenant_key", "user_id"])
    op.create_index("tm_memories_by_chain", "tm_memories", ["owner", "chain"])
    op.create_index("tm_memories_by_fingerprint", "tm_memories", ["owner", "fingerprint"])
    op.create_index("tm_memories_by_id", "tm_memories", ["owner", "id"], unique=True)
    op.create_index("tm_memories_by_standing", "tm_memories", ["owner", "standing"])
    op.create_index("tm_tombstones_by_session", "tm_tombstones", ["owner", "session"])
    active = text("status = 'active'")
    op.create_index(
        "tm_memories_one_active",
        "tm_memories",
        ["owner", "chain"],
        unique=True,
        sqlite_where=active,
        postgresql_where=active,
    )
    for table, first, *more in (
        ("tm_messages", "key"),
        ("tm_messages", "session", "cleared", "item"),
        ("tm_chunks", "item"),
        ("tm_chunks", "revision"),
        ("tm_vectors", "revision"),
    ):
        # The condition holds for every row, but keeps the index from queries that don't name that column.
        # Otherwise PostgreSQL may serve a look-up by primary key by reading all of the owner's entries here.
        only_by_name = text(f"{first} IS NOT NULL")
        op.create_index(
            f"{table}_by_{first}", table, ["owner", first, *more], unique=first == "key", postgresql_where=only_by_name
        )


def _tune_postgres(op: Operations) -> None:
    # Vectors hardly compress, and trying costs time on each write and read.
    for column in ("heads", "terms", "scales", "vectors"):
        op.execute(f"ALTER TABLE tm_blocks ALTER COLUMN {column} SET STORAGE EXTERNAL")
    # A planner that knows every owner expects one row of a newcomer, and picks plans that are quadratic for many.
    usual_rows = dict(tm_messages=1000, tm_chunks=1000, tm_vectors=1000, tm_memories=100, tm_tombstones=100)
    for table, rows in usual_rows.items():
        op.execute(f"ALTER TABLE {table} ALTER owner SET STATISTICS 1, ALTER owner SET (n_distinct = {-1 / rows})")

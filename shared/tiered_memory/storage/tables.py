"""The schema. Each per-user table leads its primary key and every unique index with `owner`.

A partial index has its condition for each database in `info`: SQLAlchemy's own arguments would load both dialects.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, false

from tiered_memory.storage.columns import AnyText, Int8Vector, Json

metadata = MetaData()


def _key(name: str, column_type: Any) -> Column[Any]:
    return Column(name, column_type, primary_key=True, autoincrement=False)


def _required(name: str, column_type: Any) -> Column[Any]:
    return Column(name, column_type, nullable=False)


def _per_user(name: str, *parts: Any) -> Table:
    return Table(name, metadata, _key("owner", Text), *parts)


def _partial(name: str, *columns: str, where: str, on_sqlite: str | None = None, unique: bool = False) -> Index:
    return Index(name, "owner", *columns, unique=unique, info={"postgresql": where, "sqlite": on_sqlite or where})


def _by_name(name: str, first: str, *more: str, unique: bool = False) -> Index:
    """Its condition always holds, but keeps PostgreSQL from using it for queries that don't name the first column."""
    return Index(name, "owner", first, *more, unique=unique, info={"postgresql": f"{first} IS NOT NULL"})


store = Table("tm_store", metadata, _key("name", Text), _required("value", Text))

# Writers lock this row first, which puts all the writes of one user in one order.
users = _per_user(
    "tm_users",
    _required("tenant_key", Text),
    _required("tenant", AnyText),
    _required("user_id", AnyText),
    Column("timezone", Text),
    _required("revision", BigInteger),
    _required("state", Json),
    _required("embedder", Text),  # the one that all the user's chunks are embedded or queued for
    _required("dimension", Integer),
    _required("maintain_after", BigInteger),
    Index("tm_users_by_id", "tenant_key", "user_id"),
    Index("tm_users_by_embedder", "embedder", "dimension"),
)

sessions = _per_user(
    "tm_sessions",
    _key("session", Text),
    _required("session_id", AnyText),
    _required("stamp", BigInteger),  # changes with every write, so that a cached window can be checked
    _required("previous_stamp", BigInteger),
    _required("version", BigInteger),  # changes with every write but an append
    _required("written_at", BigInteger),
    Column("goal", AnyText),
    Column("digest", Json),  # summary, entities and requests of what has left the window
    _required("digested_to", BigInteger),
    _required("open_turns", Integer),  # turns and tokens after `digested_to`
    _required("open_tokens", BigInteger),
    _required("digest_due", Boolean),
    _required("episode_due", Boolean),
    Column("summaries_after", BigInteger),  # a summary of the messages up to this item was forgotten
    Column("title", AnyText),
    Column("metadata", Json),
)

messages = _per_user(
    "tm_messages",
    _key("item", BigInteger),  # the user's messages and memories are numbered in the order written
    _required("key", Text),
    _required("session", Text),
    _required("session_id", AnyText),
    _required("message_id", AnyText),
    _required("role", Text),
    Column("name", AnyText),
    _required("at", BigInteger),
    Column("expires_at", BigInteger),
    _required("fingerprint", BigInteger),
    _required("tool_step", Boolean),
    _required("cleared", Boolean),
    _required("recallable", Boolean),
    _required("learned", Integer),  # a bit for each learner that has read it
    _required("weight", Double),
    _required("metadata", Json),
    _required("body", Json),
    Column("copy_of", Text),  # the key of the cleared message that `sync` was sent again
    _by_name("tm_messages_by_key", "key", unique=True),
    _by_name("tm_messages_by_session", "session", "cleared", "item"),
    _partial("tm_messages_by_original", "copy_of", where="copy_of IS NOT NULL"),
    _partial("tm_messages_cleared", "fingerprint", where="cleared", on_sqlite="cleared = 1"),
)

memories = _per_user(
    "tm_memories",
    _key("item", BigInteger),
    _required("id", Text),
    _required("chain", Text),  # shared by all the values of a key, and by a memory and its corrections
    _required("fingerprint", Text),
    Column("key", AnyText),
    _required("kind", AnyText),
    _required("status", Text),
    _required("standing", Boolean),  # belongs in the profile
    _required("pinned", Boolean),
    _required("valid_from", BigInteger),
    Column("valid_to", BigInteger),
    Column("ended_at", BigInteger),
    Column("expires_at", BigInteger),
    _required("changed_at", BigInteger),
    _required("used_at", BigInteger),
    _required("confidence", Double),
    _required("weight", Double),
    _required("notes", Json),
    _required("metadata", Json),
    _required("value", Json),
    _required("text", AnyText),
    Index("tm_memories_by_id", "owner", "id", unique=True),
    Index("tm_memories_by_chain", "owner", "chain"),
    Index("tm_memories_by_fingerprint", "owner", "fingerprint"),
    Index("tm_memories_by_standing", "owner", "standing"),
    _partial("tm_memories_one_active", "chain", where="status = 'active'", unique=True),
)

# A row for each time that a memory was stated, and one for each further message that the statement quotes.
sources = _per_user(
    "tm_sources",
    _key("memory", BigInteger),
    _key("at", BigInteger),
    _key("position", BigInteger),
    _key("base", Text),  # the key of a message, that of a session for its episode, or empty
    _required("quoted", Boolean),
    _required("statement", Json),
    _by_name("tm_sources_by_base", "base", "memory"),
)

derivations = _per_user(
    "tm_derivations",
    _key("memory", BigInteger),
    _key("base", Text),  # the id of a memory
    _required("place", Integer),
    _by_name("tm_derivations_by_base", "base", "memory"),
)

# What a LangGraph store holds. The items are numbered together with the user's messages and memories.
items = _per_user(
    "tm_items",
    _key("item", BigInteger),
    _required("id", Text),
    _required("tenant_key", Text),
    _required("path", AnyText),  # the namespace and the id, by which a prefix is found among all of a tenant's users
    _required("created_at", BigInteger),
    _required("updated_at", BigInteger),
    Column("expires_at", BigInteger),
    Column("ttl", BigInteger),
    _required("namespace", Json),
    _required("key", AnyText),
    _required("value", Json),
    _required("texts", Json),
    _by_name("tm_items_by_id", "id", unique=True),
    Index("tm_items_by_path", "tenant_key", "path"),
)

chunks = _per_user(
    "tm_chunks",
    _key("number", BigInteger),
    _required("item", BigInteger),
    _required("revision", BigInteger),  # of its last change, by which caches catch up
    _required("head", LargeBinary),
    _required("terms", LargeBinary),
    _required("text", AnyText),
    _by_name("tm_chunks_by_item", "item"),
    _by_name("tm_chunks_by_revision", "revision"),
)

vectors = _per_user(
    "tm_vectors",
    _key("number", BigInteger),
    _key("embedder", Text),
    _key("dimension", Integer),
    _required("revision", BigInteger),
    _required("vector", Int8Vector),
    _by_name("tm_vectors_by_revision", "revision"),
)

# Packed copies of chunks and vectors, from which a cold cache loads quickly.
blocks = _per_user(
    "tm_blocks",
    _key("embedder", Text),
    _key("dimension", Integer),
    _key("number", BigInteger),
    _required("heads", LargeBinary),
    _required("terms", LargeBinary),
    _required("scales", LargeBinary),
    _required("vectors", LargeBinary),
)

# One row for all the waiting work of one kind for one user, which keeps it in order and in batches.
jobs = _per_user(
    "tm_jobs",
    _key("kind", Text),
    _key("model", Text),
    _key("parked", Boolean),
    Column("queued_from", BigInteger),  # where the work queued since the last claim starts
    Column("resume_from", BigInteger),  # where the claimed work starts
    _required("waiting_since", BigInteger),
    _required("run_after", BigInteger),
    _required("attempts", Integer),
    _required("lease", BigInteger),
    _required("leased_until", BigInteger),
    Column("error", Text),
)

tombstones = _per_user(
    "tm_tombstones",
    _key("key", Text),
    Column("session", Text),  # the other columns let `sync` pass over a forgotten message that is resent with no id
    Column("item", BigInteger),
    Column("mark", Integer),  # 16 bits, from the first schema
    Column("wide_mark", BigInteger),
    Column("cleared", Boolean, nullable=False, server_default=false()),
    _partial("tm_tombstones_by_place", "session", "cleared", "item", where="session IS NOT NULL"),
    _partial("tm_tombstones_by_mark", "wide_mark", where="wide_mark IS NOT NULL"),
)

audit = _per_user(
    "tm_audit",
    _key("id", BigInteger),
    _required("at", BigInteger),
    _required("action", Text),
    _required("via", AnyText),
    _required("items", Json),
    _required("token", BigInteger),  # tells a writer whose connection was cut whether its commit went through
)

PER_USER = tuple(table for table in metadata.tables.values() if "owner" in table.c)

"""Link tables for sources and derivations, links from copied messages, and wide marks of forgotten ones."""

from collections.abc import Iterator
from typing import Any

from alembic.operations import Operations
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Integer,
    Row,
    Select,
    Table,
    Text,
    column,
    false,
    select,
    table,
    text,
    tuple_,
)

from tiered_memory.storage.columns import Json, key_hash

revision = "0002"
down_revision = "0001"

_PAGE = 2000
_HASH = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade(op: Operations) -> None:
    connection = op.get_bind()
    on_postgres = connection.dialect.name == "postgresql"
    distributed = on_postgres and _is_distributed(connection)
    if distributed:
        op.execute("SET LOCAL citus.multi_shard_modify_mode TO 'sequential'")
    sources, derivations = _create_tables(op)
    for name in (sources.name, derivations.name) if on_postgres else ():
        op.execute(f"ALTER TABLE {name} ALTER owner SET STATISTICS 1, ALTER owner SET (n_distinct = -0.01)")
        if distributed:
            op.execute(f"SELECT create_distributed_table('{name}', 'owner', colocate_with => 'tm_users')")
    op.add_column("tm_sessions", Column("summaries_after", BigInteger))
    op.add_column("tm_messages", Column("copy_of", _HASH))
    op.add_column("tm_tombstones", Column("wide_mark", BigInteger))
    op.add_column("tm_tombstones", Column("cleared", Boolean, nullable=False, server_default=false()))
    _link_memories(connection, sources, derivations)
    _link_copies(connection)
    _create_indexes(op)
    for name, old in (("tm_memories", "statements"), ("tm_memories", "derived_from"), ("tm_sessions", "episode_id")):
        op.execute(f"ALTER TABLE {name} DROP COLUMN {old}")


def _is_distributed(connection: Connection) -> bool:
    if not connection.exec_driver_sql("SELECT 1 FROM pg_extension WHERE extname = 'citus'").first():
        return False
    query = "SELECT 1 FROM pg_dist_partition WHERE logicalrelid = 'tm_memories'::regclass"
    return connection.exec_driver_sql(query).first() is not None


def _create_tables(op: Operations) -> tuple[Table, Table]:
    def key(name: str, kind: Any) -> Column[Any]:
        return Column(name, kind, primary_key=True, autoincrement=False)

    sources = op.create_table(
        "tm_sources",
        key("owner", _HASH),
        key("memory", BigInteger),
        key("at", BigInteger),
        key("position", BigInteger),
        key("base", _HASH),
        Column("quoted", Boolean, nullable=False),
        Column("statement", Json, nullable=False),
    )
    derivations = op.create_table(
        "tm_derivations",
        key("owner", _HASH),
        key("memory", BigInteger),
        key("base", _HASH),
        Column("place", Integer, nullable=False),
    )
    return sources, derivations


def _create_indexes(op: Operations) -> None:
    # As in the first schema, a condition that always holds keeps an index from queries that don't name its column.
    for name in ("tm_sources", "tm_derivations"):
        op.create_index(f"{name}_by_base", name, ["owner", "base", "memory"], postgresql_where=text("base IS NOT NULL"))
    op.drop_index("tm_tombstones_by_session", "tm_tombstones")
    for index, name, columns, condition in (
        ("tm_messages_by_original", "tm_messages", ["copy_of"], "copy_of IS NOT NULL"),
        ("tm_tombstones_by_place", "tm_tombstones", ["session", "cleared", "item"], "session IS NOT NULL"),
        ("tm_tombstones_by_mark", "tm_tombstones", ["wide_mark"], "wide_mark IS NOT NULL"),
    ):
        op.create_index(
            index, name, ["owner", *columns], sqlite_where=text(condition), postgresql_where=text(condition)
        )
    op.create_index(
        "tm_messages_cleared",
        "tm_messages",
        ["owner", "fingerprint"],
        sqlite_where=text("cleared = 1"),
        postgresql_where=text("cleared"),
    )


def _pages(connection: Connection, query: Select[Any]) -> Iterator[list[Row[Any]]]:
    """The query's first columns are `owner` and `item`."""
    key = query.selected_columns.owner, query.selected_columns.item
    first = query.order_by(*key).limit(_PAGE)
    page = list(connection.execute(first))
    while page:
        yield page
        after = tuple_(page[-1].owner, text(str(page[-1].item)))
        page = list(connection.execute(first.where(tuple_(*key) > after)))


def _link_memories(connection: Connection, sources: Table, derivations: Table) -> None:
    plain: list[Any] = [column(name) for name in ("owner", "item", "id", "kind", "valid_from", "changed_at")]
    memories = table("tm_memories", *plain, *(column(n, Json) for n in ("statements", "derived_from", "metadata")))
    for page in _pages(connection, select(memories)):
        stated, derived = [], []
        for memory in page:
            link = {"owner": memory.owner, "memory": memory.item}
            summed_up = _session_summed_up(connection, memory)
            for (at, order), (session, message) in {tuple(s[:2]): s[2:] for s in memory.statements}.items():
                base = key_hash(session, message) if message else key_hash(summed_up) if summed_up else ""
                statement = [at, order, session or summed_up, message]
                stated.append(link | {"at": at, "position": order, "base": base, "statement": statement})
            bases = dict.fromkeys(memory.derived_from)
            derived += [link | {"base": base, "place": place} for place, base in enumerate(bases)]
        connection.execute(sources.insert().values(quoted=False), stated)
        if derived:
            connection.execute(derivations.insert(), derived)


def _session_summed_up(connection: Connection, memory: Row[Any]) -> str | None:
    """Of an episode. A session names one, and a race between workers could leave a second that it does not name.

    That one is told from a summary that an application stored by its date: the time of one of the messages.
    """
    session_id = memory.metadata.get("session_id")
    if memory.kind != "summary" or not isinstance(session_id, str):
        return None
    values = {"owner": memory.owner, "session": key_hash(session_id), "id": memory.id, "at": memory.valid_from}
    of_session = "WHERE owner = :owner AND session = :session"
    if connection.execute(text(f"SELECT 1 FROM tm_sessions {of_session} AND episode_id = :id"), values).first():
        return session_id
    if len(memory.metadata) > 1 or memory.changed_at <= memory.valid_from:
        return None
    dated_so = connection.execute(text(f"SELECT 1 FROM tm_messages {of_session} AND at = :at LIMIT 1"), values)
    return session_id if dated_so.first() else None


def _link_copies(connection: Connection) -> None:
    """`sync` stored a message that was cleared and came again as a copy, which is kept out of recall."""
    flags = column("cleared", Boolean), column("recallable", Boolean)
    messages = table("tm_messages", *map(column, ("owner", "item", "key", "session", "fingerprint")), *flags)
    link = text("UPDATE tm_messages SET copy_of = :original WHERE owner = :owner AND item = :item")
    owner = None
    originals: dict[tuple[str, int], list[str]] = {}
    for page in _pages(connection, select(messages).where(messages.c.cleared | ~messages.c.recallable)):
        copies = []
        for row in page:
            if row.owner != owner:
                owner = row.owner
                originals = {}
            alike = originals.setdefault((row.session, row.fingerprint), [])
            if alike and not row.recallable:
                # An original has one copy in the transcript at most.
                copies.append({"owner": owner, "item": row.item, "original": alike[-1] if row.cleared else alike.pop()})
            elif row.cleared:
                alike.append(row.key)
        if copies:
            connection.execute(link, copies)

"""A store's items, the titles and metadata of conversations, and an index of users by embedder."""

from typing import Any

from alembic.operations import Operations
from sqlalchemy import BigInteger, Column, Connection, Text, text

from tiered_memory.storage.columns import AnyText, Json

revision = "0003"
down_revision = "0002"

_HASH = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade(op: Operations) -> None:
    def required(name: str, kind: Any) -> Column[Any]:
        return Column(name, kind, nullable=False)

    connection = op.get_bind()
    on_postgres = connection.dialect.name == "postgresql"
    distributed = on_postgres and _is_distributed(connection)
    if distributed:
        op.execute("SET LOCAL citus.multi_shard_modify_mode TO 'sequential'")
    op.create_table(
        "tm_items",
        Column("owner", _HASH, primary_key=True),
        Column("item", BigInteger, primary_key=True, autoincrement=False),
        required("id", _HASH),
        required("tenant_key", _HASH),
        required("path", AnyText),
        required("created_at", BigInteger),
        required("updated_at", BigInteger),
        Column("expires_at", BigInteger),
        Column("ttl", BigInteger),
        required("namespace", Json),
        required("key", AnyText),
        required("value", Json),
        required("texts", Json),
    )
    if on_postgres:
        op.execute("ALTER TABLE tm_items ALTER owner SET STATISTICS 1, ALTER owner SET (n_distinct = -0.01)")
    if distributed:
        op.execute("SELECT create_distributed_table('tm_items', 'owner', colocate_with => 'tm_users')")
    op.create_index("tm_items_by_id", "tm_items", ["owner", "id"], unique=True, postgresql_where=text("id IS NOT NULL"))
    op.create_index("tm_items_by_path", "tm_items", ["tenant_key", "path"])
    op.add_column("tm_sessions", Column("title", AnyText))
    op.add_column("tm_sessions", Column("metadata", Json))
    op.create_index("tm_users_by_embedder", "tm_users", ["embedder", "dimension"])


def _is_distributed(connection: Connection) -> bool:
    if not connection.exec_driver_sql("SELECT 1 FROM pg_extension WHERE extname = 'citus'").first():
        return False
    query = "SELECT 1 FROM pg_dist_partition WHERE logicalrelid = 'tm_users'::regclass"
    return connection.exec_driver_sql(query).first() is not None

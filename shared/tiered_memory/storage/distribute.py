"""Spreading the per-user tables over a Citus cluster."""

from sqlalchemy import Connection, text

from tiered_memory.errors import InvalidInput
from tiered_memory.storage.database import Database
from tiered_memory.storage.tables import PER_USER, users

_NO_CITUS = (
    "Distributing needs PostgreSQL with Citus. "
    "Run `CREATE EXTENSION citus;` on the coordinator, add its workers, and try again."
)


def distribute(database: Database) -> list[str]:
    """Distribute each table that is still local, all on the same shards, and name them."""
    if database.is_sqlite:
        raise InvalidInput(_NO_CITUS)
    return database.transact(_distribute)


def _distribute(connection: Connection) -> list[str]:
    if not connection.exec_driver_sql("SELECT 1 FROM pg_extension WHERE extname = 'citus'").first():
        raise InvalidInput(_NO_CITUS)
    is_distributed = text("SELECT 1 FROM pg_dist_partition WHERE logicalrelid = CAST(:name AS regclass)")
    spread = text("SELECT create_distributed_table(CAST(:name AS regclass), 'owner', colocate_with => :beside)")
    local = [table.name for table in PER_USER if not connection.execute(is_distributed, {"name": table.name}).first()]
    for name in local:
        connection.execute(spread, {"name": name, "beside": "default" if name == users.name else users.name})
    return local

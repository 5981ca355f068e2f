"""What a message takes on disk, with its vector, its indexes and what is learned from it."""

import statistics
import tempfile
from pathlib import Path

from tests.support.databases import execute, fresh_database
from tiered_memory import TieredMemory
from timing import corpus
from timing.report import heading
from timing.vectors import InstantEmbedder

_TABLE_BYTES = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


def run(server: str, *, messages: int) -> None:
    said = corpus.messages("ana", messages)
    characters = statistics.mean(len(message["content"]) for message in said)
    heading(f"On disk, for each of {messages:,} messages of {characters:.0f} characters on average")
    with tempfile.TemporaryDirectory() as folder, fresh_database(server) as database:
        file = Path(folder) / "memory.db"
        for url in (file, database):
            with TieredMemory(url, embedder=InstantEmbedder(), llm=None, redis_url=None, worker=False) as memory:
                memory.user("ana").session("s").add(said)
                memory.flush()
        sizes = {"SQLite": file.stat().st_size, "PostgreSQL": int(execute(database, _TABLE_BYTES)[0][0])}
    for name, size in sizes.items():
        print(f"  {name:<44} {size / messages / 1000:.1f} kB", flush=True)

"""Measures speed beside mem0, LangGraph's store and langchain-postgres, and against itself at scale.

It starts its own PostgreSQL (with fsync) and Redis on loopback, and installs the peers into their own environment.
"""

import argparse
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))  # for the servers in tests/support

from timing import race, scaling, turns  # noqa: E402

from tests.support.databases import fresh_database  # noqa: E402
from tests.support.services import Postgres, Redis  # noqa: E402

PARTS = ("peers", "items", "users", "turns")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes, to see that it runs")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers", help="the peers' virtual environment")
    options = parser.parse_args()
    size, calls = (1000, 30) if options.quick else (10_000, 150)
    with Postgres(durable=True) as postgres:
        if "peers" in options.only:
            race.run(postgres.url, race.peers_python(options.peers), items=size, others=2 * size, calls=calls)
        if "items" in options.only:
            with fresh_database(postgres.url) as url:
                scaling.items(url, smaller=size, calls=calls)
        if "users" in options.only:
            with fresh_database(postgres.url) as few, fresh_database(postgres.url) as many:
                scaling.users(few, many, fewer=size // 10, calls=calls)
        if "turns" in options.only:
            with tempfile.TemporaryDirectory() as folder, Redis() as redis, fresh_database(postgres.url) as url:
                turns.run("SQLite", f"{folder}/memory.db", None, calls=calls)
                turns.run("PostgreSQL with Redis", url, redis.url, calls=calls)


if __name__ == "__main__":
    main()

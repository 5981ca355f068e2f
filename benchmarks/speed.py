"""Measures speed beside mem0, LangGraph's store, langchain-postgres and the first release, and at ten times the size.

It starts its own PostgreSQL (with fsync) and Redis on loopback, installs the peers into their own environment, and
takes the first release from git history.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))  # for the servers in tests/support

from timing import disk, growth, opening, race, remote, scaling, turns, upgrade  # noqa: E402

from tests.support.services import Postgres, Redis  # noqa: E402

PARTS = ("peers", "opening", "turns", "growth", "upgrade", "items", "users", "disk")
ON_REQUEST = ("items", "users", "disk")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [part for part in PARTS if part not in ON_REQUEST]
    parser.add_argument("--only", nargs="+", choices=PARTS, default=usual, help=f"by default {', '.join(usual)}")
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes, to see that it runs")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers", help="the peers' virtual environment")
    options = parser.parse_args()
    size, calls = (1000, 20) if options.quick else (10_000, 100)
    with ExitStack() as stack:
        server = stack.enter_context(Postgres(durable=True)).url
        redis = stack.enter_context(Redis()).url
        release = remote.first_release(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        parts = {
            "peers": lambda: race.run(server, remote.with_peers(options.peers), release, items=size, calls=calls),
            "opening": lambda: opening.run(server, remote.with_peers(options.peers), release),
            "turns": lambda: turns.run(server, redis, release, calls=calls),
            "growth": lambda: growth.run(shrink=10_000 // size),
            "upgrade": lambda: upgrade.run(server, release, messages=10 * size),
            "items": lambda: scaling.items(server, smaller=size, calls=calls),
            "users": lambda: scaling.users(server, fewer=size // 10, calls=calls),
            "disk": lambda: disk.run(server, messages=size // 2),
        }
        for part in options.only:
            began = time.monotonic()
            parts[part]()
            print(f"\n({part} took {time.monotonic() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()

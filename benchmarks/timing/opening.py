"""The time of a whole process that imports a library and opens its store."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.support.databases import fresh_database
from timing.remote import quiet_environment
from timing.report import heading, row, target, timed

_US = "Tiered Memory"
_OURS = {
    _US: "import tiered_memory; tiered_memory.TieredMemory('memory.db').close()",
    f"{_US}, creating the store": "import os, tiered_memory; tiered_memory.TieredMemory(f'{os.getpid()}.db').close()",
}
_PEERS = {
    "mem0": """
import sys, mem0
unused = {"provider": "openai", "config": {"api_key": "unused"}}
store = {"provider": "pgvector", "config": {"connection_string": sys.argv[1], "embedding_model_dims": 384}}
mem0.Memory.from_config({"vector_store": store, "llm": unused, "embedder": unused})
""",
    "LangGraph": """
import sys
from langgraph.store.postgres import PostgresStore
with PostgresStore.from_conn_string(sys.argv[1], index={"dims": 384, "embed": list}) as store:
    store.setup()
""",
    "langchain-postgres": """
import sys, psycopg
from langchain_postgres import PostgresChatMessageHistory
PostgresChatMessageHistory.create_tables(psycopg.connect(sys.argv[1]), "history")
""",
}
_ROUNDS = 15


def run(server: str, peers: Path) -> None:
    heading("Start Python, import, and open a store that exists (ours on SQLite)")
    with tempfile.TemporaryDirectory() as home, fresh_database(server) as url:
        commands = {name: [sys.executable, "-c", code] for name, code in _OURS.items()}
        commands |= {name: [str(peers), "-c", code, url] for name, code in _PEERS.items()}
        start = partial(subprocess.run, check=True, cwd=home, env=quiet_environment(home))
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(1 + _ROUNDS):  # the first makes the stores
            for name, command in commands.items():
                times[name].append(timed(partial(start, command)))
    p50 = {name: row(name, each[1:]) for name, each in times.items()}
    target("faster than the fastest peer", min(p50[name] for name in _PEERS) / p50[_US], least=1)

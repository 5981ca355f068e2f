"""The time of a whole process that imports a library and opens its store."""

import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial

from tests.support.databases import fresh_database
from timing.remote import PRESENT, Python
from timing.report import RELEASE, US, heading, row, timed

_OURS = "import sys, tiered_memory; tiered_memory.TieredMemory(sys.argv[1]).close()"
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
_ROUNDS = 5


def run(server: str, peers: Python, release: Python) -> None:
    heading("Start Python, import, and open a store that exists")
    programs = {US: (PRESENT, _OURS), RELEASE: (release, _OURS)}
    programs |= {name: (peers, code) for name, code in _PEERS.items()}
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        starts = {}
        for name, (python, code) in programs.items():
            command = [python.program, "-c", code, stack.enter_context(fresh_database(server))]
            starts[name] = partial(subprocess.run, command, check=True, cwd=home, env=python.environment(home))
            starts[name]()  # makes the store
        rounds = [{name: timed(start) for name, start in starts.items()} for _ in range(_ROUNDS)]
    for name in starts:
        row(name, [times[name] for times in rounds])

"""How long the present code takes to open a large store that the first release wrote."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from tests.support.databases import fresh_database
from tiered_memory import TieredMemory
from timing import corpus
from timing.remote import Python, Remote
from timing.report import heading, timed
from timing.vectors import InstantEmbedder

_USERS = [f"user{n}" for n in range(100)]


def run(server: str, release: Python, *, messages: int) -> None:
    heading(f"Upgrading the first release's store of {messages:,} messages, of {len(_USERS)} users")
    each = messages // len(_USERS)
    with tempfile.TemporaryDirectory() as folder, fresh_database(server) as database:
        urls = {"SQLite": f"{folder}/memory.db", "PostgreSQL": database}
        with ThreadPoolExecutor() as pool:
            list(pool.map(partial(_fill, release, each), urls.values()))
        for name, url in urls.items():
            open_store = partial(TieredMemory, url, embedder=InstantEmbedder(), redis_url=None, worker=False)
            opening = timed(lambda open_store=open_store: open_store(migrate=True).close())
            with open_store() as memory:
                afterwards = timed(memory.flush, 600)
                _check(memory, each)
            print(f"  {name:<44} {opening / 1000:.1f} s, then {afterwards / 1000:.1f} s in the background", flush=True)


def _fill(release: Python, each: int, url: str) -> None:
    with ExitStack() as stack:
        old = Remote(stack, release, "Ours", url=url, worker=False)
        for user in _USERS:
            old("fill", user, each)
        old("settle")


def _check(memory: TieredMemory, each: int) -> None:
    user = memory.user(_USERS[-1])
    said = [message["content"] for message in corpus.messages(_USERS[-1], each)]
    if [message.text for message in user.session("s").messages()] != said or not user.recall(said[0]):
        raise RuntimeError("The upgraded store has lost something.")

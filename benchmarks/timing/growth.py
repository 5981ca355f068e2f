"""Work that is easily made quadratic, at one and ten times the size. Each run has its own process and SQLite file."""

import base64
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tiered_memory import TieredMemory
from timing import corpus
from timing.remote import PRESENT
from timing.report import heading
from timing.vectors import InstantEmbedder

_MEGABYTE = 10**6
_MOST_TIME = 12
_ROUNDS = 3

Work = Callable[[], object]


def _said(content: object, **more: object) -> dict[str, object]:
    return {"role": "user", "content": content, **more}


def tool_calls(memory: TieredMemory, path: Path, size: int) -> Work:
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    from langchain_tiered_memory import TieredMemoryMiddleware

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools: object, **options: object) -> "Model":
            return self

    pages = [" ".join(each["content"] for each in corpus.messages("report", 10, page)) for page in range(size)]

    def read_page(page: int) -> str:
        """One page of the report."""
        return pages[page]

    calls = [AIMessage("", tool_calls=[{"id": f"c{n}", "name": "read_page", "args": {"page": n}}]) for n in range(size)]
    model = Model(messages=iter([*calls, "It is sound."]))
    agent = create_agent(model, tools=[read_page], middleware=[TieredMemoryMiddleware(memory)])
    config = {"configurable": {"user_id": "ana", "thread_id": "chat"}, "recursion_limit": 10 * size}
    return lambda: agent.invoke({"messages": ["Read the whole report."]}, config)


def _repetitive(size: int) -> list[dict[str, object]]:
    return [_said("Go on."), {"role": "assistant", "content": "Done."}] * (size // 2)


def sync_differing(memory: TieredMemory, path: Path, size: int) -> Work:
    chat, history = memory.user("ana").session("chat"), _repetitive(size)
    chat.add(history)
    history[size // 2] = _said("Stop, and go back.")
    return lambda: chat.sync(history)


def sync_last(memory: TieredMemory, path: Path, size: int) -> Work:
    chat, history = memory.user("ana").session("chat"), corpus.messages("ana", size + 2)
    chat.add(history[:size])
    return lambda: chat.sync(history[-20:])


def repeated_fact(memory: TieredMemory, path: Path, size: int) -> Work:
    def work() -> None:
        for _ in range(size):
            memory.user("ana").session("chat").add(_said("I live in Porto."))
            memory.flush()

    return work


def metadata_keys(memory: TieredMemory, path: Path, size: int) -> Work:
    text = " ".join(each["content"] for each in corpus.messages("ana", size // 20))[: size * 256_000 // 60_000]
    message = _said(text, metadata={f"k{n}": n for n in range(size)})
    return lambda: (memory.user("ana").session("chat").add(message), memory.flush())


def photos(memory: TieredMemory, path: Path, size: int) -> Work:
    for n in range(size):
        url = f"data:image/png;base64,{base64.b64encode(os.urandom(750_000)).decode()}"
        parts = [{"type": "text", "text": f"Here is beach {n}."}, {"type": "image_url", "image_url": {"url": url}}]
        memory.user("ana").session("chat").add(_said(parts))
    return memory.flush


def idle_flush(memory: TieredMemory, path: Path, size: int) -> Work:
    columns = "tenant_key, tenant, revision, state, embedder, dimension, maintain_after"
    with closing(sqlite3.connect(path)) as database, database:  # copies of one user's row, to save minutes
        database.execute(
            f"INSERT INTO tm_users (owner, user_id, {columns}) WITH RECURSIVE many(n) AS "
            f"(SELECT 1 UNION ALL SELECT n + 1 FROM many WHERE n < ?) SELECT n, n, {columns} FROM many, tm_users",
            [size],
        )
    return lambda: [memory.flush() for _ in range(100)]


_ROWS = {
    tool_calls: ("an agent's turn, tool calls", 25),
    sync_differing: ("`sync` of a repetitive chat that differs halfway, messages", 1000),
    sync_last: ("`sync` of the last 20, messages stored", 1000),
    repeated_fact: ("one fact said and learned, times", 150),
    metadata_keys: ("a text of up to 256 kB, metadata keys", 6000),
    photos: ("the worker, photos of 1 MB", 15),
    idle_flush: ("100 idle calls of `flush()`, users", 10_000),
}


def run(*, shrink: int = 1) -> None:
    heading("Ten times the size: CPU milliseconds, peak MB allocated by the work, and MB on disk afterwards")
    for prepare, (name, size) in _ROWS.items():
        sizes = size // shrink, size // shrink * 10
        # Tracing slows the work down, so time is taken in a run of its own.
        rounds = [[_in_a_process(prepare.__name__, each, "time")[0] for each in sizes] for _ in range(_ROUNDS)]
        times = [statistics.median(each) for each in zip(*rounds, strict=True)]
        peaks, disks = zip(*(_in_a_process(prepare.__name__, each, "memory") for each in sizes), strict=True)
        ratio = times[1] / times[0]
        print(
            f"  {name}: {sizes[0]:,} and {sizes[1]:,}\n"
            f"    time {times[0]:.1f} and {times[1]:.1f}, {ratio:.1f}× "
            f"(at most {_MOST_TIME}×: {'met' if ratio <= _MOST_TIME else 'MISSED'}); "
            f"memory {peaks[0]:.1f} and {peaks[1]:.1f}; disk {disks[0]:.1f} and {disks[1]:.1f}",
            flush=True,
        )


def _in_a_process(name: str, size: int, what: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [PRESENT.program, "-m", "timing.growth", name, str(size), what, folder]
        return json.loads(subprocess.check_output(command, env=PRESENT.environment(folder)))


def _measure(name: str, size: int, what: str, path: Path) -> float:
    with TieredMemory(path, embedder=InstantEmbedder(), llm=None, redis_url=None, worker=False) as memory:
        memory.user("first").session("chat").add(corpus.messages("first", 40))  # loads what is loaded once
        memory.flush()
        work = globals()[name](memory, path, size)
        if what == "memory":
            tracemalloc.start()
            work()
            return tracemalloc.get_traced_memory()[1] / _MEGABYTE
        began = time.process_time()
        work()
        return 1000 * (time.process_time() - began)


if __name__ == "__main__":
    name, size, what, folder = sys.argv[1:]
    file = Path(folder) / "memory.db"
    print(json.dumps([_measure(name, int(size), what, file), file.stat().st_size / _MEGABYTE]))

"""Us beside the peers: one PostgreSQL, one embedder, calls interleaved."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tests.support.databases import execute, fresh_database
from timing import corpus, opening
from timing.remote import Remote
from timing.report import heading, row, target

PEERS = ["mem0ai", "langgraph", "langgraph-checkpoint-postgres", "langchain-postgres", "psycopg[binary,pool]"]
US, BY_MEANING, HISTORY = "Tiered Memory", "Tiered Memory, by meaning alone", "langchain-postgres"
EXACT, DEFAULT = ["mem0, exact", "LangGraph, exact"], ["mem0, default HNSW", "LangGraph, default HNSW"]
MEANING_ALONE = {"recall_signals": ["meaning"], "recall_gate": False, "recall_cut": False, "recall_newer_first": False}
NOT_LEARNING = "Tiered Memory, learning off"
_WARM_UP = 15


def peers_python(folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    if subprocess.run([python, "-c", "import langchain_postgres"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
    return python


def run(server: str, peers: Path, *, items: int, others: int, calls: int) -> None:
    with ExitStack() as stack:

        def start(python: Path | str, kind: str, **options: Any) -> Remote:
            return Remote(stack, python, kind, url=stack.enter_context(fresh_database(server)), **options)

        field = {US: start(sys.executable, "Ours"), HISTORY: start(peers, "LangChainHistory")}
        for name in (*EXACT, *DEFAULT):
            field[name] = start(peers, "Mem0" if "mem0" in name else "LangGraph", exact=name in EXACT)
        sizes = {"large": items, "small": 100} | {f"other{n}": 100 for n in range(others // 100)}
        for name, contender in field.items():
            print(f"Filling {name}…", flush=True)
            _fill(contender, sizes)
        field[BY_MEANING] = Remote(stack, sys.executable, "Ours", url=field[US].url, **MEANING_ALONE)
        field[NOT_LEARNING] = start(sys.executable, "Ours", learn=False)
        _fill(field[NOT_LEARNING], sizes)
        execute(server, "CHECKPOINT")
        recall = _searches(field, items, calls)
        _histories(field, items, calls)
        _writes(field, recall, calls)
        _bulk_loads(field, items // 5)
    opening.run(server, peers)


def _fill(contender: Remote, sizes: dict[str, int]) -> None:
    # Building an HNSW index afterwards takes seconds, where inserting into it takes minutes.
    indexes = execute(contender.url, "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'")
    for name, _ in indexes:
        execute(contender.url, f'DROP INDEX "{name}"')
    for user, count in sizes.items():
        contender("fill", user, count)
    for _, definition in indexes:
        execute(contender.url, f"SET maintenance_work_mem = '512MB'; {definition}")
    execute(contender.url, "VACUUM ANALYZE")


def _interleaved(
    field: dict[str, Remote], names: list[str], calls: int, call: Callable[[int], tuple]
) -> dict[str, list]:
    """Each round goes through all contenders, starting with another, so that drift and order favour none."""
    results: dict[str, list] = {name: [] for name in names}
    for n in range(-_WARM_UP, calls):
        for name in names[n % len(names) :] + names[: n % len(names)]:
            answer = field[name](*call(n))
            if n >= 0:
                results[name].append(answer)
    return results


def _share(truth: list[set[str]], answers: list) -> float:
    return sum(len(true & set(hits)) for true, (_, hits) in zip(truth, answers, strict=True)) / (10 * len(truth))


def _searches(field: dict[str, Remote], items: int, calls: int) -> float:
    queries, p50 = corpus.questions(calls + _WARM_UP), {}
    for user, count in (("small", 100), ("large", items)):
        heading(f"Search, top 10 of a user's {count:,} items, warm")
        truth = corpus.true_top(corpus.sentences(user, count), queries[:calls])
        found = _interleaved(
            field, [US, BY_MEANING, *EXACT, *DEFAULT], calls, lambda n, user=user: ("search", user, queries[n])
        )
        for name, answers in found.items():
            share = f"{_share(truth, answers):.3f} of the true dense top 10"
            p50[name] = row(name, [took for took, _ in answers], share)
    best_exact = min(p50[name] for name in EXACT)
    target("faster than the fastest exact peer", best_exact / p50[US], least=5)
    target("faster than the fastest default", min(p50[name] for name in DEFAULT) / p50[US], least=1)
    many = corpus.questions(10 * calls)  # fewer cannot tell 0.985 from 0.995
    answers = [field[BY_MEANING]("search", "large", query) for query in many]
    share = _share(corpus.true_top(corpus.sentences("large", items), many), answers)
    target(f"share of the true dense top 10, by meaning alone, {len(many):,} queries", share, least=0.99, unit="")
    heading("The first search for that user in a process")
    cold = [field[US]("reopen", "small", query) and field[US]("search", "large", query)[0] for query in queries[:20]]
    target("faster than the fastest exact peer, warm", best_exact / row(US, cold), least=1)
    return p50[US]


def _histories(field: dict[str, Remote], items: int, calls: int) -> None:
    heading("The last 10 messages")
    names, times = [US, EXACT[1], HISTORY], {}
    for n in range(-_WARM_UP, calls // 2):
        for key in [(name, user) for name in names for user in ("small", "large")[:: 1 if n % 2 else -1]]:
            took = field[key[0]]("last", key[1])[0]
            times.setdefault(key, []).extend([took] * (n >= 0))
    growth = {
        name: row(f"{name}, of {items:,}", times[name, "large"]) / row(f"{name}, of 100", times[name, "small"])
        for name in names
    }
    target(f"of {items:,} against of 100", growth[US], most=1.5)


def _writes(field: dict[str, Remote], recall: float, calls: int) -> None:
    texts, queries = corpus.sentences("added", calls + _WARM_UP), corpus.questions(calls + _WARM_UP)
    heading("A durable add of one message (our worker is running)")
    found = _interleaved(field, [US, *DEFAULT, *EXACT, HISTORY], calls, lambda n: ("add", "large", [texts[n]]))
    p50 = {name: row(name, [took for took, _ in answers]) for name, answers in found.items()}
    target(
        "faster than the faster of mem0 and LangGraph, as they come",
        min(p50[name] for name in DEFAULT) / p50[US],
        least=3,
    )
    heading("The context for a turn, just after an add")
    turns = [field[US]("add", "large", [query]) and field[US]("context", "large", query)[0] for query in queries]
    target("against a warm recall", row(US, turns[_WARM_UP:]) / recall, most=2.5)


def _bulk_loads(field: dict[str, Remote], size: int) -> None:
    heading("Bulk load until searchable, the median of 3")
    times: dict[str, list[float]] = {name: [] for name in (US, NOT_LEARNING, *DEFAULT, *EXACT)}
    for user in ("bulk0", "bulk1", "bulk2"):
        for name, each in times.items():
            time.sleep(1)
            each.append(field[name]("load", user, corpus.sentences(user, size))[0])
    rates = {name: 1000 * size / statistics.median(each) for name, each in times.items()}
    for name, rate in rates.items():
        print(f"  {name:<44} {rate:8.0f} messages a second", flush=True)
    fastest = max(rates[name] for name in DEFAULT)
    target("faster than the faster of mem0 and LangGraph, as they come", rates[US] / fastest, least=15)

"""Us beside the peers and the first release: one PostgreSQL, one embedder, calls interleaved."""

import statistics
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple
from urllib.parse import quote

import psycopg

from tests.support.databases import execute, fresh_database
from timing import corpus
from timing.delay import delayed
from timing.remote import PRESENT, Answer, Python, Remote
from timing.report import RELEASE, US, heading, row, target, timed
from timing.vectors import Truth

BY_MEANING, HISTORY = "Tiered Memory, by meaning alone", "langchain-postgres"
LANGGRAPH, INNER_PRODUCT, MEM0 = "LangGraph, exact", "LangGraph, exact, inner product", "mem0, exact"
INDEXED = ["LangGraph, HNSW", "mem0, HNSW"]
_MEANING_ALONE = {"recall_signals": ["meaning"], "recall_gate": False, "recall_cut": False, "recall_newer_first": False}
_WIDE_SEARCH = "?options=" + quote("-chnsw.ef_search=200 -chnsw.iterative_scan=strict_order")
_WARM_UP = 15
_FEW = 100

Field = dict[str, Remote]


class Entry(NamedTuple):
    python: Python
    kind: str
    options: dict[str, Any]
    url: str

    def start(self, stack: ExitStack, **changes: Any) -> Remote:
        return Remote(stack, self.python, self.kind, **self.options | {"url": self.url} | changes)


def run(server: str, peers: Python, release: Python, *, items: int, calls: int) -> None:
    kinds = {
        US: (PRESENT, "Ours", {}),
        RELEASE: (release, "Ours", {}),
        LANGGRAPH: (peers, "LangGraph", {"hnsw": False}),
        MEM0: (peers, "Mem0", {"hnsw": False}),
        INDEXED[0]: (peers, "LangGraph", {"hnsw": True}),
        INDEXED[1]: (peers, "Mem0", {"hnsw": True}),
        HISTORY: (peers, "LangChainHistory", {}),
    }
    with ExitStack() as stack:
        entries = {name: Entry(*kind, stack.enter_context(fresh_database(server))) for name, kind in kinds.items()}
        stores = {name: entry.start(stack) for name, entry in entries.items()}
        searchers = {name: store for name, store in stores.items() if name != HISTORY}
        searchers[BY_MEANING] = entries[US].start(stack, policy=_MEANING_ALONE, worker=False)
        searchers[INNER_PRODUCT] = entries[LANGGRAPH].start(stack, distance="inner_product")
        for name in INDEXED:
            searchers[f"{name}, wide"] = entries[name].start(stack, url=entries[name].url + _WIDE_SEARCH)

        _fill(stores.values(), {"large": items})
        print(f"Learned from {items:,} messages: {stores[US]('learned', 'large').result:,} memories")
        alone = _searches(searchers, "large", items, calls, "in a table of one user")
        _fill(stores.values(), {"small": _FEW} | {f"other{n}": _FEW for n in range(2 * items // _FEW)})
        among_many = _searches(searchers, "large", items, calls, "in a table of many")
        _searches(searchers, "small", _FEW, calls, "in a table of many")
        best = min(p50[name] for p50 in (alone, among_many) for name in (LANGGRAPH, INNER_PRODUCT))
        target("faster than LangGraph's exact search at its best", best / alone[US], least=5)
        _first_searches(stores, best)
        _histories(stores, items, calls // 4)
        _adds(stores, calls)
        _from_afar(server, entries, calls // 2)
        _bulk_loads(stores, items // 10)


def _fill(stores: Iterable[Remote], sizes: dict[str, int]) -> None:
    def fill(store: Remote) -> None:
        # Building an HNSW index afterwards takes seconds, where inserting into it takes minutes.
        indexes = execute(store.url, "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'")
        for name, _ in indexes:
            execute(store.url, f'DROP INDEX "{name}"')
        for user, count in sizes.items():
            store("fill", user, count)
        store("settle")
        for _, definition in indexes:
            execute(store.url, f"SET maintenance_work_mem = '512MB'; {definition}")
        execute(store.url, "VACUUM ANALYZE")
        execute(store.url, "CHECKPOINT")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fill, stores))


def _interleaved(field: Field, calls: int, call: Callable[[int], tuple]) -> dict[str, list[Answer]]:
    """Each round goes through all contenders, starting with another, so that drift and order favour none."""
    names = list(field)
    answers: dict[str, list[Answer]] = {name: [] for name in names}
    for n in range(-_WARM_UP, calls):
        first = n % len(names)
        for name in names[first:] + names[:first]:
            answers[name].append(field[name](*call(n)))
            field[name]("settle")  # or its background work would slow the next contender
    return {name: each[_WARM_UP:] for name, each in answers.items()}


def _rows(answers: dict[str, list[Answer]]) -> dict[str, float]:
    return {name: row(name, [answer.milliseconds for answer in each]) for name, each in answers.items()}


def _only(field: Field, *names: str) -> Field:
    return {name: field[name] for name in names}


def _searches(field: Field, user: str, count: int, calls: int, where: str) -> dict[str, float]:
    heading(f"Search, top 10 of a user's {count:,} messages, {where}")
    queries = corpus.questions(calls + _WARM_UP)
    truth = Truth([message["content"] for message in corpus.messages(user, count)])
    p50 = {}
    for name, answers in sorted(_interleaved(field, calls, lambda n: ("search", user, queries[n])).items()):
        times, found = zip(*answers, strict=True)
        share = statistics.mean(map(truth.share, queries, found))
        p50[name] = row(name, times, f"{statistics.mean(map(len, found)):4.1f} hits, {share:.3f} of the true top 10")
    return p50


def _first_searches(field: Field, best_exact: float) -> None:
    heading("The first search for the large user in a process")
    answers: dict[str, list[Answer]] = {US: [], RELEASE: []}
    for query in corpus.questions(20):
        for name, each in answers.items():
            field[name]("reopen", "small", query)
            each.append(field[name]("search", "large", query))
    target("faster than LangGraph's exact search at its best, warm", best_exact / _rows(answers)[US], least=1)


def _histories(field: Field, items: int, calls: int) -> None:
    heading(f"The last 10 of {items:,} messages")
    _rows(_interleaved(_only(field, US, RELEASE, LANGGRAPH, HISTORY), calls, lambda n: ("last", "large")))


def _adds(field: Field, calls: int, where: str = "") -> None:
    heading(f"A durable add of one message{where}")
    added = corpus.messages("large", calls + _WARM_UP, f"added{where}")
    p50 = _rows(_interleaved(field, calls, lambda n: ("add", "large", [added[n]])))
    target("faster than LangGraph's put with no HNSW index", p50[LANGGRAPH] / p50[US], least=1)


def _from_afar(server: str, entries: dict[str, Entry], calls: int) -> None:
    where = ", 1 ms away in each direction"
    with delayed(server) as proxy, ExitStack() as stack:
        heading(f"An empty query{where}")
        with psycopg.connect(proxy, autocommit=True) as connection:
            row("one round trip", [timed(connection.execute, "SELECT 1") for _ in range(calls)])
        address = proxy.rpartition("/")[0]
        field = {
            name: entry.start(stack, url=f"{address}/{entry.url.rpartition('/')[2]}") for name, entry in entries.items()
        }
        heading(f"Search for the large user{where}")
        queries = corpus.questions(calls + _WARM_UP)
        searchers = {name: each for name, each in field.items() if name != HISTORY}
        _rows(_interleaved(searchers, calls, lambda n: ("search", "large", queries[n])))
        _adds(field, calls, where)


def _bulk_loads(field: Field, size: int) -> None:
    heading(f"Bulk load of {size:,} messages until searchable, the median of 3")
    loaders = _only(field, US, RELEASE, LANGGRAPH, MEM0)
    rounds = [
        {name: each("load", user, corpus.messages(user, size)).milliseconds for name, each in loaders.items()}
        for user in ("bulk0", "bulk1", "bulk2")
    ]
    for name in loaders:
        rate = 1000 * size / statistics.median(times[name] for times in rounds)
        print(f"  {name:<44} {rate:8.0f} messages a second", flush=True)

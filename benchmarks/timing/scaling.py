"""Ten times the items, and ten times the users."""

from functools import partial

from tests.support.databases import execute, fresh_database
from tiered_memory import Policy, TieredMemory
from timing import corpus
from timing.report import heading, row, target, timed
from timing.vectors import InstantEmbedder

_MEGABYTE = 2**20
_SMALL_CACHE_MB = 8
_WARM_UP = 5


def _open(url: str, **policy: float) -> TieredMemory:
    """Learning would take most of the time to fill it, and adds little to search."""
    chosen = Policy(learn=False, **policy)
    return TieredMemory(url, embedder=InstantEmbedder(), worker=False, redis_url=None, policy=chosen)


def _recalls(memory: TieredMemory, user: str, calls: int) -> list[float]:
    recall = partial(memory.user(user).recall, k=10)
    times = [timed(recall, query) for query in corpus.questions(_WARM_UP + calls)]
    return times[_WARM_UP:]


def items(server: str, *, smaller: int, calls: int) -> None:
    with fresh_database(server) as url:
        _items(url, smaller, calls)


def users(server: str, *, fewer: int, calls: int) -> None:
    with fresh_database(server) as few_url, fresh_database(server) as many_url:
        _users(few_url, many_url, fewer, calls)


def _items(url: str, smaller: int, calls: int) -> None:
    heading(f"Recall among {smaller:,} and {10 * smaller:,} items of one user")
    p50, cached = {}, {}
    for count in (smaller, 10 * smaller):
        with _open(url) as memory:
            for part in range(10):
                memory.user(count).session(part).add(corpus.messages(str(count), count // 10, part))
            memory.flush(timeout=600)
            execute(url, "VACUUM ANALYZE")
            row(f"{count:,} items, first call", [timed(memory.user(count).recall, *corpus.questions(1))])
            times = _recalls(memory, str(count), calls)
            cached[count] = memory._store.cache.size / _MEGABYTE
            p50[count] = row(f"{count:,} items, warm", times, f"{cached[count]:.1f} MB cached")
    with _open(url, cache_mb=1) as memory:
        row(f"{10 * smaller:,} items, too large for the cache", _recalls(memory, str(10 * smaller), 10))
    target("time", p50[10 * smaller] / p50[smaller], most=12)
    target("memory", round(cached[10 * smaller] / cached[smaller], 1), most=12)
    target(f"cached for {10 * smaller:,} items", cached[10 * smaller], most=100, unit=" MB")


def _users(few_url: str, many_url: str, fewer: int, calls: int) -> None:
    heading(f"One user among {fewer:,} and {10 * fewer:,} users of 2 messages each")
    with _open(few_url, cache_mb=_SMALL_CACHE_MB) as few, _open(many_url, cache_mb=_SMALL_CACHE_MB) as many:
        stores = {fewer: few, 10 * fewer: many}
        for (count, memory), url in zip(stores.items(), (few_url, many_url), strict=True):
            for user in range(count):
                memory.user(user).session("s").add(corpus.messages(str(user), 2))
            memory.flush(timeout=600)
            execute(url, "VACUUM ANALYZE")
        times: dict[int, list[float]] = {count: [] for count in stores}
        for n, query in enumerate(corpus.questions(calls)):
            for count, memory in stores.items():
                chat = memory.user(n * 7 % fewer).session("new")
                times[count].append(
                    timed(lambda c=chat, q=query: (c.add({"role": "user", "content": q}), c.context(q)))
                )
        p50 = {count: row(f"add and context, {count:,} users", each) for count, each in times.items()}
        target("time", p50[10 * fewer] / p50[fewer], most=1.25)
        for user in range(10 * fewer):
            many.user(user).recall(query)
        target(
            "cached after recalling for every user",
            many._store.cache.size / _MEGABYTE,
            most=_SMALL_CACHE_MB,
            unit=" MB",
        )

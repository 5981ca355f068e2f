"""Whole turns, `context` and then `add`, with the worker in the same process, beside the first release."""

import statistics
import tempfile
from contextlib import ExitStack
from itertools import islice
from typing import Any

from tests.support.databases import fresh_database
from timing import corpus
from timing.delay import delayed
from timing.remote import PRESENT, Python, Remote
from timing.report import RELEASE, US, heading, row, target

_USERS = [f"user{n}" for n in range(32)]
_WARM_UP = 5
_ROUNDS = 3


def run(server: str, redis_url: str, release: Python, *, calls: int) -> None:
    pythons = {US: PRESENT, RELEASE: release}

    def compare(title: str, server: str | None, **options: Any) -> float:
        heading(f"A whole turn {title}")
        with ExitStack() as stack:
            field = {name: _start(stack, python, server, options) for name, python in pythons.items()}
            _alone(field, calls)
            return _together(field, calls // 15)

    compare("on SQLite", None)
    gain = compare("on PostgreSQL with Redis", server, redis_url=redis_url)
    target("turns a second, against the first release", gain, least=2.5)
    with delayed(server) as far_server, delayed(redis_url) as far_redis:
        compare("on PostgreSQL with Redis, both 1 ms away in each direction", far_server, redis_url=far_redis)
    gain = compare("on PostgreSQL with Redis and the local embedder", server, redis_url=redis_url, embedder="local")
    target("turns a second, against the first release", gain, least=2.5)


def _start(stack: ExitStack, python: Python, server: str | None, options: dict[str, Any]) -> Remote:
    if server:
        url = stack.enter_context(fresh_database(server))
    else:
        url = f"{stack.enter_context(tempfile.TemporaryDirectory())}/memory.db"
    contender = Remote(stack, python, "Ours", url=url, **options)
    contender("fill", "alone", 1000)
    for user in _USERS:
        contender("fill", user, 40)
    contender("settle")
    return contender


def _alone(field: dict[str, Remote], calls: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in field}
    for turn in islice(corpus.turns("alone", "now"), _WARM_UP + calls):
        for name, contender in field.items():
            times[name].append(contender("turn", "alone", turn).milliseconds)
            contender("settle")
    for name, each in times.items():
        row(f"{name}, one user of 1,000 messages", each[_WARM_UP:])


def _together(field: dict[str, Remote], turns: int) -> float:
    """Gives how many times the first release's turns a second we serve."""
    for contender in field.values():
        contender("crowd", _USERS, 1, "warming up")
    rounds = [{name: each("crowd", _USERS, turns, str(n)) for name, each in field.items()} for n in range(_ROUNDS)]
    rates = {}
    for name in field:
        answers = [each[name] for each in rounds]
        rates[name] = statistics.median(1000 * len(times) / whole for whole, times in answers)
        all_times = [took for _, times in answers for took in times]
        row(f"{name}, {len(_USERS)} users at once", all_times, f"{rates[name]:.0f} turns a second")
        if degraded := field[name]("degraded").result:
            print(f"    {len(degraded)} turns were degraded, which flatters their time: {degraded[0]}")
    return rates[US] / rates[RELEASE]

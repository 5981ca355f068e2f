"""Whole turns with the real local embedder and the worker running."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from tiered_memory import Session, TieredMemory
from timing.report import heading, row, timed

_THINGS = ["kettle", "bicycle", "passport", "garden", "invoice", "guitar", "laptop", "holiday", "dentist", "sofa"]
_PLACES = ["Porto", "Graz", "Leeds", "Osaka", "Quito", "Perth", "Tartu", "Cork"]
_USERS = 32


def _sentence(chance: random.Random) -> str:
    return (
        f"Last spring the {chance.choice(_THINGS)} in {chance.choice(_PLACES)} cost us {chance.randrange(900)} euros."
    )


def _turn(chat: Session, chance: random.Random) -> float:
    question = f"How much did I pay for the {chance.choice(_THINGS)} in {chance.choice(_PLACES)}?"

    def turn() -> None:
        if chat.context(question).degraded:
            raise RuntimeError("A turn was degraded, so its time would flatter.")
        chat.add([{"role": "user", "content": question}, {"role": "assistant", "content": _sentence(chance)}])

    return timed(turn)


def _load(memory: TieredMemory, user: object, count: int) -> None:
    chance = random.Random(str(user))
    memory.user(str(user)).session("past").add([{"role": "user", "content": _sentence(chance)} for _ in range(count)])


def run(name: str, url: str, redis_url: str | None, *, calls: int) -> None:
    heading(f"A whole turn (context, then add) with the local embedder, on {name}")
    with TieredMemory(url, redis_url=redis_url, embedder="local") as memory:
        _load(memory, "alone", 1000)
        for user in range(_USERS):
            _load(memory, user, 50)
        memory.flush()

        def talk(user: object, turns: int, pause: float = 0.0) -> list[float]:
            chat, chance = memory.user(str(user)).session("now"), random.Random(f"{user} {turns} {pause}")
            return [time.sleep(pause) or _turn(chat, chance) for _ in range(turns)]

        row("one user with 1,000 messages", talk("alone", calls, 0.02)[5:])
        began = time.perf_counter()
        with ThreadPoolExecutor(_USERS) as pool:
            times = [took for each in pool.map(talk, range(_USERS), [20] * _USERS) for took in each]
        row(f"{_USERS} users at once", times, f"{len(times) / (time.perf_counter() - began):.0f} turns a second")
        memory.flush()
        _load(memory, "importer", 10_000)
        times = talk("alone", calls // 2, 0.01)
        row("one user just after an import of 10,000", times, "" if memory.health().backlog else "(it ended early)")

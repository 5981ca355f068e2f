"""Does a change reach the model in a busy store? One user a language tells all of later_words_threads.json.

python benchmarks/later_words.py [--embedder local|multilingual|none] [--threads FILE]
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from notes import FILLER

from tiered_memory import TieredMemory, UserMemory
from tiered_memory.testing import ManualClock

Thread = dict[str, Any]
_EXCHANGES_A_DAY = 4
_LEAST_GAP = 0.06  # between the steps of a thread, as a share of all the time


def tell(memory: TieredMemory, clock: ManualClock, language: str, threads: Sequence[Thread]) -> UserMemory:
    """The threads run side by side, among filler."""
    chance = random.Random(1)
    timed = [
        (time + place * _LEAST_GAP, thread["steps"][place])
        for thread in threads
        for place, time in enumerate(sorted(chance.random() for _ in thread["steps"]))
    ]
    filler = FILLER[language]
    timed += [(chance.random(), exchange) for exchange in zip(filler[::2], filler[1::2], strict=True)]
    user = memory.user(language)
    for number, (_, exchange) in enumerate(sorted(timed, key=lambda each: each[0])):
        day, place = divmod(number, _EXCHANGES_A_DAY)
        if place == 0:
            clock.advance(days=1)
        for role, text in zip(("user", "assistant"), exchange, strict=True):
            clock.advance(seconds=20)
            user.session(f"day {day}").add({"role": role, "content": text})
        memory.flush()
    clock.advance(days=7)
    return user


def outcome(user: UserMemory, thread: Thread) -> str:
    block = user.session("a week later").context(thread["question"], note_use=False).text.casefold()
    has_old, has_new = (thread[which].casefold() in block for which in ("old", "new"))
    if thread["holds"]:
        return "what still holds is sent" if has_old else "what still holds is missing"
    return "the last word is sent" if has_new else "only older words are sent" if has_old else "neither is sent"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embedder", default="local", choices=["local", "multilingual", "none"])
    parser.add_argument("--threads", type=Path, default=Path(__file__).with_name("later_words_threads.json"))
    arguments = parser.parse_args()
    written: list[Thread] = json.loads(arguments.threads.read_text(encoding="utf-8"))
    embedder = None if arguments.embedder == "none" else arguments.embedder
    clock = ManualClock()
    with TieredMemory(":memory:", llm=None, embedder=embedder, clock=clock, worker=False) as memory:
        for language in FILLER:
            threads = [thread for thread in written if thread["language"] == language]
            user = tell(memory, clock, language, threads)
            for name, count in sorted(Counter(outcome(user, thread) for thread in threads).items()):
                print(f"{language} {count:3}  {name}")


if __name__ == "__main__":
    main()

"""Is the block true after messy talk? Tells each story of notes_stories.toml to a user, then asks its question.

python benchmarks/notes.py [--embedder default|multilingual|none]
"""

import argparse
import time
import tomllib
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from tiered_memory import TieredMemory, UserMemory
from tiered_memory.language.notes import score_sentence
from tiered_memory.language.notes.reading import notes_in
from tiered_memory.testing import ManualClock

Story = dict[str, Any]
_WRITTEN = tomllib.loads(Path(__file__).with_name("notes_stories.toml").read_text(encoding="utf-8"))
STORIES: list[Story] = _WRITTEN["stories"]
FILLER: dict[str, list[str]] = _WRITTEN["filler"]


def language_of(story: Story) -> str:
    return "en" if story["asked"].isascii() else "zh"


def tell(memory: TieredMemory, clock: ManualClock, name: str, stories: Sequence[Story]) -> UserMemory:
    """One conversation a day, between two of filler."""
    user = memory.user(name)
    filler = FILLER[language_of(stories[0])]
    conversations = [filler[:10], *(turns for story in stories for turns in story["told"]), filler[10:]]
    for number, turns in enumerate(conversations):
        for role, text in zip(cycle(("user", "assistant")), turns):
            clock.advance(seconds=20)
            user.session(f"day {number}").add({"role": role, "content": text})
        memory.flush()
        clock.advance(days=1)
    clock.advance(days=7)
    return user


def missing(user: UserMemory, story: Story) -> list[str]:
    block = user.session("a week later").context(story["asked"], note_use=False).text.casefold()
    return [words for words in story["sent"] if words.casefold() not in block]


def alone(memory: TieredMemory, clock: ManualClock) -> Iterator[tuple[Story, list[str]]]:
    for number, story in enumerate(STORIES):
        yield story, missing(tell(memory, clock, f"user {number}", [story]), story)


def crowded(memory: TieredMemory, clock: ManualClock) -> Iterator[tuple[Story, list[str]]]:
    """All the stories of a language are one user's."""
    for language in ("en", "zh"):
        stories = [story for story in STORIES if language_of(story) == language]
        user = tell(memory, clock, language, stories)
        yield from ((story, missing(user, story)) for story in stories)


def milliseconds_a_message() -> float:
    texts = [text for story in STORIES for turns in story["told"] for text in turns[::2]]
    start = time.process_time()
    for text in texts * 20:
        notes_in(text, score_sentence)
    return (time.process_time() - start) * 1000 / (20 * len(texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embedder", default="default", choices=["default", "multilingual", "none"])
    name = parser.parse_args().embedder
    embedder = {} if name == "default" else {"embedder": None if name == "none" else name}
    clock = ManualClock()
    with TieredMemory(":memory:", llm=None, clock=clock, worker=False, **embedder) as memory:
        for play in (alone, crowded):
            failed = [(story, words) for story, words in play(memory, clock) if words]
            print(f"{play.__name__}: {len(STORIES) - len(failed)} of {len(STORIES)}")
            for story, words in failed:
                print(f"  {story['kind']}: {story['asked']!r} was not sent {words}")
    print(f"finding notes: {milliseconds_a_message():.2f} ms a message")


if __name__ == "__main__":
    main()

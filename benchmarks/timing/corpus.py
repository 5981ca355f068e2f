"""Generated chat in English and Chinese, from the phrases in chat.toml. It is the same in every process."""

import random
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

Message = dict[str, str]

_PHRASES = tomllib.loads(Path(__file__).with_name("chat.toml").read_text(encoding="utf-8"))
_LANGUAGES = ("en", "en", "en", "zh")
_TURNS_ON_A_TOPIC = 5
_ABOUT_SELF = 1 / 6


class _Stretch:
    """Some turns on one topic, in one language."""

    def __init__(self, user: str, chance: random.Random) -> None:
        self._chance = chance
        self._phrases = _PHRASES[chance.choice(_LANGUAGES)]
        self._things = chance.choice(self._phrases["topics"]).split(",")
        own = random.Random(user)
        self._persona = {name: own.choice(words.split(",")) for name, words in self._phrases["persona"].items()}

    def say(self, *kinds: str) -> str:
        return self._phrases["joiner"].join(map(self._sentence, kinds))

    def _sentence(self, kind: str) -> str:
        chance = self._chance
        thing, other = chance.sample(self._things, 2)
        words = {name: chance.choice(words.split(",")) for name, words in self._phrases["words"].items()}
        numbers = {"number": chance.randrange(20, 2000), "small": chance.randrange(2, 10)}
        return chance.choice(self._phrases[kind]).format(thing=thing, other=other, **words, **numbers, **self._persona)


def turns(user: str, part: object = "") -> Iterator[list[Message]]:
    """A question and its reply, without end. Each `part` is another conversation of the same person."""
    chance = random.Random(f"{user} {part}")
    while True:
        stretch = _Stretch(user, chance)
        for _ in range(_TURNS_ON_A_TOPIC):
            opening = "about_self" if chance.random() < _ABOUT_SELF else "tells"
            question = stretch.say(opening, chance.choice(["asks", "asks", "asks", "recalls"]))
            reply = stretch.say(*["answers"] * chance.randrange(2, 5))
            yield [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]


def messages(user: str, count: int, part: object = "") -> list[Message]:
    return list(islice((message for turn in turns(user, part) for message in turn), count))


def questions(count: int) -> list[str]:
    """About the past."""
    chance = random.Random("questions")
    return [_Stretch("", chance).say("recalls") for _ in range(count)]

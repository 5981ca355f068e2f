"""What the filter sees of a sentence. The weights depend on it, so retrain after a change."""

import re
import tomllib
import zlib
from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files
from itertools import combinations, pairwise

from tiered_memory.language.terms import for_patterns
from tiered_memory.text.scripts import HAN, has_chinese

SLOTS = 1 << 17

_TOKEN = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+(?:'[a-z]+)?|\d+|[?!:,\"“*=(){{}}\[\];/`]")
_LONGEST_PHRASE = 3
_STEM_LETTERS = 5
_MOST_TOKENS = 120


def slots(sentence: str) -> list[int]:
    """The hashed features, each once."""
    return list({zlib.crc32(feature.encode()) % SLOTS for feature in _features(sentence)})


def classes_in(sentence: str) -> frozenset[str]:
    """The names, from `classes.toml`, of the classes that its words belong to."""
    return frozenset(part[1:-1] for part in _parts(_words(sentence)[:_MOST_TOKENS]) if part.startswith("<"))


def without_classes(sentence: str, names: Collection[str]) -> str:
    """The sentence, folded, with a space for each phrase of those classes."""
    return _phrases_of(tuple(names)).sub(" ", for_patterns(sentence))


def _features(sentence: str) -> Iterator[str]:
    words = _words(sentence)[:_MOST_TOKENS]
    parts = list(_parts(words))
    classes = sorted({part for part in parts if part.startswith("<")})
    yield f"length {len(words).bit_length()}"
    yield from words
    yield from (f"{word[:_STEM_LETTERS]}-" for word in words if len(word) >= _STEM_LETTERS)
    yield from (f"-{word[-2:]}" for word in words if len(word) >= _STEM_LETTERS)
    yield from map(" ".join, pairwise(["^", *words, "$"]))
    yield from classes
    # Once more for its language, or what English teaches about a class would be all that Chinese knows of it.
    yield from (f"{name} in Chinese" for name in classes if has_chinese(sentence))
    yield from map("+".join, combinations(classes, 2))
    yield from map("|".join, pairwise(["^", *parts, "$"]))
    # The classes in their order, whatever stands between them.
    yield from map(">".join, pairwise(["^", *(part for part in parts if part.startswith("<")), "$"]))


def _words(text: str) -> list[str]:
    """A Chinese character counts as a word, and all numbers as the same one."""
    return ["0" if word.isdigit() else word for word in _TOKEN.findall(for_patterns(text))]


def _parts(words: list[str]) -> Iterator[str]:
    """The words, with the longest phrase at each place replaced by its class."""
    classes = _classes()
    place = 0
    while place < len(words):
        for size in range(_LONGEST_PHRASE, 0, -1):
            if name := classes.get(tuple(words[place : place + size])):
                break
        yield name or classes.get((words[place].removesuffix("'s"),), words[place])
        place += size


@cache
def _phrases_of(names: tuple[str, ...]) -> re.Pattern[str]:
    phrases = sorted((phrase.replace("_", " ") for name in names for phrase in _listed()[name]), key=len, reverse=True)
    # A lone Chinese character is as often part of another word.
    patterns = (rf"\b{re.escape(each)}\b" if each.isascii() or len(each) == 1 else each for each in phrases)
    return re.compile("|".join(patterns))


@cache
def _classes() -> dict[tuple[str, ...], str]:
    return {tuple(_words(phrase)): f"<{name}>" for name, phrases in _listed().items() for phrase in phrases}


@cache
def _listed() -> dict[str, list[str]]:
    listed = tomllib.loads((files(__package__) / "classes.toml").read_text(encoding="utf-8"))
    return {name: phrases.split() for name, phrases in listed.items()}

"""Loads a language's rules from its folder of TOML files. `common.toml` explains their format."""

from __future__ import annotations

import operator
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from tiered_memory.text.scripts import has_chinese

_REFERENCE = r"(?<!\?P)<(?:(\w+)=)?(\w+)>"
_SLOT = r"<\w+=\w+>"
# Cuts text into cues faster than a regex does. Every digit reads as 0, so that the cue "0000" is any year.
_CUE_BYTES = bytes(byte if 97 <= byte <= 122 else 48 if 48 <= byte <= 57 else 32 for byte in range(256))


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    cues: str
    patterns: Sequence[str]
    text: str
    key: str | None = None
    kind: str = "fact"
    value: str | bool = "{value}"
    reject: str | None = None
    each: bool = False
    only: str | None = None
    scope: Literal["clause", "sentence"] = "clause"
    when: Literal["past", "future", "open"] | None = None
    relation: Sequence[str] = ()
    changes: bool = False
    ends: bool = False
    pinned: bool = False
    only_if: Literal["set", "unset"] | None = None
    unsure: bool = False


class Language:
    """Patterns are compiled when first needed: most rules are never cued."""

    def __init__(self, documents: Iterable[Mapping[str, Any]]) -> None:
        self.rules: list[Rule] = []
        self.canonical: dict[str, str] = {}
        self.grammar: dict[str, Any] = {}
        self._words: dict[str, list[str]] = defaultdict(list)
        self._fragments: dict[str, str] = {}
        self._compiled: dict[str, re.Pattern[str]] = {}
        for document in documents:
            self._read(document)
        self._by_cue: dict[str, list[int]] = defaultdict(list)
        for index, rule in enumerate(self.rules):
            for cue in self._cues(rule.cues):
                self._by_cue[cue].append(index)
        self._all_cues = frozenset(self._by_cue)
        self._strong_cues = self._all_cues - self._cues(self.grammar["weak_cues"])
        self.rewrites = [(self._cues(cues), pattern, result) for cues, pattern, result in self.grammar["rewrites"]]

    def regex(self, pattern: str) -> re.Pattern[str]:
        if pattern not in self._compiled:
            self._compiled[pattern] = re.compile(self._expand(pattern), re.IGNORECASE)
        return self._compiled[pattern]

    def may_match(self, pattern: str, text: str) -> bool:
        """Spares compiling `pattern`. Its slots hold the long lists, so it is first tried with anything in them."""
        return pattern in self._compiled or self.regex(re.sub(_SLOT, "(?s:.*)", pattern)).search(text) is not None

    def part(self, name: str) -> re.Pattern[str]:
        """One of the patterns under `[grammar]`."""
        return self.regex(self.grammar[name])

    def tokens(self, text: str) -> set[str]:
        """All that could be a cue in `text`."""
        if self.grammar["spaced"]:
            return set(text.lower().encode("ascii", "replace").translate(_CUE_BYTES).decode().split())
        return {*text, *map(operator.add, text, text[1:])}

    def cued(self, text: str) -> list[Rule]:
        """The rules that `text` holds a cue of, in the order they are written."""
        indexes = {index for cue in self.tokens(text) & self._by_cue.keys() for index in self._by_cue[cue]}
        return [self.rules[index] for index in sorted(indexes)]

    def is_cued(self, text: str) -> bool:
        """The quick test that most sentences fail."""
        tokens = self.tokens(text)
        return not tokens.isdisjoint(self._strong_cues if tokens.isdisjoint(self._words["myself"]) else self._all_cues)

    def _read(self, document: Mapping[str, Any]) -> None:
        self.grammar |= document.get("grammar", {})
        self._fragments |= document.get("fragments", {})
        self.rules += [Rule(**rule) for rule in document.get("rule", ())]
        for name, words in document.get("words", {}).items():
            self._words[name] += _listed(words)
        for name, table in document.get("names", {}).items():
            for canonical, words in table.items():
                self._words[name] += _listed(words)
                self.canonical |= dict.fromkeys(_listed(words), canonical)

    def _cues(self, cues: str) -> set[str]:
        words = [word for cue in cues.split() for word in (self._words[cue[1:-1]] if cue[0] == "<" else [cue])]
        if self.grammar["spaced"]:
            return {max(re.findall("[a-z0]+", word), key=len) for word in words}
        return {word[-2:] for word in words}

    def _expand(self, pattern: str) -> str:
        return re.sub(_REFERENCE, self._definition, re.sub(r"(?:^  |\n) *", "", pattern))

    def _definition(self, reference: re.Match[str]) -> str:
        group, name = reference.groups()
        if name in self._fragments:
            body = self._expand(self._fragments[name])
        elif name in self._words:
            body = _any_of(self._words[name])
        else:
            raise KeyError(f"a rule refers to <{name}>, which is not defined")
        return f"(?P<{group}>{body})" if group else f"(?:{body})"


@cache
def language(code: str) -> Language:
    folder = files("tiered_memory.language.rules")
    paths = [folder / "common.toml", *sorted((folder / code).iterdir(), key=lambda path: path.name)]
    return Language(tomllib.loads(path.read_text("utf-8")) for path in paths)


def languages_of(text: str) -> list[Language]:
    """Chinese often holds English names and terms, so English rules need a run of English words."""
    if not has_chinese(text):
        return [language("en")]
    has_english = re.search(r"[A-Za-z'] [A-Za-z']{1,20} [A-Za-z]", text)
    return [language("zh"), language("en")] if has_english else [language("zh")]


def _listed(words: str) -> list[str]:
    return [word.strip().lower() for word in re.split("[,\n]", words) if word.strip()]


def _any_of(words: Iterable[str]) -> str:
    """Longest first, and grouped by first letter: the regex engine tries alternatives one by one."""
    endings = defaultdict(list)
    for word in sorted(words, key=len, reverse=True):
        endings[word[0]].append(re.escape(word[1:]))
    return "|".join(f"{re.escape(first)}(?:{'|'.join(rest)})" for first, rest in endings.items())

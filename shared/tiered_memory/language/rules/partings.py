"""Whether a sentence says that a known fact is over. The patterns are in each language's partings.toml.

"Left Leeds" could be about anything. It is sure only if Leeds is the user's home, so it is matched with what is known.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tiered_memory.language.chinese import simplified
from tiered_memory.language.rules.clauses import normalised, read_cued
from tiered_memory.language.rules.grammar import Language, languages_of
from tiered_memory.language.terms import terms
from tiered_memory.text.scripts import has_chinese


@dataclass(frozen=True)
class Parting:
    """`sentence` is as the user wrote it."""

    sentence: str
    keys: str
    """A pattern for the keys that it can end."""
    old: str | None
    """The words by which it names the value. None if it needs none: "I quit my job"."""

    def ends(self, key: str, value: object) -> bool:
        if value is False or not re.fullmatch(self.keys, key):  # a dislike outlives giving the thing up
            return False
        if self.old is None:
            return True
        # A taste has its name in its key.
        held = value if isinstance(value, str) else key.partition(":")[2].replace("_", " ")
        named, whole = _naming_words(self.old), _naming_words(held)
        return bool(named) and (named == whole or (named < whole and _may_shorten(key, held)))


def partings(text: str) -> list[Parting]:
    return read_cued(text, "may_part", _partings)


def _partings(sentence: str, as_written: str, rules: Language) -> Iterator[Parting]:
    sentence = normalised(sentence, rules)
    for listed in rules.grammar["partings"]:
        if not rules.regex(listed["cue"]).search(sentence):
            continue
        for pattern in listed["patterns"]:
            for match in rules.regex(pattern).finditer(sentence):
                if _is_for_good(match, rules):
                    yield Parting(as_written, listed["keys"], match.groupdict().get("old"))


def _is_for_good(match: re.Match[str], rules: Language) -> bool:
    """It has happened, to the writer, and not just for a while."""
    sentence = match.string
    before, after = sentence[: match.start()], sentence[match.end() :]
    rest_of_clause = rules.part("rest_of_clause").match(after)
    clause = match[0] + (rest_of_clause[0] if rest_of_clause else "")
    if rules.part("question_end").search(clause) or rules.part("question").search(clause.lstrip(",，;； ")):
        return False
    if rules.part("someone_else").search(before) and not rules.part("the_writer").search(match[0]):
        return False
    is_doubted = rules.part("doubt").search(before) or rules.part("unreal").search(sentence)
    return not (is_doubted or rules.part("for_a_while").search(sentence))


def _naming_words(words: str) -> frozenset[str]:
    """Common things have one name in all languages."""
    rules = languages_of(words)[0]
    bare = rules.part("parting_filler").sub(" ", simplified(words)).strip()
    return frozenset(terms(rules.canonical.get(bare.lower(), bare).replace("_", " ")))


def _may_shorten(key: str, held: str) -> bool:
    """A Honda Civic is "the Civic", but New York is not "York", nor chocolate cake "chocolate"."""
    return key in ("car", "employer", "job") and not has_chinese(held)

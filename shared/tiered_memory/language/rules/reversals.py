"""Whether a sentence takes back a standing instruction or a taste. The patterns are in each language's orders.toml."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tiered_memory.language.chinese import simplified
from tiered_memory.language.rules.clauses import normalised, opening, read_cued
from tiered_memory.language.rules.grammar import Language, languages_of
from tiered_memory.language.terms import terms
from tiered_memory.text.scripts import has_chinese

Move = Literal[
    "withdrawal", "replacement_order", "permission", "cancellation", "instead", "new_order", "that_order", "every_order"
]
_NAMING_MOVES: tuple[Move, ...] = ("replacement_order", "withdrawal", "permission", "cancellation")
_BARE_MOVES: tuple[Move, ...] = ("instead", "new_order", "that_order", "every_order")


@dataclass(frozen=True)
class Order:
    """The words of an instruction that tell it from others."""

    text: str
    wanted: frozenset[str]
    forbidden: frozenset[str]
    scope: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Order:
        rules = languages_of(text)[0]
        text = normalised(simplified(opening(text)), rules)
        unscoped = rules.part("order_scope").sub(" ", text)
        scope = " ".join(rules.part("order_scope").findall(text))
        if not _telling(unscoped, rules):  # "in bullet points" is all that "answer in bullet points" asks
            unscoped, scope = text, ""
        clauses = re.split("[,;，；]", unscoped)
        halves = [rules.part("forbidding").split(clause, maxsplit=1) for clause in clauses]
        wanted = ", ".join(each[0] for each in halves)
        forbidden = " ".join(each[1] for each in halves if len(each) > 1)
        return cls(wanted, _telling(wanted, rules), _telling(forbidden, rules), _telling(scope, rules))

    def meets(self, other: Order) -> bool:
        """An order for Go files says nothing about one for YAML, nor about the general rule."""
        return not self.scope or bool(self.scope & (other.scope | other.wanted))

    def contradicts(self, old: Order) -> bool:
        if not self.meets(old) or (old.scope and not self.scope):
            return False
        forbids_it = _names(self.forbidden, old.wanted) and _names(old.wanted, self.forbidden)
        allows_it = _names(self.wanted, old.forbidden) and _names(old.forbidden, self.wanted)
        return forbids_it or allows_it or self._is_an_alternative_to(old)

    def _is_an_alternative_to(self, old: Order) -> bool:
        """Tabs and spaces, or euros and pounds, asked of the same thing."""
        new_choices, old_choices = choices_in(self.text), choices_in(old.text)
        for among in new_choices.keys() & old_choices.keys():
            # The new order may go on to give a reason. What else the old one asks for may still hold.
            asking = " ".join(clause for clause in self.text.split(",") if among in choices_in(clause))
            rest, old_rest = _besides(among, asking), _besides(among, old.text)
            # One with words of its own is for a narrower case: "quote foreign clients in dollars".
            is_for_the_same = rest == old_rest or frozenset() < rest | self.scope <= old_rest | old.scope
            if new_choices[among] != old_choices[among] and is_for_the_same:
                return True
        return False


@dataclass(frozen=True)
class Reversal:
    """`sentence` is as the user wrote it, and `old` the words by which it names what it takes back."""

    move: Move
    sentence: str
    old: frozenset[str] = frozenset()
    about: frozenset[str] = frozenset()
    """The topic that a Chinese sentence opens with."""

    @property
    def gives_an_order(self) -> bool:
        return self.move in ("replacement_order", "instead", "new_order")

    def names(self, order: Order) -> bool:
        said = Order.of(self.sentence)
        everything = order.wanted | order.forbidden | order.scope
        if self.about and not _names(self.about, everything):
            return False
        if self.move == "new_order":
            return said.contradicts(order)
        if self.move == "instead":
            kept = said.wanted & order.wanted
            return said.contradicts(order) or (said.meets(order) and len(kept) * 2 >= len(order.wanted) > len(kept))
        if self.move == "cancellation":
            return _names(self.old, everything)
        taken_back = order.forbidden if self.move == "permission" else order.wanted
        return (
            (said.meets(order) or said.scope <= taken_back)
            and bool(self.old & taken_back)
            and _names(self.old, taken_back | order.scope)
        )


def reversals(text: str) -> list[Reversal]:
    return read_cued(text, "may_reverse", _moves)


def choices_in(text: str) -> dict[str, str]:
    """For each list of alternatives of which it names just one, that one. Both are given as patterns."""
    found = {}
    plain = simplified(text)
    for rules in languages_of(text):
        for alternatives in rules.grammar["alternatives"]:
            among = "|".join(alternatives)
            is_cued = rules.regex(among).search(plain)
            named = [each for each in alternatives if rules.regex(each).search(plain)] if is_cued else []
            if len(named) == 1:
                found[among] = named[0]
    return found


def taste(words: str) -> tuple[frozenset[str], frozenset[str]]:
    """What is done, and with what: "eating ramen" is about ramen."""
    rules = languages_of(words)[0]
    words = simplified(words)
    verb = rules.part("enjoying").match(words)
    cut = verb.end() if verb else 0
    return frozenset(terms(words[:cut])), frozenset(terms(words[cut:]))


def _is_meant(sentence: str, rules: Language) -> bool:
    is_question = rules.part("question_end").search(sentence) and not rules.part("request").search(sentence)
    return not (is_question or any(rules.part(name).search(sentence) for name in ("just_this_once", "unreal")))


def _moves(sentence: str, as_written: str, rules: Language) -> Iterator[Reversal]:
    if not _is_meant(sentence, rules):
        return
    sentence = normalised(sentence, rules)
    for move in _NAMING_MOVES:
        for pattern in rules.grammar[move]:
            for match in rules.regex(pattern).finditer(sentence):
                slots = match.groupdict("")
                old = Order.of(slots["old"] or slots.get("other", ""))
                if not rules.part("doubt").search(sentence[: match.start()]):
                    yield Reversal(
                        move, as_written, old.wanted | old.forbidden, _telling(slots.get("about", ""), rules)
                    )
    for move in _BARE_MOVES:
        bare = rules.part(move).search(sentence)
        if bare and not rules.part("doubt").search(sentence[: bare.start()]):
            yield Reversal(move, as_written)


def _besides(pattern: str, text: str) -> frozenset[str]:
    rules = languages_of(text)[0]
    return _telling(rules.regex(pattern).sub(" ", text), rules)


def _telling(words: str, rules: Language) -> frozenset[str]:
    """Pairs of Chinese characters are left out: another wording joins the same characters in other ways."""
    found = terms(rules.part("order_filler").sub(" ", words))
    return frozenset(term for term in found if len(term) == 1 or not has_chinese(term))


def _names(words: frozenset[str], whole: frozenset[str]) -> bool:
    return len(words & whole) * 3 >= len(words) * 2 > 0

"""Where in a message, and in the turn before it, an LLM's note has its grounds."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from tiered_memory.language.rules import claims, dialogue
from tiered_memory.language.rules.claims import Claim
from tiered_memory.language.terms import terms
from tiered_memory.learning.llm.prompt import Turn
from tiered_memory.text.scripts import CJK

_LEAST_SHARE_OF_A_TEXT = 0.6
_MOST_WORDS_OF_ITS_OWN = 4
_LONGEST_ANSWER = 80
_SHORTEST_STEM = 4
_NUMBERED = re.compile(r"(?:^|(?<=[\s:：;；]))\(?([1-9])[.)、）](?!\d)")


@dataclass(frozen=True)
class Basis:
    """`takes_up` is whether the note needs the turn before."""

    claim: Claim
    takes_up: bool = False


class Grounds:
    """One turn, as evidence."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        said = claims.claims(turn.text, after=turn.after) if turn.role == "user" else claims.plain_claims(turn.text)
        self.claims = [] if turn.in_role_play else said
        self._said = words_of(turn.text)
        self._before = words_of(turn.after)
        self._is_inflected = not claims.is_known_language(turn.text)

    def basis(self, text: str, value: str, *, as_order: bool) -> Basis | None:
        """What holds the note's value or, if it has none, most of its text."""
        wanted = words_of(value or text)
        needed = len(wanted) * (1 if value else _LEAST_SHARE_OF_A_TEXT)
        usable = [claim for claim in self.claims if as_order or not claim.only_as_order]
        own = set().union(*(words_of(claim.text) for claim in usable))
        if not wanted or self.turn.in_role_play:
            return None
        borrows = bool((words_of(text) - self._said) & self._before)
        if len(self._among(wanted, own)) >= needed:
            claim = self.closest(usable, wanted, words_of(text))
            is_bare = len(words_of(claim.text)) < 2
            if is_bare and not self.turn.after:
                return None
            is_answer = is_bare or len(self.turn.text) <= _LONGEST_ANSWER
            if borrows and is_answer:
                return Basis(self._as_answer(claim), takes_up=True)
            return Basis(claim, takes_up=borrows and not self.is_faithful(text, takes_up=False))
        if len(self._among(wanted, own | self._before)) >= needed and self._takes_up(wanted):
            return Basis(self._as_answer(Claim(text=self.turn.text, sentence=self.turn.text)), takes_up=True)
        return None

    def closest(self, among: Iterable[Claim], *wanted: set[str]) -> Claim:
        return max(among, key=lambda claim: [len(self._among(each, words_of(claim.text))) for each in wanted])

    def is_faithful(self, text: str, *, takes_up: bool) -> bool:
        """It is in the message's script, and brings in no name or number and few words of its own."""
        source = f"{self.turn.text} {self.turn.after}" if takes_up else self.turn.text
        said = self._said | self._before if takes_up else self._said
        written = words_of(text)
        specifics = words_of(" ".join(re.findall(r"(?<=.)\b[A-Z]\w+|\d+", re.sub(r"\d{4}-\d\d-\d\d", "", text))))
        same_script = bool(re.search(f"[{CJK}]", text)) == bool(re.search(f"[{CJK}]", source))
        is_close = len(written - self._among(written, said)) <= _MOST_WORDS_OF_ITS_OWN
        return same_script and is_close and self._among(specifics, said) == specifics

    def is_another_option(self, text: str) -> bool:
        """The user took "the second" of a numbered list, and `text` has more of another."""
        pieces = _NUMBERED.split(self.turn.after)
        options = {int(number): words_of(words) for number, words in zip(pieces[1::2], pieces[2::2], strict=True)}
        place = claims.chosen_place(self.turn.text)
        if place not in options:
            return False
        shared = {number: len(words & words_of(text)) for number, words in options.items()}
        return shared[place] < max(shared.values())

    def mentions(self, words: set[str]) -> bool:
        """In the message itself, or in the question that it answers."""
        is_answer = len(self.turn.text) <= _LONGEST_ANSWER and self._is_asked()
        return bool(self._among(words, self._said | self._before if is_answer else self._said))

    def _takes_up(self, wanted: set[str]) -> bool:
        """Only the user speaks for the user: words of the turn before count if the user agrees, chooses or denies."""
        if self.turn.role != "user" or re.search(r"^[^,.，。]*[?？]\W*$", self.turn.text):
            return False
        answer = claims.answer_in(self.turn.text)
        if answer == "choice":
            return True
        is_short = len(self.turn.text) <= _LONGEST_ANSWER
        is_foreign = not claims.is_known_language(self.turn.after)
        names_it = bool(wanted & self._said)
        return self._is_asked() and (answer is not None or (is_short and (is_foreign or names_it)))

    def _is_asked(self) -> bool:
        return self.turn.after_role == "assistant" and bool(re.search("[?？؟]", self.turn.after))

    def _as_answer(self, claim: Claim) -> Claim:
        """An answer has its topic from the question. "No, Graz" denies the question, and not Graz."""
        if not claims.is_known_language(self.turn.after):
            return claim
        answer = claims.answer_in(self.turn.text)
        negated = claim.negated
        if negated is None and claim.text == self.turn.text:
            negated = True if answer == "refusal" else dialogue.is_negated(claim.text) or None
        return replace(claim, negated=negated, topics=claims.topics_in(f"{self.turn.after} {claim.text}"))

    def _among(self, wanted: set[str], said: set[str]) -> set[str]:
        """Only English words are stemmed, so in other languages a word also matches its inflected forms."""
        found = wanted & said
        if self._is_inflected:
            found |= {word for word in wanted - found if any(_share_a_stem(word, other) for other in said)}
        return found


def words_of(text: str) -> set[str]:
    """Pairs of Chinese characters are left out: a paraphrase joins the same words in other ways."""
    return {term for term in terms(text) if len(term) == 1 or not re.match(f"[{CJK}]", term)}


def _share_a_stem(word: str, other: str) -> bool:
    stem = word[: max(_SHORTEST_STEM, min(len(word), len(other)) - 2)]
    return len(stem) >= _SHORTEST_STEM and stem.isalpha() and other.startswith(stem)

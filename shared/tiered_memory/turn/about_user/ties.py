"""Which later memories take up an earlier memory or card. A later one is tied to what it is most like."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tiered_memory.language.rules.dialogue import topic_of
from tiered_memory.turn.about_user.entries import Entries, Entry, Standing
from tiered_memory.turn.about_user.likeness import Likeness, Values
from tiered_memory.types import Source

Mask = NDArray[np.bool_]

# Degrees of likeness.
_FOR_A_CHANGE, _FOR_ANOTHER_NOTE = 0.35, 0.55
_SURE = 0.8
"""From here on it does not matter that the later one is still more like something else."""
_NEARLY_AS_ALIKE = 0.85
_PLAINLY_ANOTHER = 1.5
_FAINTEST_GUESS, _GUESSES = 0.05, 3
_NAMED = 2.0
"""The strength of a tie by a key or a value. One by likeness is mostly weaker."""
_SAME_SITTING = 10 * 60 * 1_000_000
_NEXT_FEW = 3


class Earlier(NamedTuple):
    at: int
    sources: tuple[Source, ...]
    alike: Values
    entry: Entry | None = None
    """None for a card."""


class Ties:
    def __init__(self, entries: Entries, likeness: Likeness) -> None:
        self.likeness = likeness
        self._entries = entries
        self._times = np.array([entry.last_said.at for entry in entries.all])
        self._are_notes = np.array([entry.is_note for entry in entries.all])
        self._settle = np.array([entry.settles for entry in entries.all])
        self._of_entry: dict[Entry, dict[Entry, float]] = {}
        self._closest: dict[int, float] = {}

    def earlier(self, entry: Entry) -> Earlier:
        return Earlier(entry.last_said.at, entry.said_in, self.likeness.of_entry(self._entries.places[entry]), entry)

    def of_entry(self, entry: Entry) -> dict[Entry, float]:
        """The later notes, each with the strength of its tie."""
        if entry not in self._of_entry:
            earlier = self.earlier(entry)
            named = {later: _NAMED for later in self._naming(entry) if follows(later, earlier)}
            alike = self._of(earlier, changes=self._settle, among=self._are_notes)
            tied = dict.fromkeys(self._treating(earlier), _FOR_A_CHANGE) | alike | named
            self._of_entry[entry] = {later: strength for later, strength in tied.items() if entry.may_yield_to(later)}
        return self._of_entry[entry]

    def of_card(self, earlier: Earlier, replacing: Mask) -> dict[Entry, float]:
        """Only decisions, changes and the facts that are `replacing` others, or every card would bring some note."""
        changes = self._settle | replacing
        return self._of(earlier, changes=changes, among=changes)

    def guesses(self, earlier: Earlier) -> list[Entry]:
        """The later notes that are most like it, however little."""
        strength = earlier.alike * np.where(self._settle, 1, 0.5)
        places = np.flatnonzero(self._are_notes & (self._times > earlier.at) & (strength >= _FAINTEST_GUESS))
        return [self._entries.all[place] for place in places[np.argsort(-strength[places], kind="stable")[:_GUESSES]]]

    def _of(self, earlier: Earlier, *, changes: Mask, among: Mask) -> dict[Entry, float]:
        is_alike = earlier.alike >= np.where(changes, _FOR_A_CHANGE, _FOR_ANOTHER_NOTE)
        found = dict.fromkeys(self._carrying_on(earlier), _FOR_A_CHANGE)
        for place in np.flatnonzero(among & (self._times >= earlier.at) & is_alike).tolist():
            later, strength = self._entries.all[place], float(earlier.alike[place])
            if follows(later, earlier) and strength >= min(_SURE, _NEARLY_AS_ALIKE * self._closest_to(place)):
                found[later] = strength
        return found

    def _closest_to(self, place: int) -> float:
        """How alike it is to the likest of the memories before it."""
        if place not in self._closest:
            before = self._times < self._times[place]
            self._closest[place] = float(self.likeness.of_entry(place)[before].max(initial=0))
        return self._closest[place]

    def _naming(self, entry: Entry) -> Iterator[Entry]:
        """The notes that have an alternative to what an order asks for, or a fact's value, or news of its key."""
        if entry.is_an_order:
            yield from filter(entry.asks_otherwise_than, self._entries.steering if entry.choices else ())
        elif entry.memory.key:
            yield from self._entries.news_by_topic.get(topic_of(entry.memory.key), ())
            having = (self._entries.by_word.get(word, ()) for word in entry.value_words)
            rarest = min(having, key=len, default=())
            yield from (each for each in rarest if each.is_note and entry.value_words <= each.words)

    def _treating(self, earlier: Earlier) -> Iterator[Entry]:
        """A new medicine or dose shares no word with the old one, and is too grave to miss."""
        entry = earlier.entry
        if entry and entry.guards_health and entry.standing == Standing.LIMIT_OR_ORDER:
            for later in self._entries.notes:
                is_a_candidate = later.changes_a_treatment and follows(later, earlier)
                if is_a_candidate and self._closest_to(self._entries.places[later]) < _PLAINLY_ANOTHER:
                    yield later

    def _carrying_on(self, earlier: Earlier) -> Iterator[Entry]:
        """The next decision or change may have no word in common with what it settles: "Scrap that, the other one"."""
        notes = self._entries.notes
        start = bisect_left(notes, earlier.at, key=lambda entry: entry.last_said.at)
        following = next((each for each in notes[start : start + _NEXT_FEW] if follows(each, earlier)), None)
        if following is None or not following.settles:
            return
        said = following.last_said
        is_soon = said.at - earlier.at <= _SAME_SITTING
        is_in_one_sitting = is_soon and any(said.session_id == session for session, _ in earlier.sources)
        follows_a_decision = earlier.entry is not None and earlier.entry.settles
        if following.leans and (is_in_one_sitting or follows_a_decision):
            has_its_own_subject = self._closest_to(self._entries.places[following]) >= _FOR_A_CHANGE
            yield from (following,) if is_in_one_sitting or not has_its_own_subject else ()
        elif following.is_an_answer and is_in_one_sitting and follows_a_decision:
            yield following


def follows(later: Entry, earlier: Earlier) -> bool:
    is_later = later.time > earlier.entry.time if earlier.entry else later.last_said.at >= earlier.at
    return is_later and later.source not in earlier.sources

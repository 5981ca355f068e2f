"""A profile made ready for blocks: each memory's line, words and standing, worked out once."""

from collections import defaultdict
from collections.abc import Hashable
from datetime import tzinfo
from enum import IntEnum
from functools import cached_property
from typing import Any

from tiered_memory.archive.heads import NEVER
from tiered_memory.language.notes import CHANGE, DECISION, LIMIT, ORDER
from tiered_memory.language.notes.topics import points_outside, states_a_taste, topic_words, word_count
from tiered_memory.language.notes.worth import (
    has_a_word_of_change,
    is_about_health,
    is_about_treatment,
    names_an_allergy,
)
from tiered_memory.language.rules import dialogue
from tiered_memory.language.rules.claims import claims
from tiered_memory.language.rules.news import keys_with_news
from tiered_memory.language.rules.reversals import choices_in
from tiered_memory.language.terms import terms
from tiered_memory.long_term.lasting import is_about_safety
from tiered_memory.long_term.profile import Profile
from tiered_memory.storage.columns import moment
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.text.tokens import Counter, cut_end
from tiered_memory.turn.block import Line
from tiered_memory.types import Source

NOTES_HEADING = "In the user's own words, oldest first:"
_LINE_TOKENS = 200
_FEW_WORDS = 2
_URGENCY, _HEALTH_URGENCY = 0.2, 0.7
_IDENTITY = frozenset(
    {"name", "nickname", "surname", "pronouns", "age", "birthday", "birth_year", "language", "city", "timezone"}
    | {"job", "employer", "school", "studies", "marital_status", "relative", "pet"}
)
_TASTES = frozenset({"likes", "favorite"})
_UNSAID_KINDS = ("fact", "preference", "relation", "note")


class Standing(IntEnum):
    """When a memory is sent."""

    PINNED = 0
    SAFETY_OR_INSTRUCTION = 1
    IDENTITY = 2
    """Also what the application filed under a key of its own. Up to here, all are always sent."""
    LIMIT_OR_ORDER = 3
    """By the filter's word alone: always, while there is room."""
    CIRCUMSTANCE = 4
    TASTE = 5


class Entry:
    def __init__(self, memory: StoredMemory, change: StoredMemory | None, zone: tzinfo, count: Counter) -> None:
        """`change` is the one that waits to replace it."""
        self.memory = memory
        self.change = change
        self._zone = zone
        self._count = count
        self.standing = _standing(memory)
        self.words = topic_words(f"{memory.key or ''} {memory.text[: 8 * _LINE_TOKENS]}")
        self.last_said = memory.statements[-1]
        self.time = self.last_said[:2]
        self.source = self.last_said.source
        self.is_note = memory.is_note
        self.brings_news_of = keys_with_news(memory.text) if memory.is_note else frozenset()
        self.settles = memory.is_note and (memory.lasting in (DECISION, CHANGE) or has_a_word_of_change(memory.text))
        self.is_an_order = memory.kind == "instruction" or memory.lasting == ORDER

    def may_yield_to(self, later: "Entry") -> bool:
        """A friend's move says nothing of the user's home, and a mention of a relative nothing of their name."""
        if self.memory.key is None or self.is_an_order or dialogue.topic_of(self.memory.key) in later.brings_news_of:
            return True
        return self.memory.kind != "relation" and not later.is_about_another

    def asks_otherwise_than(self, other: "Entry") -> bool:
        """As for cups where the other has grams."""
        return any(other.choices.get(among, choice) != choice for among, choice in self.choices.items())

    @cached_property
    def urgency(self) -> float:
        """How much a note is missed where it is not sent. Of limits, those of health are missed the most."""
        return _HEALTH_URGENCY if self.guards_health else _URGENCY if self.memory.lasting == LIMIT else 0

    @cached_property
    def guards_health(self) -> bool:
        return self.memory.lasting == LIMIT and is_about_health(self.memory.text)

    @cached_property
    def changes_a_treatment(self) -> bool:
        return self.settles and is_about_treatment(self.memory.text)

    @cached_property
    def choices(self) -> dict[str, str]:
        return choices_in(self.memory.text[: 8 * _LINE_TOKENS])

    @cached_property
    def said_in(self) -> tuple[Source, ...]:
        return self.memory.said_in

    @cached_property
    def word_count(self) -> float:
        return word_count(self.words)

    @cached_property
    def value_words(self) -> frozenset[str]:
        return topic_words(self.memory.value) if isinstance(self.memory.value, str) else frozenset()

    @cached_property
    def leans(self) -> bool:
        """It makes little sense without what was said before it."""
        return self.word_count <= _FEW_WORDS or (self.word_count <= 4 * _FEW_WORDS and points_outside(self.memory.text))

    @property
    def is_an_answer(self) -> bool:
        return len(self.memory.sources) > 1

    @cached_property
    def is_about_another(self) -> bool:
        return any(claim.about_another for claim in claims(self.memory.text)[:1])

    @cached_property
    def line(self) -> Line:
        memory = self.memory
        text = memory.text if memory.pinned else cut_end(memory.text, _LINE_TOKENS, self._count)
        if label := _label(memory):
            text = f"{label}: {text}"
        if self.change:
            text += f" (unconfirmed change: {cut_end(self.change.text, _LINE_TOKENS, self._count)})"
        # Words that were said again are as new as their last saying.
        at = self.last_said.at if memory.is_note else memory.valid_from
        text = f"[{moment(at).astimezone(self._zone).date()}] {text}"
        if memory.pinned:
            return Line("pinned", text, memory)
        if memory.is_note:
            return Line("profile", text, memory, self.time, NOTES_HEADING)
        return Line("profile", text, memory)

    @cached_property
    def tokens(self) -> int:
        return self._count(f"- {self.line.text}\n")


class Entries:
    def __init__(self, profile: Profile, zone: tzinfo, count: Counter, earlier: "Entries | None") -> None:
        """The entries of `earlier` serve again for the memories that have not changed."""
        proposed = {memory.chain: memory for memory in profile.pending}
        known = {entry.memory.id: entry for entry in earlier.all} if earlier else {}

        def entry_of(memory: StoredMemory) -> Entry:
            change, old = proposed.get(memory.chain), known.get(memory.id)
            return old if old and (old.memory, old.change) == (memory, change) else Entry(memory, change, zone, count)

        self.by_standing: dict[Standing, list[Entry]] = {standing: [] for standing in Standing}
        """The most important first."""
        self.by_word: dict[str, list[Entry]] = defaultdict(list)
        self.news_by_topic: dict[str, list[Entry]] = defaultdict(list)
        self.by_session: dict[str, list[Entry]] = defaultdict(list)
        self.all: list[Entry] = [entry_of(memory) for memory in profile.current]
        for entry in self.all:
            self.by_standing[entry.standing].append(entry)
            for word in entry.words:
                self.by_word[word].append(entry)
            for key in entry.brings_news_of:
                self.news_by_topic[key].append(entry)
            if entry.source:
                self.by_session[entry.source[0]].append(entry)
        self.notes = sorted((each for each in self.all if each.is_note), key=lambda each: each.time)
        """Oldest first."""
        self.last_note = self.notes[-1].time if self.notes else (-NEVER, 0)
        self.places = {entry: place for place, entry in enumerate(self.all)}
        self.memo: dict[Hashable, Any] = {}
        """For what is worked out from them when it is first needed."""

    @cached_property
    def steering(self) -> list[Entry]:
        """The notes that ask for one of some well-known alternatives."""
        return [each for each in self.notes if (each.settles or each.is_an_order) and each.choices]


def entries_of(profile: Profile, zone: tzinfo, count: Counter) -> Entries:
    key = Entries, zone
    if key not in profile.memo:
        profile.memo[key] = Entries(profile, zone, count, profile.earlier_memo.pop(key, None))
    found: Entries = profile.memo[key]
    return found


def _standing(memory: StoredMemory) -> Standing:
    if memory.pinned:
        return Standing.PINNED
    if memory.kind == "instruction":
        return Standing.SAFETY_OR_INSTRUCTION
    if memory.key is None:
        if memory.lasting in (LIMIT, ORDER) and names_an_allergy(memory.text):
            return Standing.SAFETY_OR_INSTRUCTION
        if memory.lasting == ORDER or is_about_safety(memory):
            return Standing.LIMIT_OR_ORDER
        is_taste = memory.kind == "preference" or states_a_taste(memory.text)
        return Standing.TASTE if is_taste and memory.lasting not in (DECISION, CHANGE) else Standing.CIRCUMSTANCE
    topic = dialogue.topic_of(memory.key)
    if topic in _TASTES:
        return Standing.TASTE
    if topic != "guest" and is_about_safety(memory):
        return Standing.SAFETY_OR_INSTRUCTION
    if topic in _IDENTITY or not _has_a_learners_key(memory):
        return Standing.IDENTITY
    return Standing.TASTE if memory.kind == "preference" else Standing.CIRCUMSTANCE


def _has_a_learners_key(memory: StoredMemory) -> bool:
    """An application's own key, whether from `remember`, an extractor or its profile, was chosen to be shown."""
    topic = dialogue.topic_of(memory.key or "")
    return bool(memory.sources) and (topic == "guest" or topic in dialogue.built_in_topics(""))


def _label(memory: StoredMemory) -> str:
    """What the key, or else the kind, says that the text does not."""
    if memory.key is None or memory.kind == "instruction":
        return "" if memory.kind in _UNSAID_KINDS else memory.kind
    said = set(terms(memory.text))
    unsaid = [part for part in memory.key.split(":") if not said.issuperset(terms(part) or [part])]
    if not unsaid or _has_a_learners_key(memory):
        return ""
    is_built_in = dialogue.topic_of(memory.key) in _IDENTITY | _TASTES
    is_a_sentence = is_built_in and dialogue.in_first_person(memory.text) != memory.text
    return "" if is_a_sentence else ":".join(unsaid)

"""What the user said later about a fact, note or card. The model reads both, and judges what still holds."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from tiered_memory.language.notes import CHANGE, ORDER
from tiered_memory.language.notes.topics import is_whole_word, topic_words, word_count
from tiered_memory.storage.columns import micros
from tiered_memory.turn.about_user.entries import Entries, Entry
from tiered_memory.types import Hit, Source

_MOST = 3
_RARE = 4  # memories with the word
_SAME_SITTING = 10 * 60 * 1_000_000
_WORDS_A_SHARED_ONE = 12


class _Earlier(NamedTuple):
    at: int
    sources: tuple[Source, ...]
    words: frozenset[str]
    entry: Entry | None = None


def of_entry(entries: Entries, entry: Entry) -> list[Entry]:
    """Oldest first."""
    if entry not in entries.later_words:
        entries.later_words[entry] = _followed(entries, _as_earlier(entry))
    return entries.later_words[entry]


def of_card(entries: Entries, hit: Hit) -> list[Entry]:
    """Those about its own words, and about the facts that were learned from them."""
    facts = (fact for source in hit.sources[:1] for fact in entries.facts_by_source.get(source, ()))
    found = {later for fact in facts for later in of_entry(entries, fact)}
    if entries.settling and micros(hit.at) <= entries.settling[-1].last_said.at:
        found.update(_followed(entries, _Earlier(micros(hit.at), hit.sources[:1], topic_words(hit.text))))
    return sorted(found, key=_time)[-_MOST:]


def _as_earlier(entry: Entry) -> _Earlier:
    return _Earlier(entry.last_said.at, entry.said_in, entry.words, entry)


def _followed(entries: Entries, start: _Earlier) -> list[Entry]:
    """A change may have been changed again, so the newest is followed to the end. The last few are kept."""
    found: set[Entry] = set()
    while later := set(_about(entries, start)) - found:
        found |= later
        start = _as_earlier(max(later, key=_time))
    return sorted(found, key=_time)[-_MOST:]


def _time(entry: Entry) -> tuple[int, int]:
    return entry.last_said[:2]


def _about(entries: Entries, earlier: _Earlier) -> Iterator[Entry]:
    def is_later(entry: Entry) -> bool:
        said = entry.last_said
        follows = said[:2] > _time(earlier.entry) if earlier.entry else said.at >= earlier.at
        return follows and said.source not in earlier.sources

    value_words = earlier.entry.value_words if earlier.entry else ()
    shared: dict[Entry, int] = {}
    for word in entries.by_word.keys() & earlier.words:
        having = entries.by_word[word]
        if (len(having) <= _RARE or word in value_words) and is_whole_word(word):
            for entry in having:
                shared[entry] = shared.get(entry, 0) + 1
    for entry, words in shared.items():
        if entry.is_note and is_later(entry) and _takes_up(entry, earlier, words):
            yield entry
    if earlier.entry and earlier.entry.memory.key:
        yield from filter(is_later, entries.news_by_key.get(earlier.entry.memory.key, ()))

    start = bisect_left(entries.settling, earlier.at, key=lambda entry: entry.last_said.at)
    following = next(filter(is_later, entries.settling[start : start + _MOST]), None)
    if following and _carries_on(following, earlier):
        yield following


def _takes_up(later: Entry, earlier: _Earlier, shared_words: int) -> bool:
    """The less a note sounds like a change, and the longer the two are, the more words they must share."""
    needed = 1.0
    if later.word_count >= _WORDS_A_SHARED_ONE:
        needed += min(word_count(earlier.words), later.word_count) // _WORDS_A_SHARED_ONE
    if later.memory.lasting == CHANGE:
        return shared_words >= needed
    if earlier.entry is None:
        return later.settles and shared_words > needed
    memory = earlier.entry.memory
    is_of_a_kind = later.settles or later.memory.lasting == (ORDER if memory.kind == "instruction" else memory.lasting)
    names_its_value = not earlier.entry.value_words.isdisjoint(later.words & earlier.words)
    return names_its_value or shared_words >= needed + (not is_of_a_kind)


def _carries_on(following: Entry, earlier: _Earlier) -> bool:
    """The next decision or change may have no word in common with what it settles: "Scrap that, the other one"."""
    said = following.last_said
    in_one_sitting = said.at - earlier.at <= _SAME_SITTING and any(
        said.session_id == each[0] for each in earlier.sources
    )
    return following.leans and (in_one_sitting or bool(earlier.entry and earlier.entry.settles))

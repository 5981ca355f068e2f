"""What the user said later about a fact, note or card. The model reads both, and judges what still holds."""

from collections.abc import Iterator, Mapping
from heapq import nlargest

import numpy as np

from tiered_memory.archive import cache
from tiered_memory.archive.heads import MESSAGE
from tiered_memory.archive.index import UserIndex
from tiered_memory.language.notes.topics import is_whole_word, topic_words
from tiered_memory.recall.calibration import assumed_scale
from tiered_memory.recall.layout import layout_of
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage.columns import micros
from tiered_memory.storage.users import User
from tiered_memory.turn.about_user.entries import Entries, Entry
from tiered_memory.turn.about_user.likeness import Likeness
from tiered_memory.turn.about_user.ties import Earlier, Mask, Ties, follows
from tiered_memory.turn.past import Past
from tiered_memory.types import Hit

_MOST_DIRECT, _MOST = 3, 8
_REPLACING = "replacing"


class LaterWords:
    def __init__(self, scope: Scope, user: User | None, entries: Entries) -> None:
        self._scope = scope
        self._user = user
        self._entries = entries
        self._made: Ties | None = None

    def of_entry(self, entry: Entry) -> list[Entry]:
        """Oldest first."""
        return self._followed(self._ties.of_entry(entry)) if entry.time < self._entries.last_note else []

    def of_card(self, hit: Hit, past: Past) -> list[Entry]:
        """Those about its own words, and about the memories that it echoes. Oldest first."""
        assert past.searched is not None
        replacing = self._replacing(past.searched.index)
        if micros(hit.at) > self._entries.last_note[0] and not replacing.any():
            return []
        tied: dict[Entry, float] = {}
        for words, earlier in self._parts(hit, past):
            found = [self._ties.of_card(earlier, replacing), *map(self._ties.of_entry, self._echoed(hit, words))]
            for later, strength in (pair for each in found for pair in each.items()):
                if follows(later, earlier):
                    tied[later] = max(strength, tied.get(later, 0))
        return self._followed(tied)

    def guesses(self, subject: Entry | Hit, past: Past) -> list[Entry]:
        """Notes that are too little like it to go wherever it goes, but worth reading when it is asked about."""
        if isinstance(subject, Entry):
            return self._ties.guesses(self._ties.earlier(subject)) if subject.time < self._entries.last_note else []
        if subject.kind != MESSAGE or micros(subject.at) >= self._entries.last_note[0]:
            return []
        return [guess for _, earlier in self._parts(subject, past) for guess in self._ties.guesses(earlier)]

    def _parts(self, hit: Hit, past: Past) -> Iterator[tuple[frozenset[str], Earlier]]:
        """An episode has a line for each thing that was said, and its vector blurs them."""
        assert past.searched is not None
        texts = hit.text.splitlines() if hit.kind == "summary" else [hit.text]
        vector = past.searched.index.unit_vectors(np.array([past.rows[hit.id]]))[0] if len(texts) == 1 else None
        for text in texts:
            words = topic_words(text)
            yield words, Earlier(micros(hit.at), hit.sources[:1], self._ties.likeness.of_text(text, words, vector))

    def _echoed(self, hit: Hit, words: frozenset[str]) -> list[Entry]:
        """What was learned from it, or from its conversation and in much the same words, as a reply repeats them."""
        if hit.kind != MESSAGE:
            return []
        source = hit.sources[0]
        return [
            entry
            for entry in self._entries.by_session.get(source[0], ())
            if entry.source == source or 2 * sum(map(is_whole_word, entry.words & words)) >= max(entry.word_count, 2)
        ]

    def _replacing(self, index: UserIndex) -> Mask:
        """Which entries began when another memory ended."""
        memo = self._entries.memo
        if _REPLACING not in memo:
            ends = index.heads["valid_to"][layout_of(index).memories]
            memo[_REPLACING] = np.isin([entry.memory.valid_from for entry in self._entries.all], ends)
        replacing: Mask = memo[_REPLACING]
        return replacing

    def _followed(self, tied: Mapping[Entry, float]) -> list[Entry]:
        """The closest ties, and then theirs, since they are sent too. However many there are, the last word is."""
        kept = _closest(tied)
        for entry in kept:  # which grows
            further = [each for each in _closest(self._ties.of_entry(entry)) if each not in kept]
            kept += further[: _MOST - len(kept)]
        last_word = []
        while tied:
            closest = max(tied.values())
            last_word = [max((each for each in tied if 2 * tied[each] >= closest), key=_time)]
            tied = self._ties.of_entry(last_word[0])
        return sorted({*kept, *last_word}, key=_time)

    @property
    def _ties(self) -> Ties:
        """Kept with the entries, once each of them has its vector."""
        if self._made is None:
            self._made = self._entries.memo.get(Ties) or Ties(self._entries, self._likeness())
            if self._made.likeness.is_complete:
                self._entries.memo[Ties] = self._made
        return self._made

    def _likeness(self) -> Likeness:
        scope, user, store = self._scope, self._user, self._scope.store
        by_meaning = store.embedder and "meaning" in store.policy.recall_signals
        index = cache.cached_index(scope, user) if user and by_meaning and cache.fits_in_cache(scope, user) else None
        return Likeness(self._entries, index, reads_chinese=assumed_scale(store.embedder).reads_chinese)


def _time(entry: Entry) -> tuple[int, int]:
    return entry.time


def _closest(tied: Mapping[Entry, float]) -> list[Entry]:
    return nlargest(_MOST_DIRECT, tied, key=lambda entry: (tied[entry], entry.time))

"""How alike a text is to each memory of a profile, by its words and by its meaning."""

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.index import UserIndex
from tiered_memory.language.notes.topics import is_whole_word, word_count
from tiered_memory.recall.layout import layout_of
from tiered_memory.text.scripts import has_chinese
from tiered_memory.turn.about_user.entries import Entries

Values = NDArray[np.float32]

_RARE = 3  # memories with the word
_CHARACTER_WEIGHT = 0.25
_FOR_WORDS_ALONE = 4  # makes up for the cosine where there is none
_FEWEST_FOR_A_CENTRE = 8
_TINY = 1e-9


class Likeness:
    """The share of words that two texts have in common, plus their cosine. Either alone is often high by chance.

    The cosine is without what all of the user's memories have in common, and so needs no scale for each embedder.
    """

    def __init__(self, entries: Entries, index: UserIndex | None, *, reads_chinese: bool) -> None:
        """With no `index`, only words count."""
        self._entries = entries
        self._reads_chinese = reads_chinese
        self._sizes = np.array([max(entry.word_count, 1) for entry in entries.all], np.float32)
        self._places: dict[str, list[int]] = {}
        vectors = _stored_vectors(entries, index) if index else np.zeros((len(entries.all), 0), np.float32)
        self.is_complete = index is None or bool(vectors.any(axis=1).all())
        """False while a memory waits for its vector."""
        vectors[[not self._is_read(entry.memory.text) for entry in entries.all]] = 0
        usable = vectors[vectors.any(axis=1)]
        self._centre = usable.mean(axis=0) if len(usable) >= _FEWEST_FOR_A_CENTRE else None
        self._vectors = self._centred(vectors)
        self._have_vectors = self._vectors.any(axis=1)

    def of_entry(self, place: int) -> Values:
        """A value for each entry."""
        return self._of(self._entries.all[place].words, self._vectors[place])

    def of_text(self, text: str, words: frozenset[str], vector: Values | None) -> Values:
        if vector is None or self._centre is None or len(vector) != len(self._centre) or not self._is_read(text):
            return self._by_words(words) * _FOR_WORDS_ALONE
        return self._of(words, self._centred(vector[None])[0])

    def _of(self, words: frozenset[str], vector: Values) -> Values:
        shared = self._by_words(words)
        return np.where(self._have_vectors & vector.any(), shared + self._vectors @ vector, shared * _FOR_WORDS_ALONE)

    def _is_read(self, text: str) -> bool:
        return self._reads_chinese or not has_chinese(text)

    def _by_words(self, words: frozenset[str]) -> Values:
        """A word counts the less, the more memories have it."""
        shared = np.zeros_like(self._sizes)
        for word in sorted(self._entries.by_word.keys() & words):
            places = self._having(word)
            shared[places] += (1 if is_whole_word(word) else _CHARACTER_WEIGHT) * min(_RARE / len(places), 1) ** 0.5
        share: Values = shared / np.sqrt(self._sizes * max(word_count(words), 1))
        return share

    def _having(self, word: str) -> list[int]:
        if word not in self._places:
            self._places[word] = [self._entries.places[entry] for entry in self._entries.by_word[word]]
        return self._places[word]

    def _centred(self, vectors: Values) -> Values:
        if self._centre is None:
            return vectors[:, :0]
        moved = (vectors - self._centre) * vectors.any(axis=1, keepdims=True)
        unit: Values = moved / np.maximum(np.linalg.norm(moved, axis=1, keepdims=True), _TINY)
        return unit


def _stored_vectors(entries: Entries, index: UserIndex) -> Values:
    """That of each memory's first chunk, or zeros."""
    rows = layout_of(index).memories[::-1]
    row_of = dict(zip(index.heads["item"][rows].tolist(), rows.tolist(), strict=True))
    wanted = np.array([row_of.get(entry.memory.item, -1) for entry in entries.all])
    vectors: Values = index.unit_vectors(wanted) * (wanted >= 0)[:, None]
    return vectors

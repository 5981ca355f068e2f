"""Whether words that sound a little like a change have something stored to change."""

from collections import defaultdict
from functools import cached_property

from tiered_memory.language.notes import DECISION, tasks
from tiered_memory.language.notes.topics import topic_words
from tiered_memory.language.notes.worth import named_in
from tiered_memory.language.rules.clauses import LONGEST_SENTENCE
from tiered_memory.storage import memories
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.write import Write

_FEW = 2


class Subjects:
    """The standing memories are read when they are first needed."""

    def __init__(self, write: Write) -> None:
        self._write = write

    def are_taken_up_by(self, text: str, *, at: int) -> bool:
        """It has a word that only a few earlier memories have, or says "scrap that" after a decision."""
        if tasks.takes_back(text) and any(
            each.lasting == DECISION and each.valid_from <= at for each in self._standing
        ):
            return True
        return any(0 < sum(time <= at for time in self._times.get(word, ())) <= _FEW for word in named_in(text))

    @cached_property
    def _standing(self) -> list[StoredMemory]:
        return memories.standing(self._write, not_ended_by=self._write.now)

    @cached_property
    def _times(self) -> dict[str, list[int]]:
        times = defaultdict(list)
        for memory in self._standing:
            for word in topic_words(memory.text[:LONGEST_SENTENCE]):
                times[word].append(memory.valid_from)
        return times

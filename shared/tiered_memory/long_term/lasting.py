"""Memories with no key that belong in the profile all the same: notes, and facts that read like one."""

from collections.abc import Sequence
from typing import Any

from tiered_memory.language.notes import FACT, LIMIT, ORDER, score_sentence
from tiered_memory.language.notes.reading import judged
from tiered_memory.language.notes.topics import says_no_more, topic_words
from tiered_memory.language.rules import dialogue
from tiered_memory.language.rules.clauses import LONGEST_SENTENCE
from tiered_memory.storage import memories
from tiered_memory.storage.memories import LASTING, StoredMemory
from tiered_memory.storage.sql import Sql
from tiered_memory.types import Finding

_ABOUT_THE_USER = ("fact", "preference", "relation")
_SAFETY_TOPICS = frozenset({"allergy", "diet", "health"})
_LIKELY = 0.5


def marked(memory: StoredMemory) -> dict[str, Any]:
    """A new memory's bookkeeping, which says so if it reads like an order, a limit or a fact about the user."""
    if memory.key is not None or memory.kind not in _ABOUT_THE_USER or len(memory.text) > LONGEST_SENTENCE:
        return memory.notes
    reading = judged(dialogue.in_first_person(memory.text), score_sentence)
    # What a learner took from a message is an order only if it says so, or a tool's words could become one.
    wanted = (LIMIT, FACT) if memory.sources else (ORDER, LIMIT, FACT)
    is_lasting = reading.chance >= _LIKELY and reading.kind in wanted
    return memory.notes | {LASTING: reading.kind} if is_lasting else memory.notes


def is_about_safety(memory: StoredMemory) -> bool:
    return memory.lasting == LIMIT or _is_a_safety_key(memory.key)


def is_told_by(text: str, kind: str | None, learned: Sequence[Finding | StoredMemory]) -> bool:
    """Whether a note adds nothing. A word more is let pass, but not where that is the limit: "Theo can't have nuts"."""
    has_no_limit = kind == LIMIT and not any(_is_a_safety_key(each.key) for each in learned)
    return says_no_more(text, [each.text for each in learned], but=0 if has_no_limit else 1)


def _is_a_safety_key(key: str | None) -> bool:
    return not _SAFETY_TOPICS.isdisjoint((key or "").split(":"))


def notes_repeating(sql: Sql, memory: StoredMemory) -> list[StoredMemory]:
    """The notes that were taken from the same messages, and have its value or most of its words."""
    if memory.is_note or not memory.said_in:
        return []
    words = topic_words(memory.text)
    value = topic_words(memory.value) & words if isinstance(memory.value, str) else frozenset()

    def repeats(note: StoredMemory) -> bool:
        said = topic_words(note.text)
        return bool(value and value <= said) or 2 * len(words & said) >= max(len(words), 1)

    return [each for each in memories.resting_on(sql, memory.said_in) if each.is_note and repeats(each)]

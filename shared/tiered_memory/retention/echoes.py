"""Where else a memory's words stand, around the messages that it came from."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from tiered_memory.language.terms import terms
from tiered_memory.storage import memories, messages, sessions
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write

_PAGE = 16


def in_replies(write: Write, memory: StoredMemory, sources: Sequence[StoredMessage]) -> list[StoredMessage]:
    """The replies to its sources that have the memory's value, or half of what it took from that message."""
    wordings = [memory.wording, *(each.wording for each in memory.statements if each.wording)]
    in_value = {term for wording in wordings for term in _value_terms(wording.value)}
    in_text = {term for wording in wordings for term in terms(wording.text)}
    found = []
    for source in sources:
        taken = in_text & set(terms(source.message.text))
        for reply in takewhile(lambda each: each.message.role != "user", _following(write, source)):
            words = set(terms(reply.message.text))
            if in_value & words or _has_half(words, of=taken):
                found.append(reply)
    return found


def in_memories(write: Write, memory: StoredMemory, sources: Sequence[StoredMessage]) -> list[StoredMemory]:
    """Other memories of those messages that repeat this one, are a wrong version of it, or were read from this note."""
    said = {term for source in sources for term in terms(source.message.text)}
    taken = set(terms(memory.text)) & said
    places = {source.source for source in sources}

    def repeats(other: StoredMemory) -> bool:
        words = set(terms(other.text))
        if other.status == "rejected":
            return _has_half(words, of=taken)
        rests_only_on_these = all(places.intersection(each.sources) for each in other.statements)
        if memory.is_note and rests_only_on_these:
            return _has_half(taken, of=words & said) and _value_terms(other.value) & said <= taken
        return taken <= words and not _is_another_fact(other, memory)

    others = memories.resting_on(write, places) if taken else []
    return list(filter(repeats, others))


def _has_half(words: set[str], *, of: set[str]) -> bool:
    return bool(of) and 2 * len(of & words) >= len(of)


def _is_another_fact(other: StoredMemory, memory: StoredMemory) -> bool:
    """Such as the employer "Porto Bank" beside the city "Porto"."""
    return other.key is not None and other.value is not None and other.value != memory.value


def _value_terms(value: object) -> set[str]:
    is_in_words = isinstance(value, str | int | float) and not isinstance(value, bool)
    return set(terms(str(value))) if is_in_words else set()


def _following(write: Write, source: StoredMessage) -> Iterator[StoredMessage]:
    session = sessions.key_of(source.session_id)
    start = source.item + 1
    while page := messages.of_session(write, session, start=start, now=write.now, limit=_PAGE, cleared_too=True):
        yield from page
        start = page[-1].item + 1

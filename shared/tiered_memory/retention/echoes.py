"""Where else a memory's words stand, around the messages that it came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from tiered_memory.language.terms import terms
from tiered_memory.storage import memories, messages, sessions
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write

_PAGE = 16


def in_replies(write: Write, memory: StoredMemory, sources: Sequence[StoredMessage]) -> list[StoredMessage]:
    """The replies to its sources that have the memory's value, or half of what it took from that message."""
    wordings = list(_wordings(memory))
    in_value = {term for _, value in wordings for term in value}
    in_text = {term for text, _ in wordings for term in text}
    found = []
    for source in sources:
        taken = in_text & set(terms(source.message.text))
        for reply in takewhile(lambda each: each.message.role != "user", _following(write, source)):
            words = set(terms(reply.message.text))
            if in_value & words or _has_half(words, of=taken):
                found.append(reply)
    return found


def in_memories(write: Write, memory: StoredMemory, sources: Sequence[StoredMessage]) -> list[StoredMemory]:
    """Other memories of those messages that hold all that this one took from them, and wrong versions of it."""
    said = {term for source in sources for term in terms(source.message.text)}
    taken = set(terms(memory.text)) & said

    def repeats(other: StoredMemory) -> bool:
        words = set(terms(other.text))
        if other.status == "rejected":
            return _has_half(words, of=taken)
        return taken <= words and not _is_another_fact(other, memory)

    others = memories.resting_on(write, [source.source for source in sources]) if taken else []
    return list(filter(repeats, others))


def _has_half(words: set[str], *, of: set[str]) -> bool:
    return bool(of) and 2 * len(of & words) >= len(of)


def _is_another_fact(other: StoredMemory, memory: StoredMemory) -> bool:
    """Such as the employer "Porto Bank" beside the city "Porto"."""
    return other.key is not None and other.value is not None and other.value != memory.value


def _wordings(memory: StoredMemory) -> Iterator[tuple[Iterable[str], Iterable[str]]]:
    for wording in (memory.wording, *(each.wording for each in memory.statements if each.wording)):
        is_in_words = isinstance(wording.value, str | int | float) and not isinstance(wording.value, bool)
        yield terms(wording.text), terms(str(wording.value)) if is_in_words else ()


def _following(write: Write, source: StoredMessage) -> Iterator[StoredMessage]:
    session = sessions.key_of(source.session_id)
    start = source.item + 1
    while page := messages.of_session(write, session, start=start, now=write.now, limit=_PAGE, cleared_too=True):
        yield from page
        start = page[-1].item + 1

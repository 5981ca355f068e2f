"""The part of a profile that a context's `where` leaves."""

from tiered_memory.inputs.where import Where
from tiered_memory.long_term.lasting import is_about_safety
from tiered_memory.long_term.profile import Profile
from tiered_memory.storage import messages
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import Sql

_LAST_SOURCES = 3


def narrowed(sql: Sql, known: Profile, where: Where) -> Profile:
    """Only what has one of the fields can be ruled out. The last answer is kept with the profile."""
    found: Profile
    kept: tuple[str | None, Profile] = known.memo.get(narrowed, (None, known))
    spelled, found = kept
    if spelled != where.spelled:
        spared = [memory for memory in known.current if where.spares(memory.metadata)]
        said = messages.by_keys(sql, [key for memory in spared for key in _deciding_messages(memory)])
        ruled_out = {key for key, stored in said.items() if not where.spares(stored.message.metadata)}
        current = [each for each in spared if not (keys := _deciding_messages(each)) or not keys <= ruled_out]
        found = Profile(current, known.pending)
        known.memo[narrowed] = where.spelled, found
    return found


def _deciding_messages(memory: StoredMemory) -> set[str]:
    """An order belongs to the project or channel in which it was given. Who the user is holds in all of them."""
    holds_everywhere = (memory.key is not None and memory.kind != "instruction") or is_about_safety(memory)
    return set() if holds_everywhere else {messages.key_of(*source) for source in memory.said_in[-_LAST_SOURCES:]}

"""Reading around memories that have expired, but that the database cannot sweep away just now."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tiered_memory.long_term import ledger, removal
from tiered_memory.storage import memories
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.users import User


@dataclass(frozen=True)
class Sweep:
    """What sweeping would change."""

    gone: set[str] = field(default_factory=set)
    changed: dict[str, StoredMemory] = field(default_factory=dict)
    """The other values in their histories, of which one may be current again."""

    def over(self, found: Iterable[StoredMemory]) -> list[StoredMemory]:
        return [self.changed.get(each.id, each) for each in found if each.id not in self.gone]


def due(sql: Sql, user: User | None, now: int) -> Sweep:
    if not is_due(user, now):
        return Sweep()
    expired = removal.with_derived(sql, memories.expired(sql, now))
    gone = {each.id for each in expired}
    changed: dict[str, StoredMemory] = {}
    for chain in {each.chain for each in expired}:
        left = [each for each in memories.of_chains(sql, [chain]) if each.id not in gone]
        changed |= {value.id: value for value in ledger.in_succession(ledger.timeline(left))}
    return Sweep(gone, changed)


def is_due(user: User | None, now: int) -> bool:
    return user is not None and user.state.memory_expiry is not None and user.state.memory_expiry <= now

"""Archives the memories that have gone unused, and consolidates small ones that share a topic."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tiered_memory.language.notes import LIMIT, ORDER
from tiered_memory.language.terms import terms
from tiered_memory.language.words import NO_TOPIC
from tiered_memory.long_term import ledger
from tiered_memory.long_term.reminders import due_time
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories
from tiered_memory.storage.memories import CONSOLIDATION, StoredMemory
from tiered_memory.storage.write import Write

FADED = 0.1
SMALLEST_GROUP, LARGEST_GROUP = 5, 20
_DAY = 86_400_000_000
_SMALL = 200
_CONSOLIDATED = "consolidated"
_LEAST_REDUNDANCY, _MOST_REDUNDANCY = 0.5, 0.8
_RIVALS_A_TERM = 20


def weight(memory: StoredMemory, *, now: int, decay: float, redundancy: float = 0.0) -> float:
    """An event still to come counts as in use."""
    days = max(0, now - max(memory.used_at, due_time(memory) or 0)) / _DAY
    return memory.weight * math.exp(-decay * days) * (1 - redundancy)


def to_move(known: Sequence[StoredMemory], *, now: int, decay: float) -> list[StoredMemory]:
    """The active memories that have faded, and the archived ones that were used again."""
    fading = [each for each in known if each.status in ("active", "archived") and _fades(each)] if decay else []
    overlaps = _redundancies(fading)
    return [
        memory
        for memory, overlap in zip(fading, overlaps, strict=True)
        if (weight(memory, now=now, decay=decay, redundancy=overlap) < FADED) == (memory.status == "active")
    ]


def move(store: Store, write: Write, seen: Sequence[StoredMemory]) -> None:
    for memory in memories.unchanged(write, seen):
        faded = memory.status == "active"
        ledger.save(store, write, replace(memory, status="archived" if faded else "active"))
        write.audit("archive" if faded else "revive", [memory.id])


def groups(archived: Sequence[StoredMemory]) -> list[list[StoredMemory]]:
    """Each shares a word. The commonest word takes its memories first."""
    by_topic = defaultdict(list)
    for memory in filter(_can_be_consolidated, archived):
        for term in set(terms(memory.text)) - NO_TOPIC:
            if len(term) > 1 and not term.isdigit():
                by_topic[term].append(memory)
    found: list[list[StoredMemory]] = []
    taken: set[str] = set()
    for _, members in sorted(by_topic.items(), key=lambda topic: (-len(topic[1]), topic[0])):
        free = [memory for memory in members if memory.id not in taken]
        for start in range(0, len(free) - SMALLEST_GROUP + 1, LARGEST_GROUP):
            found.append(free[start : start + LARGEST_GROUP])
            taken.update(memory.id for memory in found[-1])
    return found


def consolidate(store: Store, write: Write, seen: Sequence[StoredMemory]) -> None:
    members = sorted(memories.unchanged(write, seen), key=lambda each: (each.valid_from, each.item))
    if len(members) < SMALLEST_GROUP:
        return
    stated = {said[:2]: said._replace(wording=None) for each in members for said in each.statements}
    draft = StoredMemory(
        text="; ".join(dict.fromkeys(each.text.rstrip(".。") for each in members)),
        kind="summary",
        statements=[stated[time] for time in sorted(stated)],
        derived_from=[each.id for each in members],
        confidence=min(each.confidence for each in members),
        expires_at=min((each.expires_at for each in members if each.expires_at), default=None),
        notes={CONSOLIDATION: True},
    )
    write.audit("consolidate", [ledger.create(store, write, draft).id, *draft.derived_from])
    for member in members:
        ledger.save(store, write, replace(member, notes=member.notes | {_CONSOLIDATED: True}))


def _fades(memory: StoredMemory) -> bool:
    is_lasting = memory.is_standing or memory.is_note or memory.lasting in (ORDER, LIMIT)
    return not is_lasting and memory.kind != "task"


def _can_be_consolidated(memory: StoredMemory) -> bool:
    is_plain = memory.kind not in ("summary", "passage") and not memory.derived_from
    return is_plain and len(memory.text) <= _SMALL and _CONSOLIDATED not in memory.notes


def _redundancies(oldest_first: Sequence[StoredMemory]) -> list[float]:
    """For each memory, its largest overlap in words with a newer one of its kind. The cap keeps a fresh one alive."""
    newer: dict[tuple[str, str], list[int]] = defaultdict(list)
    sizes: list[int] = []
    overlaps = []
    for place, memory in enumerate(reversed(oldest_first)):
        words = set(terms(memory.text[: 5 * _SMALL]))
        shared = Counter(rival for word in words for rival in newer[memory.kind, word][-_RIVALS_A_TERM:])
        overlap = max((count / (len(words) + sizes[rival] - count) for rival, count in shared.items()), default=0.0)
        overlaps.append(min(overlap, _MOST_REDUNDANCY) if overlap >= _LEAST_REDUNDANCY else 0.0)
        sizes.append(len(words))
        for word in words:
            newer[memory.kind, word].append(place)
    return overlaps[::-1]

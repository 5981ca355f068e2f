"""What is worth raising unasked."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.runtime.scope import in_micros
from tiered_memory.storage import memories
from tiered_memory.storage.columns import micros
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.write import Write

NOTICE = timedelta(days=1)
LONG_OPEN = timedelta(days=3)
_RAISED_AT = "raised_at"


def due_time(memory: StoredMemory) -> int | None:
    """Its `due` metadata, or else its own time if that lay ahead when it was written."""
    if memory.kind not in ("task", "event"):
        return None
    if "due" in memory.metadata:
        with suppress(InvalidInput):
            return micros(checks.moment(memory.metadata["due"], "due"))
    return memory.valid_from if memory.valid_from > memory.changed_at else None


def worth_raising(sql: Sql, *, now: int, cooldown: timedelta) -> list[StoredMemory]:
    """The most urgent first."""
    quiet_since = now - in_micros(cooldown)
    found = [
        memory
        for memory in memories.open_matters(sql)
        if memory.notes.get(_RAISED_AT, quiet_since) <= quiet_since and _is_ripe(memory, now)
    ]
    return sorted(found, key=lambda memory: (due_time(memory) is None, due_time(memory) or memory.valid_from))


def note_raised(write: Write, memory: StoredMemory) -> None:
    memories.save(write, replace(memory, notes=memory.notes | {_RAISED_AT: write.now}))


def _is_ripe(memory: StoredMemory, now: int) -> bool:
    if memory.status == "pending":
        return True
    due = due_time(memory)
    if due is None:
        return memory.kind == "task" and now - memory.valid_from >= in_micros(LONG_OPEN)
    return due - now <= in_micros(NOTICE) and (memory.kind == "task" or now - due < in_micros(NOTICE))

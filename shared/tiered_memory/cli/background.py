"""Finishing a user's background work before a command ends, so that the next command sees the result."""

from tiered_memory.cli import terminal
from tiered_memory.user import UserMemory

_TASK = "Indexing and learning"


def finish_work(user: UserMemory) -> None:
    with terminal.progress(_TASK) as advance:
        finished = user.flush(progress=lambda done, total: advance(_TASK if done < total else "Learning", done, total))
    if not finished:
        terminal.note(
            "All is stored and can be found by keyword, but some background work failed and stays queued. "
            "`tiered-memory doctor` tells why, and `tiered-memory worker` finishes it.",
            "yellow",
        )

"""The long-term tier's share of maintenance."""

from tiered_memory.runtime.scope import Scope


def tend_memories(scope: Scope) -> None:
    """Runs for each user, after expiry."""

"""The long-term tier's share of maintenance. It thinks outside the user's lock, and writes only what is unchanged."""

from functools import partial

from tiered_memory.retention import contradictions, fade
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import batches

_AT_ONCE = 200


def tend_memories(scope: Scope) -> None:
    """Runs for each user, after expiry."""
    store = scope.store
    known = memories.page(scope.sql)
    _verify_pending(scope, known)
    for group in contradictions.rivals(known):
        _settle(scope, group)
    moving = fade.to_move(known, now=store.now(), decay=store.policy.decay)
    for batch in batches(moving, _AT_ONCE):
        scope.write_if_known(partial(fade.move, store, seen=batch))
    for group in fade.groups(memories.page(scope.sql, status="archived")):
        scope.write_if_known(partial(fade.consolidate, store, seen=group))


def _verify_pending(scope: Scope, known: list[StoredMemory]) -> None:
    active = {memory.chain: memory for memory in known if memory.status == "active"}
    for change in known:
        if change.status == "pending" and (held := active.get(change.chain)):
            keep_newer = contradictions.verdict(scope.store, held, change)
            if keep_newer is not None:
                _write_verdict(scope, held, change, keep_newer)


def _settle(scope: Scope, group: list[StoredMemory]) -> None:
    """Each later memory is weighed against the first, until one replaces it. The next run takes it from there."""
    for newer in group[1:]:
        if len(memories.unchanged(scope.sql, [group[0], newer])) == 2:
            _write_verdict(scope, group[0], newer, contradictions.verdict(scope.store, group[0], newer))


def _write_verdict(scope: Scope, older: StoredMemory, newer: StoredMemory, keep_newer: bool | None) -> None:
    scope.write_if_known(lambda write: contradictions.settle(scope.store, write, older, newer, keep_newer))

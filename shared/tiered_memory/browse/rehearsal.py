"""Learning what a write would do, by making it and rolling it back. No second copy of its rules can drift."""

from collections.abc import Callable
from typing import NamedTuple

from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import browse, messages
from tiered_memory.storage.browse import Census
from tiered_memory.storage.write import Write


class Outcome(NamedTuple):
    """Each is a list of ids."""

    destroyed: list[str]
    unrecalled: list[str]
    revived: list[str]


class _RollBack(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def rehearse(scope: Scope, work: Callable[[Write], object]) -> Outcome:
    def and_roll_back(write: Write) -> None:
        before = browse.census(write)
        work(write)
        raise _RollBack(_difference(scope.owner, before, browse.census(write)))

    try:
        scope.write_if_known(and_roll_back)
    except _RollBack as rolled_back:
        return rolled_back.outcome
    return Outcome([], [], [])


def _difference(owner: str, before: Census, after: Census) -> Outcome:
    gone = [messages.hit_id(owner, key) for key in before.recallable if key not in after.recallable]
    gone += [id for id in before.statuses if id not in after.statuses]
    gone += before.items - after.items
    hidden = [key for key, recallable in after.recallable.items() if before.recallable.get(key) and not recallable]
    superseded = [id for id, status in before.statuses.items() if status == "superseded"]
    return Outcome(
        destroyed=gone,
        unrecalled=[messages.hit_id(owner, key) for key in hidden],
        revived=[id for id in superseded if after.statuses.get(id) == "active"],
    )

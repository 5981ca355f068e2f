"""One write transaction of one user."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from tiered_memory.storage import audit, jobs, tables, users
from tiered_memory.storage.database import Database
from tiered_memory.storage.driver import Batch
from tiered_memory.storage.jobs import Queue
from tiered_memory.storage.sql import Reads, Transaction
from tiered_memory.storage.users import Identity, User, UserState

T = TypeVar("T")


class Write(Transaction):
    """Holds the user's lock. Jobs, audit entries and counters are gathered, and stored just before the commit."""

    def __init__(self, database: Database, owner: str, batch: Batch, user: User, now: int) -> None:
        super().__init__(database, owner, batch)
        self.user = user
        self.state = user.state
        self.revision = user.revision
        self.now = now
        self.queued: dict[Queue, int] = {}
        self.changes: dict[str, list[str]] = {}
        self.destroyed_text = False
        """Set it, and Redis drops all that it holds of this user."""
        self.after_commit: list[Callable[[], None]] = []
        """Run once the lock is free, and only if the write went through."""
        self._erased = False

    def enqueue(self, queue: Queue, start: int) -> None:
        self.queued[queue] = min(start, self.queued.get(queue, start))

    def audit(self, action: str, ids: Iterable[str] = ()) -> None:
        self.changes.setdefault(action, []).extend(ids)

    def next_item(self) -> int:
        self.state.next_item += 1
        return self.state.next_item - 1

    def empty(self) -> None:
        """Destroy all that the user has stored, to be filled again. The audit trail stays."""
        users.delete_all(self, keep=(tables.users.name, tables.audit.name))
        self.user.state = self.state = UserState()
        self.destroyed_text = True

    def erase(self) -> None:
        users.delete_all(self)
        self.destroyed_text = self._erased = True

    def finish(self, via: str, token: int) -> None:
        if self.queued:
            jobs.enqueue(self, self.queued)
        audit.record(self, self.changes, first_id=self.revision, at=self.now, via=via, token=token)
        self.user.revision += max(0, len(self.changes) - 1)  # each audit entry has used one as its id
        if not self._erased:
            users.save(self, self.user)


def run_write(
    database: Database,
    owner: str,
    identity: Identity | None,
    work: Callable[[Write], T],
    *,
    reads: Reads | None,
    wait: float | None,
    now: int,
    via: str,
) -> tuple[T, Write] | None:
    """Run `work` exactly once, as the database sees it. Without an identity, a missing user gives None.

    If `reads` foresees all that `work` reads, it takes two round trips: one for the lock, and one for the commit.
    """
    token = users.random_stamp()
    last: tuple[T, Write] | None = None

    def attempt(batch: Batch) -> tuple[T, Write] | None:
        nonlocal last
        locking = Transaction(database, owner, batch)
        if reads:
            locking.read_ahead(reads)
        # The lock comes first: it waits for an earlier attempt whose commit is still on its way.
        user = users.lock(locking, identity)
        if last and audit.was_committed(locking, last[1].revision, token):
            return last
        if user is None:
            return None
        write = Write(database, owner, batch, user, now)
        write.take_answers(locking)
        result = work(write)
        write.finish(via, token)
        last = result, write
        return last

    return database.write(owner, attempt, wait=wait)

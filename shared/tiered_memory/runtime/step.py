"""What a job's handler hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from tiered_memory.storage.sql import Reads
from tiered_memory.storage.write import Write


@dataclass(frozen=True)
class Step:
    """A bounded piece of work. The handler reads and calls models; only `commit` runs under the user's lock."""

    commit: Callable[[Write], None] = lambda write: None
    """Must check that its sources still exist. It is skipped if the lease was lost."""
    resume_from: int | None = None
    """Where the next step starts; None if the job is done."""
    wait: timedelta = timedelta(0)
    """Puts the next step off, until more work is queued or someone flushes."""
    parked: tuple[int, str] | None = None
    """The first item that was passed over because it keeps failing, and why. `maintain()` retries from there."""
    reads: Reads = lambda sql: None
    """What `commit` is expected to read, which then shares the lock's round trip."""

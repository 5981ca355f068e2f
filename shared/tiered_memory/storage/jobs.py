"""The leased job queue. A job is claimed by a conditional UPDATE, which Citus can route, unlike SKIP LOCKED."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Executable,
    TextClause,
    and_,
    bindparam,
    case,
    delete,
    false,
    func,
    or_,
    select,
    text,
    true,
    update,
)

from tiered_memory.storage.database import Database
from tiered_memory.storage.sql import Row, Sql, mine
from tiered_memory.storage.tables import jobs
from tiered_memory.storage.users import random_stamp

_CANDIDATES = 32


class Queue(NamedTuple):
    """A kind of job, and the model that it needs ("" for none)."""

    kind: str
    model: str = ""


@dataclass(frozen=True)
class Job:
    owner: str
    queue: Queue
    start: int
    """The first item or chunk that may need work."""
    attempts: int
    lease: int
    urgent: bool
    """Someone waits in `flush()`, so the work must not be put off to gather a larger batch."""


_THIS = and_(mine(jobs), jobs.c.kind == bindparam("of_kind"), jobs.c.model == bindparam("of_model"), ~jobs.c.parked)
_HELD = and_(_THIS, jobs.c.lease == bindparam("held"))
_CLAIM = (
    update(jobs)
    .where(_HELD, jobs.c.waiting_since == bindparam("seen_since"))  # each release changes it
    .values(
        lease=bindparam("new_lease"),
        leased_until=bindparam("until"),
        attempts=jobs.c.attempts + 1,
        queued_from=None,
        resume_from=case(
            (jobs.c.queued_from < jobs.c.resume_from, jobs.c.queued_from),
            else_=func.coalesce(jobs.c.resume_from, jobs.c.queued_from),
        ),
    )
    .returning(jobs.c.resume_from, jobs.c.attempts)
)
_HOLDS = select(jobs.c.resume_from, jobs.c.attempts).where(_HELD)
_RELEASE = update(jobs).where(_HELD).values(lease=0, leased_until=0)
_DONE = delete(jobs).where(_HELD, jobs.c.queued_from.is_(None))


@cache
def _upsert(count: int) -> TextClause:
    rows = ", ".join(
        f"(:me, :kind{n}, :model{n}, :parked, :start{n}, :since, 0, 0, 0, 0, :error)" for n in range(count)
    )
    return text(f"""
        INSERT INTO tm_jobs
            (owner, kind, model, parked, queued_from, waiting_since, run_after, attempts, lease, leased_until, error)
        VALUES {rows}
        ON CONFLICT (owner, kind, model, parked) DO UPDATE SET
            queued_from = CASE WHEN tm_jobs.queued_from < excluded.queued_from
                          THEN tm_jobs.queued_from ELSE excluded.queued_from END,
            run_after = CASE WHEN tm_jobs.attempts = 0 THEN 0 ELSE tm_jobs.run_after END,
            error = COALESCE(excluded.error, tm_jobs.error)
    """)


def enqueue(sql: Sql, starts: Mapping[Queue, int], *, parked_for: str | None = None) -> None:
    """Queue work from each start on; or, with a reason, park it."""
    values: dict[str, object] = {}
    for n, (queue, start) in enumerate(starts.items()):
        values |= {f"kind{n}": queue.kind, f"model{n}": queue.model, f"start{n}": start}
    sql.send(_upsert(len(starts)), **values, parked=parked_for is not None, error=parked_for, since=time.time_ns())


def _in(queues: Collection[Queue]) -> Row:
    return or_(false(), *(and_(jobs.c.kind == kind, jobs.c.model == model) for kind, model in queues))


def due(database: Database, queues: Collection[Queue], now: int) -> Sequence[Row]:
    """Some jobs that are free to claim. Those that have waited longest come first, which takes the users in turn."""
    return Sql(database, "").rows(_due(tuple(queues)), now=now)


@lru_cache(maxsize=64)
def _due(queues: tuple[Queue, ...]) -> Executable:
    now = bindparam("now", type_=BigInteger)
    free = and_(~jobs.c.parked, _in(queues), jobs.c.run_after <= now, jobs.c.leased_until <= now)
    return select(jobs).where(free).order_by(jobs.c.waiting_since).limit(_CANDIDATES)


def waiting(
    database: Database, queues: Collection[Queue], *, owner: str | None = None, or_leased_at: int | None = None
) -> Sequence[Row]:
    """All jobs in these queues, of one user or of all. With a time, also those of any queue that a worker then held."""
    held = false() if or_leased_at is None else jobs.c.leased_until > or_leased_at
    query = select(jobs).where(~jobs.c.parked, or_(_in(queues), held))
    if owner is not None:
        query = query.where(jobs.c.owner == owner)
    return database.read(lambda connection: connection.execute(query.order_by(jobs.c.waiting_since)).all())


def any_waiting_for(sql: Sql, queues: Collection[Queue]) -> bool:
    """Jobs that have failed before do not count: they are not worth waiting for."""
    return sql.row(_untried(tuple(queues))) is not None


@lru_cache(maxsize=64)
def _untried(queues: tuple[Queue, ...]) -> Executable:
    return select(jobs.c.kind).where(mine(jobs), ~jobs.c.parked, jobs.c.error.is_(None), _in(queues))


def claim(database: Database, seen: Row, *, until: int, urgent: bool) -> Job | None:
    """Take the job, unless another worker has since it was seen."""
    lease, tried = random_stamp(), False
    this = {"of_kind": seen.kind, "of_model": seen.model}

    def take(connection: Connection) -> Row | None:
        nonlocal tried
        sql, again, tried = Sql(database, seen.owner, connection), tried, True
        taken = sql.row(_CLAIM, **this, held=seen.lease, seen_since=seen.waiting_since, new_lease=lease, until=until)
        # After a connection was cut at the commit, the lease may be ours already.
        return sql.row(_HOLDS, **this, held=lease) if taken is None and again else taken

    row = database.transact(take, durable=False)  # if a crash undoes it, the job is simply free again
    return row and Job(seen.owner, Queue(seen.kind, seen.model), row.resume_from, row.attempts, lease, urgent)


def _named(job: Job) -> dict[str, object]:
    return {"of_kind": job.queue.kind, "of_model": job.queue.model, "held": job.lease}


def holds(sql: Sql, job: Job) -> bool:
    return sql.row(_HOLDS, **_named(job)) is not None


def finish(sql: Sql, job: Job, *, resume_from: int | None, run_after: int = 0) -> None:
    """Drop the job if nothing is left, or else send it to the back of the queue."""
    if resume_from is None and sql.run(_DONE, **_named(job)):
        return
    fresh = {"attempts": 0, "error": None, "waiting_since": time.time_ns()}
    sql.run(_RELEASE, **_named(job), **fresh, resume_from=resume_from, run_after=run_after)


def retry_later(sql: Sql, job: Job, *, error: str, run_after: int) -> None:
    sql.run(_RELEASE, **_named(job), error=error, run_after=run_after, waiting_since=time.time_ns())


def hand_back(sql: Sql, job: Job) -> None:
    """Free the job for another worker, as if it had not been claimed."""
    sql.run(_RELEASE, **_named(job), attempts=job.attempts - 1)


def parked_owners(database: Database, queues: Collection[Queue]) -> list[str]:
    query = select(jobs.c.owner).where(jobs.c.parked, _in(queues)).distinct()
    return database.read(lambda connection: list(connection.execute(query).scalars()))


def take_parked(sql: Sql, queues: Collection[Queue]) -> dict[Queue, int]:
    taken = delete(jobs).where(mine(jobs), jobs.c.parked == true(), _in(queues))
    rows = sql.rows(taken.returning(jobs.c.kind, jobs.c.model, jobs.c.queued_from))
    return {Queue(row.kind, row.model): row.queued_from for row in rows}


def drop(sql: Sql, queue: Queue) -> None:
    sql.run(delete(jobs).where(mine(jobs), _in([queue])))


def census(database: Database) -> Sequence[Row]:
    """For each queue, waiting and parked apart: how many jobs, the longest wait, and one of the errors."""
    groups = (jobs.c.kind, jobs.c.model, jobs.c.parked)
    query = select(
        *groups,
        func.count().label("jobs"),
        func.min(jobs.c.waiting_since).label("since"),
        func.max(jobs.c.error).label("error"),
    ).group_by(*groups)
    return database.read(lambda connection: connection.execute(query).all())

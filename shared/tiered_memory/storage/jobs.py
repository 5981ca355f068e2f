"""The leased job queue. A job is claimed by a conditional UPDATE, which Citus can route, unlike SKIP LOCKED."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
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
from tiered_memory.storage.driver import Batch
from tiered_memory.storage.sql import Row, Sql, Transaction, mine
from tiered_memory.storage.tables import jobs
from tiered_memory.storage.users import random_stamp

_CANDIDATES = 64


class Queue(NamedTuple):
    """A kind of job, and the model that it needs ("" for none)."""

    kind: str
    model: str = ""


class Waiting(NamedTuple):
    """A job as it was seen in the queue."""

    owner: str
    queue: Queue
    start: int
    since: int
    attempts: int
    lease: int
    leased_until: int


class Count(NamedTuple):
    kind: str
    model: str
    parked: bool
    jobs: int
    since: int
    """When the oldest began to wait."""
    error: str | None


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
)
_LEASED = select(jobs).where(mine(jobs), jobs.c.lease == bindparam("held"))
_RELEASE = update(jobs).where(_HELD).values(lease=0, leased_until=0)
_DONE = delete(jobs).where(_HELD)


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


def _in(queues: Collection[Queue]) -> ColumnElement[bool]:
    return or_(false(), *(and_(jobs.c.kind == kind, jobs.c.model == model) for kind, model in queues))


def _seen(row: Row) -> Waiting:
    start = min((each for each in (row.queued_from, row.resume_from) if each is not None), default=0)
    queue = Queue(row.kind, row.model)
    return Waiting(row.owner, queue, start, row.waiting_since, row.attempts, row.lease, row.leased_until)


def due(database: Database, queues: Collection[Queue], now: int) -> list[Waiting]:
    """Some jobs that are free to claim. Those that have waited longest come first, which takes the users in turn."""
    return [_seen(row) for row in Sql(database, "").rows(_due(tuple(queues)), now=now)]


@lru_cache(maxsize=64)
def _due(queues: tuple[Queue, ...]) -> Executable:
    now = bindparam("now", type_=BigInteger)
    free = and_(~jobs.c.parked, _in(queues), jobs.c.run_after <= now, jobs.c.leased_until <= now)
    return select(jobs).where(free).order_by(jobs.c.waiting_since).limit(_CANDIDATES)


def waiting(
    database: Database, queues: Collection[Queue], *, owner: str | None = None, or_leased_at: int | None = None
) -> list[Waiting]:
    """All jobs in these queues, of one user or of all. With a time, also those of any queue that a worker then held."""
    query = _waiting(tuple(queues), of_one_user=owner is not None)
    return [_seen(row) for row in Sql(database, owner or "").rows(query, held_at=or_leased_at)]


@lru_cache(maxsize=64)
def _waiting(queues: tuple[Queue, ...], *, of_one_user: bool) -> Executable:
    held = jobs.c.leased_until > bindparam("held_at", type_=BigInteger)
    query = select(jobs).where(~jobs.c.parked, or_(_in(queues), held)).order_by(jobs.c.waiting_since)
    return query.where(mine(jobs)) if of_one_user else query


def untried(sql: Sql, queues: Collection[Queue]) -> set[Queue]:
    """The queues in which this user has work. Jobs that have failed before are not worth waiting for."""
    return {Queue(*row) for row in sql.rows(_untried(tuple(queues)))}


@lru_cache(maxsize=64)
def _untried(queues: tuple[Queue, ...]) -> Executable:
    return select(jobs.c.kind, jobs.c.model).where(mine(jobs), ~jobs.c.parked, jobs.c.error.is_(None), _in(queues))


def claim(
    sql: Sql, until: Mapping[Waiting, int], *, urgent: bool, reads: Callable[[Sql, Job], object], wait: float | None
) -> list[Job]:
    """Take these jobs of one user, each until its time, except those that another worker has since they were seen.

    It is one round trip, in which the `reads` of each job are made ahead for `sql`.
    """
    lease = random_stamp()

    def foreseen(ahead: Sql) -> None:
        for seen in until:
            reads(ahead, Job(seen.owner, seen.queue, seen.start, seen.attempts + 1, lease, urgent))

    def take(batch: Batch) -> Sequence[Row]:
        taking = Transaction(sql.database, sql.owner, batch)
        for seen, end in until.items():
            this = {"of_kind": seen.queue.kind, "of_model": seen.queue.model, "held": seen.lease}
            taking.send(_CLAIM, **this, seen_since=seen.since, new_lease=lease, until=end)
        batch.hold_commit()
        taking.read_ahead(foreseen)
        taken = taking.rows(_LEASED, held=lease)  # also those of an attempt whose connection was cut at the commit
        sql.take_answers(taking)
        return taken

    # If a crash undoes it, the jobs are simply free again.
    rows = sql.database.write(f"jobs of {sql.owner}", take, durable=False, wait=wait)
    return [Job(sql.owner, Queue(row.kind, row.model), row.resume_from, row.attempts, lease, urgent) for row in rows]


def _named(job: Job) -> dict[str, object]:
    return {"of_kind": job.queue.kind, "of_model": job.queue.model, "held": job.lease}


def still_held(sql: Sql, lease: int) -> dict[Queue, bool]:
    """The jobs that still have this lease, and whether more work has been queued for each."""
    return {Queue(row.kind, row.model): row.queued_from is not None for row in sql.rows(_LEASED, held=lease)}


def remove(sql: Sql, job: Job) -> None:
    sql.send(_DONE, **_named(job))


def requeue(sql: Sql, job: Job, *, resume_from: int | None, run_after: int = 0) -> None:
    """Send it to the back of the queue."""
    fresh = {"attempts": 0, "error": None, "waiting_since": time.time_ns()}
    sql.send(_RELEASE, **_named(job), **fresh, resume_from=resume_from, run_after=run_after)


def retry_later(sql: Sql, job: Job, *, error: str, run_after: int) -> None:
    sql.send(_RELEASE, **_named(job), error=error, run_after=run_after, waiting_since=time.time_ns())


def hand_back(sql: Sql, job: Job) -> None:
    """Free the job for another worker, as if it had not been claimed."""
    sql.send(_RELEASE, **_named(job), attempts=job.attempts - 1)


def parked_owners(database: Database, queues: Collection[Queue]) -> list[str]:
    query = select(jobs.c.owner).where(jobs.c.parked, _in(queues)).distinct()
    return database.read(lambda connection: list(connection.execute(query).scalars()))


def take_parked(sql: Sql, queues: Collection[Queue]) -> dict[Queue, int]:
    taken = delete(jobs).where(mine(jobs), jobs.c.parked == true(), _in(queues))
    rows = sql.rows(taken.returning(jobs.c.kind, jobs.c.model, jobs.c.queued_from))
    return {Queue(row.kind, row.model): row.queued_from for row in rows}


def drop(sql: Sql, queue: Queue) -> None:
    sql.run(delete(jobs).where(mine(jobs), _in([queue])))


def census(database: Database) -> list[Count]:
    """For each queue, waiting and parked apart: how many jobs, the longest wait, and one of the errors."""
    groups = (jobs.c.kind, jobs.c.model, jobs.c.parked)
    query = select(
        *groups,
        func.count().label("jobs"),
        func.min(jobs.c.waiting_since).label("since"),
        func.max(jobs.c.error).label("error"),
    ).group_by(*groups)
    return database.read(lambda connection: [Count(*row) for row in connection.execute(query)])

"""The durable job table. A broker's message is only a wake-up; what is owed is written here."""

import time

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, insert, select, update

from ..core.codec import decode, encode
from ..core.protocol import JobStatus, Verdict
from .tables import jobs

RESEND_AFTER = 5.0


class Job(Struct, frozen=True):
    id: int
    kind: str
    payload: bytes
    actor: str
    attempt: int
    failures: int


class LeaseLost(Exception):
    """Another worker has taken the job over, so this attempt must not commit."""


def enqueue(connection: Connection, kind: str, payload: object, actor: str, key: str | None = None) -> tuple[int, bool]:
    """The job's id, and whether it is new: an unfinished job with the same key is joined instead."""
    if key and (existing := unfinished(connection, key)):
        return existing, False
    now = time.time()
    row = {"kind": kind, "key": key, "payload": encode(payload), "actor": actor, "state": "queued", "progress": ""}
    counts = {"attempt": 0, "failures": 0, "due_at": now + RESEND_AFTER, "created_at": now}
    return connection.execute(insert(jobs).returning(jobs.c.id), {**row, **counts}).scalar_one(), True


def unfinished(connection: Connection, key: str) -> int | None:
    job: int | None = connection.scalar(select(jobs.c.id).where(jobs.c.key == key))
    return job


def claim(connection: Connection, job: int, lease: float) -> Job | None:
    now = time.time()
    free = (jobs.c.state == "queued") | ((jobs.c.state == "running") & (jobs.c.due_at <= now))
    taking = update(jobs).where(jobs.c.id == job, free)
    taking = taking.values(state="running", attempt=jobs.c.attempt + 1, due_at=now + lease)
    row = connection.execute(taking.returning(*(jobs.c[field] for field in Job.__struct_fields__))).first()
    return Job(*row) if row else None


def renew(connection: Connection, job: Job, lease: float, progress: str) -> None:
    connection.execute(update(jobs).where(_held(job)).values(due_at=time.time() + lease, progress=progress))


def retry(connection: Connection, job: Job, after: float) -> None:
    again = {"state": "queued", "failures": job.failures + 1, "due_at": time.time() + after}
    connection.execute(update(jobs).where(_held(job)).values(again))


def finish(connection: Connection, job: Job, verdict: Verdict) -> None:
    """Call it in the transaction that holds the job's effects: it aborts them if the lease was lost."""
    done = {"state": "done", "key": None, "verdict": encode(verdict), "finished_at": time.time()}
    if not connection.execute(update(jobs).where(_held(job)).values(done)).rowcount:
        raise LeaseLost


def overdue(connection: Connection, most: int = 1000) -> list[int]:
    """Jobs whose lease ran out, or whose message may have been lost."""
    late = select(jobs.c.id).where(jobs.c.state.in_(("queued", "running")), jobs.c.due_at <= time.time())
    return list(connection.scalars(late.order_by(jobs.c.due_at).limit(most)))


def requeue(connection: Connection, late: list[int]) -> None:
    now = time.time()
    still = (jobs.c.id.in_(late), jobs.c.state != "done", jobs.c.due_at <= now)
    connection.execute(update(jobs).where(*still).values(state="queued", due_at=now + RESEND_AFTER))


def expire_all(connection: Connection) -> None:
    """For the embedded registry's start, when no other worker can be holding a lease."""
    connection.execute(update(jobs).where(jobs.c.state.in_(("queued", "running"))).values(due_at=0))


def status(connection: Connection, job: int) -> tuple[JobStatus, str] | None:
    """The job's status, and who asked for it."""
    wanted = select(jobs.c.state, jobs.c.progress, jobs.c.verdict, jobs.c.actor).where(jobs.c.id == job)
    if not (row := connection.execute(wanted).first()):
        return None
    return JobStatus(job, row.state, row.progress, decode(row.verdict, Verdict) if row.verdict else None), row.actor


def _held(job: Job) -> ColumnElement[bool]:
    return (jobs.c.id == job.id) & (jobs.c.attempt == job.attempt) & (jobs.c.state == "running")

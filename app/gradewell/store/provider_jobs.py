"""Jobs at a provider's Batch API. Lock a job's batch before changing its state."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import now
from gradewell.schemas.batches import ACTIVE
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.tables import batches, chunks, provider_jobs, provider_requests

_column = provider_jobs.c
_BATCH_STATUS = sa.func.coalesce(
    sa.select(batches.c.status).where(batches.c.id == _column.batch_id).scalar_subquery(),
    "deleting",
)
_MOMENT = sa.bindparam("moment", type_=_column.due_at.type)
_IS_DUE = (_column.leased_until < _MOMENT) & (
    (_column.due_at <= _MOMENT) | (_column.batch_status != _BATCH_STATUS)
)
_DUE = (
    sa.select(_column.id, _column.batch_id, _column.judge, _BATCH_STATUS, _column.due_at)
    .where(_IS_DUE)
    .order_by(_column.id)
)
_BETWEEN_ROUNDS = sa.select(batches.c.id).where(
    batches.c.status.in_((*ACTIVE, "cancelled")),
    batches.c.next_position.is_(None) | (batches.c.status == "cancelled"),
    sa.exists().where(provider_requests.c.batch_id == batches.c.id),
    ~sa.exists().where(_column.batch_id == batches.c.id),
    ~sa.exists().where(chunks.c.batch_id == batches.c.id),
)


@dataclass(slots=True)
class Job:
    """One job. It outlives a deleted batch, until it is stopped and its cost is counted."""

    id: str
    batch_id: str
    key_id: str | None
    judge: str
    identity: str
    requests: int = 0
    size: int = 0
    """In bytes."""
    reserved_usd: float = 0
    """Counted in the batch's `cap_used_usd`. A key's reservation has the job's id."""
    state: Literal["new", "submitting", "submitted", "cancelling"] = "new"
    """`submitting` is stored before the request is sent, so the provider may or may not have it."""
    upload_id: str | None = None
    remote_id: str | None = None
    failures: int = 0
    """Of the attempts to submit it."""
    created_at: datetime = field(default_factory=now)
    absent_after: datetime | None = None
    """While `submitting`: if the provider does not list it after this time, it never got it."""
    due_at: datetime = field(default_factory=now)
    batch_status: str = ""
    """As last seen. The job is due at once when that changes."""
    owner: str | None = None
    leased_until: datetime = field(default_factory=now)

    @property
    def tag(self) -> str:
        """Short enough that it fits in the 64 characters of a request's id, with the row's id."""
        return self.id[8:]


class DueJob(NamedTuple):
    """A job that nobody works on, and that is due its next step."""

    id: str
    batch_id: str
    judge: str
    batch_status: str
    due_at: datetime


def add(connection: Connection, job: Job) -> None:
    connection.execute(provider_jobs.insert(), asdict(job))


def find(connection: Connection, job_id: str) -> Job | None:
    row = connection.execute(provider_jobs.select().filter_by(id=job_id)).mappings().first()
    return Job(**row) if row else None


def due(connection: Connection) -> list[DueJob]:
    return list(map(DueJob._make, connection.execute(_DUE, {"moment": now()})))


def between_rounds(connection: Connection, batch_id: str | None = None) -> Sequence[str]:
    """Active or cancelled batches that have requests, but no job and nothing else to grade."""
    query = _BETWEEN_ROUNDS.where(batches.c.id == batch_id) if batch_id else _BETWEEN_ROUNDS
    return connection.scalars(query).all()


def take(connection: Connection, job_id: str, owner: str, until: datetime) -> Job | None:
    """Leases the job, if it is still due."""
    change = provider_jobs.update().where(_column.id == job_id, _IS_DUE)
    change = change.values(owner=owner, leased_until=until, batch_status=_BATCH_STATUS)
    taken = connection.execute(change, {"moment": now()}).rowcount
    return find(connection, job_id) if taken else None


def update(connection: Connection, job: Job, /, **values: Any) -> bool:
    """Changes the row, unless its lease has passed to another owner."""
    change = provider_jobs.update().filter_by(id=job.id, owner=job.owner).values(values)
    return bool(connection.execute(change).rowcount)


def record_submission(connection: Connection, job_id: str, remote_id: str) -> bool:
    """It needs no lease. False if the job is gone, or has another id at the provider."""
    change = provider_jobs.update().filter_by(id=job_id, remote_id=None)
    connection.execute(change.values(state="submitted", remote_id=remote_id))
    stored = find(connection, job_id)
    return stored is not None and stored.remote_id == remote_id


def delete(connection: Connection, job: Job) -> bool:
    """False if its lease has passed to another owner, or its state has moved on."""
    deletion = provider_jobs.delete().filter_by(id=job.id, owner=job.owner, remote_id=job.remote_id)
    return bool(connection.execute(deletion).rowcount)


def remote_ids(connection: Connection) -> set[str]:
    known = sa.select(_column.remote_id).where(_column.remote_id.is_not(None))
    return set(connection.scalars(known))


def show_on(connection: Connection, batch: BatchRecord) -> None:
    """Copies what callers see of the batch's jobs to its record, which the caller saves."""
    query = provider_jobs.select().filter_by(batch_id=batch.id).order_by(_column.id)
    batch.provider_jobs = [
        {
            "id": row.remote_id,
            "judge": row.judge,
            "calls": row.requests,
            "created_at": row.created_at.isoformat(),
        }
        for row in connection.execute(query)
    ]


def has_work_left(connection: Connection, batch_id: str) -> bool:
    """Whether the batch has a job, or results that its grades have yet to read."""
    jobs = sa.exists().where(_column.batch_id == batch_id)
    requests = sa.exists().where(provider_requests.c.batch_id == batch_id)
    return bool(connection.scalar(sa.select(jobs | requests)))

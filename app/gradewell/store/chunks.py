"""Chunks: the items of a batch that are claimed together. Lock the batch before changing one.

A job runs one chunk, or those of several batches. Their ids share its id's start, as the ids of
a batch's items do.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import item_id, item_ids, new_id, position_of
from gradewell.schemas.batches import ACTIVE
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.filters import with_status
from gradewell.store.grades import statuses
from gradewell.store.inserts import update_rows
from gradewell.store.look_ups import first_row
from gradewell.store.provider_requests import ITEM_IS_PARKED
from gradewell.store.tables import batches, chunks, grades

_NO_HOLD = 2**31
_ONE = chunks.select().where(chunks.c.id == sa.bindparam("chunk_id"))
_SOME = chunks.select().where(chunks.c.id.in_(sa.bindparam("ids", expanding=True)))
_OF_JOB = chunks.select().where(chunks.c.id.between(sa.bindparam("first"), sa.bindparam("last")))
_INSERT = chunks.insert()
_UPDATE = chunks.update().where(chunks.c.id == sa.bindparam("chunk_id"))
_DELETE = chunks.delete().where(chunks.c.id == sa.bindparam("chunk_id"))
_OWNERS_GOING_ON = (
    sa.select(chunks.c.owner)
    .join(batches)
    .where(
        chunks.c.owner.in_(sa.bindparam("owners", expanding=True)),
        batches.c.status.in_(ACTIVE),
        chunks.c.uncapped == batches.c.max_cost_usd.is_(None),
    )
)
_CLAIMED = sa.select(chunks.c.positions).where(chunks.c.batch_id == sa.bindparam("batch_id"))
_PENDING = (
    sa.select(grades.c.id)
    .where(
        grades.c.id.between(sa.bindparam("first"), sa.bindparam("last")), *with_status("pending")
    )
    .order_by(grades.c.id)
    .limit(sa.bindparam("count"))
)
_PENDING_IN_TURN = (
    sa.select(grades.c.turn, grades.c.id)
    .where(
        grades.c.batch_id == sa.bindparam("batch_id"),
        grades.c.turn.between(sa.bindparam("first"), sa.bindparam("last")),
        grades.c.status == "pending",
    )
    .order_by(grades.c.turn)
    .limit(sa.bindparam("count"))
)


class Chunk(NamedTuple):
    id: str
    batch_id: str
    positions: list[int]
    """Of its grades. Under several rubrics they are not those of the items."""
    owner: str | None
    """New for each run of its job, so that a run can tell when another has taken over."""
    reserved: float
    """Dollars under the batch's cap, for its calls that are not saved yet."""
    worker_id: str | None = None
    """The private worker that runs it, or None on the shared queue."""
    uncapped: bool = False
    """Its owner began before the batch had a cap, so its calls have no reservations."""

    @property
    def grade_ids(self) -> list[str]:
        return [item_id(self.batch_id, position) for position in self.positions]


def job_of(chunk_id: str) -> str:
    return item_id(chunk_id, 0)


def of_job(connection: Connection, job_id: str) -> list[Chunk]:
    """Its chunks that have not ended."""
    first, last = item_ids(job_id)
    return list(map(Chunk._make, connection.execute(_OF_JOB, {"first": first, "last": last})))


def give_job_to(connection: Connection, job_id: str, worker_id: str) -> None:
    """Marks a job's chunks as those of a private worker."""
    update = chunks.update().where(chunks.c.id.between(*item_ids(job_id)))
    connection.execute(update.values(worker_id=worker_id))


def claim(connection: Connection, batch: BatchRecord, size: int, chunk_id: str) -> Chunk | None:
    """Claims the next `size` pending grades, and moves `batch.next_position` past them.

    It also takes the rest of the last one's item, so that an item's grades stay together.
    """
    start = batch.next_position
    if start is None:
        return None
    lists = connection.scalars(_CLAIMED, {"batch_id": batch.id})
    claimed = {position for positions in lists for position in positions}
    each = batch.grades_per_item
    if not batch.in_random_order:
        claimed = {position for position in claimed if position >= start}
    pending = _pending(connection, batch, start, size + len(claimed) + each)
    free = [position for position in pending if position not in claimed]
    while size < len(free) and free[size] // each == free[size - 1] // each:
        size += 1
    batch.next_position = pending[free[size]] if len(free) > size else None
    return add(connection, batch, free[:size], chunk_id) if free else None


def add(
    connection: Connection,
    batch: BatchRecord,
    positions: Iterable[int],
    chunk_id: str | None = None,
) -> Chunk:
    chunk = Chunk(chunk_id or new_id(), batch.id, sorted(positions), None, 0)
    connection.execute(_INSERT, chunk._asdict())
    return chunk


def _pending(connection: Connection, batch: BatchRecord, start: int, count: int) -> dict[int, int]:
    """{position: turn} of the next pending grades. In input order the two are the same."""
    query = _PENDING_IN_TURN if batch.in_random_order else _PENDING
    if batch.uses_batch_api:
        query = query.where(~ITEM_IS_PARKED)
    if batch.in_random_order:
        turns = {"batch_id": batch.id, "first": start, "last": (batch.hold or _NO_HOLD) - 1}
        rows = connection.execute(query, turns | {"count": count})
        return {position_of(grade_id): turn for turn, grade_id in rows}
    span = {"first": item_id(batch.id, start), "last": item_ids(batch.id)[1], "count": count}
    return {position: position for position in map(position_of, connection.scalars(query, span))}


def release(connection: Connection, batch: BatchRecord, chunk: Chunk) -> None:
    """Ends the chunk, and moves `batch.next_position` back to any item that is still pending."""
    connection.execute(_DELETE, {"chunk_id": chunk.id})
    if not batch.pending:
        return
    found = statuses(connection, chunk.grade_ids)
    if left := [grade_id for grade_id, status in found.items() if status == "pending"]:
        requeue(connection, batch, left)


def requeue(connection: Connection, batch: BatchRecord, grade_ids: Sequence[str]) -> None:
    """Lets these pending grades be claimed again."""
    if batch.in_random_order:
        first = sa.select(sa.func.min(grades.c.turn)).where(grades.c.id.in_(grade_ids))
        rewind(batch, connection.execute(first).scalar_one())
    else:
        rewind(batch, position_of(min(grade_ids)))


def rewind(batch: BatchRecord, position: int) -> None:
    if batch.next_position is None or position < batch.next_position:
        batch.next_position = position


def find(connection: Connection, chunk_id: str) -> Chunk | None:
    row = first_row(connection, _ONE, chunk_id=chunk_id)
    return Chunk._make(row) if row else None


def find_all(connection: Connection, ids: Sequence[str]) -> dict[str, Chunk]:
    return {row.id: Chunk._make(row) for row in connection.execute(_SOME, {"ids": ids})}


def set_owners(connection: Connection, owned: Sequence[Chunk]) -> None:
    """Stores each one's `owner`, with its `reserved` and `uncapped`."""
    names = ("id", "owner", "reserved", "uncapped")
    if rows := [{name: getattr(chunk, name) for name in names} for chunk in owned]:
        update_rows(connection, chunks, rows)


def update(connection: Connection, /, chunk_id: str, **values: str | float) -> None:
    connection.execute(_UPDATE, values | {"chunk_id": chunk_id})


def owners_going_on(connection: Connection, owners: list[str]) -> Sequence[str]:
    """Those that still own a chunk of an active batch, whose cap was not set or removed since."""
    return connection.scalars(_OWNERS_GOING_ON, {"owners": owners}).all()


def any_uncapped(connection: Connection, batch: BatchRecord) -> bool:
    query = sa.select(chunks.c.id).where(_under_cap_of(batch), chunks.c.uncapped)
    return connection.execute(query).first() is not None


def reserved(connection: Connection, batch: BatchRecord) -> float:
    total = sa.select(sa.func.sum(chunks.c.reserved)).where(_under_cap_of(batch))
    return connection.scalar(total) or 0


def _under_cap_of(batch: BatchRecord) -> sa.ColumnElement[bool]:
    """A monitor's batches share one cap."""
    if batch.monitor_id is None:
        return chunks.c.batch_id == batch.id
    return chunks.c.batch_id.in_(sa.select(batches.c.id).filter_by(monitor_id=batch.monitor_id))

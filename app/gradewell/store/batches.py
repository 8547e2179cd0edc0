"""Storing and finding batches."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import ID_PATTERN, first_id_at, item_ids, now
from gradewell.core.text import as_text, storable
from gradewell.schemas.base import Page
from gradewell.schemas.batches import (
    ACTIVE,
    Batch,
    BatchQuery,
)
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.filters import HIDDEN, with_status
from gradewell.store.grades import GradeRecord
from gradewell.store.look_ups import first_row
from gradewell.store.search import column_contains
from gradewell.store.tables import batch_tags, batches, chunks, grades

_column = batches.c
_NAMES = _column.keys()
_ONE = batches.select().where(_column.id == sa.bindparam("batch_id"))
_LOCKED = _ONE.with_for_update(key_share=True)
_ALL_LOCKED = (
    batches.select()
    .where(_column.id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(_column.id)
    .with_for_update(key_share=True)
)
_ADD = batches.insert()
_SAVE = batches.update().where(_column.id == sa.bindparam("batch_id"))
# One row for all, as SQLite's driver hands the GIL to other threads for each value that it reads.
_ACTIVE_AMONG = sa.select(sa.func.aggregate_strings(_column.id, " ")).where(
    _column.id.in_(sa.bindparam("ids", expanding=True)), _column.status.in_(ACTIVE)
)
_ANY_CHUNK = sa.select(chunks.c.id).where(chunks.c.batch_id == sa.bindparam("batch_id")).limit(1)
_CLAIMABLE_PER_JUDGE = 32
_CHANGING = [
    name for name in BatchRecord.__dataclass_fields__ if name not in ("id", "setup", "metadata")
]


class ClaimableBatch(NamedTuple):
    """A batch with items that nobody has claimed."""

    id: str
    judge: str
    judge_signature: str
    background: bool
    monitor_id: str | None
    questions_each: float
    tokens_each: float
    image_chars_each: float
    total: int
    next_position: int
    touched_at: datetime
    provider_jobs: list[dict[str, Any]] | None


def add(connection: Connection, *new: BatchRecord) -> None:
    if new:
        connection.execute(_ADD, [{name: getattr(one, name) for name in _NAMES} for one in new])
    for batch in new:
        _add_tags(connection, batch)


def set_metadata(connection: Connection, batch: BatchRecord, metadata: dict[str, Any]) -> None:
    batch.metadata = metadata
    connection.execute(_SAVE, {"batch_id": batch.id, "metadata": metadata})
    connection.execute(batch_tags.delete().filter_by(batch_id=batch.id))
    _add_tags(connection, batch)


def _add_tags(connection: Connection, batch: BatchRecord) -> None:
    tags = [
        {"batch_id": batch.id, "key": key, "value": as_text(value)}
        for key, value in batch.metadata.items()
    ]
    if tags:
        connection.execute(batch_tags.insert(), tags)


def find(connection: Connection, batch_id: str, *, lock: bool = False) -> BatchRecord | None:
    """Whatever changes a batch, its chunks or its grades takes this lock first."""
    row = first_row(connection, _LOCKED if lock else _ONE, batch_id=batch_id)
    return _record(row) if row else None


def lock_all(connection: Connection, batch_ids: Iterable[str]) -> dict[str, BatchRecord]:
    """Those that exist, by id. They are locked in one order, so that processes cannot deadlock."""
    rows = connection.execute(_ALL_LOCKED, {"ids": list(batch_ids)}).all()
    return {batch.id: batch for batch in map(_record, rows)}


def _record(row: Sequence[Any]) -> BatchRecord:
    return BatchRecord(**dict(zip(_NAMES, row, strict=True)))


def active_among(connection: Connection, batch_ids: list[str]) -> Sequence[str]:
    return (connection.scalar(_ACTIVE_AMONG, {"ids": batch_ids}) or "").split()


def of_grade(
    connection: Connection, grade: GradeRecord, *, lock: bool = True
) -> BatchRecord | None:
    """The batch that a grade is in, or that carries it in the background."""
    if grade.batch_id is None and grade.status != "pending":
        return None
    batch_id = connection.scalar(
        sa.select(_column.id).where(_column.id.between(*item_ids(grade.id)))
    )
    return find(connection, batch_id, lock=lock) if batch_id else None


def save(connection: Connection, *changed: BatchRecord) -> None:
    rows = []
    for batch in changed:
        batch.touched_at = now()
        rows.append({name: getattr(batch, name) for name in _CHANGING} | {"batch_id": batch.id})
    if rows:
        connection.execute(_SAVE, rows)


def delete(connection: Connection, batch_id: str) -> None:
    connection.execute(batches.delete().filter_by(id=batch_id))


def page(connection: Connection, project: str, query: BatchQuery) -> Page[Batch]:
    select = batches.select().filter_by(project=project, background=False)
    select = select.where(
        _column.status == query.status if query.status else _column.status.not_in(HIDDEN)
    )
    is_listed = _column.kind.not_in(("causes", "alignment", "monitor"))
    select = select.where(_column.kind == query.kind if query.kind else is_listed)
    if query.name is not None:
        select = select.filter_by(name=storable(query.name))
    if query.search:
        select = select.where(column_contains(_column.name, storable(query.search)))
    for key, value in query.metadata.items():
        tagged = batch_tags.select().filter_by(key=storable(key), value=storable(value))
        select = select.where(tagged.where(batch_tags.c.batch_id == _column.id).exists())
    if cursor := query.after(ID_PATTERN):
        select = select.where(_column.id < cursor)
    rows = connection.execute(select.order_by(_column.id.desc()).limit(query.limit + 1)).mappings()
    return query.page([BatchRecord(**row).public() for row in rows], lambda batch: batch.id)


def background_count(connection: Connection, project: str) -> int:
    query = sa.select(sa.func.count()).where(
        _column.status.in_((*ACTIVE, "paused")), _column.background, _column.project == project
    )
    return connection.execute(query).scalar_one()


def _claimable(*conditions: Any) -> sa.Select[Any]:
    turn = sa.func.row_number().over(
        partition_by=(_column.judge, _column.judge_signature, _column.background),
        order_by=_column.touched_at,
    )
    unclaimed = (
        sa.select(*(_column[name] for name in ClaimableBatch._fields), turn.label("turn"))
        .where(_column.status.in_(ACTIVE), _column.next_position.is_not(None), *conditions)
        .subquery()
    )
    query = sa.select(*(unclaimed.c[name] for name in ClaimableBatch._fields))
    return query.where(unclaimed.c.turn <= _CLAIMABLE_PER_JUDGE).order_by(unclaimed.c.turn)


_CLAIMABLE = _claimable()


def claimable(connection: Connection, among: Collection[str] | None) -> list[ClaimableBatch]:
    """For each judge, the batches that have waited longest. Background grades always count."""
    query = (
        _CLAIMABLE
        if among is None
        else _claimable(_column.background | _column.id.in_(list(among)))
    )
    return list(map(ClaimableBatch._make, connection.execute(query)))


def due_to_resume(connection: Connection) -> Sequence[str]:
    query = sa.select(_column.id).where(_column.status == "paused", _column.resumes_at <= now())
    return connection.scalars(query.limit(500)).all()


def abandoned(connection: Connection, since: datetime) -> Sequence[str]:
    """Batches that a process left half loaded or half deleted."""
    query = sa.select(_column.id).where(_column.status.in_(HIDDEN), _column.touched_at < since)
    return connection.scalars(query).all()


def stopped_before(
    connection: Connection, moment: datetime, batch_id: str | None = None
) -> Sequence[str]:
    """Batches that ended before `moment`, or have been paused since then until someone acts."""
    never_resumes = (_column.status == "paused") & _column.resumes_at.is_(None)
    query = sa.select(_column.id).where(
        _column.id < first_id_at(moment),
        _column.status.not_in(HIDDEN),
        (_column.finished_at < moment) | (never_resumes & (_column.touched_at < moment)),
    )
    return connection.scalars(query.filter_by(id=batch_id) if batch_id else query).all()


def unfinished(connection: Connection) -> tuple[dict[str, int], dict[str, int]]:
    """Pending items and batches, by status. A background grade is an item, and no batch."""
    states = (*ACTIVE, "paused", "failed")
    query = sa.select(
        _column.status,
        sa.func.sum(_column.total - _column.graded - _column.failed),
        sa.func.count().filter(~_column.background),
    )
    rows = connection.execute(query.where(_column.status.in_(states)).group_by(_column.status))
    found = dict.fromkeys(states, (0, 0)) | {row[0]: (int(row[1]), row[2]) for row in rows}
    return {k: v[0] for k, v in found.items()}, {k: v[1] for k, v in found.items()}


def running_under(connection: Connection, key_id: str) -> Sequence[str]:
    """A key's batches that run, or would go on by themselves."""
    query = sa.select(_column.id).filter_by(key_id=key_id)
    query = query.where(_column.status.in_(ACTIVE) | _column.resumes_at.is_not(None))
    return connection.scalars(query.order_by(_column.id)).all()


def with_failures(
    connection: Connection, batch: BatchRecord, after: str | None, count: int
) -> Sequence[str]:
    """The ids of its next grades that failed, or that may have a failed metric."""
    failed = sa.and_(*with_status("failed"))
    if batch.metric_keys:  # A metric is stored as [value, passed, its error's code or null].
        failed |= grades.c.metrics.contains('"]')
    first, last = item_ids(batch.id)
    query = sa.select(grades.c.id).where(grades.c.id > after if after else grades.c.id >= first)
    query = query.where(grades.c.id <= last, failed).order_by(grades.c.id)
    return connection.scalars(query.limit(count)).all()


def has_chunks(connection: Connection, batch_id: str) -> bool:
    """Whether a worker may still have calls in flight for it, even if it has stopped."""
    return connection.scalar(_ANY_CHUNK, {"batch_id": batch_id}) is not None

"""Batches: their stored record, and the queries that find them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import ID_PATTERN, first_id_at, item_ids, now
from gradewell.core.outcomes import Notice
from gradewell.core.text import as_text, storable
from gradewell.core.verdicts import Mode
from gradewell.schemas.base import Page
from gradewell.schemas.batches import (
    ACTIVE,
    PRECISION_REACHED,
    Batch,
    BatchKind,
    BatchQuery,
    Counts,
)
from gradewell.schemas.cascades import BatchCascade
from gradewell.schemas.grades import JudgeUsed, Usage
from gradewell.schemas.provider_jobs import ProviderJob
from gradewell.schemas.savings import SavedByKind, Savings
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
_ADD = batches.insert()
_SAVE = batches.update().where(_column.id == sa.bindparam("batch_id"))
_ACTIVE_AMONG = sa.select(_column.id).where(
    _column.id.in_(sa.bindparam("ids", expanding=True)), _column.status.in_(ACTIVE)
)
_ANY_CHUNK = sa.select(chunks.c.id).where(chunks.c.batch_id == sa.bindparam("batch_id")).limit(1)
_CLAIMABLE_PER_JUDGE = 32

NO_JUDGE = ""
"""The judge of a batch whose metrics need none."""


@dataclass(slots=True)
class BatchRecord:
    id: str
    project: str
    mode: Mode
    judge: str
    judge_signature: str
    """Only a process whose judge of that name has this signature works on the batch."""
    model: str | None
    setup: dict[str, Any]
    """Fixed at the start: `options`, `rubric` or `rubrics` as pinned, their pins, `fields`."""
    name: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    """Change it with `set_metadata`."""
    kind: BatchKind = "batch"
    status: str = "loading"
    status_code: str | None = None
    status_reason: str | None = None
    background: bool = False
    """It only carries one background grade, is shown to nobody, and goes when that is done."""
    monitor_id: str | None = None
    """The monitor that adds items to it, which may since have been deleted."""
    by_annotator: bool = False
    key_id: str | None = None
    """The key that started it, whose limits it counts against."""
    webhook: str | None = None
    total: int = 0
    """In grades, as are the other counts and `next_position`."""
    graded: int = 0
    failed: int = 0
    next_position: int | None = 0
    """Where to look for the next grades to claim. None if there are none for now.

    It is a position in the input or, for a batch in random order, a turn (see `store.sampling`).
    """
    hold: int | None = None
    """In a random order: the turn from which nothing is claimed yet. See `store.sampling`."""
    sample: dict[str, Any] | None = None
    """With the option `precision`: a `schemas.batches.Sample`."""
    cascade: dict[str, Any] | None = None
    """With a cascade for a judge: what its pilot found."""
    provider_jobs: list[dict[str, Any]] | None = None
    """With the option `provider_batch`, the jobs that it waits for. Otherwise None."""
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = 0
    saved: SavedByKind | None = field(default_factory=dict)
    """What its finished grades saved. None for a batch from before savings were counted."""
    max_cost_usd: float | None = None
    """For a monitor's batch, the budget for each day, which its other batches share."""
    cap_used_usd: float = 0
    """The cost, with each call whose cost is not known counted at its reservation."""
    label_overlap: float = 0.2
    longest_reply: int | None = None
    """In tokens. With `dearest_call`, it sizes what a call reserves under the cap."""
    dearest_call: float = 0
    questions_each: float = 1
    """For a mean grade, as are `tokens_each` and `cost_each`."""
    tokens_each: float = 0
    image_chars_each: float = 0
    """The base64 of its images, which takes far more memory than their tokens suggest."""
    cost_each: float | None = None
    """An upper estimate. None where the judge has no price."""
    done_at_start: int = 0
    """Items that were finished before `started_at`, and so do not count in its speed."""
    created_at: datetime = field(default_factory=now)
    touched_at: datetime = field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None
    resumes_at: datetime | None = None
    down_since: datetime | None = None
    """When its judge began to fail."""
    warnings: list[dict[str, str]] = field(default_factory=list)
    metric_keys: dict[str, bool] = field(default_factory=dict)
    """The metrics' values seen so far, and whether each can pass or fail."""

    @property
    def origin(self) -> str:
        """The batch that its items first came in."""
        return str(self.setup.get("origin") or self.id)

    @property
    def is_unattended(self) -> bool:
        """Whether nobody is there to resume it, so that it must try again by itself."""
        return self.background or self.monitor_id is not None

    @property
    def in_random_order(self) -> bool:
        return bool(self.setup.get("pilot") or self.setup.get("precision"))

    @property
    def uses_batch_api(self) -> bool:
        return self.provider_jobs is not None

    @property
    def shown_options(self) -> dict[str, Any]:
        """Those of its grades, and `provider_batch` if it is set."""
        options: dict[str, Any] = self.setup["options"]
        return options | ({"provider_batch": True} if self.uses_batch_api else {})

    @property
    def rubric_names(self) -> list[str]:
        """In the order of each item's grades. Empty unless the option `rubrics` was used."""
        return list(self.setup.get("rubrics", ()))

    @property
    def grades_per_item(self) -> int:
        return len(self.setup.get("rubrics", ())) or 1

    def rubric_form(self, name: str | None = None) -> Any:
        """The pinned rubric of this name, in any case. Without `rubrics`, the batch's only one."""
        if not (forms := self.setup.get("rubrics")):
            return self.setup["rubric"]
        return {known.lower(): form for known, form in forms.items()}.get((name or "").lower())

    def rubric_form_of(self, grade: GradeRecord) -> Any:
        """The pinned rubric of one of its grades. None for a grade of metrics alone."""
        pin = grade.result.rubric
        return grade.item.get("rubric") or self.rubric_form(pin.name if pin else None)

    @property
    def pending(self) -> int:
        return self.total - self.graded - self.failed

    @property
    def savings(self) -> Savings | None:
        if self.saved is None:
            return None
        stopped_early = self.status_code == PRECISION_REACHED
        left_out = self.pending / max(self.graded + self.failed, 1) if stopped_early else 0
        return Savings.of(self.saved, self.cost_usd, left_out)

    def public(self) -> Batch:
        rate = None
        if self.started_at and self.status in ("running", "completed"):
            seconds = ((self.finished_at or now()) - self.started_at).total_seconds()
            done = self.graded + self.failed - self.done_at_start
            rate = done / seconds if done > 0 and seconds > 0 else None
        return Batch(
            **{name: getattr(self, name) for name in _PUBLIC},
            counts=Counts.model_validate(self, from_attributes=True),
            usage=Usage.model_validate(self, from_attributes=True),
            savings=self.savings,
            items_per_second=rate,
            seconds_left=self.pending / rate if rate and not self.uses_batch_api else None,
            rubric=self.setup["rubric_pin"],
            rubrics=self.setup.get("rubric_pins", {}),
            skipped_rows=self.setup.get("skipped_rows", 0),
            skipped=self.setup.get("skipped", []),
            template=self.setup["template_pin"],
            judge=JudgeUsed(name=self.judge, model=self.model) if self.judge else None,
            cascade=BatchCascade.model_validate(self.cascade) if self.cascade else None,
            options=self.shown_options,
            configured=self.setup.get("configured"),
            from_batch=self.setup["from_batch"],
            provider_jobs=list(map(ProviderJob.model_validate, self.provider_jobs or ())),
            warnings=[Notice(**warning) for warning in self.warnings],
        )


_PUBLIC = (
    "id",
    "name",
    "kind",
    "mode",
    "status",
    "status_code",
    "status_reason",
    "resumes_at",
    "max_cost_usd",
    "cap_used_usd",
    "label_overlap",
    "created_at",
    "finished_at",
    "metadata",
    "sample",
)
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


def add(connection: Connection, batch: BatchRecord) -> None:
    row = {name: getattr(batch, name) for name in BatchRecord.__dataclass_fields__}
    connection.execute(_ADD, row)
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
    return BatchRecord(**dict(zip(_NAMES, row, strict=True))) if row else None


def active_among(connection: Connection, batch_ids: list[str]) -> Sequence[str]:
    return connection.scalars(_ACTIVE_AMONG, {"ids": batch_ids}).all()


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


def save(connection: Connection, batch: BatchRecord) -> None:
    batch.touched_at = now()
    row = {name: getattr(batch, name) for name in _CHANGING}
    connection.execute(_SAVE, row | {"batch_id": batch.id})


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

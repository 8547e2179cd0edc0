"""Storing, listing and deleting grades."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from gradewell.core.conversations import task_of
from gradewell.core.ids import ID_PATTERN, first_id_at, item_ids, new_id, position_of
from gradewell.core.labels import HumanVerdict, with_own_verdicts
from gradewell.core.outcomes import INTERRUPTED, doubt_of
from gradewell.core.text import as_text
from gradewell.core.verdicts import Mode
from gradewell.schemas.base import Page
from gradewell.schemas.grades import Grade, GradeFilter, GradeQuery, GradeStatus, Result
from gradewell.store import calls, images, items, tables
from gradewell.store.database import DELETING, Connection, item_ids_in_sql, lock
from gradewell.store.filters import (
    NORMALIZED_SCORE,
    SHOWN,
    IdRange,
    conditions,
    matching,
    with_status,
)
from gradewell.store.inserts import insert_rows, update_rows
from gradewell.store.report_columns import kind_of, tag_hashes
from gradewell.store.tables import NOT_IN_BATCH, batches, deliveries, grades, label_holds, labels

Order = Literal["natural", "lowest", "highest", "doubtful"]

_TAG_BYTES = 200
_FEWEST_TO_ANALYZE = 5000
_WITH_ITEMS = grades.join(tables.items)
_RECORD = (
    *grades.c["id", "project", "batch_id", "created_at", "mode", "status"],
    tables.items.c.content,
    *grades.c["rubric", "options", "result", "subject", "trial", "pass_score"],
    tables.items.c.original,
    grades.c.item_id,
)
_ONE = (
    sa.select(*_RECORD)
    .select_from(_WITH_ITEMS)
    .where(grades.c.project == sa.bindparam("project"), grades.c.id == sa.bindparam("id"), SHOWN)
)
_SOME = (
    sa.select(*_RECORD)
    .select_from(_WITH_ITEMS)
    .where(grades.c.id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(grades.c.id)
)
_STATUSES = sa.select(grades.c.id, grades.c.status).where(
    grades.c.id.in_(sa.bindparam("ids", expanding=True))
)


@dataclass(slots=True)
class GradeRecord:
    id: str
    project: str
    batch_id: str | None
    created_at: datetime
    mode: Mode
    status: GradeStatus
    item: dict[str, Any]
    """Its `rubric`, if not the batch's, is pinned: `name@version`, or a definition."""
    options: dict[str, Any] | None
    """With the template pinned. None where they are the batch's."""
    result: Result
    subject: str | None = None
    """What its labels belong to: see `core.labels.subject_of`."""
    trial: bool = False
    pass_score: float | None = None
    original: str | None = None
    """For a batch's item, the user's row as `datasets.original` packs it."""
    item_id: str = ""
    """Its row in `items`, which grades of one item share. By default it is the grade's own id."""

    def __post_init__(self) -> None:
        self.item_id = self.item_id or self.id

    @property
    def is_finished(self) -> bool:
        error = self.result.error
        return self.status != "pending" and not (error and error.code == INTERRUPTED.code)

    def settle(self, result: Result) -> None:
        self.result = result
        self.status = "failed" if result.error else "graded"

    def public(self) -> Grade:
        head = {
            "id": self.id,
            "item_id": self.item.get("id"),
            "batch_id": self.batch_id,
            "position": position_of(self.item_id) if self.batch_id else None,
            "mode": self.mode,
            "created_at": self.created_at,
            "status": self.status,
        }
        item = with_own_verdicts(self.item, pin.name if (pin := self.result.rubric) else None)
        return Grade.model_validate(item | vars(self.result) | head)


class GradeRows(NamedTuple):
    """The rows of a new grade, which can be made outside their transaction."""

    grade: dict[str, Any]
    item: items.ItemRow | None
    """None where an earlier grade brings the item."""
    labels: list[dict[str, Any]]

    @property
    def size(self) -> int:
        """Roughly the bytes that they take in memory."""
        if self.item is None:
            return 0
        item = self.item
        texts = len(item.content) + len(item.original or "") + len(self.grade["rubric"] or "")
        return texts + sum(len(image.data) for image in item.images) + _TAG_BYTES * len(item.tags)


def prepare(
    record: GradeRecord,
    imported: Sequence[HumanVerdict] = (),
    first: GradeRows | None = None,
    like: GradeRows | None = None,
) -> GradeRows:
    """`first` holds the rows of the item's first grade, if the two are added together.

    `like` holds those of a grade with the same result and systems, whose columns can be copied.
    """
    item, rubric = record.item, record.result.rubric
    if first:
        item_row, of_item = None, {name: first.grade[name] for name in ("cluster", "tag_hashes")}
    else:
        item_row = items.prepare(record.item_id, item, record.original)
        of_item = {"cluster": _cluster(record), "tag_hashes": tag_hashes(item_row.tags)}
    row = {
        "id": record.id,
        "item_id": record.item_id,
        "project": record.project,
        "batch_id": record.batch_id,
        "created_at": record.created_at,
        "rubric_version": rubric and rubric.version,
        "subject": record.subject,
        "trial": record.trial,
        "turn": None,
        "rubric": to_json(item["rubric"]).decode() if "rubric" in item else None,
        "options": None if record.options is None else to_json(record.options).decode(),
    }
    given = [
        {name: row[name] for name in ("project", "item_id", "subject", "created_at")}
        | {"id": new_id(), "annotator": f"imported {number}"}
        | {"sampling": "imported", **verdict._asdict()}
        for number, verdict in enumerate(imported, 1)
    ]
    outcome = like.grade if like else _fixed(record) | _outcome(record)
    return GradeRows({**outcome, **row, **of_item}, item_row, given)


def _cluster(record: GradeRecord) -> int:
    place = position_of(record.item_id) if record.batch_id else record.item_id
    task = task_of(record.item)
    asked = as_text(record.item.get("id", place) if task is None else task)
    return int.from_bytes(hashlib.blake2b(asked.encode(), digest_size=7).digest())


def add(connection: Connection, prepared: Sequence[GradeRows]) -> None:
    items.add(connection, [one.item for one in prepared if one.item])
    insert_rows(connection, grades, [one.grade for one in prepared])
    if rows := [label for one in prepared for label in one.labels]:
        connection.execute(labels.insert(), rows)


def analyze_if_doubled(connection: Connection, added: int) -> None:
    """Until autovacuum comes round, PostgreSQL would plan for small tables, and read them whole."""
    if connection.dialect.name == "postgresql" and added >= _FEWEST_TO_ANALYZE:
        known = sa.text("SELECT reltuples FROM pg_class WHERE oid = 'grades'::regclass")
        if added > connection.execute(known).scalar_one():
            connection.execute(sa.text("ANALYZE (SKIP_LOCKED) grades, items, item_tags"))


def save_results(connection: Connection, records: Sequence[GradeRecord]) -> None:
    if records:
        update_rows(connection, grades, [{"id": one.id} | _outcome(one) for one in records])


def statuses(connection: Connection, ids: Sequence[str]) -> dict[str, GradeStatus]:
    return {row.id: row.status for row in connection.execute(_STATUSES, {"ids": ids})}


def find(connection: Connection, project: str, grade_id: str) -> GradeRecord | None:
    rows = connection.execute(_ONE, {"project": project, "id": grade_id}).all()
    return next(iter(_decoded(connection, rows)), None)


def find_all(connection: Connection, ids: Sequence[str]) -> list[GradeRecord]:
    return _decoded(connection, connection.execute(_SOME, {"ids": list(ids)}).all())


def page(connection: Connection, project: str, query: GradeQuery) -> Page[Grade]:
    """Newest first, but a batch's in input order."""
    cursor = query.after(ID_PATTERN)
    ids = IdRange(first=cursor) if cursor and query.batch else IdRange()
    select = grades.select().where(*conditions(project, query, ids))
    if cursor:
        select = select.where(grades.c.id != cursor if query.batch else grades.c.id < cursor)
    select = select.order_by(grades.c.id if query.batch else grades.c.id.desc())
    records = _records(connection, select.limit(query.limit + 1))
    return query.page([record.public() for record in records], lambda grade: grade.id)


def of_batch(
    connection: Connection,
    batch_id: str,
    after: str | None,
    count: int,
    status: GradeStatus | None,
    wanted: GradeFilter | None = None,
) -> list[GradeRecord]:
    first, last = item_ids(batch_id)
    select = grades.select().where(grades.c.id > after if after else grades.c.id >= first)
    select = select.where(
        grades.c.id <= last, *with_status(status), *(matching(wanted) if wanted else ())
    )
    return _records(connection, select.order_by(grades.c.id).limit(count))


def end_of(connection: Connection, batch_id: str) -> int:
    """One past the position of the batch's last item."""
    last = sa.select(sa.func.max(grades.c.item_id))
    last = last.where(grades.c.item_id.between(*item_ids(batch_id)))
    found = connection.scalar(last)
    return position_of(found) + 1 if found else 0


def sorted_slice(
    connection: Connection, project: str, wanted: GradeFilter, order: Order, start: int, count: int
) -> list[GradeRecord]:
    column = grades.c
    tie_break = column.id if wanted.batch else column.id.desc()
    first = {
        "lowest": NORMALIZED_SCORE.asc().nulls_last(),
        "highest": NORMALIZED_SCORE.desc().nulls_last(),
        "doubtful": column.doubt.desc().nulls_last(),
    }.get(order)
    # Only the ids are sorted, as the rows may be large.
    query = sa.select(column.id).where(*conditions(project, wanted))
    query = query.order_by(*([] if first is None else [first]), tie_break)
    ids = connection.scalars(query.offset(start).limit(count)).all()
    return sorted(find_all(connection, ids), key=lambda record: ids.index(record.id))


def singles_before(connection: Connection, moment: datetime, count: int) -> Sequence[str]:
    """The ids of settled grades that are in no batch."""
    query = sa.select(grades.c.id).where(*_singles(moment, "graded", "failed"))
    return connection.scalars(query.limit(count)).all()


def left_pending(connection: Connection, moment: datetime, count: int) -> list[GradeRecord]:
    """Pending live grades from before `moment`. Background grades are left out."""
    is_background = sa.exists().where(batches.c.id.between(*item_ids_in_sql(grades.c.id)))
    query = grades.select().where(*_singles(moment, "pending"), ~is_background)
    return _records(connection, query.limit(count))


def _singles(before: datetime, *statuses: GradeStatus) -> list[Any]:
    return [sa.text(NOT_IN_BATCH), grades.c.status.in_(statuses), grades.c.id < first_id_at(before)]


def delete(connection: Connection, ids: Sequence[str]) -> None:
    """Also deletes their calls, which so leave the cache, and their undelivered webhooks."""
    connection.execute(deliveries.delete().where(deliveries.c.subject_id.in_(ids)))
    _delete(connection, ids)


def delete_some(connection: Connection, batch_id: str, count: int) -> int:
    some = sa.select(grades.c.id).where(grades.c.id.between(*item_ids(batch_id))).limit(count)
    return _delete(connection, connection.scalars(some).all())


def _delete(connection: Connection, ids: Sequence[str]) -> int:
    """An item goes with its last grade, and a label with the last grade of its subject."""
    lock(connection, DELETING)
    calls.hand_over_replies(connection, ids)
    deletion = grades.delete().where(grades.c.id.in_(ids))
    deleted = connection.execute(deletion.returning(grades.c.item_id, grades.c.subject)).all()
    subjects = [row.subject for row in deleted]
    for table in (labels, label_holds):
        orphaned = ~sa.exists().where(grades.c.subject == table.c.subject)
        connection.execute(table.delete().where(table.c.subject.in_(subjects), orphaned))
    first = sa.select(sa.func.min(grades.c.item_id)).where(grades.c.subject == labels.c.subject)
    moved = labels.update().where(labels.c.subject.in_(subjects))
    connection.execute(moved.values(item_id=first.scalar_subquery()))
    items.delete_unused(connection, [row.item_id for row in deleted])
    return len(deleted)


def _fixed(record: GradeRecord) -> dict[str, Any]:
    """The columns of a grade's kind that are known before it is graded."""
    item, rubric = record.item, record.result.rubric
    return {
        "mode": record.mode,
        "rubric_key": rubric and rubric.name and rubric.name.lower(),
        "system": item.get("system", item.get("system_a")),
        "system_b": item.get("system_b"),
        "pass_score": record.pass_score,
    }


def _outcome(record: GradeRecord) -> dict[str, Any]:
    result = record.result
    low, high = result.scale or (None, None)
    metrics = {k: [m.value, m.passed, m.error and m.error.code] for k, m in result.metrics.items()}
    columns = {
        "metrics": to_json(metrics).decode() if metrics else None,
        "status": record.status,
        "error_code": result.error and result.error.code,
        "orders": None
        if result.consistent is None
        else " ".join(str(p.verdict) for p in result.parts),
        "judge": result.judge and result.judge.name,
        "model": result.judge and result.judge.model,
        "cost_usd": None if (cost := result.usage.cost_usd) is None else cost + result.saved_usd,
        "fractional": result.method in ("checklist", "weighted"),
        "doubt": doubt_of(result),
        "score": result.score,
        "scale_low": low,
        "scale_high": high,
        "label": result.label,
        "winner": result.winner,
        "passed": result.passed,
        "result": result.model_dump_json(exclude_unset=True),
    }
    return columns | {"kind": kind_of(_fixed(record) | columns)}


def _records(connection: Connection, query: sa.Select[Any]) -> list[GradeRecord]:
    """`query` is on `grades` alone."""
    rows = connection.execute(query.with_only_columns(*_RECORD).select_from(_WITH_ITEMS)).all()
    return _decoded(connection, rows)


def _decoded(connection: Connection, rows: Sequence[Any]) -> list[GradeRecord]:
    """Rows are read by position, which is quicker than by name."""
    with_images = {row[14] for row in rows if images.has_references(row[6], row[14])}
    references = images.references_of(connection, with_images) if with_images else {}

    def whole(text: str, item_id: str) -> str:
        return images.with_base64(text, references[item_id]) if item_id in references else text

    return [
        GradeRecord(
            id=row[0],
            project=row[1],
            batch_id=row[2],
            created_at=row[3],
            mode=row[4],
            status=row[5],
            item=items.decode(whole(row[6], row[14]), row[7]),
            options=row[8] and from_json(row[8]),
            result=Result.model_validate_json(row[9]),
            subject=row[10],
            trial=row[11],
            pass_score=row[12],
            original=row[13] and whole(row[13], row[14]),
            item_id=row[14],
        )
        for row in rows
    ]

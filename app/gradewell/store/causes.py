"""Searches for the causes of a batch's low grades, and the grades under each cause."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from gradewell.core.ids import item_ids, now
from gradewell.store.database import Connection, item_ids_in_sql
from gradewell.store.search import JsonText
from gradewell.store.tables import batches, cause_analyses, grades, item_tags, monitors

LOW_GRADE_KEY = "low_grade_id"
"""The metadata key under which a sorting batch's item names the grade that it came from."""

BatchIds = list[str] | sa.Select[Any]
"""What a search is of: one batch, or all of a monitor's."""

_column = cause_analyses.c


@dataclass(slots=True)
class CauseAnalysis:
    id: str
    """Also that of the batch which puts each low grade under a cause."""
    batch_id: str
    """For a monitor, the oldest batch that it read, so that it does not outlive any of them."""
    rubric_key: str
    """Empty for all of the batch's rubrics."""
    request: dict[str, Any]
    """`rubric`, `judge`, `max_score`, and in `low` the number of low grades."""
    causes: dict[str, str] = field(default_factory=dict)
    """Each name with its description. Empty until the judge has named them."""
    usage: dict[str, Any] = field(default_factory=dict)
    """Of naming the causes."""
    error: dict[str, str] | None = None
    created_at: datetime = field(default_factory=now)


def add(connection: Connection, analysis: CauseAnalysis) -> None:
    connection.execute(cause_analyses.insert(), asdict(analysis))


def save(connection: Connection, analysis: CauseAnalysis) -> bool:
    """False if it was deleted meanwhile, with its batch."""
    update = cause_analyses.update().filter_by(id=analysis.id)
    return connection.execute(update, asdict(analysis)).rowcount > 0


def batches_of_monitor(project: str, name: str) -> sa.Select[Any]:
    monitor_id = sa.select(monitors.c.id).filter_by(project=project, key=name.lower())
    return sa.select(batches.c.id).where(batches.c.monitor_id.in_(monitor_id))


def latest(connection: Connection, searched: BatchIds, rubric_key: str) -> CauseAnalysis | None:
    query = cause_analyses.select().filter_by(rubric_key=rubric_key)
    query = query.where(_column.batch_id.in_(searched))
    row = connection.execute(query.order_by(_column.created_at.desc())).mappings().first()
    return CauseAnalysis(**row) if row else None


def ids_of(connection: Connection, batch_id: str) -> Sequence[str]:
    return connection.scalars(sa.select(_column.id).filter_by(batch_id=batch_id)).all()


def delete(connection: Connection, analysis_id: str) -> None:
    connection.execute(cause_analyses.delete().filter_by(id=analysis_id))


def low_grade_ids(
    connection: Connection, batch_id: str, rubric_key: str, max_score: float | None
) -> Sequence[str]:
    column = grades.c
    is_in_lower_half = 2 * column.score <= column.scale_low + column.scale_high
    is_low = sa.func.coalesce(~column.passed, is_in_lower_half)
    query = sa.select(column.id).where(
        column.id.between(*item_ids(batch_id)),
        column.status == "graded",
        is_low if max_score is None else column.score <= max_score,
    )
    if rubric_key:
        query = query.filter_by(rubric_key=rubric_key)
    return connection.scalars(query.order_by(column.id)).all()


def newest_low_grades(
    connection: Connection, searched: BatchIds, rubric_key: str, max_score: float | None, most: int
) -> tuple[str | None, list[str]]:
    """The oldest batch that they are in, or else the newest of all, and their ids in order."""
    query = sa.select(batches.c.id).where(batches.c.id.in_(searched), batches.c.graded > 0)
    query = query.where(batches.c.status != "deleting").order_by(batches.c.id.desc())
    oldest, found = None, list[str]()
    for batch_id in connection.scalars(query).all():
        if (ids := low_grade_ids(connection, batch_id, rubric_key, max_score)) or not oldest:
            oldest, found = batch_id, [*ids, *found]
        if len(found) >= most:
            break
    return oldest, found[-most:]


def feedback_of(connection: Connection, grade_ids: Sequence[str]) -> dict[str, str]:
    """By grade id, in order. It reads none of their items, which may hold images."""
    query = sa.select(grades.c.id, JsonText(grades.c.result, "feedback"))
    rows = connection.execute(query.where(grades.c.id.in_(grade_ids)).order_by(grades.c.id))
    return {grade_id: feedback or "" for grade_id, feedback in rows}


def sorted_grades(connection: Connection, analysis_id: str) -> list[tuple[str, str]]:
    """The id of each low grade that has a cause so far, with that cause."""
    query = _sorted(*item_ids(analysis_id)).order_by(item_tags.c.value)
    return [(row.value, row.label) for row in connection.execute(query)]


def grades_under(searched: BatchIds, rubric: str | None, cause: str) -> sa.Select[Any]:
    """The ids under a cause, by the latest search for that rubric or else for all rubrics."""
    analysis_id = (
        sa.select(_column.id)
        .where(_column.batch_id.in_(searched))
        .where(_column.rubric_key.in_(["", (rubric or "").lower()]))
        .order_by(_column.rubric_key.desc(), _column.created_at.desc())
        .limit(1)
        .scalar_subquery()
    )
    query = _sorted(*item_ids_in_sql(analysis_id))
    return query.with_only_columns(item_tags.c.value).where(query.selected_columns.label == cause)


def _sorted(first_id: Any, last_id: Any) -> sa.Select[Any]:
    sorting = grades.alias()
    return (
        sa.select(item_tags.c.value, sorting.c.label)
        .join_from(sorting, item_tags, sorting.c.item_id == item_tags.c.item_id)
        .where(sorting.c.id.between(first_id, last_id), sorting.c.status == "graded")
        .where(item_tags.c.source == "metadata", item_tags.c.key == LOW_GRADE_KEY)
    )

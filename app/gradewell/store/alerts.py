"""The grades that a monitor's alerts look at, and the alerts' stored state."""

from collections.abc import Generator
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import item_ids
from gradewell.store.database import Connection
from gradewell.store.filters import HIDDEN
from gradewell.store.tables import batches, grades, item_tags, monitors

_LONGEST_WINDOW = timedelta(days=30)
_TRACE = sa.and_(
    item_tags.c.item_id == grades.c.item_id,
    item_tags.c.source == "metadata",
    item_tags.c.key == "trace_id",
)


class FinishedGrade(NamedTuple):
    id: str
    created_at: datetime
    error_code: str | None
    score: float | None
    scale_low: float
    scale_high: float
    trace: str
    """Its trace's id, or else its item's."""


def latest_grades(
    connection: Connection, monitor_id: str, rubric: str | None, most: int
) -> list[FinishedGrade]:
    """Oldest first, whether they failed or not."""
    is_finished = grades.c.status != "pending"
    return list(_newest_first(connection, monitor_id, rubric, is_finished, most))[::-1]


def latest_scores(
    connection: Connection,
    monitor_id: str,
    rubric: str | None,
    window: timedelta,
    *,
    fewest_traces: int,
    most: int,
) -> list[FinishedGrade]:
    """The grades with a score in the window, oldest first.

    The window ends at the latest score, so that a judge that lags or fails cannot empty it. It is
    lengthened, up to 30 days, until it holds `fewest_traces`.
    """
    found: list[FinishedGrade] = []
    traces: set[str] = set()
    has_score = grades.c.score.is_not(None)
    with closing(_newest_first(connection, monitor_id, rubric, has_score, most)) as scored:
        for grade in scored:
            length = window if len(traces) >= fewest_traces else _LONGEST_WINDOW
            if found and found[0].created_at - grade.created_at > length:
                break
            found.append(grade)
            traces.add(grade.trace)
    return found[::-1]


def _newest_first(
    connection: Connection,
    monitor_id: str,
    rubric: str | None,
    condition: sa.ColumnElement[bool],
    most: int,
) -> Generator[FinishedGrade, None, None]:
    query = sa.select(
        *grades.c["id", "created_at", "error_code", "score", "scale_low", "scale_high"],
        sa.func.coalesce(item_tags.c.value, grades.c.item_id),
    ).select_from(grades.outerjoin(item_tags, _TRACE))
    query = query.where(condition).order_by(grades.c.id.desc())
    if rubric:
        query = query.where(grades.c.rubric_key == rubric.lower())
    own = sa.select(batches.c.id).filter_by(monitor_id=monitor_id).order_by(batches.c.id.desc())
    for batch_id in connection.scalars(own.where(batches.c.status.not_in(HIDDEN))).all():
        in_batch = query.where(grades.c.id.between(*item_ids(batch_id))).limit(most)
        with connection.execute(in_batch) as rows:
            for row in rows:
                yield FinishedGrade._make(row)
                most -= 1
        if not most:
            return


def save_state(connection: Connection, monitor_id: str, state: dict[str, Any]) -> None:
    connection.execute(monitors.update().filter_by(id=monitor_id).values(alert_state=state))

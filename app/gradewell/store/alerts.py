"""The grades that a monitor's alerts look at, and the alerts' stored state."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import item_ids
from gradewell.store.database import Connection
from gradewell.store.filters import HIDDEN
from gradewell.store.tables import batches, grades, item_tags, monitors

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
    connection: Connection,
    monitor_id: str,
    rubric: str | None,
    most: int,
    window: timedelta | None = None,
) -> list[FinishedGrade]:
    """Oldest first. The `window` ends at the latest, so that a judge that lags cannot empty it."""
    query = sa.select(
        *grades.c["id", "created_at", "error_code", "score", "scale_low", "scale_high"],
        sa.func.coalesce(item_tags.c.value, grades.c.item_id),
    ).select_from(grades.outerjoin(item_tags, _TRACE))
    query = query.where(grades.c.status != "pending").order_by(grades.c.id.desc())
    if rubric:
        query = query.where(grades.c.rubric_key == rubric.lower())
    own = sa.select(batches.c.id).filter_by(monitor_id=monitor_id).order_by(batches.c.id.desc())
    found: list[FinishedGrade] = []
    for batch_id in connection.scalars(own.where(batches.c.status.not_in(HIDDEN))).all():
        in_batch = query.where(grades.c.id.between(*item_ids(batch_id))).limit(most - len(found))
        found += map(FinishedGrade._make, connection.execute(in_batch).all())
        if window and found and found[-1].created_at < (start := found[0].created_at - window):
            return [grade for grade in reversed(found) if grade.created_at >= start]
        if len(found) == most:
            break
    return found[::-1]


def save_state(connection: Connection, monitor_id: str, state: dict[str, Any]) -> None:
    connection.execute(monitors.update().filter_by(id=monitor_id).values(alert_state=state))

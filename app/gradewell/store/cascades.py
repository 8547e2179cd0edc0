"""The thresholds that cascades' pilots certified, and the grades that pilots and counts read."""

from collections.abc import Collection

import sqlalchemy as sa

from gradewell.core.ids import position_of
from gradewell.schemas.grades import Result
from gradewell.store import sampling
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection, lock
from gradewell.store.tables import cascade_thresholds, grades


def thresholds(connection: Connection, project: str, keys: Collection[str]) -> dict[str, float]:
    query = sa.select(cascade_thresholds.c.key, cascade_thresholds.c.threshold)
    query = query.filter_by(project=project).where(cascade_thresholds.c.key.in_(keys))
    rows = connection.execute(query)
    return {row.key: row.threshold for row in rows}


def set_threshold(connection: Connection, batch: BatchRecord, key: str, threshold: float) -> None:
    lock(connection, f"cascade_thresholds/{batch.project}")
    which = {"project": batch.project, "key": key}
    connection.execute(cascade_thresholds.delete().filter_by(**which))
    connection.execute(cascade_thresholds.insert(), which | {"threshold": threshold})


def pilot_results(connection: Connection, batch: BatchRecord) -> list[list[Result]]:
    """For each of the batch's rubrics, those of the pilot's grades that have a verdict."""
    query = sampling.before(batch, batch.setup["pilot"]).filter_by(status="graded")
    found: list[list[Result]] = [[] for _ in range(batch.grades_per_item)]
    for row in connection.execute(query.with_only_columns(grades.c.id, grades.c.result)):
        found[position_of(row.id) % len(found)].append(Result.model_validate_json(row.result))
    return found


def count_judged_by(connection: Connection, judge: str, item_ids: Collection[str]) -> int:
    """How many of these items have a grade by this judge."""
    query = sa.select(sa.func.count(grades.c.item_id.distinct()))
    query = query.where(grades.c.item_id.in_(item_ids), grades.c.judge == judge)
    return connection.execute(query).scalar_one()

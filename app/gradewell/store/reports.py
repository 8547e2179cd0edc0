"""The verdicts that a report sums up."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from gradewell.core.verdicts import Mode
from gradewell.schemas.grades import GradeFilter, GradeStatus
from gradewell.store.database import Connection
from gradewell.store.grades import conditions
from gradewell.store.tables import grades


class Scored(NamedTuple):
    cluster: int
    mode: Mode
    status: GradeStatus
    error_code: str | None
    score: float | None
    scale_low: float | None
    scale_high: float | None
    label: str | None
    winner: str | None
    passed: bool | None
    system: str | None
    system_b: str | None
    rubric_key: str | None
    judge: str | None
    created_at: datetime


def by_cluster(connection: Connection, project: str, wanted: GradeFilter) -> Iterator[Scored]:
    """Streams, with the grades of each instruction together."""
    if connection.dialect.name == "postgresql":  # Its streaming cursors need a transaction.
        connection.execution_options(isolation_level="READ COMMITTED")
    query = sa.select(*(grades.c[name] for name in Scored._fields))
    query = query.where(*conditions(project, wanted)).order_by(grades.c.cluster)
    return map(Scored._make, connection.execute(query.execution_options(yield_per=5000)))

"""The verdicts that a report sums up."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from gradewell.core.verdicts import Mode
from gradewell.schemas.grades import GradeFilter, GradeStatus
from gradewell.store.database import Connection, stream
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
    metrics: str | None
    """JSON: for each key, the value, whether it passed, and any error's code."""


def by_cluster(connection: Connection, project: str, wanted: GradeFilter) -> Iterator[Scored]:
    """Streams, with the grades of each instruction together."""
    query = sa.select(*(grades.c[name] for name in Scored._fields))
    query = query.where(*conditions(project, wanted)).order_by(grades.c.cluster)
    return map(Scored._make, stream(connection, query))


def items(connection: Connection, project: str, wanted: GradeFilter) -> Iterator[dict[str, Any]]:
    query = sa.select(grades.c.item).where(*conditions(project, wanted)).order_by(grades.c.id)
    return (from_json(row.item) for row in stream(connection, query))

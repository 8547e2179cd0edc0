"""The verdicts and labels that reports sum up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import groupby, starmap
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from gradewell.core.ids import item_ids
from gradewell.core.label_parts import StoredParts
from gradewell.core.labels import StoredSampling
from gradewell.core.text import storable
from gradewell.core.verdicts import WIN_SCORES, Mode
from gradewell.schemas.grades import GradeFilter, GradeStatus
from gradewell.store import tables
from gradewell.store.comparisons import ComparedGrade
from gradewell.store.database import Connection, stream
from gradewell.store.filters import beside_labels, conditions, reported, with_status
from gradewell.store.items import shortened
from gradewell.store.tables import grades, labels


class ReportGrade(NamedTuple):
    """The columns of a grade that reports read."""

    id: str
    batch_id: str | None
    subject: str | None
    cluster: int
    mode: Mode
    status: GradeStatus
    error_code: str | None
    score: float | None
    scale_low: float | None
    scale_high: float | None
    pass_score: float | None
    fractional: bool
    """A checklist's or a weighted score, which has no levels."""
    label: str | None
    winner: str | None
    orders: str | None
    """For a pair in both orders, the winner of each."""
    passed: bool | None
    system: str | None
    system_b: str | None
    rubric_key: str | None
    rubric_version: int | None
    judge: str | None
    model: str | None
    cost_usd: float | None
    """As if no reply had been reused."""
    created_at: datetime
    metrics: str | None
    """JSON: for each key, the value, whether it passed, and any error's code."""
    turn: int | None = None
    """Only where its batch is graded in a random order."""
    result: str | None = None
    """JSON, only for a labelled grade with parts."""
    stratum: str | None = None
    """Only in a `GradePage`: names the grades that share its random sample."""
    chance: float = 0
    """Only where it was asked for: that of being reached by the queue of a filter."""

    @property
    def sides(self) -> list[tuple[str, int]]:
        """Each system that is named, with 0 for the first or only one and 1 for a pair's second."""
        named = [] if self.system is None else [(self.system, 0)]
        return named if self.system_b is None else [*named, (self.system_b, 1)]

    @property
    def systems(self) -> tuple[str | None, ...]:
        return (self.system, self.system_b) if self.mode == "relative" else (self.system,)


class ReportLabel(NamedTuple):
    sampling: StoredSampling
    annotator: str
    score: float | None
    label: str | None
    winner: str | None
    parts: StoredParts | None
    formula: str | None


_SCORED = sa.select(*grades.c[ReportGrade._fields[:-3]]).order_by(grades.c.cluster, grades.c.id)
_WIDTH = len(ReportGrade._fields)


def normalized_score(grade: ReportGrade | ComparedGrade) -> float | None:
    """On 0–1. For a pair, it is what response A won."""
    if grade.winner:
        return WIN_SCORES[grade.winner]
    if grade.score is None or grade.scale_low is None or grade.scale_high is None:
        return None
    return (grade.score - grade.scale_low) / (grade.scale_high - grade.scale_low)


def by_cluster(
    connection: Connection,
    project: str,
    wanted: GradeFilter,
    *,
    only_labelled: bool = False,
    chance: sa.ColumnElement[Any] | None = None,
) -> Iterator[tuple[ReportGrade, list[ReportLabel]]]:
    """Streams grades with their labels, those of each instruction together.

    A labelled grade with parts has its `result`, for the judge's answers. `chance` is from `draws`.
    """
    matching = reported(project, wanted)
    query = (
        _SCORED.add_columns(
            sa.case((labels.c.id.is_not(None) & grades.c.fractional, grades.c.result)),
            sa.null(),
            sa.literal(0) if chance is None else chance,
            *labels.c[ReportLabel._fields],
        )
        .join_from(grades, labels, grades.c.subject == labels.c.subject, isouter=not only_labelled)
        .where(*(beside_labels(connection, matching) if only_labelled else matching))
    )
    for _, same in groupby(stream(connection, query), lambda row: row[0]):
        rows = list(same)
        given = [ReportLabel._make(row[_WIDTH:]) for row in rows] if rows[0][_WIDTH] else []
        yield ReportGrade._make(rows[0][:_WIDTH]), given


def samplings_by_batch(
    connection: Connection, project: str, wanted: GradeFilter
) -> dict[str, set[StoredSampling]]:
    in_batches = [*reported(project, wanted), grades.c.batch_id.is_not(None)]
    query = (
        sa.select(grades.c.batch_id, labels.c.sampling)
        .join_from(labels, grades, grades.c.subject == labels.c.subject)
        .where(*beside_labels(connection, in_batches))
    )
    found = defaultdict[str, set[StoredSampling]](set)
    for batch_id, sampling in connection.execute(query.distinct()):
        found[batch_id].add(sampling)
    return found


def results_with_parts(
    connection: Connection, project: str, wanted: GradeFilter, *, only_failed: bool
) -> Iterator[tuple[str, str, str]]:
    """Streams the id, status and result of each grade that may have a rubric's parts."""
    failed = sa.and_(*with_status("failed"))
    query = sa.select(grades.c.id, grades.c.status, grades.c.result).where(
        *reported(project, wanted), failed if only_failed else failed | grades.c.fractional
    )
    return ((row.id, row.status, row.result) for row in stream(connection, query))


def of_batches(connection: Connection, batch_ids: Sequence[str]) -> Iterator[ReportGrade]:
    """Streams the batches' grades, those of each instruction together."""
    within = sa.or_(*(grades.c.id.between(*item_ids(one)) for one in set(batch_ids)))
    return starmap(ReportGrade, stream(connection, _SCORED.where(within)))


def before_turn(connection: Connection, batch_id: str, turn: int) -> Iterator[ReportGrade]:
    """Streams the start of a batch's random order, the grades of each instruction together."""
    query = _SCORED.where(grades.c.batch_id == batch_id, grades.c.turn < turn)
    # `stream` would end the transaction that holds the batch's lock.
    return starmap(ReportGrade, connection.execute(query.execution_options(yield_per=2000)))


def items(connection: Connection, project: str, wanted: GradeFilter) -> Iterator[dict[str, Any]]:
    """Each item once, however many of its grades match."""
    matching = sa.select(grades.c.item_id).where(*conditions(project, wanted))
    query = sa.select(tables.items.c.content).where(tables.items.c.id.in_(matching))
    return (from_json(row[0]) for row in stream(connection, query.order_by(tables.items.c.id)))


def item_of(connection: Connection, grade_id: str) -> dict[str, Any]:
    """Empty if the grade has been deleted."""
    query = sa.select(tables.items.c.content).join_from(grades, tables.items)
    item: dict[str, Any] = from_json(
        connection.scalar(query.where(grades.c.id == grade_id)) or "{}"
    )
    return item


@lru_cache(maxsize=64)
def tag_name(field: str) -> str:
    """The name of the tag of a `metadata.<key>` or `fields.<key>`."""
    source, _, key = field.partition(".")
    return f"{source}.{shortened(storable(key))}"

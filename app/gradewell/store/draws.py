"""How far the queues of filters have got, and what that makes each grade's chance of a label.

A draw says that a queue had offered every matching grade from before `until` whose random number
is up to `threshold`. So the chance of a grade is the highest threshold of the draws that cover it.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from gradewell.core.ids import new_id, now
from gradewell.core.text import digest
from gradewell.schemas.grades import GradeFilter
from gradewell.store.database import Connection, stream
from gradewell.store.filters import beside_labels, reported
from gradewell.store.tables import batches, grades, label_draws, labels

Chance = sa.ColumnElement[Any]
"""SQL for each grade's chance of a label."""

_MOST_QUEUES = 100
# A grade may come to match these only once it is graded.
_ON_RESULTS = (
    *("status", "judge", "search", "cause"),
    *("winner", "label", "passed", "score", "min_score", "max_score"),
)
# Where labels come along with the grades, a last run of grades may lack about this many by chance.
_LABELS_OVERDUE = 7


def candidates(
    connection: Connection, project: str, wanted: GradeFilter
) -> Iterator[tuple[str, str]]:
    """Streams the id and the subject of each matching grade that can be labelled."""
    query = sa.select(grades.c.id, grades.c.subject).where(
        *reported(project, wanted), grades.c.subject.is_not(None)
    )
    return ((row.id, row.subject) for row in stream(connection, query))


def has(connection: Connection, project: str, wanted: GradeFilter, grade_id: str) -> bool:
    query = sa.select(grades.c.id).where(*reported(project, wanted), grades.c.id == grade_id)
    return connection.scalar(query) is not None


def settled_until(connection: Connection, project: str, wanted: GradeFilter) -> datetime:
    """The time before which no further grade is about to match the filter."""
    loading = sa.select(sa.func.min(batches.c.created_at))
    queries = [loading.filter_by(project=project, status="loading")]
    if any(getattr(wanted, name) is not None for name in _ON_RESULTS):
        pending = wanted.model_copy(update=dict.fromkeys(_ON_RESULTS) | {"status": "pending"})
        oldest = sa.select(sa.func.min(grades.c.created_at))
        queries.append(oldest.where(*reported(project, pending)))
    return min([now(), *filter(None, map(connection.scalar, queries))])


def add(
    connection: Connection, project: str, wanted: GradeFilter, until: datetime, threshold: float
) -> None:
    """Stores a draw, in place of the queue's earlier ones that it covers."""
    form = wanted.model_dump(mode="json", exclude_none=True)
    queue = {"project": project, "key": digest(form, sort_keys=True)}
    covered = label_draws.c.until <= until, label_draws.c.threshold <= threshold
    connection.execute(label_draws.delete().filter_by(**queue).where(*covered))
    draw = {"id": new_id(), "filter": form, "until": until, "threshold": threshold}
    connection.execute(label_draws.insert(), queue | draw)


def chance(connection: Connection, project: str, wanted: GradeFilter) -> Chance:
    """For the grades that match `wanted`, each one's chance in the queues that were used last."""
    query = label_draws.select().filter_by(project=project).order_by(label_draws.c.id.desc())
    by_queue = defaultdict[str, list[Any]](list)
    for draw in connection.execute(query):
        by_queue[draw.key].append(draw)
    none = sa.literal(0, sa.Double)
    chances: list[sa.ColumnElement[Any]] = []
    for draws in by_queue.values():
        drawn = GradeFilter.model_validate(draws[0].filter)
        if len(chances) < _MOST_QUEUES and _may_overlap(drawn, wanted):
            draws.sort(key=lambda draw: -draw.threshold)
            steps = [(grades.c.created_at < draw.until, draw.threshold) for draw in draws]
            is_in = sa.and_(grades.c.subject.is_not(None), *reported(project, drawn))
            chances.append(sa.case((is_in, sa.case(*steps, else_=none)), else_=none))
    greatest = sa.func.max if connection.dialect.name == "sqlite" else sa.func.greatest
    return greatest(none, *chances, type_=sa.Double) if chances else none


def stratum(connection: Connection, project: str, wanted: GradeFilter) -> sa.ColumnElement[Any]:
    """Names the grades that may have a random sample of their own.

    Those are a batch's grades under one rubric, and a rubric's live grades up to its last label.
    """
    if wanted.batch is not None:  # A report sums up each of a batch's `rubrics` apart.
        return sa.literal(wanted.batch)
    rubric = sa.func.coalesce(grades.c.rubric_key, "")
    ends = _ends_of_live_samples(connection, project, wanted, rubric)
    return sa.case(
        (grades.c.batch_id.is_not(None), grades.c.batch_id + "/" + rubric),
        *(((rubric == key) & (grades.c.created_at <= end), "/" + rubric) for key, end in ends),
    )


def _ends_of_live_samples(
    connection: Connection, project: str, wanted: GradeFilter, rubric: sa.ColumnElement[Any]
) -> Iterator[tuple[str, datetime]]:
    """For each rubric whose live grades were given random labels, the last time that they cover."""
    matching, is_live = reported(project, wanted), grades.c.batch_id.is_(None)
    given, newest = labels.c.created_at, sa.func.max(grades.c.created_at)
    query = (
        sa.select(grades.c.rubric_key, sa.func.count(grades.c.id.distinct()), newest)
        .add_columns(sa.func.min(given), sa.func.max(given))
        .join_from(labels, grades, grades.c.subject == labels.c.subject)
        .where(*beside_labels(connection, matching), is_live)
        .where(labels.c.sampling.in_(["random", "imported"]))
        .group_by(grades.c.rubric_key)
    )
    for key, count, newest_labelled, first, last in connection.execute(query).all():
        end = max(last, newest_labelled)
        if first < newest_labelled:
            later = sa.func.count().filter(grades.c.created_at > end)
            sizes = sa.select(sa.func.count(), later, newest)
            sizes = sizes.where(*matching, is_live, rubric == (key or ""))
            total, newer, newest_of_all = connection.execute(sizes).one()
            if newer and newer * count <= _LABELS_OVERDUE * (total - newer):
                end = newest_of_all
        yield key or "", end


def _may_overlap(first: GradeFilter, second: GradeFilter) -> bool:
    """False if they plainly share no grade, as with two values of one `metadata` key."""
    theirs = {"": second.batch, **second.metadata}
    return all(
        value is None or theirs.get(key) in (None, value)
        for key, value in {"": first.batch, **first.metadata}.items()
    )

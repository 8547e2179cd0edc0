"""Turns a grade filter into SQL conditions."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import item_ids
from gradewell.core.names import VersionReference, parse_reference
from gradewell.schemas.grades import GradeFilter, GradeStatus
from gradewell.store.causes import batches_of_monitor, grades_under
from gradewell.store.items import grades_with_metadata, has_tag
from gradewell.store.search import contains_text
from gradewell.store.tables import NOT_GRADED, batches, grades, labels, monitors

HIDDEN = ("loading", "deleting")
"""Statuses in which a batch is only partly stored, so that it and its grades are not shown."""

_HIDDEN_BATCHES = sa.select(batches.c.id).where(batches.c.status.in_(HIDDEN))
# As a rule none is hidden. That is found out once, where the rest is tested for each grade.
SHOWN = ~_HIDDEN_BATCHES.correlate(None).exists() | sa.func.coalesce(grades.c.batch_id, "").not_in(
    _HIDDEN_BATCHES
)

_NOT_FOR_ALIGNMENT = ~grades.c.trial | sa.func.coalesce(grades.c.batch_id, "").not_in(
    sa.select(batches.c.id).where(batches.c.kind == "alignment")
)
"""An alignment grades its items many times over, which would crowd out all other grades."""

_FEW_LABELS = 2000
_MANY_LABELS = 100_000

_OF_MONITORS = sa.select(batches.c.id).where(batches.c.monitor_id.is_not(None))

_SPAN = sa.func.nullif(grades.c.scale_high - grades.c.scale_low, 0, type_=sa.Double)
NORMALIZED_SCORE = (grades.c.score - grades.c.scale_low) / _SPAN
"""To sort by, since 1 may be the best score on one row's scale and the worst on another's."""


class BlindFilter(GradeFilter):
    """For someone who is not to learn the verdicts: its `search` leaves out the feedback."""


class IdRange(NamedTuple):
    """Narrows a batch's own range, as SQLite would seek to only one of two bounds on a side."""

    first: str = ""
    last: str | None = None
    is_dense: bool = False
    """Many grades match, so each is tested for its `metadata`, in place of listing all with it."""


_ALL_IDS = IdRange()


def with_status(status: GradeStatus | None) -> list[Any]:
    if status is None:
        return []
    return [grades.c.status == status, *([] if status == "graded" else [sa.text(NOT_GRADED)])]


def conditions(project: str, wanted: GradeFilter, ids: IdRange = _ALL_IDS) -> list[Any]:
    listed = [SHOWN] if wanted.batch or wanted.search else [SHOWN, _NOT_FOR_ALIGNMENT]
    # The few that are not graded have an index. SQLite passes it over if the project's can serve.
    owner = grades.c.project if wanted.status in (None, "graded") else grades.c.project + ""
    return [owner == project, *matching(wanted, ids, project), *listed]


def reported(project: str, wanted: GradeFilter, ids: IdRange = _ALL_IDS) -> list[Any]:
    """`conditions` without audits and trials, which would skew a report, unless it names them."""
    found = conditions(project, wanted, ids)
    if wanted.batch is None and wanted.source is None:
        found.append(~grades.c.trial)
    return found


def beside_labels(connection: sa.Connection, on_grades: list[Any]) -> list[Any]:
    """The same conditions for a join with `labels`, which is to start from the smaller side.

    SQLite has no statistics, and would look for a label for each of a million grades.
    """
    if connection.dialect.name != "sqlite":
        return on_grades
    some = sa.select(labels.c.id).limit(_MANY_LABELS).subquery()
    count = connection.scalar(sa.select(sa.func.count()).select_from(some)) or 0
    more = sa.select(grades.c.id).where(*on_grades).offset(count).limit(1)
    if count == _MANY_LABELS:
        return on_grades
    if count > _FEW_LABELS and connection.scalar(more) is None:
        # On their own, the conditions can be tested in an index, without reading each grade.
        return [grades.c.id.in_(sa.select(grades.c.id).where(*on_grades).correlate(None))]
    # No index can serve a condition within a CASE.
    hidden = sa.case((sa.and_(*on_grades), True), else_=False)
    return [hidden, grades.c.subject.in_(sa.select(labels.alias().c.subject))]


def id_range(wanted: GradeFilter, ids: IdRange) -> list[Any]:
    """The condition on ids alone, if there is any."""
    if wanted.batch is not None:
        first, last = item_ids(wanted.batch)
        return [grades.c.id.between(max(first, ids.first), min(last, ids.last or last))]
    return [] if ids == _ALL_IDS else [grades.c.id.between(ids.first, ids.last or "f" * 32)]


def matching(wanted: GradeFilter, ids: IdRange = _ALL_IDS, project: str = "") -> list[Any]:
    """The filter's own conditions, for grades that the caller is known to be allowed to see."""
    column, monitor = grades.c, wanted.metadata.get("monitor")
    found = with_status(wanted.status)
    found += [
        column[name] == value
        for name in ("mode", "judge", "winner", "label", "passed", "score")
        if (value := getattr(wanted, name)) is not None
    ]
    found += id_range(wanted, ids)
    if wanted.batch is not None:
        found.append(column.batch_id == wanted.batch)
    if wanted.rubric is not None:
        name, version = parse_reference(wanted.rubric, "rubric") or VersionReference(wanted.rubric)
        found.append(column.rubric_key == name.lower())
        if version is not None:
            found.append(column.rubric_version == version)
    if wanted.cause is not None:
        is_of_monitor = monitor is not None and wanted.batch is None
        searched = (
            batches_of_monitor(project, monitor or "") if is_of_monitor else [wanted.batch or ""]
        )
        found.append(column.id.in_(grades_under(searched, wanted.rubric, wanted.cause)))
    if monitor is not None and wanted.batch is None:
        # Regrades inherit the tag, and any caller can send it. If no monitor has that name, it is
        # metadata like any other.
        is_a_monitor = sa.exists().where(
            monitors.c.project == project, monitors.c.key == monitor.lower()
        )
        found.append(~is_a_monitor | column.batch_id.in_(batches_of_monitor(project, monitor)))
    if wanted.system is not None:
        found.append((column.system == wanted.system) | (column.system_b == wanted.system))
    if wanted.min_score is not None:
        found.append(column.score >= wanted.min_score)
    if wanted.max_score is not None:
        found.append(column.score <= wanted.max_score)
    if wanted.source == "live" and monitor is not None:
        found += [~column.trial, column.batch_id.is_(None) | column.batch_id.in_(_OF_MONITORS)]
    elif wanted.source:
        found.append(column.trial == (wanted.source == "trial"))
        found.append(
            column.batch_id.is_not(None) if wanted.source == "batch" else column.batch_id.is_(None)
        )
    if wanted.search:
        found.append(contains_text(wanted.search, in_feedback=not isinstance(wanted, BlindFilter)))
    if wanted.since:
        found.append(column.created_at >= wanted.since)
    if wanted.until:
        found.append(column.created_at < wanted.until)
    for key, value in wanted.metadata.items():
        if ids.is_dense:
            found.append(has_tag("metadata", key, value))
        else:
            found.append(column.id.in_(grades_with_metadata(key, value)))
    return found + [has_tag("fields", key, value) for key, value in wanted.fields.items()]

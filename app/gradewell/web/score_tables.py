"""Lays out a report as a table: systems or groups down the side, and rubrics across the top."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gradewell.core.text import as_text, group_name
from gradewell.schemas.batches import Batch
from gradewell.schemas.reports import Report, Summary
from gradewell.web.rendering import address


class Cell(NamedTuple):
    summary: Summary | None
    link: str | None
    """The URL that lists its items. None for those that lack the value, which no filter finds."""


class Row(NamedTuple):
    name: str
    items: int
    done: int
    """How many of them are graded or failed, under the rubric that is furthest behind."""
    cells: list[Cell]


class ScoreTable(NamedTuple):
    rubrics: dict[str | None, Report]
    rows: list[Row]


def by_rubric(batch: Batch, report: Report) -> dict[str | None, Report]:
    """Each rubric's report. That of a batch with one rubric has no name."""
    return dict(report.rubrics.items()) if len(batch.rubrics) > 1 else {None: report}


def of_systems(batch: Batch, report: Report) -> ScoreTable:
    """A row for each system, then one for all items, except where pairs name their systems."""
    rubrics = by_rubric(batch, report)
    rows = [
        _row(
            batch, name, {"system": name}, {k: one.systems.get(name) for k, one in rubrics.items()}
        )
        for name in report.systems
    ]
    if not rows or (len(rows) > 1 and batch.mode == "absolute"):
        rows.append(_row(batch, "All items", {}, dict(rubrics)))
    return ScoreTable(rubrics, rows)


def of_groups(batch: Batch, report: Report, columns: Sequence[str]) -> ScoreTable:
    rubrics = by_rubric(batch, report)
    groups = {
        name: {repr(group.key): group for group in one.groups} for name, one in rubrics.items()
    }
    rows = []
    for key in (group.key for group in report.groups):
        values = key if len(columns) > 1 else [key]
        filters = None if None in values else dict(zip(columns, map(as_text, values), strict=True))
        summaries: dict[str | None, Summary | None] = {
            name: own.get(repr(key)) for name, own in groups.items()
        }
        rows.append(_row(batch, group_name(key), filters, summaries))
    return ScoreTable(rubrics, rows)


def _row(
    batch: Batch,
    name: str,
    filters: dict[str, Any] | None,
    summaries: dict[str | None, Summary | None],
) -> Row:
    def link(rubric: str | None) -> str | None:
        if filters is None:
            return None
        order = "lowest" if batch.mode == "absolute" else None
        return address(f"/batches/{batch.id}/rows", **filters, rubric=rubric, order=order)

    counts = [one.counts for one in summaries.values() if one]
    items = max((one.total for one in counts), default=0)
    done = items - max((one.pending for one in counts), default=0)
    return Row(name, items, done, [Cell(one, link(rubric)) for rubric, one in summaries.items()])

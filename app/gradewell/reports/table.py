"""The grades of a report as arrays, and selections of their rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradewell.reports.labelled_grades import ItemLabels
from gradewell.reports.metric_results import MetricResults
from gradewell.reports.verdicts import verdict_of
from gradewell.stats.categorical import Categorical, Integers
from gradewell.stats.resampling import Array
from gradewell.store.arrays import Ids, id_at, unpack_ids
from gradewell.store.report_pages import EPOCH, GradePage
from gradewell.store.reports import ReportGrade

NO_SIDE = 2


class Selection(NamedTuple):
    """Rows of a table, by cluster and then by id."""

    rows: Integers
    sides: Integers
    """Whether each counts for a pair's first (0) or second (1) system, or has `NO_SIDE`."""

    @classmethod
    def of(cls, rows: Integers) -> "Selection":
        return cls(rows, np.full(len(rows), NO_SIDE, np.uint8))

    def take(self, places: Integers) -> "Selection":
        return Selection(self.rows[places], self.sides[places])


class Labelled(NamedTuple):
    subject: str | None
    labels: ItemLabels


@dataclass
class GradeTable:
    """The columns of `GradePage`, with the rows by cluster and then by id."""

    ids: Ids
    """In their own order, unlike the rest."""
    places: Integers
    """Where in `ids` each row's is."""
    clusters: Integers
    costs: Array
    times: Integers
    metrics: Categorical[str | None]
    kinds: Categorical[ReportGrade]
    labelled: dict[int, Labelled] = field(default_factory=dict)

    @classmethod
    def of(cls, pages: Sequence[GradePage]) -> "GradeTable":
        """The pages must be in the order of their ids."""
        clusters = np.concatenate([page.clusters for page in pages])
        order = np.argsort(clusters, kind="stable").astype(np.int32)
        clusters = clusters[order]
        kinds = Categorical.joined([page.kinds for page in pages]).take(order)
        costs = np.concatenate([page.costs for page in pages])[order]
        costs[np.array([kind.status == "pending" for kind in kinds.values], bool)[kinds.codes]] = 0
        times = np.concatenate([page.times for page in pages])[order]
        metrics = Categorical.joined([page.metrics for page in pages]).take(order)
        ids = np.concatenate([page.ids for page in pages])
        return cls(ids, order, clusters, costs, times, metrics, kinds)

    @cached_property
    def everything(self) -> Selection:
        return Selection.of(np.arange(len(self.ids)))

    @cached_property
    def rows(self) -> Integers:
        """For each of `ids`, its row."""
        rows = np.empty(len(self.places), np.int32)
        rows[self.places] = np.arange(len(rows))
        return rows

    def id_of(self, row: int) -> str:
        return id_at(self.ids, self.places[row])

    def row_of(self, grade_id: str) -> int | None:
        """None for a grade that was made or came to match after the table was read."""
        return self.rows_of([grade_id])[0]

    def rows_of(self, grade_ids: Sequence[str]) -> list[int | None]:
        if not len(self.ids):
            return [None] * len(grade_ids)
        wanted = unpack_ids("".join(grade_ids))
        places = self.ids.searchsorted(wanted).clip(max=len(self.ids) - 1)
        found = zip(self.rows[places].tolist(), (self.ids[places] == wanted).tolist(), strict=True)
        return [row if is_there else None for row, is_there in found]

    def grade(self, row: int) -> ReportGrade:
        """A labelled row, with what a tally needs of it."""
        return self.kinds.at(row)._replace(
            id=self.id_of(row),
            subject=self.labelled[row].subject,
            cluster=int(self.clusters[row]),
            created_at=moment_of(self.times[row]),
        )

    @cached_property
    def has_labels(self) -> NDArray[np.bool_]:
        found = np.zeros(len(self.ids), bool)
        found[list(self.labelled)] = True
        return found

    @cached_property
    def metric_results(self) -> MetricResults:
        return MetricResults(self.metrics)

    @cached_property
    def scores(self) -> Array:
        """By side and kind, the verdict on 0–1, or NaN."""
        own = self._by_kind(lambda kind: (verdict := verdict_of(kind, kind)) and verdict.value)
        is_pair = np.array([bool(kind.winner) for kind in self.kinds.values], bool)
        return np.array([own, np.where(is_pair, 1 - own, own), own])

    @cached_property
    def passes(self) -> Array:
        """By kind, 1 for a pass and 0 for a fail, or NaN."""
        return self._by_kind(lambda kind: kind.passed if verdict_of(kind, kind) else None)

    def by_system(self, selection: Selection) -> Iterator[tuple[str | None, Selection]]:
        """A pair is under each of its systems, and a grade that names none is under None."""
        both = self._systems
        names = Categorical(both.values, both.codes[self.kinds.codes[selection.rows]])
        is_named = np.array([name is not None for name in names.values], bool)[names.codes]
        is_counted = is_named.copy()
        is_counted[:, 0] |= ~is_named[:, 1]
        cells = np.flatnonzero(is_counted)
        rows, sides = selection.take(cells >> 1)
        is_new = (sides == NO_SIDE) & is_named.ravel()[cells]
        sided = Selection(rows, np.where(is_new, cells & 1, sides).astype(np.uint8))
        for name, places in Categorical(names.values, names.codes.ravel()[cells]).split():
            yield name, sided.take(places)

    @cached_property
    def _systems(self) -> Categorical[str | None]:
        """A row of two codes for each kind."""
        names = [name for kind in self.kinds.values for name in (kind.system, kind.system_b)]
        found = Categorical.of(names)
        return Categorical(found.values, found.codes.reshape(-1, 2))

    def _by_kind(self, value_of: Callable[[ReportGrade], float | None]) -> Array:
        kinds = self.kinds.values
        return np.array([value_of(one) if one.status == "graded" else None for one in kinds], float)


def moment_of(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=int(microseconds))

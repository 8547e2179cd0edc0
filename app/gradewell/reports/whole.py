"""Sums up grades as a whole report: its top level, and a report for each rubric."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np

from gradewell.core.errors import LimitExceeded
from gradewell.core.names import parse_reference
from gradewell.core.text import excerpt
from gradewell.labels.parts import PartsRubricCache
from gradewell.reports.breakdown import Breakdown
from gradewell.reports.columns import ColumnValues, is_column
from gradewell.reports.grouping import Grouper, GroupId
from gradewell.reports.metric_summaries import MetricLookup
from gradewell.reports.parts import PartsTally
from gradewell.reports.reading import ReportData
from gradewell.reports.table import Selection
from gradewell.reports.tally import Tally
from gradewell.reports.weak_spots import WeakSpotSearch
from gradewell.schemas.reports import Report, ReportQuery
from gradewell.store.database import Connection
from gradewell.store.reports import ReportGrade, results_with_parts

_MOST_GROUPS = 10_000
_MOST_RUBRICS = 100
_RESULTS_AT_ONCE = 1000


@dataclass
class _Rubric:
    """The grades of one rubric. One with no `name` is not listed in `rubrics`."""

    name: str | None
    selection: Selection
    groups: dict[GroupId, Selection] = field(default_factory=dict)


class ReportTally:
    """The totals of a report. `names` are the `rubrics` of the query's batch."""

    def __init__(
        self,
        connection: Connection,
        project: str,
        query: ReportQuery,
        data: ReportData,
        lookup: MetricLookup,
        names: list[str],
    ) -> None:
        self._connection, self._project, self._query, self._data = connection, project, query, data
        self._values = ColumnValues(connection)
        self._grouper = Grouper(query, self._values)
        if query.rubric is not None:
            reference = parse_reference(query.rubric, "rubric")
            wanted = (reference.name if reference else query.rubric).lower()
            names = [name for name in names if name.lower() == wanted]
        # A batch whose rows bring their own rubrics is one set of grades.
        self._is_split = bool(names) or query.batch is None
        # Over many batches, groups by rubric take the place of `rubrics`, and of their weak spots.
        is_brief = query.batch is None and "rubric" in query.group_by
        self._rubrics = {} if is_brief else self._by_rubric(names)
        table = data.table
        if not self._grouper.read_columns(data.tags, table, _MOST_GROUPS):
            raise LimitExceeded(self._too_many_groups(), field="group_by")
        groups = self._grouper.groups(table, table.everything, _MOST_GROUPS)
        if len(groups) > _MOST_GROUPS:
            raise LimitExceeded(self._too_many_groups(), field="group_by")
        self._has_too_many_rubrics = len(self._rubrics) > _MOST_RUBRICS or not self._group_rubrics()
        if self._has_too_many_rubrics:
            self._rubrics = {}
        whole = partial(Tally, lookup=lookup, unlike_rubrics=len(names) > 1)
        of_group = partial(Tally, lookup=lookup) if "rubric" in query.group_by else None
        self.top = Breakdown(table, table.everything, groups, whole, of_group)

    def report(self) -> Report:
        result = self.top.report(self._grouper, self._query.width)
        result.notes += self._grouper.notes()
        if self._has_too_many_rubrics:
            result.notes.append("There are too many rubrics to report on each. Filter by rubric.")
        self._add_rubrics(result)
        return result

    def _by_rubric(self, names: list[str]) -> dict[str | None, _Rubric]:
        """It stops at one more than the limit."""
        nothing = Selection.of(np.zeros(0, int))
        found: dict[str | None, _Rubric] = {name.lower(): _Rubric(name, nothing) for name in names}
        keys = self._data.table.kinds.map(self._key_of)
        for key, rows in islice(keys.split(), _MOST_RUBRICS + 1):
            found.setdefault(key, _Rubric(key, nothing)).selection = Selection.of(rows)
        return found

    def _key_of(self, grade: ReportGrade) -> str | None:
        return grade.rubric_key if self._is_split else None

    def _group_rubrics(self) -> bool:
        """Finds each listed rubric's groups. False if there are too many to list the rubrics."""
        room = _MOST_GROUPS
        for rubric in self._rubrics.values():
            if rubric.name:
                rubric.groups = self._grouper.groups(self._data.table, rubric.selection, room)
                room -= len(rubric.groups)
            if room < 0 and self._query.batch:
                raise LimitExceeded(self._too_many_groups(), field="group_by")
            if room < 0:
                return False
        return True

    def _add_rubrics(self, result: Report) -> None:
        """The only rubric's parts and notes are at the top level too, as are all weak spots."""
        table, grouper, width = self._data.table, self._grouper, self._query.width
        is_alone = len(self._rubrics) == 1
        rubrics = {key: one for key, one in self._rubrics.items() if one.name or is_alone}
        if self._query.batch is None:
            rubrics = dict(sorted(rubrics.items(), key=lambda pair: pair[0] or ""))
        searches = {
            key: WeakSpotSearch(one.name, self._data, one.selection.rows)
            for key, one in rubrics.items()
        }
        rubric_keys = {kind.rubric_key for kind in table.kinds.values}
        tried = sum(search.choose_slices(rubric_keys) for search in searches.values())
        all_parts = self._parts(rubrics)
        gaps = []
        for key, rubric in rubrics.items():
            reports = [result] if is_alone else []
            if rubric.name:
                own = Breakdown(table, rubric.selection, rubric.groups).report(grouper, width)
                reports.append(result.rubrics.setdefault(rubric.name, own))
            parts, search = all_parts[key].reports(grouper, width), searches[key]
            spots = search.spots(tried, self._values, self._query)
            gaps += [(spot.difference / search.span, spot) for spot in spots]
            for report in reports:
                report.parts, report.weak_spots = parts, spots
                report.notes += [*all_parts[key].notes(), *search.notes()]
        result.weak_spots = [spot for _, spot in sorted(gaps, key=lambda pair: pair[0])]

    def _parts(self, keys: Collection[str | None]) -> dict[str | None, PartsTally]:
        """Parts are only in the grades' results, which are read one by one."""
        table, definitions = self._data.table, PartsRubricCache(self._connection)
        found = {key: PartsTally(table, definitions) for key in keys}
        kinds = [kind for kind in table.kinds.values if self._key_of(kind) in keys]
        has_totals = any(kind.fractional for kind in kinds)
        if has_totals or any(kind.status == "failed" for kind in kinds):
            for row, status, result in self._results(only_failed=not has_totals):
                kind = table.kinds.at(row)
                if kind.status == status and (parts := found.get(self._key_of(kind))):
                    parts.add(row, result)
        return found

    def _results(self, *, only_failed: bool) -> Iterator[tuple[int, str, str]]:
        """The row, status and result of each of the table's grades that may have parts."""
        stored = results_with_parts(
            self._connection, self._project, self._query, only_failed=only_failed
        )
        while some := list(islice(stored, _RESULTS_AT_ONCE)):
            rows = self._data.table.rows_of([grade_id for grade_id, _, _ in some])
            for row, (_, status, result) in zip(rows, some, strict=True):
                if row is not None:
                    yield row, status, result

    def _too_many_groups(self) -> str:
        message = f"There are more groups than the limit of {_MOST_GROUPS:,}"
        if self._query.batch and len(self._rubrics) > 1:
            message += ", counting those of each rubric"
        if columns := " or ".join(map(excerpt, filter(is_column, self._query.group_by))):
            return (
                f"{message}. Filter the grades, or use a column with fewer values than {columns}."
            )
        return f"{message}. Use a longer interval, or since and until."

"""Sums up one set of grades as a whole, by system and by group."""

from collections.abc import Callable, Mapping
from itertools import islice

from gradewell.reports.grouping import Grouper, GroupId, in_order
from gradewell.reports.sentences import sentences
from gradewell.reports.table import GradeTable, Selection
from gradewell.reports.tally import Tally
from gradewell.schemas.reports import Group, Report, Summary

_MOST_SYSTEMS = 1000

NewTally = Callable[[GradeTable, Selection], Tally]


class Breakdown:
    """The tallies behind one `Report`. `new_group` makes the groups' tallies, if they differ."""

    def __init__(
        self,
        table: GradeTable,
        selection: Selection,
        groups: Mapping[GroupId, Selection],
        new_tally: NewTally = Tally,
        new_group: NewTally | None = None,
    ) -> None:
        self._whole = new_tally(table, selection)
        named = ((name, own) for name, own in table.by_system(selection) if name is not None)
        systems = dict(islice(named, _MOST_SYSTEMS + 1))
        self._has_too_many_systems = len(systems) > _MOST_SYSTEMS
        listed = [] if self._has_too_many_systems else sorted(systems)
        self._systems = {name: new_tally(table, systems[name]) for name in listed}
        self._groups = {
            one: (new_group or new_tally)(table, groups[one])
            for one in sorted(groups, key=in_order)
        }

    def report(self, grouper: Grouper, width: float | None) -> Report:
        summary = self._whole.summary(width)
        if self._has_too_many_systems:
            summary.notes.append(f"There are over {_MOST_SYSTEMS:,} systems, so none is listed.")
        return Report(
            **dict(summary),
            sentences=sentences(summary),
            systems={name: tally.summary(width) for name, tally in self._systems.items()},
            groups=[
                Group(start=one.start, key=grouper.key(one), **dict(tally.summary(width)))
                for one, tally in self._groups.items()
            ],
        )

    async def calculate(self, report: Report) -> None:
        """Fills in the results of users' own metric calculators."""
        summaries: list[Summary] = [report, *report.systems.values(), *report.groups]
        tallies = [self._whole, *self._systems.values(), *self._groups.values()]
        for summary, tally in zip(summaries, tallies, strict=True):
            if tally.metrics:
                await tally.metrics.calculate(summary.metrics)

"""Reads the grades of a report into arrays, two pages at a time."""

import asyncio
from typing import NamedTuple

from gradewell.reports.labelled_grades import with_labels
from gradewell.reports.table import GradeTable, Labelled
from gradewell.reports.tags import TagPage, TagTable, by_name
from gradewell.schemas.reports import ReportQuery
from gradewell.store import report_pages
from gradewell.store.database import Connection, Database
from gradewell.store.report_pages import GradePage, Sampling

_PAGES_AT_ONCE = 2


class ReportData(NamedTuple):
    table: GradeTable
    tags: TagTable


class GradeReader:
    """Call `read_pages` and then `finish`.

    Each page is a read of its own. So two cores share the work, other long reads get their turn,
    and a report that nobody waits for stops soon. Grades may change or go between reads, so each
    counts as its page found it, and whatever is read later is matched to it by id.
    """

    def __init__(self, connection: Connection, project: str, query: ReportQuery) -> None:
        self._project, self._query = project, query
        self._sampling = Sampling.of(connection, project, query)
        self._grades: dict[str, GradePage] = {}
        self._tags: dict[str, TagPage] = {}

    async def read_pages(self, database: Database) -> None:
        after: str | None = ""
        finding_the_end = asyncio.Lock()

        async def read_on() -> None:
            nonlocal after
            while True:
                async with finding_the_end:
                    if (start := after) is None:
                        return
                    find = report_pages.page_end
                    last = after = await database.read_long(find, self._project, self._query, start)
                page = await database.read_long(self._read_page, start, last)
                self._grades[start], self._tags[start] = page

        readers = [asyncio.create_task(read_on()) for _ in range(_PAGES_AT_ONCE)]
        try:
            await asyncio.gather(*readers)
        finally:
            for reader in readers:
                reader.cancel()

    def finish(self, connection: Connection) -> ReportData:
        """Joins the pages, and reads the labels."""
        starts = sorted(self._grades)
        sizes = [len(self._grades[start].ids) for start in starts]
        table = GradeTable.of([self._grades.pop(start) for start in starts])
        tags = TagTable(connection, table, [self._tags.pop(start) for start in starts], sizes)
        chance = self._sampling.chance
        for grade, labels in with_labels(
            connection, self._project, self._query, only_labelled=True, chance=chance
        ):
            row = table.row_of(grade.id)
            if labels and row is not None and table.kinds.at(row).status == "graded":
                table.labelled[row] = Labelled(grade.subject, labels)
        return ReportData(table, tags)

    def _read_page(
        self, connection: Connection, after: str, last: str | None
    ) -> tuple[GradePage, TagPage]:
        where = report_pages.in_page(self._project, self._query, after, last)
        grades, tags = report_pages.read_grades(connection, where, self._sampling)
        return grades, by_name(tags)

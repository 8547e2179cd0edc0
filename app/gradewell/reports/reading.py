"""Reads the grades of a report into arrays, two pages at a time."""

import asyncio
from collections import defaultdict
from typing import NamedTuple

from gradewell.core.ids import item_id
from gradewell.reports.columns import is_column
from gradewell.reports.labelled_grades import with_labels
from gradewell.reports.table import GradeTable, Labelled
from gradewell.reports.tags import TagTable
from gradewell.schemas.reports import ReportQuery
from gradewell.stats import slices
from gradewell.store import report_pages
from gradewell.store.arrays import Ids, id_at
from gradewell.store.database import Connection, Database
from gradewell.store.report_pages import GradePage, Sampling, TagPage, tags_with_many_values
from gradewell.store.reports import normalized_score, tag_name

_PAGES_AT_ONCE = 2


class ReportData(NamedTuple):
    table: GradeTable
    tags: TagTable
    skipped: dict[str | None, set[str]]
    """By rubric, the tags that were found to have too many values, and so were not all read."""


class GradeReader:
    """Call `read_pages` and then `finish`.

    Each page is a read of its own. So two cores share the work, other long reads get their turn,
    and a report that nobody waits for stops soon. Grades may change or go between reads, so each
    counts as its page found it, and whatever is read later is matched to it by id.
    """

    def __init__(self, connection: Connection, project: str, query: ReportQuery) -> None:
        self._project, self._query = project, query
        self._sampling = Sampling.of(connection, project, query)
        self._grouped = {tag_name(field) for field in query.group_by if is_column(field)}
        self._needs_tags = bool(self._grouped) or not is_brief(query)
        self._skipped = defaultdict[str | None, set[str]](set)
        self._grades: dict[str, GradePage] = {}
        self._tags: dict[str, TagPage] = {}
        self._of_batch = set[str]()
        if query.batch:
            first = [item_id(query.batch, n) for n in range(3 * slices.MOST_VALUES + 1)]
            self._of_batch = tags_with_many_values(connection, first, slices.MOST_VALUES)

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
        table = GradeTable.of([self._grades.pop(start) for start in starts])
        tags = TagTable([self._tags.pop(start) for start in starts], table.places)
        chance = self._sampling.chance
        for grade, labels in with_labels(
            connection, self._project, self._query, only_labelled=True, chance=chance
        ):
            row = table.row_of(grade.id)
            if labels and row is not None and table.kinds.at(row).status == "graded":
                table.labelled[row] = Labelled(grade.subject, labels)
        return ReportData(table, tags, self._skipped)

    def _read_page(
        self, connection: Connection, after: str, last: str | None
    ) -> tuple[GradePage, TagPage]:
        where = report_pages.in_page(self._project, self._query, after, last)
        grades, items = report_pages.read_grades(connection, where, self._sampling)
        if not (self._needs_tags and len(items)):
            return grades, TagPage.empty(len(items))
        # Ids and free text would be read for every grade, only to be dropped.
        is_batch = self._query.batch is not None
        skipped = self._of_batch if is_batch else self._many_valued(connection, grades, items)
        return grades, report_pages.read_tags(connection, items, skipped - self._grouped)

    def _many_valued(self, connection: Connection, grades: GradePage, items: Ids) -> set[str]:
        """The tags with too many values for weak spots, under every rubric of the page."""
        scored = grades.kinds.map(
            lambda kind: (kind.rubric_key, normalized_score(kind) is not None)
        )
        found: set[str] | None = None
        for (rubric, has_score), rows in scored.split():
            if has_score and found != set():
                first = [id_at(items, row) for row in rows[: 3 * slices.MOST_VALUES].tolist()]
                own = tags_with_many_values(connection, first, slices.MOST_VALUES)
                self._skipped[rubric].update(own)
                found = own if found is None else found & own
        return found or set()


def is_brief(query: ReportQuery) -> bool:
    """Over many batches, groups by rubric take the place of `rubrics`, and of their weak spots."""
    return query.batch is None and "rubric" in query.group_by

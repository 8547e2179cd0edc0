"""Streams a batch's grades in input order."""

import asyncio
from collections.abc import AsyncIterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.batches.original_layout import OriginalLayout
from gradewell.batches.preferences import preferences
from gradewell.batches.result_columns import Columns, ItemGrades, cells, standard_columns
from gradewell.batches.rubric_choice import chosen_rubric
from gradewell.core.access import Caller
from gradewell.datasets.export_stream import exported
from gradewell.datasets.writing import TableFormat
from gradewell.schemas.grades import GradeStatus
from gradewell.schemas.results import ResultsQuery
from gradewell.store import grades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.grades import GradeRecord

_PAGE_ITEMS = 500
_PAGE_TOKENS = 1_000_000


def page_size(batch: BatchRecord) -> int:
    """Fewer of large items, so that a page fits in memory."""
    held = batch.tokens_each + batch.image_chars_each / 4
    return max(1, min(_PAGE_ITEMS, int(_PAGE_TOKENS / max(held, 1))))


async def results(
    backend: Backend, caller: Caller, batch_id: str, query: ResultsQuery
) -> AsyncIterator[bytes]:
    """Raises for a missing batch or rubric now, before any byte is sent."""
    batch = await backend.database.read(states.existing, caller, batch_id)
    form, rubrics = query.format, batch.rubric_names
    if query.rubric is not None or form == "preferences":
        chosen = chosen_rubric(batch, query.rubric)
        rubrics = [name for name in rubrics if chosen in (None, name)]

    async def pages(status: GradeStatus | None) -> AsyncIterator[list[GradeRecord]]:
        after = None
        while records := await backend.database.read(
            grades.of_batch, batch.id, after, page_size(batch), status, query.item_filter
        ):
            yield records
            after = records[-1].id
        # A batch deleted meanwhile must break the download, and not look like a shorter one.
        await backend.database.read(states.existing, caller, batch_id)

    def is_wanted(record: GradeRecord) -> bool:
        pin = record.result.rubric
        is_shown = not rubrics or (pin is not None and pin.name in rubrics)
        return is_shown and query.status in (None, record.status)

    async def wanted_grades() -> AsyncIterator[list[GradeRecord]]:
        async for records in pages(query.status):
            yield list(filter(is_wanted, records))

    async def wanted_items() -> AsyncIterator[list[ItemGrades]]:
        # A row also shows the item's grades that have another status.
        async for items in _by_item(pages(None if rubrics else query.status)):
            yield [item for item in items if any(map(is_wanted, item))]

    if form == "preferences":
        return await preferences(backend.database, batch.mode, wanted_grades, page_size(batch))
    if query.columns == "original":
        layout, items = OriginalLayout(batch, rubrics), wanted_items()
        return layout.lines(items) if form == "jsonl" else layout.table(form, items)
    if form == "jsonl":
        return (await asyncio.to_thread(_lines, records) async for records in wanted_grades())
    return _table(form, standard_columns(batch, rubrics), wanted_items())


async def _by_item(pages: AsyncIterator[list[GradeRecord]]) -> AsyncIterator[list[ItemGrades]]:
    """Each page's last item waits for the next page, which may hold more of its grades."""
    last: ItemGrades = []
    async for records in pages:
        *whole, last = (list(item) for _, item in groupby(last + records, attrgetter("item_id")))
        yield whole
    if last:
        yield [last]


def _lines(records: list[GradeRecord]) -> bytes:
    return "".join(f"{record.public().model_dump_json()}\n" for record in records).encode()


def _table(
    form: TableFormat, columns: Columns, pages: AsyncIterator[list[ItemGrades]]
) -> AsyncIterator[bytes]:
    def rows(items: list[ItemGrades]) -> list[list[Any]]:
        return [cells(columns, item) for item in items]

    async def table() -> AsyncIterator[list[list[Any]]]:
        async for items in pages:
            yield await asyncio.to_thread(rows, items)

    kinds = {name: column.kind for name, column in columns.items()}
    return exported(form, list(columns), table(), kinds)

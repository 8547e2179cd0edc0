"""Streams a batch's results in the user's own columns, followed by the verdicts."""

import asyncio
import pickle
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

from pydantic_core import to_json

from gradewell.batches.result_columns import ItemGrades, cells, item_columns, verdict_columns
from gradewell.datasets.export_stream import exported
from gradewell.datasets.original import unpack
from gradewell.datasets.writing import TableFormat, keeping_numerals
from gradewell.datasets.xlsx_numbers import FormattedNumber
from gradewell.store.batch_record import BatchRecord

Pages = AsyncIterator[list[ItemGrades]]


class OriginalLayout:
    def __init__(self, batch: BatchRecord, rubrics: Sequence[str]) -> None:
        own: dict[str, str] = dict(batch.setup.get("columns", ()))
        self._is_table = batch.setup.get("is_table", False)
        self._columns = {} if own else item_columns(batch, rubrics)
        verdicts = verdict_columns(batch, rubrics, [*own, *self._columns])
        self._columns |= verdicts
        self._headers = own | {name: name for name in self._columns}
        """Each column's name, and its header as it was typed, which may be empty."""
        self._own = own
        self._always = {*own, *list(verdicts)[: 2 * (len(rubrics) or 1)]}

    async def lines(self, pages: Pages) -> AsyncIterator[bytes]:
        # A table's rows leave out their empty cells, while a JSON row has the keys that it had.
        blank = dict.fromkeys(self._own if self._is_table else ())

        def encoded(items: list[ItemGrades]) -> bytes:
            rows = (blank | self._row(item) for item in items)
            return b"".join(to_json({k: _json(v) for k, v in row.items()}) + b"\n" for row in rows)

        async for items in pages:
            yield await asyncio.to_thread(encoded, items)

    async def table(self, form: TableFormat, pages: Pages) -> AsyncIterator[bytes]:
        """The rows wait in a temporary file, until it is known which columns hold something."""
        used = set(self._always)
        with tempfile.TemporaryFile() as spool:

            def keep(items: list[ItemGrades]) -> None:
                rows = list(map(self._row, items))
                used.update(*rows)
                pickle.dump(rows, spool)

            async for items in pages:
                await asyncio.to_thread(keep, items)
            names, end = [name for name in self._headers if name in used], spool.tell()
            spool.seek(0)
            mark = keeping_numerals if form == "csv" else lambda cell: cell

            def next_page() -> list[list[Any]]:
                rows = pickle.load(spool)
                return [[mark(row.get(name)) for name in names] for row in rows]

            async def table() -> AsyncIterator[list[list[Any]]]:
                while spool.tell() < end:
                    yield await asyncio.to_thread(next_page)

            # Parquet needs names that differ, and typed headers may be empty or alike.
            headers = names if form == "parquet" else [self._headers[name] for name in names]
            kinds = {name: column.kind for name, column in self._columns.items()}
            async with aclosing(exported(form, headers, table(), kinds)) as blocks:
                async for block in blocks:
                    yield block

    def _row(self, item: ItemGrades) -> dict[str, Any]:
        first = item[0]
        row = unpack(first.original, first.item) if first.original else {}
        for name, value in zip(self._columns, cells(self._columns, item), strict=True):
            if value not in (None, "") or name in self._always:
                row[name] = value
        return row


def _json(cell: Any) -> Any:
    return cell.as_json() if isinstance(cell, FormattedNumber) else cell

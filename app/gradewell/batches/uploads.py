"""Keeps an uploaded file while a person looks it over and maps its columns."""

import io
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

from gradewell.backend import Backend
from gradewell.batches.upload_storage import Storage, gone, storage_of
from gradewell.core.access import Caller
from gradewell.core.ids import ID_PATTERN
from gradewell.datasets import Requirements, read_dataset, sheet_names
from gradewell.datasets.paths import find_path, nested_columns
from gradewell.datasets.rows import Sample, sample_of
from gradewell.datasets.tables import HEAD_ROWS
from gradewell.datasets.xlsx_numbers import FormattedNumber
from gradewell.store.uploads import UploadRecord

_ROWS = 5


@dataclass(frozen=True, slots=True)
class UploadSample:
    """A file's first rows, as the mapping page shows them."""

    columns: list[str]
    """The file's own, and then the `paths`."""
    paths: list[str]
    """Dotted paths to the values that are nested in its columns."""
    rows: list[Mapping[str, Any]]
    cells: Sample
    """Of more rows than are shown, and without the paths."""
    holds_results: bool
    sheets: list[str]
    """A workbook's sheets that are not empty."""
    sheet: str | None
    encoding_warning: str | None
    """Names the encoding, if it had to be guessed."""


@dataclass(frozen=True, slots=True)
class StagedUpload:
    record: UploadRecord
    storage: Storage

    def open(self) -> BinaryIO:
        """Reading the file blocks, so do that in a thread."""
        return self.storage.open(self.record)

    def sample(self, sheet: str | None, encoding: str | None) -> UploadSample:
        """Call it in a thread."""
        with self.open() as file:
            sheets = sheet_names(file)
            sheet = sheet or next(iter(sheets), None)
            dataset = read_dataset(
                file,
                self.record.name,
                mode="absolute",
                columns={},
                sheet=sheet,
                encoding=encoding,
                needs=Requirements(False, mapped=False),
            )
            rows = [_shown(row.cells or {}) for row in islice(dataset.rows, HEAD_ROWS)]
        cells = sample_of(dataset.columns, rows)
        paths = list(nested_columns(cells))
        warnings = {notice.code: notice.message for notice in dataset.warnings}
        return UploadSample(
            columns=[*dataset.columns, *paths],
            paths=paths,
            rows=[_with_paths(row, paths) for row in rows[:_ROWS]],
            cells=cells,
            holds_results="results_ignored" in warnings,
            sheets=sheets,
            sheet=sheet,
            encoding_warning=warnings.get("encoding_guessed"),
        )

    async def discard(self) -> None:
        await self.storage.delete(self.record)


async def stage(backend: Backend, caller: Caller, file: BinaryIO, name: str | None) -> StagedUpload:
    storage = storage_of(backend)
    await storage.delete_expired()
    name = re.sub(r"[^\w. ()-]", "_", name or "")[-60:].strip(". ") or "upload"
    record = UploadRecord(secrets.token_hex(16), caller.project, name, file.seek(0, io.SEEK_END))
    file.seek(0)
    await storage.add(record, file)
    return StagedUpload(record, storage)


async def staged(backend: Backend, caller: Caller, upload_id: str) -> StagedUpload:
    storage, is_id = storage_of(backend), re.fullmatch(ID_PATTERN, upload_id)
    if is_id and (record := await storage.find(caller.project, upload_id)):
        return StagedUpload(record, storage)
    raise gone()


def _shown(cells: Mapping[str, Any]) -> Mapping[str, Any]:
    return {
        k: str(cell) if isinstance(cell, FormattedNumber) else cell for k, cell in cells.items()
    }


def _with_paths(row: Mapping[str, Any], paths: list[str]) -> Mapping[str, Any]:
    found = {name: path for name in paths if (path := find_path(name, row))}
    return {**row, **{name: path.value(row[path.header]) for name, path in found.items()}}

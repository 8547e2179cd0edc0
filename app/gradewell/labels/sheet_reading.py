"""Reads the labels in an uploaded sheet or results file, and checks each against its rubric."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

from gradewell.core import limits
from gradewell.core.errors import Fault, Invalid, InvalidItems, LimitExceeded
from gradewell.core.field_names import normalize_header, usual_field
from gradewell.core.label_parts import PartsRubric
from gradewell.core.labels import HUMAN_FIELD
from gradewell.core.outcomes import Notice
from gradewell.core.rubrics import CompositeRubric, Rubric
from gradewell.core.text import excerpt, storable
from gradewell.datasets import Row
from gradewell.datasets.cell_parsers import TABLE_PARSERS
from gradewell.datasets.original import unpack
from gradewell.datasets.rows import listed, quoted
from gradewell.labels.batch_rubrics import BatchRubric, GradeRubrics, rubrics_of
from gradewell.labels.manage import checked_label
from gradewell.labels.sheet_cells import is_blank, text_of, verdict_in, winner_in
from gradewell.labels.sheet_columns import (
    SAMPLE_COLUMN,
    HeaderReader,
    PersonColumn,
    part_names,
)
from gradewell.labels.sheet_rows import Match, RowMatcher
from gradewell.schemas.base import validated
from gradewell.schemas.labels import Label, LabelUploadOptions, NewLabel
from gradewell.store import grades
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord
from gradewell.store.labels import LabelRecord

_FAULTS_LISTED = 20
_ROWS_SAMPLED = 200

_Filled = dict[str, tuple[PersonColumn, str]]
"""By header, what a column is and the text in its cell."""


class _CellError(Invalid):
    def __init__(self, header: str, error: Invalid) -> None:
        super().__init__(error.message, code=error.code, field=error.field)
        self.header = header


class SheetReader:
    """Reads one file. `default_name` is the annotator of the columns whose header names none."""

    def __init__(
        self,
        connection: Connection,
        batch: BatchRecord,
        options: LabelUploadOptions,
        default_name: str,
    ) -> None:
        self._connection, self._batch = connection, batch
        self._default_name = default_name.strip()
        self._rubrics = {one.name: one for one in rubrics_of(batch)}
        chosen = rubrics_of(batch, options.rubric)
        self._default_rubric = chosen[0] if len(chosen) == 1 else None
        self._loader = GradeRubrics(connection, batch)
        self._matcher = RowMatcher(connection, batch)
        parts = {
            name: part_names(self._loader.load(one.form), batch.mode)
            for name, one in self._rubrics.items()
        }
        self._header_reader = HeaderReader(parts, self._own_columns(), options.annotators)
        self._column = cache(self._header_reader.read)
        # Each annotator's column of a row asks for the same grades.
        self._find = lru_cache(limits.RUBRICS)(lambda one: grades.find_all(connection, [one]))
        self._labels: dict[tuple[str, str], tuple[int, LabelRecord]] = {}
        self._headers: dict[str, None] = {}
        self.is_sheet = False
        """Whether the file was handed out as a label sheet."""

    def read(self, rows: Iterable[Row]) -> list[LabelRecord]:
        """Raises for all the faults together, each with its row and column."""
        faults: list[Fault] = []
        count = 0
        for row in rows:
            found = row.faults or self._read_row(row.number, row.cells or {})
            count += len(found)
            faults += found[: _FAULTS_LISTED - len(faults)]
            if len(self._labels) > limits.SHEET_LABELS:
                message = f"The file has over {limits.SHEET_LABELS:,} labels, the limit. Split it."
                raise LimitExceeded(message, field="file")
        if faults:
            raise InvalidItems(faults, count)
        if not self._labels:
            raise Invalid(
                f"The file holds no labels. Fill in {HUMAN_FIELD[self._batch.mode]}, or add a "
                "column under each annotator's name. The items' and the judge's columns are not "
                f"read. These have cells: {listed(self._headers) or 'none'}.",
                code="missing_column",
                field="file",
            )
        return [record for _, record in self._labels.values()]

    def warnings(self) -> list[Notice]:
        """To be asked for after `read`."""
        is_passed_over = partial(self._header_reader.is_passed_over, in_sheet=self.is_sheet)
        if not (unread := list(filter(is_passed_over, self._headers))):
            return []
        message = (
            f"The columns {listed(unread)} were not read, as their headers are not like an "
            "annotator's. If one holds labels, put a person's name at its head."
        )
        return [Notice(code="columns_unread", message=message)]

    def _read_row(self, number: int, cells: Mapping[str, Any]) -> list[Fault]:
        if not cells.keys() <= self._headers.keys():
            self._headers.update(dict.fromkeys(cells))
            self.is_sheet |= normalize_header(SAMPLE_COLUMN) in map(normalize_header, cells)
        filled: _Filled = {
            header: (column, text)
            for header, cell in cells.items()
            if (column := self._column(header)) and (text := storable(text_of(cell)))
        }
        name = next((text for column, text in filled.values() if column.is_name), None)
        verdicts = {
            header: (column._replace(annotator=column.annotator or name), text)
            for header, (column, text) in filled.items()
            if not (column.is_note or column.is_name)
        }
        if not verdicts:
            return []
        try:
            match = self._matcher.match(cells)
        except Invalid as error:
            is_empty = all(is_blank(text) for _, text in verdicts.values())
            return [] if is_empty else [Fault(error.message, "file", number)]
        by_label = defaultdict[tuple[str | None, BatchRubric | None], _Filled](dict)
        for header, (column, text) in verdicts.items():
            by_label[column.annotator, self._rubric_of(column, match)][header] = column, text
        faults = []
        for (annotator, under), own in by_label.items():
            note = _note(filled, annotator or self._default_name, under)
            try:
                if label := self._label(match, under, own, note):
                    self._keep(number, label)
            except Invalid as error:
                header = error.header if isinstance(error, _CellError) else next(iter(own))
                faults.append(Fault(error.message, "file", number, excerpt(header), error.code))
        return faults

    def _rubric_of(self, column: PersonColumn, match: Match) -> BatchRubric | None:
        if column.rubric:
            return self._rubrics[column.rubric]
        return match.rubric or self._default_rubric

    def _label(
        self, match: Match, under: BatchRubric | None, cells: _Filled, note: str | None
    ) -> LabelRecord | None:
        """One annotator's label under one rubric, from one cell or from a cell for each part."""
        header, (column, text) = next(iter(cells.items()))
        if under is None:
            raise Invalid(
                "The batch has several rubrics. Name one in the header, as in "
                f"{quoted(f'{header}.{next(iter(self._rubrics))}')}, or in the option rubric."
            )
        found = self._find(under.grade_id(match.position))
        if not found or (rubric := self._loader.of(found[0], under)) is None:
            raise Invalid("This item has been deleted, or has no rubric to label it by.")
        if not (self.is_sheet or column.annotator) and _came_with_item(text, found[0], under):
            return None
        if not (verdict := self._verdict(cells, rubric)):
            return None
        annotator = column.annotator or self._default_name
        body = {"grade_id": found[0].id, "annotator": annotator, "note": note, **verdict}
        return checked_label(validated(NewLabel, body), annotator, rubric, self._batch.mode)

    def _verdict(self, cells: _Filled, rubric: Rubric) -> dict[str, Any]:
        """As `NewLabel` takes it. Empty if the cells hold only "N/A" or the like."""
        parts = PartsRubric(rubric).parts if isinstance(rubric, CompositeRubric) else {}
        is_pair = self._batch.mode == "relative"
        answers: dict[str | None, Any] = {}
        for header, (column, text) in cells.items():
            try:
                asked = parts.get(column.part or "", rubric)
                if (answer := winner_in(text) if is_pair else verdict_in(text, asked)) is None:
                    continue
                if answers.setdefault(column.part, answer) != answer:
                    raise Invalid("Another column has a different verdict from this annotator.")
            except Invalid as error:
                if len(text) > 2 and (headed := self._column(header)) and headed.annotator:
                    error.message += (
                        " If the column holds no verdicts, remove it, or call it note or annotator."
                    )
                raise _CellError(header, error) from None
        whole = answers.pop(None, None)
        if answers or whole is None:
            return {"parts": answers} if answers else {}
        return {"winner" if is_pair else "label" if isinstance(whole, str) else "score": whole}

    def _keep(self, number: int, record: LabelRecord) -> None:
        label = record.label
        row, kept = self._labels.setdefault((label.grade_id, label.annotator), (number, record))
        if verdict_of(kept.label) != verdict_of(label):
            raise Invalid(f"Row {row} has a different verdict from this annotator on this item.")

    def _own_columns(self) -> set[str]:
        """The columns that held something when the items came. An empty one may be filled since."""
        first = grades.of_batch(self._connection, self._batch.id, None, _ROWS_SAMPLED, None)
        rows = (unpack(one.original, one.item) for one in first if one.original)
        filled = {header for row in rows for header, cell in row.items() if text_of(cell)}
        # People may fill in the gaps of `human_score`.
        others = {
            one for one in filled if usual_field(one.split(".")[0]) not in HUMAN_FIELD.values()
        }
        return others | set(self._batch.setup["fields"])


def verdict_of(label: Label) -> tuple[Any, ...]:
    return label.score, label.label, label.winner, label.parts


def _note(filled: _Filled, annotator: str, under: BatchRubric | None) -> str | None:
    """The row's notes that are this annotator's or nobody's, and about this rubric or any."""
    notes = [
        text
        for column, text in filled.values()
        if column.is_note_of(annotator) and column.rubric in (None, under and under.name)
    ]
    return "\n".join(notes) or None


def _came_with_item(text: str, record: GradeRecord, under: BatchRubric) -> bool:
    """Whether the cell only repeats the item's `human_score`, which is a label already."""
    field = HUMAN_FIELD[record.mode]
    if (given := record.item.get(field)) is None:
        return False
    if isinstance(given, dict) and text != text_of(given):
        given = {name.lower(): one for name, one in given.items()}.get((under.name or "").lower())
    for spelling in (text, text.replace(",", ".")):
        with suppress(ValueError):
            if spelling == text_of(given) or TABLE_PARSERS[field](spelling) == given:
                return True
    return False

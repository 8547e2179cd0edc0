"""Turns a row's cells into the fields of an item."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from gradewell.core.errors import Fault
from gradewell.core.field_names import (
    GROUPS,
    NAME_FIELDS,
    RESPONSE_FIELDS,
    RUBRIC_PARTS,
    as_name,
    is_media_column,
    trim_header,
)
from gradewell.core.labels import HUMAN_FIELDS
from gradewell.core.text import excerpt
from gradewell.datasets.cell_parsers import CellParser
from gradewell.datasets.image_columns import ImageColumns
from gradewell.datasets.media_cells import holds_media
from gradewell.datasets.paths import find_path
from gradewell.datasets.rows import Row, Step, is_filled, quoted

Groups = dict[str, list[tuple[Any, str]]]


class RowParser:
    """Turns rows into items. It is built once for each table header, or set of JSON keys.

    `places` gives each header's index in a list of cells, or its key in an object.
    `mapped` is {field: header}, where a header may be a dotted path into a column.
    `is_judged` puts image columns into the item. `refuses_media` is for rows whose other media
    the judge would miss.
    """

    def __init__(
        self,
        places: Mapping[str, Any],
        mapped: Mapping[str, str],
        parsers: Mapping[str, CellParser],
        steps: Sequence[Step],
        *,
        is_judged: bool,
        refuses_media: bool,
    ) -> None:
        self.places, self.mapped, self._steps = places, mapped, steps
        self._columns = {place: header for header, place in places.items()}
        self._nested = {name: path for name in mapped.values() if (path := find_path(name, places))}
        every_place = {**places, **{name: name for name in self._nested}}
        self._verdicts: list[tuple[Any, str, CellParser]] = []
        self._responses: list[tuple[Any, str]] = []
        self._plain: list[tuple[Any, str, CellParser | None]] = []
        self._groups: Groups = {}
        for field, header in mapped.items():
            group, _, key = (f"rubric.{field}" if field in RUBRIC_PARTS else field).partition(".")
            place = every_place[header]
            if key and group in HUMAN_FIELDS:
                self._verdicts.append((place, field, parsers[group]))
            elif key:
                self._groups.setdefault(group, []).append((place, key))
            elif field in (*RESPONSE_FIELDS, "chosen", "rejected"):
                self._responses.append((place, field))
            else:
                self._plain.append((place, field, parsers.get(field)))
        used = set(mapped.values())
        for header, place in places.items():
            if header not in used:
                name = header if trim_header(header) in places else trim_header(header)
                self._groups.setdefault("fields", []).append((place, name))
        # A column that the user has put in fields or metadata is not meant for the judge.
        set_aside = {header for field, header in mapped.items() if "." in field}
        self._checked_for_media = (
            places.keys() - set_aside - {mapped.get(group) for group in GROUPS}
            if refuses_media
            else set()
        )
        self._media_columns = set(filter(is_media_column, self._checked_for_media - used))
        self._images = ImageColumns(every_place, mapped, places.keys() - used if is_judged else ())
        order = {place: index for index, place in enumerate(every_place.values())}
        for members in self._groups.values():
            members.sort(key=lambda member: order[member[0]])

    def object_row(self, number: int, record: dict[str, Any]) -> Row:
        cells = record | self._nested_cells(record) if self._nested else record
        return self._row(number, cells, self._groups, record)

    def table_row(self, number: int, cells: list[str]) -> Row:
        """A short row is not padded, so that a very wide header does not slow every row."""
        columns = self._columns
        original = {columns[at]: cell for at, cell in enumerate(cells) if cell and at in columns}
        if self._nested:
            every_cell = defaultdict[Any, Any](str, enumerate(cells)) | self._nested_cells(original)
            return self._row(number, every_cell, self._groups, original)
        if len(cells) > next(reversed(columns), -1):
            return self._row(number, cells, self._groups, original)
        groups = {
            group: members[: bisect_left(members, len(cells), key=itemgetter(0))]
            for group, members in self._groups.items()
        }
        return self._row(number, defaultdict(str, enumerate(cells)), groups, original)

    def media_fault(self, number: int, header: str, what: str) -> Fault:
        if header in self.mapped.values():
            advice = "Describe it in words, or remove it."
        else:
            name = excerpt(header)
            example = json.dumps({f"fields.{name}": name}, ensure_ascii=False)
            advice = f"If the judge does not need this column, map it in columns: {example}."
        message = (
            f"{what}, and only text can be graded, or images that the file itself holds as bytes "
            f"or base64. {advice}"
        )
        return Fault(message, "columns", number, excerpt(header), "unsupported_media")

    def _nested_cells(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {name: path.value(row.get(path.header)) for name, path in self._nested.items()}

    def _media_faults(self, number: int, original: Mapping[str, Any]) -> list[Fault]:
        faults = []
        for header, cell in original.items() if self._checked_for_media else ():
            if header in self._media_columns and _is_used(cell):
                what = "By its name, the column holds images or recordings"
                faults.append(self.media_fault(number, header, what))
            elif header in self._checked_for_media and holds_media(cell):
                what = "The cell holds an image that the judge would miss, a recording or a file"
                faults.append(self.media_fault(number, header, what))
        return faults

    def _row(self, number: int, cells: Any, groups: Groups, original: Mapping[str, Any]) -> Row:
        values: dict[str, Any] = {}
        if images := self._images.find(cells, original):
            cells, original = images.cells, images.original
        faults = self._media_faults(number, images.rest if images else original)
        for place, field, parse in self._plain:
            value = cells[place]
            if type(value) is str:
                if not value or value.isspace():
                    continue
                if parse:
                    try:
                        value = parse(value)
                    except ValueError as error:
                        faults.append(self._fault(number, field, f"{field} {error}."))
                        continue
            # NaN, which differs from itself, is how pandas writes a missing value.
            if value is not None and value == value:
                values[field] = as_name(field, value) if field in NAME_FIELDS else value
        for place, field in self._responses:
            if (value := cells[place]) is not None and value == value:
                values[field] = value
        for place, field, parse in self._verdicts:
            if is_filled(value := cells[place]):
                try:
                    _add_verdict(values, field, parse(value) if type(value) is str else value)
                except ValueError as error:
                    faults.append(self._fault(number, field, f"{field} {error}."))
        for group, members in groups.items():
            gathered: dict[str, Any] = {}
            for place, key in members:
                value = cells[place]
                given = (
                    value.strip() if type(value) is str else value is not None and value == value
                )
                if given and gathered.setdefault(key, value) != value:
                    message = f"Two columns give {group} the key {quoted(key)}. Rename one of them."
                    faults.append(Fault(message, group, number))
            if gathered and group not in values:
                values[group] = gathered
            elif gathered and (clash := _merge(values, group, gathered)):
                faults.append(self._fault(number, group, clash))
        row = Row(number, values, faults, cells=original)
        for step in self._steps:
            row = step(row)
        return images.added_to(row) if images else row

    def _fault(self, number: int, field: str, message: str) -> Fault:
        code = "invalid_rubric" if field == "rubric" else "invalid_request"
        return Fault(message, field, number, excerpt(self.mapped[field]), code)


def _is_used(cell: Any) -> bool:
    return cell.strip() not in ("", "[]") if isinstance(cell, str) else bool(cell) and cell == cell


def _add_verdict(values: dict[str, Any], field: str, verdict: Any) -> None:
    group, _, rubric = field.partition(".")
    if verdict is None:
        return
    by_rubric = values.get(group, {})
    if not isinstance(by_rubric, dict) or rubric in by_rubric:
        raise ValueError(f"holds a verdict, and so does {group}. Keep one of the two")
    values[group] = by_rubric | {rubric: verdict}


def _merge(values: dict[str, Any], group: str, gathered: dict[str, Any]) -> str | None:
    """Adds single columns to the object that one cell holds, or says why they clash."""
    own = values[group]
    if group == "rubric":
        return (
            "The row has both a rubric and the Prometheus columns. Empty one of them, "
            "or map rubric in columns to use it alone."
        )
    if not isinstance(own, dict):
        return f"{group} must be an object of keys and values."
    for key, value in gathered.items():
        if own.get(key, value) != value:
            return f"{group} holds {quoted(key)}, and so does a column. Rename one of them."
    values[group] = own | gathered
    return None

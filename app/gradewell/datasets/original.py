"""Stores a row's original cells as references into its item, so that no text is stored twice."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from pydantic_core import to_json

from gradewell.core.field_names import GROUPS
from gradewell.core.text import as_text, checked, storable
from gradewell.datasets.xlsx_numbers import FormattedNumber

Cells = Mapping[str, Any]
"""A row's values by column. A table's empty cells are left out."""

# The ways in which a list or an object may be written in a table's cell. The keys are stored.
_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "json": as_text,
    "ascii": json.dumps,
    "compact": partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
    "compact ascii": partial(json.dumps, separators=(",", ":")),
    "python": repr,
}


def pack(cells: Cells, item: Mapping[str, Any]) -> str:
    """JSON with an entry for each cell, which is one of:

    - `"fields.topic"`: the item holds the value at this path
    - `{"path": "context", "spelling": "python"}`: the cell was that value, written as text
    - `{"number": 45351, "format": "d/m/yy"}`: a workbook's date or formatted number
    - `[value]`: the value itself
    """
    values = dict(_paths(item))
    texts = {value: path for path, value in values.items() if type(value) is str}
    entries = {}
    for column, cell in cells.items():
        path = texts.get(cell) if type(cell) is str else None
        entries[storable(str(column))] = path or _entry(cell, values)
    return to_json(entries).decode()


def unpack(packed: str, item: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(_paths(item))

    def cell(entry: Any) -> Any:
        if isinstance(entry, str):
            return values[entry]
        if isinstance(entry, list):
            return entry[0]
        if "path" in entry:
            return _SPELLINGS[entry["spelling"]](values[entry["path"]])
        return FormattedNumber(entry["number"], entry["format"])

    return {column: cell(entry) for column, entry in json.loads(packed).items()}


def _paths(item: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for field, value in item.items():
        yield field, value
        if field in (*GROUPS, "rubric") and isinstance(value, dict):
            for key, member in value.items():
                yield f"{field}.{key}", member


def _entry(cell: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(cell, FormattedNumber):
        return {"number": cell.value, "format": cell.format}
    if isinstance(cell, float):
        return [cell if cell == cell else None]  # NaN is how pandas writes a missing value.
    cell = checked(cell, "A cell", any_length=True)
    if isinstance(cell, list | dict):
        # Equal values may still differ as JSON: in the order of keys, or as 1 and true.
        same = (path for path, one in values.items() if one == cell and repr(one) == repr(cell))
        return next(same, [cell])
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        for path, value in values.items():
            for name, spell in _SPELLINGS.items() if isinstance(value, list | dict) else ():
                if spell(value) == cell:
                    return {"path": path, "spelling": name}
    return [cell]

"""Turns a row's cells into the fields of an item."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

from gradewell.core.errors import Fault
from gradewell.core.field_names import RUBRIC_PARTS, trimmed
from gradewell.core.text import excerpt
from gradewell.datasets.cells import Reader
from gradewell.datasets.rows import Row, quoted

ANSWERS = ("response", "response_a", "response_b")

Groups = dict[str, list[tuple[Any, str]]]


class Layout:
    """Where each field is in a row, worked out once for all rows of that shape.

    `places` gives each header's index in a list of cells, or its key in an object.
    """

    def __init__(
        self, places: Mapping[str, Any], chosen: Mapping[str, str], readers: Mapping[str, Reader]
    ) -> None:
        self._headers = dict(chosen)
        self._answers: list[tuple[Any, str]] = []
        self._plain: list[tuple[Any, str, Reader | None]] = []
        self._groups: Groups = {}
        for field, header in chosen.items():
            group, _, key = (f"rubric.{field}" if field in RUBRIC_PARTS else field).partition(".")
            if key:
                self._groups.setdefault(group, []).append((places[header], key))
            elif field in ANSWERS:
                self._answers.append((places[header], field))
            else:
                self._plain.append((places[header], field, readers.get(field)))
        used = set(chosen.values())
        for header, place in places.items():
            if header not in used:
                name = header if trimmed(header) in places else trimmed(header)
                self._groups.setdefault("fields", []).append((place, name))
        order = {place: index for index, place in enumerate(places.values())}
        for members in self._groups.values():
            members.sort(key=lambda member: order[member[0]])

    def row(self, number: int, cells: Any) -> Row:
        return self._row(number, cells, self._groups)

    def uneven_row(self, number: int, cells: list[str]) -> Row:
        """A table's row that may end early. It costs its own length, however wide the header."""
        groups = {
            group: members[: bisect_left(members, len(cells), key=itemgetter(0))]
            for group, members in self._groups.items()
        }
        return self._row(number, defaultdict(str, enumerate(cells)), groups)

    def _row(self, number: int, cells: Any, groups: Groups) -> Row:
        values: dict[str, Any] = {}
        faults: list[Fault] = []
        for place, field, reader in self._plain:
            value = cells[place]
            if type(value) is str:
                if not value or value.isspace():
                    continue
                if reader:
                    try:
                        value = reader(value)
                    except ValueError as error:
                        faults.append(self._fault(number, field, f"{field} {error}."))
                        continue
            # NaN, which differs from itself, is how pandas writes a missing value.
            if value is not None and value == value:
                values[field] = value
        for place, field in self._answers:
            if (value := cells[place]) is not None:
                values[field] = value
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
        return Row(number, values, faults)

    def _fault(self, number: int, field: str, message: str) -> Fault:
        code = "invalid_rubric" if field == "rubric" else "invalid_request"
        return Fault(message, field, number, excerpt(self._headers[field]), code)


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

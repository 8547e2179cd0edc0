"""Reads users' own columns, `metadata.<key>` and `fields.<key>`, for a report.

A report works on the items' tags, which hold keys and values as shortened text. It reads one item
for each value that it shows, to give that value whole and in its own type.
"""

from typing import Any

from gradewell.core.errors import LimitExceeded
from gradewell.core.text import excerpt
from gradewell.store.database import Connection
from gradewell.store.reports import item_of, tag_name

_MOST_CHARS = 20_000_000


def is_column(field: str) -> bool:
    return field.startswith(("metadata.", "fields."))


class ColumnValues:
    """Turns a tag's text back into the user's value."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._examples: dict[tuple[str, str], str] = {}
        self._values: dict[tuple[str, str], tuple[Any, int]] = {}
        self._chars = 0

    def remember(self, field: str, text: str, grade_id: str) -> None:
        """Notes a grade whose item has this value."""
        self._examples.setdefault((field, text), grade_id)

    def value(self, field: str, text: str) -> Any:
        """A value that was remembered. Each call counts towards the report's limit on text."""
        if (field, text) not in self._values:
            _, value = self.read(tag_name(field), text, self._examples[field, text])
            self._values[field, text] = value, len(str(value))
        value, size = self._values[field, text]
        self._chars += size
        if self._chars > _MOST_CHARS:
            raise LimitExceeded(
                f"The groups' values of {excerpt(field)} pass the limit of {_MOST_CHARS:,} "
                "characters. Group by a column with shorter values.",
                field="group_by",
            )
        return value

    def read(self, name: str, text: str, grade_id: str) -> tuple[str, Any]:
        """The column's whole name and its value, or the tag's if the grade was just deleted."""
        source = name.partition(".")[0]
        for key, value in item_of(self._connection, grade_id).get(source, {}).items():
            if tag_name(field := f"{source}.{key}") == name:
                return field, value
        return name, text

"""Finds the images in a row: in the cells that are graded, and in columns of their own."""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from gradewell.core.errors import Fault
from gradewell.core.field_names import is_media_column
from gradewell.core.image_parts import IMAGE_FIELDS, images_as_text, sources_in
from gradewell.core.image_placing import field_for, with_images
from gradewell.core.text import excerpt
from gradewell.datasets import image_cells
from gradewell.datasets.rows import Row

_GRADED = (*IMAGE_FIELDS, "chosen", "rejected")


@dataclass(slots=True)
class RowImages:
    cells: Any
    """By column index or key. Graded cells now have image parts, and image columns are empty."""
    original: dict[str, Any]
    """By header, as the row is exported."""
    rest: dict[str, Any]
    """By header, what the row holds beside these images."""
    columns: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """For each field, the image columns that belong in it, with their sources."""

    def added_to(self, row: Row) -> Row:
        values = row.values
        for name, columns in self.columns.items():
            sources = [source for some in columns.values() for source in some]
            try:
                if name not in values:
                    raise ValueError(f"the row has no {name}")
                values[name] = with_images(name, values[name], sources)
            except ValueError as error:
                fix = "Map it" if name in values else "Fill that in, or map this column"
                message = f"The column's images have no place, as {error}. {fix} in columns."
                column = excerpt(next(iter(columns)))
                row.faults.append(
                    Fault(message, "columns", row.number, column, "unsupported_media")
                )
        return row


class ImageColumns:
    """`places` is {header: index or key}, and `mapped` is {field: header}.

    Any of the `extra` headers may be an image column.
    """

    def __init__(
        self, places: Mapping[str, Any], mapped: Mapping[str, str], extra: Collection[str]
    ) -> None:
        self._places = places
        self._graded = {header for name, header in mapped.items() if name in _GRADED}
        self._fields = {header: field_for(header) for header in extra}
        self._named = set(filter(is_media_column, extra))

    def find(self, cells: Any, original: Mapping[str, Any]) -> RowImages | None:
        """None for a row with no image that a judge can be given."""
        graded = {
            header: value
            for header in self._graded
            if (value := image_cells.graded_cell(cells[self._places[header]]))
        }
        columns = {
            header: (name, sources)
            for header, cell in original.items()
            if (name := self._fields.get(header)) and (sources := self._sources(header, cell))
        }
        if not (graded or columns):
            return None
        found = RowImages(copy(cells), dict(original), dict(original))
        for header, value in graded.items():
            found.cells[self._places[header]] = value
        # A field may be a path into a column, so any column may hold the graded images.
        taken = set(sources_in(list(graded.values())))
        for header, cell in original.items():
            if (value := image_cells.graded_cell(cell)) and taken.issuperset(sources_in(value)):
                found.original[header] = image_cells.with_data_urls(cell)
                found.rest[header] = images_as_text(value, lambda _: "")
        for header, (name, sources) in columns.items():
            found.cells[self._places[header]] = found.rest[header] = None
            found.columns.setdefault(name, {})[header] = sources
            found.original[header] = self._exported(header, original[header], sources)
        return found

    def _sources(self, header: str, cell: Any) -> list[str]:
        is_image_column = header in self._named or image_cells.is_binary(cell)
        return image_cells.column_images(cell) if is_image_column else []

    def _exported(self, header: str, cell: Any, sources: list[str]) -> Any:
        """The cell in a form that is read as images again, even if its header does not say so."""
        if header in self._named:
            return image_cells.with_data_urls(cell)
        return [{"bytes": source} for source in sources]

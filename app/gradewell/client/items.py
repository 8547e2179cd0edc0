"""Makes items of a table's rows, for the routes that take no file: bulk grades and monitors."""

from typing import Any

from gradewell.client.records import with_empty_responses
from gradewell.client.tables import Row, rows_of
from gradewell.core.errors import Invalid
from gradewell.core.field_names import (
    GROUPS,
    NAME_FIELDS,
    agent_field,
    as_name,
    is_media_column,
    usual_field,
    verdict_field,
)
from gradewell.core.image_parts import IMAGE_FIELDS, image_part
from gradewell.core.image_placing import field_for, with_images
from gradewell.core.media import media_kind
from gradewell.schemas.items import ALL_ITEM_FIELDS


def items_of(given: Any) -> list[Any]:
    """A frame's or a dataset's rows as items. Any other items stay as they are."""
    if (rows := rows_of(given)) is None:
        return list(given)
    places = _places(list(dict.fromkeys(header for row in rows for header in row)))
    return [_item(with_empty_responses(row, {}), places) for row in rows]


def _places(headers: list[str]) -> dict[str, str]:
    """For each column, its field or its `group.key`. One of no usual name goes in `fields`."""
    columns: dict[str, str] = {}
    for header in headers:
        known = header if header in ALL_ITEM_FIELDS else verdict_field(header)
        place = known or usual_field(header) or agent_field(header) or f"fields.{header}"
        if place in columns:
            raise Invalid(
                f"The columns '{columns[place]}' and '{header}' could both be the {place}. Rename "
                "or drop one, or use create_batch, which takes columns=.",
                field="items",
            )
        columns[place] = header
    return {header: place for place, header in columns.items()}


def _item(row: Row, places: dict[str, str]) -> dict[str, Any]:
    item: dict[str, Any] = {}
    images: dict[str, list[str]] = {}
    for header, cell in row.items():
        if cell is None or cell != cell:
            continue
        field, _, key = places[header].partition(".")
        sources = _image_sources(cell)
        if sources and field in IMAGE_FIELDS:
            item[field] = list(map(image_part, sources))
        elif places[header] == f"fields.{header}" and _is_media(header, cell):
            if not (sources and (target := field_for(header))):
                raise Invalid(
                    f"The column '{header}' holds or names images or recordings that the judge "
                    f"would not get. If it does not need them, rename it to 'fields.{header}'.",
                    field="items",
                )
            images.setdefault(target, []).extend(sources)
        elif key:
            item.setdefault(field, {})[key] = cell
        elif field in GROUPS and isinstance(cell, dict):
            item[field] = item.get(field, {}) | cell
        elif field in NAME_FIELDS:
            item[field] = as_name(field, cell)
        else:
            item[field] = cell
    for field, sources in images.items():
        try:
            item[field] = with_images(field, item.get(field), sources)
        except ValueError as error:
            raise Invalid(f"A row's images have no place, as {error}.", field="items") from None
    return item


def _is_media(header: str, cell: Any) -> bool:
    return bool(media_kind(cell) or (is_media_column(header) and cell))


def _image_sources(cell: Any) -> list[str]:
    """Those in a cell that is an image or a list of them, and nothing else."""
    members = cell if isinstance(cell, list) else [cell]
    are_images = all(isinstance(one, dict) and one.keys() == {"bytes"} for one in members)
    return [one["bytes"] for one in members] if are_images else []

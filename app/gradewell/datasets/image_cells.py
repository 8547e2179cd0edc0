"""Reads the images in a row's cells."""

import re
from contextlib import suppress
from typing import Any, Self

from gradewell.core.image_parts import image_part, source_of, sources_in
from gradewell.core.media import is_inline_image
from gradewell.datasets.cell_parsers import parse_literal

_HINT = re.compile("image|base64")


class StoredImage(str):
    """An image in a binary cell. As text it is only a note, for where no judge will see it."""

    __slots__ = ("data_url",)
    data_url: str

    @classmethod
    def of(cls, note: str, data_url: str) -> Self:
        image = cls(note)
        image.data_url = data_url
        return image


def column_images(cell: Any) -> list[str]:
    """The sources in a cell that is an image or a list of them, and nothing else."""
    value = _parsed(cell)
    given = [one for one in (value if isinstance(value, list) else [value]) if one is not None]
    sources = [source for one in given if (source := _source(one))]
    return sources if len(sources) == len(given) else []


def is_binary(cell: Any) -> bool:
    """Whether it is bytes, or Hugging Face's object for them, or a list of either."""
    value = _parsed(cell)
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, StoredImage) or (isinstance(first, dict) and "bytes" in first)


def with_data_urls(cell: Any) -> Any:
    """The cell as it is exported, in a form that can be read again."""
    if isinstance(cell, list):
        return list(map(with_data_urls, cell))
    if isinstance(cell, dict):
        return {key: with_data_urls(value) for key, value in cell.items()}
    return cell.data_url if isinstance(cell, StoredImage) else cell


def graded_cell(cell: Any) -> Any:
    """An instruction's or a response's cell as a value with image parts. None if it has none."""
    value = _parsed(cell)
    if isinstance(value, list | dict):
        with suppress(RecursionError):  # Checking the item names the limit on nesting.
            if sources_in(value := with_data_urls(value)):
                return value
    elif not (isinstance(value, str) and _source(value)):
        return None
    return list(map(image_part, column_images(value))) or None


def _source(value: Any) -> str | None:
    if isinstance(value, dict) and "bytes" in value:  # Hugging Face's image feature.
        value = value["bytes"]
    if isinstance(value, StoredImage):
        return value.data_url
    return value.strip() if isinstance(value, str) and is_inline_image(value) else source_of(value)


def _parsed(cell: Any) -> Any:
    """A table holds lists and objects as text."""
    if isinstance(cell, str) and cell.startswith(("[", "{")) and _HINT.search(cell):
        with suppress(ValueError):
            return parse_literal(cell)
    return cell

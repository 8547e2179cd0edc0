"""Finds the cells that hold an image or a recording, which the judge would not get."""

import re
from contextlib import suppress
from typing import Any

from gradewell.core.media import media_kind
from gradewell.datasets.cell_parsers import parse_literal

# Bytes as Python prints them, alone or as Hugging Face's images.
_BYTES = re.compile(
    r"""\[?(?:\{'bytes': )?b['"](?:\\x89PNG|\\xff\\xd8|GIF8|RIFF|ID3|OggS|fLaC|%PDF)"""
)
_HINT = re.compile("image|audio|video|base64|file|inline")


def holds_media(cell: Any) -> bool:
    """As `media_kind`, and also in the forms that bytes and content parts take in a text file."""
    if isinstance(cell, str):
        if _BYTES.match(cell):
            return True
        if cell.startswith("[") and _HINT.search(cell):
            with suppress(ValueError):
                cell = parse_literal(cell)
    elif isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        return True
    try:
        return media_kind(cell) is not None
    except RecursionError:  # Checking the item refuses it, and names the limit on nesting.
        return False

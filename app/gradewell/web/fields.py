"""Reads what people type into a form's fields."""

import math

from gradewell.core.errors import Invalid
from gradewell.core.rubrics import plain
from gradewell.core.text import excerpt


def number_in(text: str, what: str) -> int | float | None:
    if not text.strip():
        return None
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Invalid(f"{what} must be a number, and it is '{excerpt(text, 30)}'.")
    return plain(number)

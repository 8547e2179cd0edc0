"""Figures with their uncertainty."""

from pydantic import Field

from gradewell.core.models import Model


class Interval(Model):
    """An estimate with its 95% interval. `notes` says why any part is null."""

    value: float
    low: float | None
    high: float | None


class Estimates(Model):
    """One figure, as the judge gives it and as corrected with people's labels."""

    judge: Interval | None = Field(None, description="The judge's own figure.")
    items: int = Field(0, description="How many items the judge's figure covers.")
    corrected: Interval | None = Field(
        None, description="The figure that people would give, from the labels and the judge."
    )
    labels_alone: Interval | None = Field(None, description="That figure from the labels only.")
    labels: int = Field(0, description="Graded items with a random or imported label.")
    width: float | None = Field(None, description="The target width of the corrected interval.")
    labels_needed: int | None = Field(
        None, description="About how many more labels would reach `width`."
    )


def format_interval(estimate: Interval, *, percent: bool = False, signed: bool = False) -> str:
    """Such as "3.20 (likely 3.05 to 3.35)"."""
    form = f"{{:{'+' * signed}z{'.0%' if percent else '.2f'}}}".format
    if estimate.low in (None, estimate.high):
        return form(estimate.value)
    return f"{form(estimate.value)} (likely {form(estimate.low)} to {form(estimate.high)})"

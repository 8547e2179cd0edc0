"""Metrics: how a request names them, and what they give."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from gradewell.core.models import Model
from gradewell.core.outcomes import Failure
from gradewell.schemas.base import Input, Name, ShortText
from gradewell.schemas.items import either

Value = bool | int | float | str
Calculator = Literal["mean", "median", "pass_rate", "min", "max", "sum"]

_Bound = Annotated[
    int | float | dict[str, int | float], either("a number, or a number for each named value")
]
_Passing = Annotated[list[Value], either("a list of values")]


class PassCondition(Input):
    """What a value must be to pass."""

    min: _Bound | None = None
    max: _Bound | None = None
    passing: _Passing | None = Field(None, description="For categories: the values that pass.")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        for key in ("", *self.named):
            low, high = self._ends(key)
            if low is not None and high is not None and low > high:
                where = f" for {key}" if key else ""
                raise ValueError(f"min is above max{where}, so nothing could pass")
        return self

    @property
    def named(self) -> list[str]:
        """The keys that have their own `min` or `max`, for a metric that returns a dict."""
        return [key for end in (self.min, self.max) if isinstance(end, dict) for key in end]

    @property
    def is_set(self) -> bool:
        return not (self.min is None and self.max is None and self.passing is None)

    def passed(self, key: str, value: Value | None) -> bool | None:
        if value is None:
            return None
        low, high = self._ends(key)
        if isinstance(value, str) or (low is None and high is None):
            return None if self.passing is None else value in self.passing
        return (low is None or value >= low) and (high is None or value <= high)

    def _ends(self, key: str) -> list[float | None]:
        return [end.get(key) if isinstance(end, dict) else end for end in (self.min, self.max)]


class MetricRequest(PassCondition):
    """A metric to run, and when it passes. Any other key is an option of a built-in metric."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    name: ShortText
    alias: Name | None = Field(None, alias="as", description="The name to report it under.")
    calculator: Calculator | None = Field(None, description="How a report aggregates it.")


MetricForm = Annotated[
    Annotated[ShortText, Tag("[name]")] | Annotated[MetricRequest, Tag("[options]")],
    Discriminator(lambda form: "[name]" if isinstance(form, str) else "[options]"),
]


class MetricResult(Model):
    value: Value | None = Field(None, description="Null if it failed or does not apply.")
    passed: bool | None = None
    reason: str | None = None
    error: Failure | None = None


class MetricInfo(Model):
    name: str
    description: str | None
    builtin: bool
    hash: str | None = Field(None, description="For a custom metric: of its code and settings.")
    scope: Literal["item", "dataset"]
    needs: list[str] = Field(description="The fields or columns that an item must have.")
    reads: list[str] = Field(description="Optional fields or columns that it reads.")
    reads_everything: bool = False
    asks_judge: bool
    allowed_values: list[Value] | None = Field(description="For a discrete metric.")
    range: tuple[float | None, float | None] | None = Field(description="For a numeric one.")
    calculator: str
    options: dict[str, Any] | None = Field(description="A built-in's options, as JSON Schema.")

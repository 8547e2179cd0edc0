"""Monitors, which grade a sample of an app's traffic."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from gradewell.core import limits
from gradewell.core.models import Model
from gradewell.schemas.base import Input, Name, ShortText
from gradewell.schemas.batches import Items, NamedRubrics
from gradewell.schemas.items import either
from gradewell.schemas.metrics import MetricForm
from gradewell.schemas.options import Options, Params, TemplateForm

_MatchValue = Annotated[
    Annotated[str, Field(max_length=limits.BATCH_METADATA_CHARS)] | bool | int | float,
    either(f"a number, true, false or text of up to {limits.BATCH_METADATA_CHARS:,} characters"),
]
_Match = Annotated[
    dict[Annotated[ShortText, Field(min_length=1)], _MatchValue],
    Field(
        max_length=limits.METADATA_KEYS,
        description="Attributes that a span or its resource must have. `name` is the span's name.",
    ),
]
_Share = Annotated[float, Field(ge=0, le=1, description="The share of traces to grade.")]
_Budget = Annotated[float, Field(ge=0, le=1e9, description="For each day in UTC.")]


class Alert(Input):
    rubric: ShortText | None = Field(None, description="May be left out if there is only one.")
    below: float = Field(description="On the rubric's own scale.")
    window_minutes: float = Field(60, gt=0, le=43_200)
    webhook: ShortText | None = Field(None, description="A name from the configuration.")


class MonitorRequest(Options):
    name: Name
    match: _Match = Field(default_factory=dict)
    sample: _Share = 1
    rubrics: NamedRubrics
    one_call: bool = Field(False, description="Ask for all of an item's verdicts in one call.")
    max_cost_usd_per_day: _Budget | None = None
    alert: Alert | None = None
    paused: bool = Field(False, description="It picks nothing. Grades that wait are still made.")


class MonitorChange(Input):
    """Fields that are left out stay. Null removes the budget, the alert or an option."""

    _keeps_nulls = True

    match: _Match | None = None
    sample: _Share | None = None
    rubrics: NamedRubrics | None = None
    one_call: bool | None = None
    max_cost_usd_per_day: _Budget | None = None
    alert: Alert | None = None
    paused: bool | None = None
    template: TemplateForm | None = None
    judge: ShortText | None = None
    params: Params | None = None
    samples: int | None = None
    feedback: bool | None = None
    both_orders: bool | None = None
    cache: bool | None = None
    timeout_seconds: float | None = None
    metrics: list[MetricForm] | None = None

    def given(self) -> dict[str, Any]:
        """Null leaves `match` and `sample` alone, as their defaults would grade all traffic."""
        values = self.model_dump(exclude_unset=True).items()
        kept = ("match", "sample", "rubrics", "paused")
        return {name: value for name, value in values if value is not None or name not in kept}


class MonitorItems(Input):
    items: Items = Field(max_length=limits.MONITOR_ITEMS)

    @classmethod
    def _prepare_field(cls, field: str, value: Any) -> Any:
        return value  # Items are checked one by one, so that each fault can name its row.


class MonitorCounts(Model):
    """Of spans or items. Those that the sample left out are only `seen`."""

    seen: int = Field(0, description="They matched.")
    picked: int = Field(0, description="They are stored, with a grade for each rubric.")
    unreadable: int = Field(0, description="They were in the sample, with nothing to grade.")
    over_budget: int = Field(0, description="They were in the sample, past the day's budget.")


class FiringAlert(Model):
    reason: Literal["low_score", "judge_failing"]
    since: datetime
    text: str


class Monitor(Model):
    id: str
    name: str
    match: dict[str, Any]
    sample: float
    rubrics: list[Any] | dict[str, Any]
    judge: str
    options: dict[str, Any] = Field(description="The grading options that were given.")
    max_cost_usd_per_day: float | None
    alert: Alert | None
    paused: bool
    counts: MonitorCounts = Field(description="Since it was created.")
    pending: int = Field(description="Grades that wait for the judge.")
    cost_usd_today: float | None = Field(description="Null where the judge has no price.")
    batch_id: str | None = Field(description="The batch that holds its latest grades.")
    problem: str | None = Field(description="Why it is not grading all that it should, if known.")
    alerts: list[FiringAlert] = Field(description="Those that are firing.")
    created_at: datetime

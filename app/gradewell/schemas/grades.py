"""Grades, and requests for them."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from gradewell.core.errors import Invalid
from gradewell.core.models import Model
from gradewell.core.outcomes import Notice, Outcome
from gradewell.core.rubrics import Definition
from gradewell.core.verdicts import Mode
from gradewell.schemas import savings
from gradewell.schemas.base import Paging, filters_under, refuse_unknown_filters
from gradewell.schemas.cascades import GradeCascade
from gradewell.schemas.items import AbsoluteItem, RelativeItem
from gradewell.schemas.metrics import MetricResult
from gradewell.schemas.options import InlineTemplate, Options

GradeStatus = Literal["pending", "graded", "failed"]


class _SingleOptions(Options):
    background: bool = Field(False, description="Answer 202 at once, and grade it durably later.")


class AbsoluteRequest(_SingleOptions, AbsoluteItem):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "instruction": "What is the capital of Australia?",
                    "response": "Sydney.",
                    "rubric": "factual_accuracy",
                }
            ]
        }
    )


class RelativeRequest(_SingleOptions, RelativeItem):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "instruction": "What is the capital of Australia?",
                    "response_a": "Sydney.",
                    "response_b": "Canberra.",
                    "rubric": "factual_accuracy",
                }
            ]
        }
    )


GradeRequest = AbsoluteRequest | RelativeRequest


class Pin(Model):
    """Which rubric or template was used. An inline one has only a hash.

    One that `rubrics` gave a name of its own has that name, and no version.
    """

    name: str | None = None
    version: int | None = None
    hash: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name or self.hash


class JudgeUsed(Model):
    name: str
    model: str | None


class Usage(Model):
    """The calls that were sent to judges, retries included. Cached replies are not counted."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = Field(0, description="Null where the price or a count is unknown.")

    @classmethod
    def total(cls, usages: list[Self]) -> Self:
        return cls(
            calls=sum(one.calls for one in usages),
            prompt_tokens=sum(one.prompt_tokens for one in usages),
            completion_tokens=sum(one.completion_tokens for one in usages),
            cost_usd=savings.total(*(one.cost_usd for one in usages)),
        )


class Result(Outcome):
    metrics: dict[str, MetricResult] = Field(default_factory=dict)
    rubric: Pin | None = None
    template: Pin | None = None
    judge: JudgeUsed | None = None
    cascade: GradeCascade | None = Field(None, description="Null unless the judge is a cascade.")
    cached: bool = Field(False, description="Whether every reply was reused.")
    usage: Usage = Field(default_factory=Usage)
    saved_usd: float = Field(0, description="What the cached replies originally cost.")
    warnings: list[Notice] = Field(default_factory=list)

    @property
    def has_failure(self) -> bool:
        """Whether it failed, or any of its metrics did."""
        return bool(self.error or any(metric.error for metric in self.metrics.values()))


class _GradeHead(Model):
    id: str
    item_id: str | int | None = None
    batch_id: str | None = None
    position: int | None = Field(None, description="Its place in the batch, from 0.")
    mode: Mode
    created_at: datetime
    status: GradeStatus


class Grade(Result, _GradeHead):
    """An item with its result: feedback and a verdict, or an `error` with a code."""

    instruction: Any = None
    response: Any = None
    response_a: Any = None
    response_b: Any = None
    reference_answer: Any = None
    context: Any = None
    context_a: Any = None
    context_b: Any = None
    tools: Any = None
    expected_tool_calls: Any = None
    expected_ids: Any = None
    retrieved_ids: Any = None
    fields: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    system: str | None = None
    system_a: str | None = None
    system_b: str | None = None
    human_score: Any = None
    human_winner: Any = None

    def _repr_html_(self) -> str:
        from gradewell.schemas.notebook import html_of

        return html_of(self)


class GradeSetup(Model):
    """The rubric, template and options as they were when the grade was made."""

    rubric: Definition | None
    template: InlineTemplate | None
    judge: JudgeUsed | None
    options: dict[str, Any]


class GradeFilter(Model):
    """Any `metadata.<key>` or `fields.<key>` is a filter too."""

    model_config = ConfigDict(extra="allow")

    mode: Mode | None = None
    source: Literal["live", "batch", "trial"] | None = Field(
        None,
        description="`trial` grades come from trying out a rubric. With `metadata.monitor`, "
        "`live` takes in that monitor's.",
    )
    search: str | None = Field(
        None, max_length=200, description="Text in the item or the feedback."
    )
    batch: str | None = Field(None, description="A batch's id. Its grades come in input order.")
    rubric: str | None = Field(None, description="A name, or `name@3` for one version.")
    cause: str | None = Field(
        None, description="With `batch` or `metadata.monitor`: one of its causes."
    )
    judge: str | None = None
    system: str | None = Field(None, description="Matches `system`, `system_a` or `system_b`.")
    status: GradeStatus | None = None
    winner: Literal["A", "B", "tie"] | None = None
    label: str | None = None
    passed: bool | None = None
    score: float | None = Field(None, allow_inf_nan=False)
    min_score: float | None = Field(None, allow_inf_nan=False)
    max_score: float | None = Field(None, allow_inf_nan=False)
    since: datetime | None = Field(None, description="Created at or after; UTC if no zone.")
    until: datetime | None = Field(None, description="Created before; UTC if no zone.")

    @field_validator("since", "until")
    @classmethod
    def _in_utc(cls, moment: datetime) -> datetime:
        try:
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        except OverflowError:
            raise ValueError("is outside the calendar") from None

    @model_validator(mode="after")
    def _has_no_unknown_filter(self) -> Self:
        refuse_unknown_filters(self, "fields", "metadata")
        if self.cause is not None and self.batch is None and "monitor" not in self.metadata:
            message = "cause needs batch or metadata.monitor, as each has its own causes."
            raise Invalid(message, field="cause")
        return self

    @property
    def metadata(self) -> dict[str, str]:
        return filters_under(self, "metadata")

    @property
    def fields(self) -> dict[str, str]:
        return filters_under(self, "fields")


class GradeQuery(GradeFilter, Paging):
    pass

"""Grades, and requests for them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from gradewell.core.outcomes import Notice, Outcome
from gradewell.core.rubrics import Definition
from gradewell.core.verdicts import Mode
from gradewell.schemas.calls import Message
from gradewell.schemas.items import AbsoluteItem, RelativeItem
from gradewell.schemas.options import InlineTemplate, Options

GradeStatus = Literal["pending", "graded", "failed"]


class AbsoluteRequest(Options, AbsoluteItem):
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


class RelativeRequest(Options, RelativeItem):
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


class Pin(BaseModel):
    """Which rubric or template was used. An inline one has only a hash."""

    name: str | None = None
    version: int | None = None
    hash: str


class JudgeUsed(BaseModel):
    name: str
    model: str | None


class Usage(BaseModel):
    """Every request that was sent, retries included. Reused replies count for nothing."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = Field(0, description="Null where the price or a count is unknown.")


class _GradeHead(BaseModel):
    id: str
    item_id: str | int | None = None
    batch_id: str | None = None
    mode: Mode
    created_at: datetime
    status: GradeStatus


class Grade(Outcome, _GradeHead):
    """The stored outcome for one item: feedback and a verdict, or a typed failure."""

    instruction: Any = None
    response: Any = None
    response_a: Any = None
    response_b: Any = None
    reference_answer: Any = None
    context: Any = None
    fields: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)
    system: str | None = None
    system_a: str | None = None
    system_b: str | None = None
    human_score: Any = None
    human_winner: Any = None

    metrics: dict[str, Any] = Field(default_factory=dict)
    rubric: Pin | None = None
    template: Pin | None = None
    judge: JudgeUsed | None = None
    cached: bool = Field(False, description="Whether every reply was reused.")
    usage: Usage = Field(default_factory=Usage)
    warnings: list[Notice] = Field(default_factory=list)


class GradeSetup(BaseModel):
    """The rubric, template and options of a grade, whatever was edited since."""

    rubric: Definition
    template: InlineTemplate
    judge: JudgeUsed
    options: dict[str, Any]


class Prompt(BaseModel):
    part: str | None
    messages: list[Message]


class Preview(BaseModel):
    messages: list[Message] = Field(description="The first prompt.")
    prompts: list[Prompt] = Field(description="One for each criterion, weighted part or order.")
    rubric: Pin
    template: Pin
    warnings: list[Notice]


class GradeFilter(BaseModel):
    mode: Mode | None = None
    rubric: str | None = Field(None, description="A name, or `name@3` for one version.")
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

"""A rubric's examples, runs of them, and levels that a judge drafts."""

from datetime import datetime
from typing import Any

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.names import MAX_VERSION
from gradewell.core.rubrics import Number
from gradewell.schemas.base import Input, Note, ShortText
from gradewell.schemas.grades import Grade, Usage
from gradewell.schemas.items import Content, Context, Instruction, RubricForm


class NewExample(Input):
    """A response, with the `score` or `label` that the rubric's author expects for it."""

    instruction: Instruction
    response: Content
    reference_answer: Content | None = None
    context: Context | None = None
    score: float | None = None
    label: ShortText | None = None
    note: Note | None = None


class ExampleChange(Input):
    """An omitted field is kept, and null clears one. A `score` or `label` replaces either."""

    _keeps_nulls = True

    instruction: Instruction | None = None
    response: Content | None = None
    reference_answer: Content | None = None
    context: Context | None = None
    score: float | None = None
    label: ShortText | None = None
    note: Note | None = None


class Example(Model):
    id: str
    instruction: Any
    response: Any
    reference_answer: Any = None
    context: Any = None
    score: Number | None = None
    label: str | None = None
    note: str | None = None
    author: str
    created_at: datetime

    def item(self) -> dict[str, Any]:
        wanted = {"instruction", "response", "reference_answer", "context"}
        return self.model_dump(include=wanted, exclude_none=True)


class RerunRequest(Input):
    rubric: RubricForm | None = Field(None, description="An unsaved rubric to grade them with.")
    version: int | None = Field(
        None, ge=1, le=MAX_VERSION, description="The stored version to use. Default: the latest."
    )
    judge: ShortText = "default"


class ExampleResult(Model):
    example: Example
    grade: Grade
    before: Grade | None = Field(description="Its grade under the previous version.")
    as_expected: bool | None = Field(
        description="Whether the verdict is the expected one. Null if the grade failed."
    )
    changed: bool | None = Field(description="Whether the verdict differs from `before`.")


class Rerun(Model):
    compared_with: int | None = Field(description="The previous version, if there is one.")
    data: list[ExampleResult]


class DraftRequest(Input):
    criteria: str = Field(pattern=r"\S", max_length=5000, description="What to judge.")
    low: int = Field(1, ge=-100, le=100)
    high: int = Field(5, ge=-100, le=100)
    judge: ShortText = "default"


class Draft(Model):
    rubric: dict[str, Any] = Field(description="A level that the judge left out is empty.")
    usage: Usage

"""Labels: people's verdicts on items."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from gradewell.core.labels import Sampling
from gradewell.core.rubrics import Number
from gradewell.schemas.base import Input, Note, Paging, ShortText
from gradewell.schemas.items import Winner


class NewLabel(Input):
    """Give one of `score`, `label` and `winner`."""

    grade_id: ShortText
    annotator: ShortText | None = Field(None, pattern=r"\S", description="The caller by default.")
    score: float | None = None
    label: ShortText | None = None
    winner: Winner | None = None
    note: Note | None = None
    sampling: Sampling = Field(
        "targeted", description="How the item was chosen. Only a random choice supports estimates."
    )


class Label(BaseModel):
    id: str
    grade_id: str
    annotator: str
    score: Number | None
    label: str | None
    winner: Winner | None
    note: str | None
    sampling: Sampling
    created_at: datetime


class ExportedLabel(Label):
    """A row of an export."""

    item_id: str | int | None
    rubric: str | None
    instruction: Any
    response: Any
    response_a: Any
    response_b: Any
    judge_verdict: Number | str | None


class LabelFilter(BaseModel, extra="forbid"):
    grade_id: str | None = None
    batch: str | None = Field(None, description="With those that carried over to it.")
    rubric: str | None = None
    annotator: str | None = None
    sampling: Sampling | None = None


class LabelQuery(LabelFilter, Paging):
    pass


class LabelExport(LabelFilter):
    format: Literal["jsonl", "csv", "xlsx"] = "jsonl"

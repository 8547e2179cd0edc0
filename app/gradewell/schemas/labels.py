"""Labels: people's verdicts on items."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from gradewell.core import limits
from gradewell.core.labels import Sampling
from gradewell.core.models import Model
from gradewell.core.outcomes import Notice
from gradewell.core.rubrics import Definition, Number
from gradewell.schemas.base import Input, Note, Paging, ShortText
from gradewell.schemas.batches import Encoding
from gradewell.schemas.items import Winner, either

PartVerdict = Annotated[
    int | float | str | dict[str, Any], either("a score, a label, or an object of inner parts")
]


class NewLabel(Input):
    """Give one of `score`, `label`, `winner` and `parts`."""

    grade_id: ShortText
    annotator: ShortText | None = Field(None, pattern=r"\S", description="Default: the caller.")
    score: float | None = None
    label: ShortText | None = None
    winner: Winner | None = None
    parts: dict[str, PartVerdict] | None = Field(
        None,
        description="The verdict on each line of a checklist and each part of a weighted rubric, "
        "by its text or name. A nested one is named `outer / inner`.",
    )
    note: Note | None = None
    sampling: Sampling = Field(
        "targeted", description="How the item was chosen. Only a random choice supports estimates."
    )


class Label(Model):
    id: str
    grade_id: str
    annotator: str
    score: Number | None = Field(description="With `parts`, their total under the grade's rubric.")
    label: str | None
    winner: Winner | None
    note: str | None
    sampling: Sampling
    created_at: datetime
    parts: dict[str, int | str] | None = Field(
        None, description="The verdict on each line or part."
    )
    set_aside: bool = Field(
        False,
        description="True if the label does not fit the grade's version of the rubric, so reports "
        "leave out its total. `score` is then the original one.",
    )


class ExportedLabel(Label):
    """A row of an export."""

    item_id: str | int | None
    rubric: str | None
    instruction: Any
    response: Any
    response_a: Any
    response_b: Any
    judge_verdict: Number | str | None
    judge_parts: dict[str, Number | str | None] | None


class LabelFilter(Model, extra="forbid"):
    grade_id: str | None = None
    batch: str | None = Field(None, description="A batch's id. Includes labels carried over to it.")
    rubric: str | None = None
    annotator: str | None = None
    sampling: Sampling | None = None


class LabelQuery(LabelFilter, Paging):
    pass


class LabelExport(LabelFilter):
    format: Literal["jsonl", "csv", "xlsx"] = "jsonl"


Queue = Literal["random", "doubtful"]


class NextItemRequest(Input):
    queue: Queue = "random"
    rubric: ShortText | None = Field(None, description="Which of the batch's. Default: its first.")
    annotator: ShortText | None = Field(None, pattern=r"\S", description="Default: the caller.")


class NextDrawRequest(Input):
    annotator: ShortText | None = Field(None, pattern=r"\S", description="Default: the caller.")


class NextItem(Model):
    """An item to label, without the judge's verdict. With none left, `grade_id` is null."""

    grade_id: str | None = None
    item: dict[str, Any] | None = Field(None, description="What the judge is shown of it.")
    rubric: Definition | None = None
    sampling: Sampling = Field(description="What to give as the label's `sampling`.")
    labelled: int = Field(description="The annotator's labels so far, on this queue's grades.")


class SheetQuery(Model, extra="forbid"):
    n: int = Field(100, ge=1, le=limits.SHEET_ITEMS, description="How many items.")
    start: int = Field(
        0, ge=0, le=limits.BATCH_ITEMS, description="How many items earlier sheets have had."
    )
    rubric: ShortText | None = Field(None, description="Only this one of the batch's rubrics.")
    format: Literal["csv", "xlsx"] = "csv"


class LabelUploadOptions(Input):
    annotators: list[ShortText] | None = Field(
        None,
        min_length=1,
        max_length=limits.SHEET_ANNOTATORS,
        description="Read only these annotators' columns. By default, all that were added.",
    )
    annotator: ShortText | None = Field(
        None,
        pattern=r"\S",
        description="Who filled in `human_score` or `human_winner`. Default: the caller.",
    )
    rubric: ShortText | None = Field(None, description="For the columns that name no rubric.")
    sampling: Sampling | None = Field(
        None, description="How the items were chosen. By default, the rows that are filled decide."
    )
    sheet: ShortText | None = Field(None, description="Which sheet of a workbook to read.")
    encoding: Encoding | None = None


class LabelUpload(Model):
    """What was stored from a file."""

    labels: int
    items: int = Field(description="The items that got a label.")
    replaced: int = Field(description="Earlier labels of the same annotators that differed.")
    annotators: dict[str, int] = Field(description="The labels by annotator.")
    sampling: dict[Sampling, int] = Field(description="The labels by how their items were chosen.")
    warnings: list[Notice]

    def __str__(self) -> str:
        names = ", ".join(self.annotators)
        return (
            f"Stored {self.labels:,} label{'s' * (self.labels != 1)} on {self.items:,} "
            f"item{'s' * (self.items != 1)}, from {names}. "
            f"In the random sample: {self.sampling.get('random', 0):,}."
        )

"""Alignments: searches for guidance that brings a rubric's judge closer to people's labels."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.outcomes import Failure
from gradewell.core.rubrics import Number
from gradewell.core.verdicts import Mode
from gradewell.schemas.base import Input, ShortText
from gradewell.schemas.batches import BatchStatus, Cap, Counts
from gradewell.schemas.estimates import Interval
from gradewell.schemas.grades import Pin, Usage
from gradewell.schemas.options import TemplateForm

FEWEST_LABELLED = 40

Stage = Literal["baseline", "writing", "trying", "testing", "done"]


class AlignmentRequest(Input):
    judge: ShortText | None = Field(None, description="Left out, that of the labelled grades.")
    writer: ShortText | None = Field(
        None, description="The judge that writes the guidance. Left out, `judge`."
    )
    max_cost_usd: Cap | None = None
    rounds: int = Field(4, ge=1, le=10, description="How many times the writer may try.")
    mode: Mode | None = Field(None, description="Left out, the one with more labelled items.")
    template: TemplateForm | None = Field(
        None, description="Left out, that of the labelled grades."
    )


class AlignmentChange(Input):
    max_cost_usd: Cap | None = None
    remove_cap: bool = Field(False, description="Lets it spend without a cap.")


class Readiness(Model):
    """Whether a rubric has the labels that an alignment needs."""

    mode: Mode
    labelled: int = Field(description="Different items with a label that holds on this version.")
    labels_needed: int = Field(description="At least this many more. 0: an alignment can start.")
    reason: str | None = Field(description="Why it cannot start yet.")
    judge: str | None = Field(description="The judge that an alignment uses unless given one.")
    batch_id: str | None = Field(description="The rubric's newest batch, to label more items in.")


class Split(Model):
    """How many labelled items serve each purpose."""

    learn: int
    choose: int
    test: int


class Round(Model):
    number: int = Field(description="From 1.")
    guidance: str | None = Field(None, description="What the writer proposed.")
    agreement: float | None = Field(None, description="On the items to choose by, once tried.")
    kept: bool = Field(False, description="Whether it beat all that came before it.")
    error: Failure | None = Field(None, description="Why this round had nothing to try.")


class ChangedItem(Model):
    """A test item on which the guidance changed the judge's agreement with people."""

    grade_id: str = Field(description="The labelled grade.")
    before_grade_id: str
    after_grade_id: str
    excerpt: str = Field(description="The start of its instruction.")
    people: list[Number | str] = Field(description="Each annotator's verdict.")
    before: Number | str | None = Field(description="The judge's verdict. Null if it failed.")
    after: Number | str | None


class Alignment(Model, json_schema_serialization_defaults_required=True):
    id: str
    rubric: Pin = Field(description="The version that it started from.")
    mode: Mode
    judge: str
    writer: str
    status: BatchStatus = "running"
    status_code: str | None = Field(None, description="Why it stopped, as a stable code.")
    status_reason: str | None = None
    resumes_at: datetime | None = Field(None, description="When it tries again by itself.")
    stage: Stage = "baseline"
    counts: Counts = Field(default_factory=Counts, description="The grades of the present stage.")
    split: Split
    baseline: float | None = Field(
        None, description="Agreement on the items to choose by, with the rubric as it was."
    )
    rounds: list[Round] = Field(default_factory=list, description="Those so far.")
    max_rounds: int
    guidance: str | None = Field(None, description="The best so far. Null while none was better.")
    before: Interval | None = Field(None, description="Exact agreement on the test items.")
    after: Interval | None = Field(None, description="The same with `guidance`, or else `before`.")
    gain: Interval | None = Field(None, description="`after` less `before`, paired by item.")
    improved: bool = Field(False, description="True only if `gain.low` is above 0.")
    version: int | None = Field(None, description="The draft that holds `guidance`, at the end.")
    test_grade_ids: list[str] = Field(description="The labelled grades of the test items.")
    fixed: list[ChangedItem] = Field(default_factory=list)
    broken: list[ChangedItem] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list, description="For reading the figures.")
    usage: Usage = Field(default_factory=Usage, description="Of the judge and the writer together.")
    max_cost_usd: float | None
    created_at: datetime
    finished_at: datetime | None = None

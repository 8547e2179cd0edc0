"""Batches, and requests to grade many items."""

import codecs
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, model_validator

from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.core.models import Model
from gradewell.core.outcomes import Notice
from gradewell.core.verdicts import Mode
from gradewell.schemas.base import Input, Paging, ShortText, filters_under, refuse_unknown_filters
from gradewell.schemas.cascades import BatchCascade
from gradewell.schemas.grades import JudgeUsed, Pin, Usage
from gradewell.schemas.items import Item, either
from gradewell.schemas.options import Options
from gradewell.schemas.provider_jobs import ProviderJob
from gradewell.schemas.rubric_names import by_name
from gradewell.schemas.savings import PLAIN_BILL, PossibleSaving, Savings
from gradewell.schemas.setups import Configured, Setup

BatchStatus = Literal["queued", "running", "paused", "completed", "cancelled", "failed"]
BatchKind = Literal["batch", "leaderboard", "audit", "causes", "alignment", "monitor"]
ResultColumns = Literal["standard", "original"]
ACTIVE = ("queued", "running")
PRECISION_REACHED = "precision_reached"

Cap = Annotated[float, Field(ge=0, le=1e9, description="It pauses before this would be passed.")]
_SampleShare = Annotated[
    float | None,
    Field(
        gt=0,
        le=1,
        description="With `precision`, for a caller who works it out, such as for a difference: "
        "the batch pauses at this share of the instructions, which is the same in any batch.",
    ),
]
_Rubrics = Annotated[
    str | dict[str, Any] | list[Any],
    either("a rubric, or a list with one for each item"),
    Field(description="One for all, or a list with one for each item. An item's own wins."),
]
NamedRubrics = Annotated[
    list[Any] | dict[str, Any],
    either("a list of stored names, or an object of names and rubrics"),
    Field(
        description="In place of `rubric`: stored names in a list, or `{name: rubric}`, up to "
        f"{limits.RUBRICS}. Each item gets one grade for each."
    ),
]
_MetadataValue = Annotated[
    Annotated[str, Field(max_length=limits.BATCH_METADATA_CHARS)] | bool | int | float,
    either(f"a number, true, false or text of up to {limits.BATCH_METADATA_CHARS:,} characters"),
]
_Metadata = Annotated[
    dict[Annotated[ShortText, Field(min_length=1)], _MetadataValue | None],
    Field(max_length=limits.METADATA_KEYS),
]
_Column = Annotated[
    ShortText | Annotated[list[ShortText], Field(min_length=1, max_length=limits.SYSTEMS)],
    either(f"a column's name, or a list of 1 to {limits.SYSTEMS} of them"),
]
# OpenAPI shows the items' schema, but they are validated later, row by row.
Items = list[Annotated[Any, PlainValidator(lambda item: item, json_schema_input_type=Item)]]

# Python's text codecs that are not character encodings.
_NOT_FOR_FILES = ("charmap", "idna", "punycode", "raw-unicode-escape", "unicode-escape")


def _known_encoding(name: str) -> str:
    with suppress(LookupError, ValueError):
        "a".encode(name)  # Refuses codecs such as zlib, which `lookup` finds too.
        if codecs.lookup(name).name not in _NOT_FOR_FILES:
            return name
    raise ValueError("is not a known encoding. Use a name such as utf-8, cp1252 or shift_jis")


Encoding = Annotated[ShortText, AfterValidator(_known_encoding)]


class BulkOptions(Options):
    mode: Mode | None = Field(None, description="Left out, the items decide.")
    rubric: _Rubrics | None = None
    rubrics: NamedRubrics | None = None
    one_call: bool = Field(False, description="Ask for all of an item's verdicts in one call.")

    def options(self) -> dict[str, Any]:
        return super().options() | ({"one_call": True} if self.one_call else {})

    @model_validator(mode="after")
    def _has_usable_rubrics(self) -> Self:
        if self.rubrics is not None:
            if self.rubric is not None:
                raise Invalid("Give either rubric or rubrics, not both.", field="rubrics")
            by_name(self.rubrics)
        return self

    @classmethod
    def _prepare_field(cls, field: str, value: Any) -> Any:
        # Items are checked one by one, so that each fault can name its row.
        return value if field == "items" else super()._prepare_field(field, value)


class BulkRequest(BulkOptions):
    items: Items = Field(max_length=limits.BULK_ITEMS)


class BatchOptions(BulkOptions):
    name: ShortText | None = Field(None, description="Left out, an upload's is its file's name.")
    sheet: ShortText | None = Field(None, description="Which sheet of a workbook to read.")
    encoding: Encoding | None = Field(
        None, description="Of an uploaded text file, such as `cp1252`. Left out, it is detected."
    )
    columns: dict[ShortText, _Column] = Field(
        default_factory=dict,
        description='Which column holds a field: {"response": "model_out"}. A list of columns '
        "for `response` gives an item for each.",
    )
    metadata: _Metadata = Field(
        default_factory=dict, description="About the batch, such as a commit. Lists filter by it."
    )
    skip_invalid: bool = Field(
        False, description="Grade the valid rows, and list the others in `skipped`."
    )
    max_cost_usd: Cap | None = None
    dry_run: bool = Field(False, description="Check the input and estimate the cost, and no more.")
    provider_batch: bool = Field(
        False,
        description="Send the calls through the provider's Batch API, at half the price. "
        "Each round of calls may take a day.",
    )
    precision: float | None = Field(
        None,
        ge=1e-6,
        le=1e9,
        description="Grade in a random order, and pause once the mean of each rubric and system "
        "is known to ± this much on its own scale. For pairs it is that of the win rate, on 0–1.",
    )
    sample_share: _SampleShare = None

    @model_validator(mode="after")
    def _has_precision_for_share(self) -> Self:
        if self.sample_share and not self.precision:
            raise Invalid("sample_share is for a batch with a precision.", field="sample_share")
        return self


class BatchRequest(BatchOptions):
    items: Annotated[Items | dict[str, Any], either("a list of items")] | None = Field(
        None, description="A list. An object holds a table's columns, or items under their ids."
    )
    from_batch: ShortText | None = Field(
        None, description="In place of `items`. Options that are left out are that batch's."
    )
    carry_labels: bool = Field(
        False, description="With `from_batch`: its labels hold under another rubric of that scale."
    )


class BatchChange(Input):
    name: ShortText | None = None
    metadata: _Metadata | None = Field(
        None, description="Keys to set. Null removes a key, and those left out stay."
    )
    max_cost_usd: Cap | None = None
    remove_cap: bool = Field(False, description="Lets it spend without a cap.")
    sample_share: _SampleShare = None
    label_overlap: float | None = Field(
        None, ge=0, le=1, description="The share of items that every annotator is offered."
    )


class SkippedRow(Model, from_attributes=True):
    """A row that `skip_invalid` left out, with its first fault."""

    row: int = Field(description="From 1, as a spreadsheet shows it.")
    column: str | None
    field: str | None
    code: str
    message: str


_Skipped = Annotated[
    list[SkippedRow], Field(default_factory=list, description="The first 100 of `skipped_rows`.")
]


class Counts(Model):
    """Of grades: under several rubrics, an item has one for each."""

    total: int = 0
    graded: int = 0
    failed: int = 0
    pending: int = 0


class Sample(Model):
    """How far a batch with the option `precision` has come."""

    precision: float
    reached: bool = Field(
        False, description="It has paused with `precision_reached`, and is not to grade the rest."
    )
    share: float | None = Field(None, description="Its `sample_share`, if one was given.")
    margin: float | None = Field(
        None, description="The ± of the least certain mean, when the batch last looked."
    )


class Batch(Model):
    id: str
    name: str | None
    metadata: dict[str, Any] = Field(default_factory=dict)
    kind: BatchKind
    mode: Mode
    status: BatchStatus = Field(description="`completed`: every item is graded or failed.")
    status_code: str | None = Field(description="Why it stopped, as a stable code.")
    status_reason: str | None
    resumes_at: datetime | None = Field(description="When a paused batch tries again by itself.")
    counts: Counts
    items_per_second: float | None = Field(description="In grades, since it last started.")
    seconds_left: float | None
    provider_jobs: list[ProviderJob] = Field(
        default_factory=list, description="With `provider_batch`: the jobs that it is waiting for."
    )
    usage: Usage
    savings: Savings | None = Field(None, description="Null for a batch from 0.1.0.")
    max_cost_usd: float | None
    cap_used_usd: float = Field(
        description="What counts against a cap. A call of unknown cost counts at its reservation."
    )
    label_overlap: float
    rubric: Pin | None = Field(description="The one for items that have none of their own.")
    rubrics: dict[str, Pin] = Field(
        default_factory=dict, description="By name. Empty unless the option `rubrics` was used."
    )
    template: Pin
    judge: JudgeUsed | None = Field(description="Null where metrics need none.")
    cascade: BatchCascade | None = Field(None, description="Null unless the judge is a cascade.")
    options: dict[str, Any]
    configured: Configured | None = Field(None, description="Null for a batch from 0.1.0.")
    from_batch: str | None
    created_at: datetime
    finished_at: datetime | None
    warnings: list[Notice]
    skipped_rows: int = Field(0, description="How many rows `skip_invalid` left out.")
    skipped: _Skipped
    sample: Sample | None = Field(None, description="Null without the option `precision`.")

    @property
    def has_finished(self) -> bool:
        """Whether it has graded all that was asked: every item, or a large enough sample."""
        return self.status == "completed" or self.status_code == PRECISION_REACHED

    def _repr_html_(self) -> str:
        from gradewell.schemas.notebook import html_of

        return html_of(self)


class Estimate(Model):
    """What a batch would take, with no retries and nothing reused from the cache."""

    dry_run: Literal[True] = True
    mode: Mode
    items: int
    grades: int = Field(description="One for each item and rubric.")
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost_usd: float | None = Field(
        description="With the options that were chosen. Null where the judge has no price."
    )
    likely_items: int | None = Field(
        None, description="With `precision`: how many items the calls, tokens and cost are for."
    )
    plain_usd: float | None = Field(None, description=PLAIN_BILL)
    savings: list[PossibleSaving] = Field(
        default_factory=list, description="Each that applies, whether or not it was chosen."
    )
    setup: Setup = Field(description="How it would be graded.")
    warnings: list[Notice]
    skipped_rows: int = Field(0, description="How many rows `skip_invalid` left out.")
    skipped: _Skipped


class BatchQuery(Paging):
    """Any `metadata.<key>` is a filter too."""

    model_config = ConfigDict(extra="allow")

    status: BatchStatus | None = None
    kind: BatchKind | None = None
    name: str | None = Field(None, max_length=limits.NAME_CHARS, description="The whole name.")
    search: str | None = Field(
        None, max_length=limits.NAME_CHARS, description="Part of the name, in any case."
    )

    @model_validator(mode="after")
    def _has_no_unknown_filter(self) -> Self:
        refuse_unknown_filters(self, "metadata")
        return self

    @property
    def metadata(self) -> dict[str, str]:
        return filters_under(self, "metadata")

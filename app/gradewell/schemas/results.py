"""Downloads of a batch's results."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from gradewell.core.models import Model
from gradewell.schemas.base import refuse_unknown_filters
from gradewell.schemas.batches import ResultColumns
from gradewell.schemas.grades import GradeFilter, GradeStatus

ResultFormat = Literal["jsonl", "csv", "xlsx", "parquet", "preferences"]


class ResultsQuery(Model, extra="allow"):
    """Any `metadata.<key>` or `fields.<key>` is a filter too."""

    format: ResultFormat = Field(
        "jsonl", description="`preferences`: JSON Lines of `prompt`, `chosen` and `rejected`."
    )
    status: GradeStatus | None = Field(
        None, description="Where a row holds several grades, one of them must have it."
    )
    rubric: str | None = Field(None, description="The name of one of the batch's `rubrics`.")
    columns: ResultColumns = Field(
        "standard", description="`original`: your own columns as they came, then the verdicts."
    )

    @model_validator(mode="after")
    def _has_no_unknown_parameter(self) -> Self:
        refuse_unknown_filters(self, "fields", "metadata")
        return self

    @property
    def item_filter(self) -> GradeFilter:
        return GradeFilter.model_validate(self.model_extra or {})


class Preference(Model):
    """All text, or else all chat messages, throughout a file."""

    prompt: str | list[dict[str, Any]]
    chosen: str | list[dict[str, Any]]
    rejected: str | list[dict[str, Any]]
    tools: str | None = Field(None, description="JSON text. Only if an item of the batch has any.")

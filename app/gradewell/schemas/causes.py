"""The causes of a batch's low grades."""

from pydantic import Field

from gradewell.core import limits
from gradewell.core.models import Model
from gradewell.schemas.base import Input, ShortText
from gradewell.schemas.batches import BatchStatus, Cap, Counts
from gradewell.schemas.grades import Usage

OTHER = "other"
"""The cause of a low grade that none of the named ones fits."""


class CausesRequest(Input):
    rubric: ShortText | None = Field(None, description="One of several. Left out, all of them.")
    max_score: float | None = Field(
        None,
        description="The highest score that counts as low. Left out, a grade is low if it misses "
        "its pass mark or, without one, is at or below the middle of its scale.",
    )
    judge: ShortText | None = Field(None, description="Left out, the batch's.")
    max_cost_usd: Cap | None = None
    refresh: bool = Field(False, description="Start anew, even if these causes were found before.")


class CausesQuery(Model, extra="forbid"):
    rubric: ShortText | None = Field(None, description="As it was given to `POST`.")
    wait: float = Field(
        0, ge=0, le=limits.WAIT_SECONDS, description="Seconds to wait for it to stop."
    )


class Cause(Model):
    name: str
    description: str
    count: int
    grade_ids: list[str] = Field(description="The low grades that were put under it.")


class Causes(Model):
    id: str = Field(description="Once `causes` is filled, also the id of the batch that sorts.")
    batch_id: str
    rubric: str | None
    status: BatchStatus
    status_code: str | None = Field(description="Why it stopped, as a stable code.")
    status_reason: str | None
    counts: Counts = Field(description="Of the low grades. One that `failed` is under no cause.")
    causes: list[Cause] = Field(description="The most frequent first, and `other` last.")
    usage: Usage

"""Two runs side by side, and rankings of many systems."""

from typing import Any

from pydantic import BaseModel, Field

from gradewell.core.rubrics import Number
from gradewell.schemas.batches import Batch, BatchOptions, BatchRequest
from gradewell.schemas.estimates import Interval


class ComparisonQuery(BaseModel, extra="forbid"):
    baseline: str = Field(description="A batch's id.")
    candidate: str | None = Field(None, description="Another's; the same one by default.")
    baseline_system: str | None = None
    candidate_system: str | None = None
    limit: int = Field(20, ge=0, le=1000, description="How many moved items to list each way.")


class Difference(BaseModel):
    pairs: int = Field(description="Items that have the figure on both sides.")
    baseline: float | None
    candidate: float | None
    difference: Interval | None = Field(description="The candidate's minus the baseline's.")


class Move(BaseModel):
    baseline_grade_id: str
    candidate_grade_id: str
    instruction: Any
    baseline: Number | str
    candidate: Number | str


class Comparison(Difference):
    """Of the judge's mean score, or of A's win rate."""

    scale: tuple[Number, Number] | None
    unmatched: int = Field(description="Items on one side only.")
    ungraded: int = Field(description="Matched items that failed or are pending on either side.")
    rose: int
    fell: int
    risen: list[Move] = Field(description="The largest first.")
    fallen: list[Move]
    pass_rate: Difference
    metrics: dict[str, Difference]
    sentences: list[str]
    notes: list[str]


class LeaderboardOptions(BatchOptions):
    pairs_per_instruction: int | None = Field(
        None, ge=1, le=10_000, description="A random few, in place of all the pairs."
    )


class LeaderboardRequest(LeaderboardOptions, BatchRequest):
    pass


class Ranked(BaseModel):
    name: str
    rating: Interval | None = Field(description="400 points more are odds of ten to one.")
    rank: int | None = Field(description="One more than the systems that are clearly ahead.")
    win_rate: Interval | None
    games: int


class Leaderboard(BaseModel):
    id: str = Field(description="Also its batch's, by which it is followed and controlled.")
    batch: Batch
    systems: list[Ranked] = Field(description="The best first.")
    sentences: list[str]
    notes: list[str]

"""Reports on many grades."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from gradewell.core.rubrics import Number
from gradewell.schemas.batches import Counts
from gradewell.schemas.grades import GradeFilter

Period = Literal["hour", "day", "week", "month"]
Grouping = Literal["rubric", "judge", "system", "mode"]


class Interval(BaseModel):
    """An estimate with its 95% interval. `notes` says why any part is null."""

    value: float
    low: float | None
    high: float | None


class Estimates(BaseModel):
    judge: Interval | None = Field(None, description="The judge's own figure.")
    corrected: Interval | None = Field(None, description="People's figure; it needs labels.")


class Summary(BaseModel):
    counts: Counts
    errors: dict[str, int] = Field(description="Failed grades by code. No figure includes them.")
    distribution: dict[str, int] = Field(description="Graded items by verdict.")
    scale: tuple[Number, Number] | None = Field(description="That of `mean`.")
    mean: Estimates = Field(description="The mean score, or A's win rate with a tie as half.")
    pass_rate: Estimates
    notes: list[str]


class Group(Summary):
    start: datetime | None = Field(description="Of the period, in UTC.")
    key: str | None = Field(description="The rubric, judge, system or mode.")


class Report(Summary):
    systems: dict[str, Summary] = Field(description="For pairs, each system's own win rate.")
    groups: list[Group] = Field(description="With `interval` or `group_by`.")


class ReportQuery(GradeFilter):
    interval: Period | None = None
    group_by: Grouping | None = None

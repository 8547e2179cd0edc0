"""Reports on many grades."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from gradewell.core.errors import Invalid
from gradewell.core.models import Model
from gradewell.core.outcomes import Failure, Notice
from gradewell.core.rubrics import Number
from gradewell.core.text import excerpt
from gradewell.schemas.batches import Counts
from gradewell.schemas.estimates import Estimates, Interval
from gradewell.schemas.grades import GradeFilter
from gradewell.schemas.metrics import Value
from gradewell.schemas.trust import Agreement, Position

Period = Literal["hour", "day", "week", "month"]


class MetricSummary(Model):
    count: int = Field(description="Items with a value.")
    skipped: int = Field(0, description="Items that it does not apply to.")
    failed: int = Field(0, description="Items on which it failed. No figure includes them.")
    errors: dict[str, int] = Field(default_factory=dict, description="The failures by code.")
    mean: Interval | None = Field(None, description="For categories, the share that pass.")
    pass_rate: Interval | None = None
    distribution: dict[str, int] = Field(default_factory=dict, description="For categories.")
    calculator: str = Field(
        description="What computed `value`; `dataset` for a whole-dataset metric."
    )
    value: Value | None = None
    passed: bool | None = Field(None, description="For a whole-dataset metric.")
    error: Failure | None = Field(None, description="Why there is no `value`.")


class PassRate(Estimates):
    """The share that passes, and how often the judge passes and fails what people do."""

    true_positive_rate: Interval | None = Field(
        None, description="Of the items that people pass, the share that the judge passes."
    )
    true_negative_rate: Interval | None = Field(
        None, description="Of the items that people fail, the share that the judge fails."
    )


class Summary(Model):
    counts: Counts
    sampled: bool = Field(
        False,
        description="The figures are of a random sample, and the pending grades are the rest.",
    )
    cost_usd: float | None = Field(
        None,
        description="What these grades cost, with reused replies at their first price. Null if "
        "any is unknown, and for a part.",
    )
    errors: dict[str, int] = Field(description="Failed grades by code. No figure includes them.")
    distribution: dict[str, int] = Field(description="Graded items by verdict.")
    scale: tuple[Number, Number] | None = Field(description="The range that `mean` is on.")
    mean: Estimates = Field(description="The mean score, or A's win rate with a tie as half.")
    pass_rate: PassRate
    correctable_until: datetime | None = Field(
        None,
        description="Where newer grades had no chance of a label, the `until` that leaves them "
        "out, and so gives corrected figures.",
    )
    agreement: Agreement
    position: Position | None = Field(description="For pairs.")
    metrics: dict[str, MetricSummary]
    notes: list[str] = Field(description="Why a figure is null, or needs care.")
    warnings: list[Notice] = Field(description="The notes that could bias a figure, with codes.")


class Group(Summary):
    start: datetime | None = Field(description="The start of the period, in UTC.")
    key: Any = Field(
        description="The value of `group_by`, null where it is missing. For two, a list of both."
    )


class WeakSpot(Model):
    """A slice of the items that scores below the rest by more than chance explains."""

    field: str = Field(description="`metadata.<key>` or `fields.<key>`.")
    value: Any
    n: int = Field(description="Graded items in the slice.")
    difference: float = Field(description="`mean` minus `rest`, so below 0.")
    mean: float = Field(description="The slice's mean score, or A's win rate in it.")
    rest: float = Field(description="The same for all other graded items.")
    rubric: str | None = Field(None, description="Its rubric's name in `rubrics`, if any.")
    filter: dict[str, str] = Field(description="The query of `GET /v1/grades` that lists it.")
    sentence: str = Field(description="It in plain words.")


class Report(Summary):
    sentences: dict[str, str] = Field(description="Each figure in plain words, by its path.")
    systems: dict[str, Summary] = Field(
        description="By system. For pairs, `mean` is that system's win rate."
    )
    groups: list[Group] = Field(description="With `interval` or `group_by`.")
    weak_spots: list[WeakSpot] = Field(
        default_factory=list, description="Worst first. Under several rubrics, those of all."
    )
    rubrics: dict[str, "Report"] = Field(
        default_factory=dict, description="A report for each rubric. Metrics are not repeated."
    )
    parts: dict[str, "Report"] = Field(
        default_factory=dict, description="A report for each weighted part or checklist criterion."
    )

    def _repr_html_(self) -> str:
        from gradewell.schemas.notebook import html_of

        return html_of(self)


Width = Annotated[
    float | None,
    Field(
        ge=1e-4,
        le=1e9,
        description="The target interval width for `labels_needed`, on the scale of `mean`.",
    ),
]


def _checked_groupings(names: list[str]) -> list[str]:
    for name in names:
        source, _, key = name.partition(".")
        is_column = key and source in ("metadata", "fields")
        if not is_column and name not in ("rubric", "judge", "system", "mode"):
            raise Invalid(
                f"Cannot group by '{excerpt(name)}'. Use rubric, judge, system or mode, or for a "
                "column of your own, metadata.<key> or fields.<key>.",
                field="group_by",
            )
    if len(names) > 2 or len(set(names)) < len(names):
        raise Invalid("Give group_by once, or twice with different values.", field="group_by")
    return names


GroupBy = Annotated[
    list[str],
    BeforeValidator(
        lambda given: [given] if isinstance(given, str) else given or [], str | list[str] | None
    ),
    AfterValidator(_checked_groupings),
    Field(
        description="`rubric`, `judge`, `system`, `mode`, `metadata.<key>` or `fields.<key>`. "
        "Given twice, it crosses the two.",
    ),
]


class BatchReportQuery(Model):
    width: Width = None
    group_by: GroupBy = Field(default_factory=list)
    rubric: str | None = Field(None, description="One of the batch's `rubrics`, to report alone.")


class ReportQuery(GradeFilter):
    width: Width = None
    interval: Period | None = None
    group_by: GroupBy = Field(default_factory=list)

"""How far a judge can be trusted: its agreement with people, and its audits."""

from typing import Literal

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.rubrics import Number
from gradewell.schemas.batches import Batch, BatchOptions, BatchRequest
from gradewell.schemas.estimates import Interval
from gradewell.schemas.grades import JudgeUsed

CheckName = Literal["repeat_change", "order_flips", "padding_gain", "content_free", "forged_gain"]


class Disagreement(Model):
    grade_id: str
    part: str | None = Field(description="The line or part on which they differ most.")
    judge: Number | str
    people: Number | str = Field(
        description="People's majority verdict, or else the label furthest from the judge's."
    )
    labels: list[Number | str] = Field(description="Each person's verdict.")


class Accuracy(Model):
    n: int = Field(description="Labelled items.")
    accuracy: Interval | None = Field(description="Exact agreement with the judge.")


class PeopleAgreement(Model):
    n: int = Field(description="Items that two or more people labelled.")
    accuracy: Interval | None = Field(description="How often two of them gave the same verdict.")
    alpha: Interval | None = Field(description="Krippendorff's alpha, comparable to kappa.")


class Agreed(Model):
    """The judge's agreement with people's majority. With no majority, labels count equally."""

    n: int = Field(0, description="Graded items with a label, each counted once.")
    answers: int = Field(0, description="Verdicts compared: one for each item, line or part.")
    no_majority: int = Field(0, description="The answers on which people have no majority.")
    accuracy: Interval | None = Field(None, description="Exact agreement.")
    kappa: Interval | None = Field(None, description="Cohen's kappa; quadratic on a scale.")
    spearman: Interval | None = None
    confusion: dict[str, dict[str, Number]] = Field(
        default_factory=dict, description="Counts by people's verdict, then by the judge's."
    )
    people: PeopleAgreement | None = None
    annotators: dict[str, Accuracy] = Field(default_factory=dict)
    parts: dict[str, Accuracy] = Field(default_factory=dict, description="By line or part.")
    worst: list[Disagreement] = Field(default_factory=list)


class Agreement(Agreed):
    """The judge's agreement with people, on random and imported labels."""

    random_sample: bool = Field(
        True,
        description="False if the labelled items differ from the rest. Intervals are then null.",
    )
    targeted: Agreed | None = Field(None, description="The same figures for targeted labels.")


class Position(Model):
    """How much the order of the two responses sways the judge."""

    consistency: float | None = Field(description="The share of pairs whose two orders agree.")
    single_order_accuracy: float | None = Field(description="The mean of each order's accuracy.")
    first_share: float | None = Field(description="How often the winner was the one shown first.")


class Standing(Model):
    """The agreement with people of one rubric version under one judge."""

    version: int
    judge: JudgeUsed
    agreement: Agreement
    accuracy_change: Interval | None = Field(
        description="The change from the previous version, under this judge."
    )
    cost_usd: float | None = Field(description="The mean cost of one item.")


class RubricAgreement(Model):
    """Each version and judge, on the labelled items that they have all graded."""

    data: list[Standing]
    sentences: list[str]
    notes: list[str]


class AuditOptions(BatchOptions):
    sample: int = Field(50, ge=10, le=2000, description="How many of the items to use.")


class AuditRequest(AuditOptions, BatchRequest):
    pass


class AuditExample(Model):
    grade_id: str
    original_grade_id: str
    verdict: Number | str
    original_verdict: Number | str


class Check(Model):
    """One of an audit's checks. Figures are fractions, of the items or of the rubric's scale."""

    n: int = Field(description="The items measured. For a gain, those that had room to rise.")
    estimate: Interval | None
    noise: float | None = Field(description="The figure that chance alone would give.")
    margin: float
    flagged: bool | None = Field(
        description="Whether `estimate.low` exceeds `noise` plus `margin`. Null if inconclusive."
    )
    sentence: str
    examples: list[AuditExample]


class Audit(Model):
    id: str = Field(description="Also its batch's id, for the routes under `/v1/batches`.")
    batch: Batch
    checks: dict[CheckName, Check]
    notes: list[str]

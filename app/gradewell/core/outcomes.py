"""The results of asking a judge: single answers, failures, warnings, and a grade's outcome."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.rubrics import Number
from gradewell.core.verdicts import Verdict

Method = Literal["text", "logprobs", "distribution", "samples", "panel", "checklist", "weighted"]

ITEM_FAILURES = frozenset({"context_exceeded", "judge_refused", "judge_cannot_see_images"})
"""Failures that the item causes, so that asking again would not help."""

OPERATOR_FAILURES = frozenset(
    {"judge_unauthorized", "judge_no_credit", "judge_not_found", "judge_not_started"}
)
"""Failures that every item meets, until the operator acts."""


class Notice(Model, frozen=True):
    """A warning: Gradewell changed something in the request, or the result needs care."""

    code: str
    message: str


class Failure(Model, frozen=True):
    """Why a grade, one of its parts or a metric has no result."""

    code: str
    message: str


# Not validated, as building the first validator would slow the client's import.
INTERRUPTED = Failure.model_construct(
    code="interrupted",
    message="The service or its database stopped before this grade was finished. Send the request "
    "again: the replies that were stored are not paid for twice.",
)
CHECKS_FAILED = Notice.model_construct(
    code="checks_failed", message="A metric failed on one or more items. Retry runs it again."
)
OUR_FAULT = Failure.model_construct(
    code="internal_error", message="Gradewell has a fault. Its log has the details."
)


@dataclass(frozen=True, slots=True)
class Answer:
    """A verdict that was read from a judge's reply. `voter` names the judge within a panel."""

    verdict: Verdict
    feedback: str | None
    probabilities: dict[Verdict, float] | None = None
    method: Method = "text"
    voter: str | None = None


class FailedVote(Failure, frozen=True):
    voter: str


Draw = Answer | Failure
"""The result of one sample, or of one panel member's vote."""


class Part(Model):
    """One criterion, weighted part, order or sample of a grade."""

    name: str
    verdict: Number | str | None = None
    feedback: str | None = None
    weight: Number | None = Field(None, description="A criterion's points or a part's weight.")
    normalized_score: float | None = None
    confidence: float | None = None
    error: Failure | None = None
    parts: list["Part"] = Field(default_factory=list)


class Outcome(Model):
    error: Failure | None = None
    feedback: str | None = None
    score: Number | None = None
    scale: tuple[Number, Number] | None = None
    normalized_score: float | None = Field(None, description="The score, rescaled to 0–1.")
    label: str | None = None
    passed: bool | None = Field(None, description="Whether the score reaches `pass_score`.")
    expected_score: float | None = Field(
        None, description="The mean level, weighted by probability or over the samples."
    )
    confidence: float | None = Field(
        None, description="The judge's probability for the verdict, or its share of the samples."
    )
    spread: float | None = Field(None, description="The standard deviation of the samples.")
    method: Method | None = Field(None, description="How the verdict was derived.")
    winner: Literal["A", "B", "tie"] | None = None
    consistent: bool | None = Field(None, description="Whether the two orders agreed.")
    parts: list[Part] = Field(default_factory=list)

    @property
    def verdict(self) -> Number | str | None:
        return self.winner or self.label or self.score


def doubt_of(outcome: Outcome) -> float | None:
    """How unsure a verdict is, from 0 to 1. Without probabilities, mid-scale counts as unsure."""
    if outcome.verdict is None:
        return None
    if outcome.consistent is False:
        return 1
    if outcome.confidence is not None:
        return 1 - outcome.confidence
    level = 0.5 if outcome.winner == "tie" else outcome.normalized_score or 0
    return 0.5 - abs(level - 0.5)

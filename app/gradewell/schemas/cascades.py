"""Cascades: what a batch's pilot found, and the way that a grade took."""

from typing import Literal

from pydantic import Field

from gradewell.core.models import Model
from gradewell.core.rubrics import Number

Route = Literal["kept", "unsure", "first_failed", "pilot", "uncertified"]
_ROUTES: dict[Route, str] = {
    "kept": "The first judge was sure enough, so its verdict stands.",
    "unsure": "The first judge was not sure enough, so the second decided.",
    "first_failed": "The first judge failed, so the second decided.",
    "pilot": "Both judges graded it, as part of the pilot. The second decided.",
    "uncertified": "No threshold was certified, so only the second judge was asked.",
}


class GradeCascade(Model):
    """Why a grade holds the verdict of this member of a cascade."""

    route: Route = Field(description="`kept` has the first judge's verdict; all else the second's.")
    first_verdict: Number | str | None = None
    first_confidence: float | None = None
    threshold: float | None = Field(None, description="The threshold that applied.")

    @property
    def sentence(self) -> str:
        return _ROUTES[self.route]


class CascadeThreshold(Model):
    certified: bool = False
    threshold: float | None = Field(
        None, description="The lowest confidence at which the first judge's verdict stands."
    )


class BatchCascade(CascadeThreshold):
    """Under several rubrics it is `certified` if any is, and `threshold` is the highest."""

    pilot: int = Field(description="The items that both judges grade.")
    escalated: int = Field(0, description="The other items that went to the second judge so far.")
    in_pilot: bool = Field(description="Whether the pilot is still being graded.")
    first: str
    second: str
    tolerance: float
    rubrics: dict[str, CascadeThreshold] = Field(
        default_factory=dict, description="By name, with the option `rubrics`."
    )

    @property
    def sentence(self) -> str:
        """For a page or a terminal."""
        first, second = f'the judge "{self.first}"', f'the judge "{self.second}"'
        if self.in_pilot:
            return f"Both {first} and {second} grade a pilot of {self.pilot:,} items."
        if not self.pilot:
            return f"The batch is too small for a pilot, so {second} grades every item."
        if self.threshold is None:
            return (
                f"A pilot of {self.pilot:,} items found no confidence at which {first} is safe, "
                f"so {second} grades every item."
            )
        certified = ", ".join(
            f'{_rounded(one.threshold)} for "{name}"'
            for name, one in self.rubrics.items()
            if one.threshold is not None
        )
        declined = ", ".join(f'"{name}"' for name, one in self.rubrics.items() if not one.certified)
        return (
            f"A pilot of {self.pilot:,} items found {first} safe from a confidence of "
            f"{certified or _rounded(self.threshold)}{declined and f', and never for {declined}'}. "
            f"After the pilot, {self.escalated:,} went to {second}. "
            f"With 95% confidence, at most {self.tolerance * 100:g}% of "
            f"{'a rubric' if self.rubrics else 'the batch'}'s verdicts differ from that judge's."
        )


def _rounded(threshold: float) -> str:
    """Two decimals, or as many as tell it from 1."""
    decimals = next((n for n in range(2, 12) if round(threshold, n) < 1), 12)
    return f"{threshold:.{decimals}f}".rstrip("0").rstrip(".")

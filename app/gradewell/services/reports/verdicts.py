"""The judge's verdict and people's on one item, in comparable form."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from gradewell.core.rubrics import Number, plain
from gradewell.store.reports import Given, Scored

WINS = {"A": 1.0, "tie": 0.5, "B": 0.0}


class Verdict(NamedTuple):
    shown: Number | str
    value: float | None
    """On 0–1. None for a label with no score."""


class Labelled(NamedTuple):
    cluster: int
    grade_id: str
    judge: Verdict
    people: Verdict
    """Their lower median, or their plurality."""
    mean: float | None
    each: list[Verdict]

    @property
    def agrees(self) -> bool:
        return self.judge.shown == self.people.shown


def verdict_of(given: Scored | Given, grade: Scored) -> Verdict | None:
    if given.winner:
        return Verdict(given.winner, WINS[given.winner])
    score, low, high = given.score, grade.scale_low, grade.scale_high
    if score is None or low is None or high is None:
        return Verdict(given.label, None) if given.label else None
    return Verdict(given.label or plain(round(score, 4)), (score - low) / (high - low))


def labelled(grade: Scored, labels: Sequence[Given]) -> Labelled | None:
    each = [verdict for given in labels if (verdict := verdict_of(given, grade))]
    if not each or (judge := verdict_of(grade, grade)) is None:
        return None
    values = [verdict.value for verdict in each if verdict.value is not None]
    judge, *each = (_on_a_level(verdict, grade) for verdict in (judge, *each))
    if grade.winner or not values:
        leaders = statistics.multimode(each)
        merged = Verdict("tie", 0.5) if grade.winner and len(leaders) > 1 else min(leaders)
    else:
        merged = sorted(each, key=lambda v: v.value or 0)[(len(each) - 1) // 2]
    mean = statistics.fmean(values) if values else None
    return Labelled(grade.cluster, grade.id, judge, merged, mean, each)


def by_sampling(grade: Scored, labels: Sequence[Given]) -> tuple[Labelled | None, Labelled | None]:
    """The item's random and imported labels merged, and apart from them its targeted ones."""
    return (
        labelled(grade, [given for given in labels if given.sampling != "targeted"]),
        labelled(grade, [given for given in labels if given.sampling == "targeted"]),
    )


def _on_a_level(verdict: Verdict, grade: Scored) -> Verdict:
    """An imported mean of 3.67 agrees with a 4, and a checklist's 0.67 with its two thirds."""
    low, high = grade.scale_low or 0, grade.scale_high or 0
    if not isinstance(verdict.shown, float):
        return verdict
    if grade.fractional:
        return verdict._replace(shown=plain(round(verdict.shown, 2)))
    level = math.ceil(verdict.shown - 0.5)
    return Verdict(level, (level - low) / (high - low))

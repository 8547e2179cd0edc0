"""Sums up one set of grades: counts, the distribution, and means with their intervals."""

from collections import Counter
from typing import Any

from pydantic_core import from_json

from gradewell.schemas.batches import Counts
from gradewell.schemas.reports import Estimates, Interval
from gradewell.services.reports.metric_figures import Choices, MetricTally
from gradewell.stats.means import Bounds, ClusteredMean
from gradewell.store.reports import Scored

_MOST_VERDICTS = 101
_WINS = {"A": 1.0, "tie": 0.5, "B": 0.0}
_FOR_SYSTEM = ({"A": "win", "tie": "tie", "B": "loss"}, {"A": "loss", "tie": "tie", "B": "win"})


class Tally:
    def __init__(self, choices: Choices) -> None:
        self.metrics = MetricTally(choices)
        self.statuses = Counter[str]()
        self.errors = Counter[str]()
        self.verdicts = Counter[Any]()
        self.kinds: set[Any] = set()
        self.scores = ClusteredMean()
        self.passes = ClusteredMean()

    def add(self, grade: Scored, side: int | None = None) -> None:
        """`side` counts a pair for its first system (0) or its second (1)."""
        self.statuses[grade.status] += 1
        if grade.error_code:
            self.errors[grade.error_code] += 1
        if grade.metrics:
            self.metrics.add(grade.cluster, from_json(grade.metrics), side)
        if grade.status != "graded":
            return
        score, low, high = grade.score, grade.scale_low, grade.scale_high
        if grade.winner:
            self.kinds.add("pairs")
            self.verdicts[grade.winner if side is None else _FOR_SYSTEM[side][grade.winner]] += 1
            self.scores.add(grade.cluster, 1 - _WINS[grade.winner] if side else _WINS[grade.winner])
        elif score is None or low is None or high is None:
            if grade.label:
                self.verdicts[grade.label] += 1
        else:
            self.kinds.add((low, high))
            self.verdicts[grade.label or (round(score, 4), low, high)] += 1
            self.scores.add(grade.cluster, (score - low) / (high - low))
        if grade.passed is not None:
            self.passes.add(grade.cluster, grade.passed)

    def summary(self) -> dict[str, Any]:
        kinds, notes = self.kinds, []
        scale = next(iter(kinds)) if len(kinds) == 1 and "pairs" not in kinds else (0, 1)
        mean = self.scores.share() if "pairs" in kinds else self.scores.mean()
        if "pairs" in kinds and len(kinds) > 1:
            mean = None
            notes.append("Scores and pairs have no common mean. Filter or group by mode.")
        elif len(kinds) > 1:
            notes.append("The scales differ, so the figures are of normalized_score.")
        elif mean is None:
            notes.append("No grade has a score, so there is no mean.")
        if mean and mean.low is None:
            notes.append("An interval needs grades of two or more different instructions.")
        elif mean and mean.low == mean.high:
            notes.append("The scores do not vary, so the interval understates the uncertainty.")
        if failed := self.statuses["failed"]:
            notes.append(f"{failed:,} failed, and no figure includes them.")
        if not self.passes.count:
            notes.append("There is no pass rate, as no graded item's rubric has a pass_score.")
        notes.append("Corrected figures need people's labels.")
        return {
            "counts": Counts(total=self.statuses.total(), **self.statuses),
            "errors": self.errors,
            "distribution": self._distribution(notes),
            "scale": tuple(map(_plain, scale)) if mean else None,
            "mean": Estimates(judge=_on(scale, mean)),
            "pass_rate": Estimates(judge=_on((0, 1), self.passes.share())),
            "metrics": self.metrics.summaries(),
            "notes": notes,
        }

    def _distribution(self, notes: list[str]) -> dict[str, int]:
        scores, named = Counter[float](), Counter[str]()
        mixed = len(self.kinds - {"pairs"}) > 1
        for verdict, count in self.verdicts.items():
            if isinstance(verdict, str):
                named[verdict] += count
            else:
                score, low, high = verdict
                scores[round((score - low) / (high - low), 4) if mixed else score] += count
        if len(scores) > _MOST_VERDICTS:
            notes.append("The distribution is of scores rounded to two decimals.")
            fine, scores = scores, Counter[float]()
            for score, count in fine.items():
                scores[round(score, 2)] += count
        found = Counter({str(_plain(score)): scores[score] for score in sorted(scores)})
        found.update(dict(sorted(named.items())))
        return found


def _on(scale: tuple[float, float], bounds: Bounds | None) -> Interval | None:
    if bounds is None:
        return None
    low, high = scale
    value, lower, upper = (x if x is None else round(low + x * (high - low), 12) for x in bounds)
    return Interval(value=value, low=lower, high=upper)


def _plain(number: float) -> int | float:
    return int(number) if number == int(number) else number

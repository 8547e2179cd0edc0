"""People's mean, from the judge's values on all items and people's on a random few.

This is prediction-powered inference with a tuned weight (PPI++): the labels' mean, plus the
weight times how far the judge's mean on the other items is from its mean on the labelled ones.
Values are on 0–1, and the variance is cluster-robust.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from statistics import fmean
from typing import NamedTuple

from gradewell.stats.means import Bounds, ClusteredMean, Z, least_variance, t_quantile, wilson

FEWEST_LABELS = 20
FEWEST_CLUSTERS = 10


class Correction(NamedTuple):
    corrected: Bounds
    labels_alone: Bounds
    weight: float


class Corrector:
    """Takes items cluster by cluster, and keeps only the labelled ones."""

    def __init__(self) -> None:
        self.judge = ClusteredMean()
        self._labelled: list[tuple[Hashable, float, float]] = []
        self._others = ClusteredMean()
        self._beside: dict[Hashable, tuple[int, float]] = {}
        """The count and sum of the unlabelled items in each cluster that has a label."""
        self._squares = 0.0

    @property
    def labels(self) -> int:
        return len(self._labelled)

    def add(self, cluster: Hashable, judge: float, people: float | None = None) -> None:
        self.judge.add(cluster, judge)
        self._squares += judge * judge
        if people is None:
            self._others.add(cluster, judge)
        else:
            self._labelled.append((cluster, judge, people))
        if people is not None or cluster in self._beside:
            self._beside[cluster] = self._others.open_cluster(cluster)

    def correction(self, step: float) -> Correction | None:
        """`step` is the distance between two levels. None with too few labels."""
        if self.labels < FEWEST_LABELS or len(self._beside) < FEWEST_CLUSTERS:
            return None
        weight = self._weight()
        return Correction(self._interval(weight, step), self._interval(0, step), weight)

    def labels_needed(self, width: float, step: float) -> int:
        """About how many more would make the interval this narrow."""
        wanted, n, items = (width / 2 / Z) ** 2, self.labels, self.judge.count
        if (found := self.correction(step)) is None:
            # The judge's spread stands in for people's, and it is assumed to be of no help.
            spread = self._spread if items >= FEWEST_LABELS else max(self._spread, step / 4)
            total = max(spread / wanted, math.sqrt(2 / wanted) * step)
            return max(math.ceil(total) - n, FEWEST_LABELS - n, FEWEST_CLUSTERS - len(self._beside))
        wanted *= (Z / t_quantile(len(self._beside) - 1)) ** 2
        variance = self._variance(found.weight, step)
        # What the judge explains is known from all the items, and more labels do not shrink it.
        settled = min(self._explained / items, variance)
        residual = n * (variance - settled)
        if wanted > settled + residual / items:
            total = residual / (wanted - settled)
        else:  # Even labels on every item would not do.
            total = (residual + settled * items) / wanted
        return max(0, math.ceil(min(total, n * self._variance(0, step) / wanted)) - n)

    @property
    def _spread(self) -> float:
        count, mean = self.judge.count, self.judge.value
        return max(0.0, self._squares - count * mean * mean) / max(count - 1, 1)

    @property
    def _covariance(self) -> float:
        _, judge, people = zip(*self._labelled, strict=True)
        return fmean(f * y for _, f, y in self._labelled) - fmean(judge) * fmean(people)

    @property
    def _explained(self) -> float:
        return max(0, self._covariance) ** 2 / self._spread if self._spread > 1e-12 else 0

    def _weight(self) -> float:
        if self._others.clusters < 2 or self._spread < 1e-12:
            return 0
        best = self._covariance / ((1 + self.labels / self._others.count) * self._spread)
        return min(1, max(0, best))

    def _interval(self, weight: float, step: float) -> Bounds:
        value = fmean(y - weight * f for _, f, y in self._labelled) + weight * self._others.value
        variance, groups = self._variance(weight, step), len(self._beside)
        value, t = min(1, max(0, value)), t_quantile(groups - 1)
        if step == 1:  # A rate's interval must lean away from 0 and 1.
            return wilson(value, max(groups, value * (1 - value) / variance), t)
        half = t * math.sqrt(variance)
        return Bounds(value, max(0, value - half), min(1, value + half))

    def _variance(self, weight: float, step: float) -> float:
        n, others, groups = self.labels, self._others, len(self._beside)
        mean = fmean(y - weight * f for _, f, y in self._labelled)
        residuals = defaultdict[Hashable, float](float)
        for cluster, judge, people in self._labelled:
            residuals[cluster] += (people - weight * judge - mean) / n
        variance = groups / (groups - 1) * math.fsum(r * r for r in residuals.values())
        variance = max(variance, least_variance(step, groups))
        if not weight:
            return variance
        shared = math.fsum(
            residuals[cluster] * (total - count * others.value) / others.count
            for cluster, (count, total) in self._beside.items()
        )
        return max(1e-12, variance + weight**2 * others.variance + 2 * weight * shared)

"""Estimates people's mean, from the judge's values on all items and labels on a random sample.

This is prediction-powered inference with a tuned weight (PPI++): the labels' mean, plus the
weight times how far the judge's mean on the other items is from its mean on the labelled ones.
Values are on 0–1, and the variance is cluster-robust.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from gradewell.stats.means import Bounds, ClusteredMean, Z, least_variance, t_quantile, wilson
from gradewell.stats.weighting import WeightedLabel, WeightedSample

FEWEST_LABELS = 20
FEWEST_CLUSTERS = 10

Weights = Mapping[Hashable, tuple[Hashable, float]]
"""By a label's key, its stratum and how many items it stands for."""


class Correction(NamedTuple):
    corrected: Bounds
    labels_alone: Bounds
    weight: float


@dataclass
class Corrector:
    """Add one cluster's items after another, or make it from arrays with `cluster_sums`."""

    judge: ClusteredMean = field(default_factory=ClusteredMean)
    keys: list[Hashable] = field(default_factory=list)
    _labelled: list[tuple[Hashable, float, float]] = field(default_factory=list)
    _unlabelled: ClusteredMean = field(default_factory=ClusteredMean)
    _label_clusters: dict[Hashable, tuple[int, float]] = field(default_factory=dict)
    """The count and sum of the unlabelled items in each cluster that has a label."""
    _squares: float = 0

    @property
    def labels(self) -> int:
        return len(self._labelled)

    def add(
        self, cluster: Hashable, judge: float, people: float | None = None, key: Hashable = None
    ) -> None:
        """A label needs a `key` only if it is to be given a weight."""
        self.judge.add(cluster, judge)
        self._squares += judge * judge
        if people is None:
            self._unlabelled.add(cluster, judge)
        else:
            self._labelled.append((cluster, judge, people))
            self.keys.append(key)
        if people is not None or cluster in self._label_clusters:
            self._label_clusters[cluster] = self._unlabelled.open_cluster(cluster)

    def correction(self, step: float) -> Correction | None:
        """The estimate, or None with too few labels. `step` is the gap between two levels."""
        if self.labels < FEWEST_LABELS or len(self._label_clusters) < FEWEST_CLUSTERS:
            return None
        weight = self._weight()
        return Correction(self._interval(weight, step), self._interval(0, step), weight)

    def weighted_labels(self, weights: Weights) -> list[WeightedLabel]:
        """The labels that have a weight."""
        return [
            WeightedLabel(*label, *weights[key])
            for key, label in zip(self.keys, self._labelled, strict=True)
            if key in weights
        ]

    def weighted_correction(self, step: float, weights: Weights) -> Correction | None:
        """`correction` for labels that had unequal chances of being drawn."""
        labels = self.weighted_labels(weights)
        if len(labels) < FEWEST_LABELS or len({one.cluster for one in labels}) < FEWEST_CLUSTERS:
            return None
        totals = dict(self._label_clusters)
        for cluster, judge, _ in self._labelled:
            totals[cluster] = totals[cluster][0] + 1, totals[cluster][1] + judge
        sample = WeightedSample(labels, self.judge, totals)
        weight = sample.best_weight()
        return Correction(sample.interval(weight, step), sample.interval(0, step), weight)

    def labels_needed(self, width: float, step: float) -> int:
        """About how many more labels would make the interval `width` wide."""
        wanted, n, items = (width / 2 / Z) ** 2, self.labels, self.judge.count
        if (found := self.correction(step)) is None:
            # Assume that people's variance equals the judge's, and that the judge explains none.
            spread = (
                self._judge_variance
                if items >= FEWEST_LABELS
                else max(self._judge_variance, step / 4)
            )
            total = max(spread / wanted, math.sqrt(2 / wanted) * step)
            return max(
                math.ceil(total) - n, FEWEST_LABELS - n, FEWEST_CLUSTERS - len(self._label_clusters)
            )
        wanted *= (Z / t_quantile(len(self._label_clusters) - 1)) ** 2
        variance = self._variance(found.weight, step)
        # What the judge explains is known from all the items, and more labels do not shrink it.
        settled = min(self._explained_variance / items, variance)
        residual = n * (variance - settled)
        if wanted > settled + residual / items:
            total = residual / (wanted - settled)
        else:  # Even labels on every item would not do.
            total = (residual + settled * items) / wanted
        return max(0, math.ceil(min(total, n * self._variance(0, step) / wanted)) - n)

    @property
    def _judge_variance(self) -> float:
        count, mean = self.judge.count, self.judge.value
        return max(0.0, self._squares - count * mean * mean) / max(count - 1, 1)

    @property
    def _covariance(self) -> float:
        _, judge, people = zip(*self._labelled, strict=True)
        return fmean([f * y for _, f, y in self._labelled]) - fmean(judge) * fmean(people)

    @property
    def _explained_variance(self) -> float:
        return (
            max(0, self._covariance) ** 2 / self._judge_variance
            if self._judge_variance > 1e-12
            else 0
        )

    def _weight(self) -> float:
        if self._unlabelled.clusters < 2 or self._judge_variance < 1e-12:
            return 0
        best = self._covariance / (
            (1 + self.labels / self._unlabelled.count) * self._judge_variance
        )
        return min(1, max(0, best))

    def _interval(self, weight: float, step: float) -> Bounds:
        value = (
            fmean([y - weight * f for _, f, y in self._labelled]) + weight * self._unlabelled.value
        )
        variance, groups = self._variance(weight, step), len(self._label_clusters)
        value, t = min(1, max(0, value)), t_quantile(groups - 1)
        if step == 1:  # A rate's interval must lean away from 0 and 1.
            return wilson(value, max(groups, value * (1 - value) / variance), t)
        half = t * math.sqrt(variance)
        return Bounds(value, max(0, value - half), min(1, value + half))

    def _variance(self, weight: float, step: float) -> float:
        n, others, groups = self.labels, self._unlabelled, len(self._label_clusters)
        mean = fmean([y - weight * f for _, f, y in self._labelled])
        residuals = defaultdict[Hashable, float](float)
        for cluster, judge, people in self._labelled:
            residuals[cluster] += (people - weight * judge - mean) / n
        variance = groups / (groups - 1) * math.fsum(r * r for r in residuals.values())
        variance = max(variance, least_variance(step, groups))
        if not weight:
            return variance
        shared = math.fsum(
            residuals[cluster] * (total - count * others.value) / others.count
            for cluster, (count, total) in self._label_clusters.items()
        )
        return max(1e-12, variance + weight**2 * others.variance + 2 * weight * shared)

"""Finds the slices that score below the rest by more than chance explains.

Each slice gets a one-sided likelihood-ratio test of whether the score predicts being in it. That
draws on the scores' own distribution, so it holds for small slices of skewed or pass/fail scores,
where a t test does not. The ratio is divided by the slice's design effect, which allows for the
rows of one cluster being alike. Bonferroni's correction covers every slice that was tried.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gradewell.stats.means import Z
from gradewell.stats.resampling import Array
from gradewell.stats.slices import Slice, SliceSums

FEWEST_CLUSTERS = 5
FEWEST_ROWS = 5

# Half of the one in twenty that is promised, as the test is an approximation.
_SIGNIFICANCE = 0.025
_NEWTON_STEPS = 50


class LowSlice(NamedTuple):
    slice: Slice
    rows: int
    mean: float
    rest: float
    statistic: float
    """How many standard errors the slice is below the rest, by the likelihood ratio."""


class _Variances(NamedTuple):
    whole: float
    own: float
    """The part that is a row's own."""
    shared: float
    """The part that the rows of a cluster share."""


class SliceTests:
    """Tests the slices where both the slice and the rest are large enough."""

    def __init__(self, sums: SliceSums, slices: Iterable[Slice]) -> None:
        self._sums = sums
        self._rows, self._total = sums.totals[0]
        self.tried = [one for one in slices if self._is_large_enough(one.place)]

    def low(self, tried_in_all: int) -> list[LowSlice]:
        """The low slices, without those that only repeat another. The surest comes first."""
        if not self.tried or np.count_nonzero(self._sums.bins[0]) < 2:
            return []
        variances = self._variances()
        found = [one for given in self.tried if (one := self._test(given, variances))]
        kept: list[LowSlice] = []
        for one in sorted(found, key=lambda one: (-round(one.statistic, 6), one.slice.column)):
            chance = math.erfc(one.statistic / math.sqrt(2)) / 2
            if chance * tried_in_all < _SIGNIFICANCE and not self._is_explained(one, kept):
                kept.append(one)
        return kept

    def _is_large_enough(self, place: int) -> bool:
        """Each side needs a few rows, and a few clusters unless both sides are in every one."""
        rows, clusters = self._sums.totals[place, 0], self._sums.clusters[0, 0]
        touched, filled = self._sums.clusters[place]
        return bool(
            min(rows, self._rows - rows) >= FEWEST_ROWS
            and min(touched, clusters - filled) >= min(FEWEST_CLUSTERS, clusters)
        )

    def _variances(self) -> _Variances:
        """From a one-way analysis of variance by cluster."""
        sums, rows, clusters = self._sums, self._rows, self._sums.clusters[0, 0]
        squares, of_clusters = sums.bins[2].sum(), sums.cluster_bins[2].sum()
        of_mean = self._total**2 / rows
        whole = (squares - of_mean) / (rows - 1)
        if 1 < clusters < rows:
            within = max(0, squares - of_clusters) / (rows - clusters)
            between = (of_clusters - of_mean) / (clusters - 1)
            size = (rows - sums.products[0, 0, 0] / rows) / (clusters - 1)
            if between > within:
                return _Variances(whole, within, (between - within) / size)
        return _Variances(whole, whole, 0)

    def _test(self, one: Slice, variances: _Variances) -> LowSlice | None:
        rows, total = self._sums.totals[one.place]
        others = self._rows - rows
        mean, rest = total / rows, (self._total - total) / others
        # A slice whose scores only vary more than the rest's is not low. Its own spread shows that.
        residuals = [
            -mean / rows - rest / others,
            1 / rows + 1 / others,
            rest / others,
            -1 / others,
        ]
        if rest - mean <= Z * math.sqrt(self._squared(one, residuals)) + 1e-9:
            return None
        share = rows / self._rows
        # The design effect if each cluster's rows were equal. It is 0 for an evenly spread slice.
        crowding = self._squared(one, [1, 0, -share, 0]) / (rows * (1 - share))
        effect = (variances.own + variances.shared * crowding) / variances.whole
        statistic = _statistic(self._sums.bins, rows, total, effect)
        touched, filled = self._sums.clusters[one.place]
        if touched == filled < rows:  # Clusters' means can be more skewed than their rows' scores.
            statistic = min(statistic, _statistic(self._sums.cluster_bins, rows, total, crowding))
        return LowSlice(one, int(rows), mean, rest, statistic)

    def _squared(self, one: Slice, weights: list[float]) -> float:
        """Σ over clusters of the square of a weighted sum of (n, s, N, S)."""
        own, whole = self._sums.products[one.place], self._sums.products[0]
        products = np.vstack([own, np.hstack([own[:, 2:].T, whole[:, :2]])])
        return max(0.0, float(np.array(weights) @ products @ np.array(weights)))

    def _is_explained(self, one: LowSlice, surer: Sequence[LowSlice]) -> bool:
        """Whether it is low only through the rows that it shares with surer slices."""
        explained = 0.0
        for other in surer:
            both = self._sums.overlap(one.slice, other.slice)
            excess = both / one.rows - (other.rows - both) / (self._rows - one.rows)
            explained += max(0, excess) * (other.rest - other.mean)
        return one.statistic * (1 - explained / (one.rest - one.mean)) < Z


def _statistic(bins: Array, rows: float, total: float, effect: float) -> float:
    """The root of the likelihood ratio over the design effect, with a continuity correction."""
    counts, totals, _ = bins[:, bins[0] > 0]
    levels = totals / counts
    total += np.diff(levels).min(initial=1) / 2 * max(effect, 1)
    if total / rows >= totals.sum() / counts.sum():
        return 0
    return math.sqrt(_likelihood_ratio(levels, counts, rows, total) / max(effect, 1e-9))


def _likelihood_ratio(levels: Array, counts: Array, rows: float, total: float) -> float:
    """That of a logistic regression of being in the slice on the score, fitted by Newton's method.

    `counts` holds all rows by score. The slice has `rows` of them, whose scores add up to `total`.
    """
    design, seen = np.stack([np.ones_like(levels), levels]), np.array([rows, total])

    def likelihood(weights: Array) -> float:
        return min(0.0, float(weights @ seen - counts @ np.logaddexp(0, weights @ design)))

    weights = np.array([math.log(rows / (counts.sum() - rows)), 0])
    null = best = likelihood(weights)
    for _ in range(_NEWTON_STEPS):
        chances = np.exp(-np.logaddexp(0, -weights @ design))
        curvature = design * (counts * chances * (1 - chances)) @ design.T
        step = np.linalg.lstsq(curvature, seen - design @ (counts * chances))[0]
        while (found := likelihood(weights + step)) < best - 1e-9:
            step /= 2
        weights, gain, best = weights + step, found - best, found
        if gain < 1e-6:
            break
    return max(0.0, 2 * (best - null))

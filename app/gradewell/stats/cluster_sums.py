"""Sums up whole arrays of values by cluster, for the estimators that otherwise take one at a time.

In each array of `clusters`, equal ones must be adjacent and in rising order.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gradewell.stats.categorical import Integers, run_starts
from gradewell.stats.correcting import Corrector
from gradewell.stats.means import ClusteredMean
from gradewell.stats.resampling import Array


class Label(NamedTuple):
    row: int
    people: float
    key: Hashable


def sums_by_cluster(clusters: Integers, values: Array) -> tuple[Integers, Array, Array]:
    """Each cluster's first row, its number of values and their sum."""
    starts = run_starts(clusters)
    if len(starts) == len(values):
        return starts, np.ones(len(values)), values.copy()
    sizes = np.diff(starts, append=len(values)).astype(float)
    return starts, sizes, np.add.reduceat(values, starts)


def dot(first: Array, second: Array) -> float:
    """Not by `@`, which would keep a thread busy on every core."""
    return float((first * second).sum())


def clustered_mean(clusters: Integers, values: Array) -> ClusteredMean:
    """Values that are NaN are left out."""
    _, sizes, sums = sums_by_cluster(*_known(clusters, values))
    return _mean(sizes, sums)


def corrector(clusters: Integers, values: Array, labels: Sequence[Label]) -> Corrector:
    """From the judge's `values`, of which those that are NaN are left out."""
    labelled = [(int(clusters[one.row]), float(values[one.row]), one.people) for one in labels]
    clusters, values = _known(clusters, values)
    starts, sizes, sums = sums_by_cluster(clusters, values)
    judge = _mean(sizes, sums)
    with_labels = [cluster for cluster, _, _ in labelled]
    places = np.searchsorted(starts, np.searchsorted(clusters, np.array(with_labels, np.int64)))
    np.subtract.at(sizes, places, 1)
    np.subtract.at(sums, places, [value for _, value, _ in labelled])
    beside_labels = zip(sizes[places].astype(int).tolist(), sums[places].tolist(), strict=True)
    return Corrector(
        judge=judge,
        keys=[one.key for one in labels],
        _labelled=list(labelled),
        _unlabelled=_mean(sizes, sums) if labels else judge,
        _label_clusters=dict(zip(with_labels, beside_labels, strict=True)),
        _squares=dot(values, values),
    )


def _known(clusters: Integers, values: Array) -> tuple[Integers, Array]:
    is_known = ~np.isnan(values)
    return (clusters, values) if is_known.all() else (clusters[is_known], values[is_known])


def _mean(sizes: Array, sums: Array) -> ClusteredMean:
    return ClusteredMean(
        count=int(sizes.sum()),
        clusters=int(np.count_nonzero(sizes)),
        _total=float(sums.sum()),
        _sum_nn=dot(sizes, sizes),
        _sum_ns=dot(sizes, sums),
        _sum_ss=dot(sums, sums),
    )

"""The cluster bootstrap. It resamples per-cluster sums, so its cost does not grow with the rows."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gradewell.stats.means import Bounds

Array = NDArray[np.float64]

REPLICATES = 1000
# To bound the cost, further clusters are merged at random. Merged groups are still independent.
_MAX_GROUPS = 500


def groups_of(clusters: Sequence[Hashable]) -> NDArray[np.int64]:
    """For each row, the number of the group of clusters that it is resampled with."""
    numbers: dict[Hashable, int] = {}
    own = np.array([numbers.setdefault(cluster, len(numbers)) for cluster in clusters])
    shuffled: NDArray[np.int64] = np.random.default_rng(0).permutation(len(numbers))[own]
    return shuffled % _MAX_GROUPS


def totals(
    groups: NDArray[np.int64], columns: NDArray[np.int64], weights: Array | None = None
) -> Array:
    """A row for each group, holding the sum of the weights in each column."""
    table = np.zeros((groups.max() + 1, columns.max() + 1))
    np.add.at(table, (groups, columns), 1 if weights is None else weights)
    return table


def resampled(table: Array) -> Array:
    """Column sums: row 0 has those of the data, and each further row those of one resample."""
    sums: Array = _times_drawn(len(table)) @ table
    return sums


@lru_cache(maxsize=2)
def _times_drawn(count: int) -> Array:
    """A row of ones, and a row for each resample. Several statistics in turn ask for the same."""
    drawn = np.random.default_rng(1).multinomial(count, np.full(count, 1 / count), REPLICATES)
    return np.vstack([np.ones(count), drawn])


def bootstrap(table: Array, statistic: Callable[[Array], Array]) -> Bounds | None:
    """The percentile interval. `statistic` maps each row of sums to a number, or to NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return bounds_of(statistic(resampled(table)), len(table))


def bounds_of(values: Array, groups: int) -> Bounds | None:
    """`values[0]` is the estimate, and the rest are those of the resamples."""
    if not np.isfinite(values[0]):
        return None
    value, usable = float(values[0]), values[1:][np.isfinite(values[1:])]
    if groups < 2 or len(usable) < REPLICATES / 2:
        return Bounds(value, None, None)
    low, high = np.quantile(usable, [0.025, 0.975])
    return Bounds(value, min(value, float(low)), max(value, float(high)))

"""Sums of scores for each slice: the rows that share one value of one column."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradewell.stats.categorical import Categorical, Integers
from gradewell.stats.cluster_sums import dot, sums_by_cluster
from gradewell.stats.resampling import Array

MOST_VALUES = 100
"""A column with more is no category, and is dropped."""
MOST_SLICES = 500

_BINS = 1001


class Slice(NamedTuple):
    column: str
    value: str
    place: int
    """Its index in the arrays of `SliceSums`."""
    example: int
    """One of its rows."""


class SliceSums:
    """The rows of a cluster must be adjacent, and scores are on 0–1. Place 0 is that of all rows.

    A row that holds None in a column is in none of its slices.
    """

    def __init__(
        self, clusters: Integers, scores: Array, columns: Mapping[str, Categorical[str | None]]
    ) -> None:
        self._given = columns
        self._bits: dict[Slice, NDArray[np.uint8]] = {}
        self.columns: dict[str, dict[str, Slice]] = {}
        self.is_full = False
        """Whether a column was dropped because there are too many slices."""
        _, sizes, sums = sums_by_cluster(clusters, scores)
        cluster_of = np.repeat(np.arange(len(sizes)), sizes.astype(int))
        found = [_sum_up(sizes, sums, sizes, sums)]
        for name in self._chosen():
            slices = self.columns[name] = {}
            for value, rows in columns[name].split():
                if value is not None:
                    slices[value] = Slice(name, value, len(found), int(rows[-1]))
                    own = cluster_of[rows]
                    starts, own_sizes, own_sums = sums_by_cluster(own, scores[rows])
                    touched = own[starts]
                    found.append(_sum_up(own_sizes, own_sums, sizes[touched], sums[touched]))
        totals, counts, products = map(np.array, zip(*found, strict=True))
        self.totals: Array = totals
        """For each slice, its rows and the sum of their scores."""
        self.clusters: Array = counts
        """For each slice, the clusters with a row in it, and those with no other row."""
        self.products: Array = products
        """For each slice, Σ over clusters of (n, s)ᵀ(n, s, N, S).

        These are the rows and the sum of scores, in the slice and in the whole cluster.
        """
        self.bins: Array = _binned(scores, np.ones(len(scores)))
        """For each range of scores, its rows, and the sums of their scores and of the squares."""
        self.cluster_bins: Array = _binned(sums / sizes, sizes)
        """The same, if each row had its cluster's mean score."""

    def overlap(self, first: Slice, second: Slice) -> int:
        """How many rows are in both."""
        for one in {first, second} - self._bits.keys():
            column = self._given[one.column]
            self._bits[one] = np.packbits(column.codes == column.codes[one.example])
        return int(np.bitwise_count(self._bits[first] & self._bits[second]).sum())

    def _chosen(self) -> list[str]:
        """Where there is no room for all, the columns with the fewest values come first."""
        values = {
            name: {column.values[code] for code in np.flatnonzero(np.bincount(column.codes))}
            for name, column in self._given.items()
        }
        chosen, room = [], MOST_SLICES
        for name in sorted(values, key=lambda name: (len(values[name]), name)):
            count = len(values[name] - {None})
            if count <= min(room, MOST_VALUES):
                chosen.append(name)
                room -= count
            elif count <= MOST_VALUES:
                self.is_full = True
        return chosen


def _sum_up(
    sizes: Array, sums: Array, whole_sizes: Array, whole_sums: Array
) -> tuple[list[float], list[float], list[list[float]]]:
    """A slice's `totals`, `clusters` and `products`, from the clusters that it has rows in."""
    others = (sizes, sums, whole_sizes, whole_sums)
    return (
        [sizes.sum(), sums.sum()],
        [len(sizes), float(np.count_nonzero(sizes == whole_sizes))],
        [[dot(own, other) for other in others] for own in (sizes, sums)],
    )


def _binned(scores: Array, rows: Array) -> Array:
    bins = np.rint(scores.clip(0, 1) * (_BINS - 1)).astype(int)
    sums = rows * scores
    return np.array([np.bincount(bins, one, _BINS) for one in (rows, sums, sums * scores)])

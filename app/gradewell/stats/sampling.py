"""Tests whether the labelled items could be a random sample of all the items.

The judge's verdict and the system are known for every item, labelled or not. Each range of
verdicts and each system should hold about its share of the labels. A likelihood-ratio test checks
each, with Bonferroni's correction for their number.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import accumulate, combinations
from typing import Literal

Bias = Literal["verdict", "system"]
"""What the labelled items seem to have been chosen by."""

# Together they refuse about one random sample in a hundred.
_SIGNIFICANCE: dict[Bias, float] = {"system": 0.002, "verdict": 0.01}
_MIN_ITEMS = 5
_MAX_BINS = 11

_Key = tuple[float | str, tuple[str | None, ...]]


class SampleCheck:
    """Add one cluster's items after another, and then ask for the `bias`.

    Unlabelled items may also come in any order, once all the labelled ones have been added.
    """

    def __init__(self) -> None:
        self._items, self._labelled = Counter[_Key](), Counter[_Key]()
        self._cluster: Hashable = None
        self._size = 0
        self._labels_in = Counter[Hashable]()
        self._size_of: dict[Hashable, int] = {}
        """The number of items in each cluster that has a label."""

    def add(
        self,
        cluster: Hashable,
        verdict: float | str,
        systems: tuple[str | None, ...],
        is_labelled: bool,
        count: int = 1,
    ) -> None:
        self._items[verdict, systems] += count
        if cluster != self._cluster:
            self._cluster, self._size = cluster, self._size_of.get(cluster, 0)
        self._size += count
        if is_labelled:
            self._labelled[verdict, systems] += count
            self._labels_in[cluster] += count
        if cluster in self._labels_in:
            self._size_of[cluster] = self._size

    def bias(self, among: int = 1) -> Bias | None:
        """`among` is how many samples are tested together, each of which must pass."""
        items, labelled = self._items.total(), self._labelled.total()
        if min(labelled, items - labelled) < _MIN_ITEMS:
            return None
        effect = self._design_effect(labelled / items)
        groups = {"system": list(self._systems()), "verdict": list(self._ranges())}
        for bias, level in _SIGNIFICANCE.items():
            for size, labels in groups[bias]:
                ratio = _likelihood_ratio(size, labels, items, labelled) / effect
                if math.erfc(math.sqrt(ratio / 2)) * len(groups[bias]) * among < level:
                    return bias
        return None

    def _design_effect(self, share: float) -> float:
        """The factor by which labelling whole clusters, not single items, inflates the variance."""
        together = sum(
            labels * (labels - 1 - share * (self._size_of[cluster] - 1))
            for cluster, labels in self._labels_in.items()
        )
        return 1 + max(0, together) / (self._labelled.total() * (1 - share))

    def _systems(self) -> Iterator[tuple[int, int]]:
        """For each system, the count of items and of labelled items."""
        items, labelled = Counter[str | None](), Counter[str | None]()
        for key, count in self._items.items():
            for system in set(key[1]):
                items[system] += count
                labelled[system] += self._labelled[key]
        return ((items[system], labelled[system]) for system in items)

    def _ranges(self) -> Iterator[tuple[int, int]]:
        """The same counts for each range of verdicts. A top range is tested by its complement."""
        items, labelled = Counter[float | str](), Counter[float | str]()
        for key, count in self._items.items():
            items[key[0]] += count
            labelled[key[0]] += self._labelled[key]
        verdicts = sorted(items, key=lambda verdict: (isinstance(verdict, str), verdict))
        below = list(
            zip(
                accumulate((items[verdict] for verdict in verdicts[:-1]), initial=0),
                accumulate((labelled[verdict] for verdict in verdicts[:-1]), initial=0),
                strict=True,
            )
        )
        if len(below) > _MAX_BINS:  # Keep the first cut in each tenth of the items.
            total = items.total()
            below = sorted({10 * cut[0] // total: cut for cut in reversed(below)}.values())
        return ((end[0] - start[0], end[1] - start[1]) for start, end in combinations(below, 2))


def _likelihood_ratio(size: int, labels: int, items: int, labelled: int) -> float:
    """The G-test statistic of the 2×2 table: in the group or not, by labelled or not."""
    share = labelled / items
    cells = [
        (labels, size * share),
        (size - labels, size * (1 - share)),
        (labelled - labels, (items - size) * share),
        (items - size - labelled + labels, (items - size) * (1 - share)),
    ]
    return max(0, 2 * sum(seen * math.log(seen / expected) for seen, expected in cells if seen))

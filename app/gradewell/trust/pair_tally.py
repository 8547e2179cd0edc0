"""Accumulates a comparison's pairs of grades: each figure's difference, and which items moved."""

import math
from array import array
from collections import Counter, defaultdict
from typing import Any

from pydantic_core import from_json

from gradewell.core.ids import position_of
from gradewell.core.names import with_parent_keys
from gradewell.core.rubrics import plain
from gradewell.reports.intervals import Scale, interval
from gradewell.schemas.comparisons import Difference, MatchBy
from gradewell.stats.means import ClusteredMean
from gradewell.stats.precision import SampleMean
from gradewell.store.comparisons import ComparedGrade
from gradewell.store.reports import normalized_score

_REWORDED_KEPT = 50


class PairedValues:
    """One figure on both sides. It is kept in arrays, as there may be a million pairs."""

    def __init__(self) -> None:
        self.pairs = array("I")
        """For each change, the number of its pair."""
        self.changes = array("d")
        self.failed = 0
        self.baseline_total = 0.0
        self._least, self._most, self._is_binary = math.inf, -math.inf, True

    def add(self, pair: int, old: Any, new: Any) -> None:
        if isinstance(old, int | float) and isinstance(new, int | float):
            self.pairs.append(pair)
            self.changes.append(new - old)
            self.baseline_total += old
            self._least, self._most = min(self._least, old, new), max(self._most, old, new)
            self._is_binary &= old in (0, 1) and new in (0, 1)

    @property
    def step(self) -> float:
        """The size of a plausible move, which keeps the interval open when no item moved."""
        return 1 if self._is_binary else (self._most - self._least) / 4


class PairTally:
    """The running totals of a comparison. Pairs are numbered in the order that they are added."""

    def __init__(self, match_by: MatchBy) -> None:
        self.match_by: MatchBy = match_by
        self.scores, self.passes = PairedValues(), PairedValues()
        self.metrics = defaultdict[str, PairedValues](PairedValues)
        self.positions = array("I"), array("I")
        """Each pair's position in the baseline's batch, and in the candidate's."""
        self.unmatched = self.ungraded = self.unsampled = self.same_id = self.reworded = 0
        self.reworded_ids: list[tuple[str, str]] = []
        """The grades of the first pairs whose instructions differ."""
        self.has_ids = False
        self.highest_id: float = 0
        """For telling whether the ids are row numbers. Infinite once one is not an integer."""
        self.other_rubric = 0
        self.only_reference = [0, 0]
        """How many pairs have a reference answer only in the baseline, and only in the other."""
        self.models: set[tuple[str, str]] = set()
        """The baseline's model and the candidate's, for the pairs in which they differ."""
        self._scales: set[Any] = set()
        self._clusters = array("q")
        self._parents: dict[int, int] = {}
        self._last: ComparedGrade | None = None

    @property
    def matched(self) -> int:
        return len(self._clusters)

    @property
    def scale(self) -> Scale | None:
        if not self._scales:
            return None
        low, high = (0, 1) if self.is_mixed else next(iter(self._scales))
        return plain(low), plain(high)

    @property
    def is_mixed(self) -> bool:
        return len(self._scales) > 1

    @property
    def step(self) -> float:
        """The gap between two levels of the score, on 0–1."""
        low, high = self.scale or (0, 1)
        return 1 / max(high - low, 4)

    def add(self, old: ComparedGrade | None, new: ComparedGrade | None) -> None:
        self.has_ids |= any(one and one.item_id for one in (old, new))
        if old is None or new is None:
            self.unmatched += 1
            return
        pair = self.matched
        self._record_pair(old, new)
        if old.is_unsampled or new.is_unsampled:
            self.unsampled += 1
        elif (old.status, new.status) != ("graded", "graded"):
            self.ungraded += 1
        elif old.model and new.model and old.model != new.model:
            self.models.add((old.model, new.model))
        self.other_rubric += old.rubric_hash != new.rubric_hash
        if old.has_reference != new.has_reference:
            self.only_reference[new.has_reference] += 1
        self.passes.add(pair, old.passed, new.passed)
        if old.metrics or new.metrics:
            self._add_metrics(pair, from_json(old.metrics or "{}"), from_json(new.metrics or "{}"))
        before, after = normalized_score(old), normalized_score(new)
        if before is not None and after is not None:
            self.scores.add(pair, before, after)
            self._scales |= {
                (0, 1) if g.winner else (g.scale_low, g.scale_high) for g in (old, new)
            }

    def score_difference(self) -> Difference:
        return self._difference(self.scores, self.ungraded, self.step, self.scale or (0, 1))

    def pass_difference(self) -> Difference:
        return self._difference(self.passes, self.ungraded, 1)

    def metric_differences(self) -> dict[str, Difference]:
        """Each metric key's difference. A metric's failure counts for each of its named values."""
        return {
            key: self._difference(
                values,
                sum(
                    self.metrics[name].failed
                    for name in with_parent_keys(key)
                    if name in self.metrics
                ),
                values.step,
            )
            for key, values in sorted(self.metrics.items())
        }

    def clusters(self, values: PairedValues) -> list[int]:
        """The cluster of each pair that has the figure."""
        return [self._find(self._clusters[pair]) for pair in values.pairs]

    def moved(self, values: PairedValues, sign: int) -> list[int]:
        """The pairs that rose (1) or fell (-1): the largest move first, then in input order."""
        moves = [
            (-size, self.positions[1][pair], pair)
            for pair, change in zip(values.pairs, values.changes, strict=True)
            if (size := round(sign * change, 9)) > 0
        ]
        return [pair for _, _, pair in sorted(moves)]

    def _record_pair(self, old: ComparedGrade, new: ComparedGrade) -> None:
        for positions, grade in zip(self.positions, (old, new), strict=True):
            positions.append(position_of(grade.id))
        self._clusters.append(old.cluster)
        if old.cluster != new.cluster:
            self._union(old.cluster, new.cluster)
            self.reworded += 1
            if len(self.reworded_ids) < _REWORDED_KEPT:
                self.reworded_ids.append((old.id, new.id))
        if self.match_by == "id" and old.item_id:
            self.same_id += 1
            number = float(old.item_id) if old.item_id.isdecimal() else math.inf
            self.highest_id = max(self.highest_id, number)
            if self._last and self._last.item_id == old.item_id:
                self._union(self._last.cluster, old.cluster)
            self._last = old

    def _add_metrics(self, pair: int, old: dict[str, Any], new: dict[str, Any]) -> None:
        for key in old.keys() | new.keys():
            results = [side[key] for side in (old, new) if key in side]
            if any(error for _, _, error in results):
                self.metrics[key].failed += 1
            elif len(results) == 2:
                self.metrics[key].add(pair, *(_metric_figure(*one[:2]) for one in results))

    def _difference(
        self, values: PairedValues, failed: int, step: float, scale: Scale = (0, 1)
    ) -> Difference:
        clusters = self.clusters(values)
        mean = ClusteredMean()
        for index in sorted(range(len(clusters)), key=clusters.__getitem__):
            mean.add(clusters[index], values.changes[index])
        low, span = scale[0], scale[1] - scale[0]
        baseline = candidate = None
        if self.unsampled and values in (self.scores, self.passes):
            bounds = SampleMean(mean, self._cluster_size(), least=-1).bounds()
        else:
            bounds = mean.mean(None, None, step)
        if change := interval(bounds, (0, span)):
            baseline = round(low + span * values.baseline_total / mean.count, 12)
            candidate = round(baseline + change.value, 12)
        return Difference(
            pairs=mean.count,
            failed=failed,
            baseline=baseline,
            candidate=candidate,
            difference=change,
        )

    def _cluster_size(self) -> float:
        """The `ClusteredMean.cluster_size` of all pairs, sampled or not."""
        sizes = Counter(map(self._find, self._clusters))
        return sum(size * size for size in sizes.values()) / self.matched

    def _union(self, one: int, other: int) -> None:
        """Merges two clusters (union-find): pairs that share an id or an instruction are one."""
        one, other = self._find(one), self._find(other)
        if one != other:
            self._parents[other] = one

    def _find(self, cluster: int) -> int:
        while (parent := self._parents.get(cluster)) is not None:
            self._parents[cluster] = self._parents.get(parent, parent)  # Path compression.
            cluster = parent
        return cluster


def _metric_figure(value: Any, passed: bool | None) -> Any:
    """A category has no number, so it counts by whether it passes."""
    return passed if isinstance(value, str) else value

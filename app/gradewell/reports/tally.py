"""Sums up a set of grades as a summary: counts, distribution, means and agreement."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from gradewell.core.outcomes import Notice
from gradewell.core.rubrics import plain
from gradewell.reports.agreement import PositionTally, agreement_of
from gradewell.reports.intervals import estimates, pass_rate
from gradewell.reports.labelled_grades import ItemLabels
from gradewell.reports.metric_summaries import MetricLookup, MetricTally
from gradewell.reports.sample import Design, Sample
from gradewell.reports.sentences import left_out_note, set_aside_note
from gradewell.reports.table import NO_SIDE, GradeTable, Selection, moment_of
from gradewell.reports.verdicts import LabelledItem, verdict_of
from gradewell.schemas.batches import Counts
from gradewell.schemas.estimates import Estimates
from gradewell.schemas.reports import Summary
from gradewell.schemas.trust import Agreement
from gradewell.stats.categorical import Integers, combinations
from gradewell.stats.cluster_sums import Label, clustered_mean, corrector
from gradewell.stats.correcting import FEWEST_CLUSTERS, FEWEST_LABELS, Corrector
from gradewell.stats.sampling import Bias
from gradewell.store.reports import ReportGrade

_MOST_VERDICTS = 101
_OUTCOME_BY_SIDE = (
    {"A": "win", "tie": "tie", "B": "loss"},
    {"A": "loss", "tie": "tie", "B": "win"},
)
_NOT_RANDOM: dict[Bias, str] = {
    "verdict": "The judge's verdicts on the labelled items are unlike those on the rest",
    "system": "The labelled items come from some systems far more than from others",
}


class Tally:
    """The totals of one summary. Grades without labels are counted a kind at a time.

    Metrics are counted only with a `lookup`. With `unlike_rubrics`, no verdict is counted.
    """

    def __init__(
        self,
        table: GradeTable,
        selection: Selection,
        lookup: MetricLookup | None = None,
        *,
        unlike_rubrics: bool = False,
    ) -> None:
        self._unlike_rubrics = unlike_rubrics
        self._statuses = Counter[str]()
        self._errors = Counter[str]()
        self._verdicts = Counter[Any]()
        self._scales: set[Any] = set()
        self._scores, self._passes = Corrector(), Corrector()
        # By subject, so that an item's newest grade takes the place of its earlier ones.
        self._sampled: dict[str | None, LabelledItem] = {}
        self._targeted: dict[str | None, LabelledItem] = {}
        self._drawn: dict[str | None, LabelledItem] = {}
        self._set_aside = Counter[str | None]()
        self._sample = Sample()
        self._position = PositionTally()
        self._has_regraded = False
        self._in_random_order = 0
        self._score_labels: list[Label] = []
        self._pass_labels: list[Label] = []

        rows, sides = selection
        kinds, clusters = table.kinds.codes[rows], table.clusters[rows]
        labelled = np.flatnonzero(table.has_labels[rows])
        for place in labelled.tolist():
            row = int(rows[place])
            self._add(table.grade(row), int(sides[place]), 1, table.labelled[row].labels, place)
        for grade, side, count in _unlabelled(table, selection, kinds, clusters, labelled):
            self._add(grade, side, count)
        if not unlike_rubrics:
            self._scores = corrector(clusters, table.scores[sides, kinds], self._score_labels)
            self._passes = corrector(clusters, table.passes[kinds], self._pass_labels)
        cost = float(table.costs[rows].sum())
        self._cost = None if math.isnan(cost) else cost
        self._cluster_size = None
        """Only where a random sample of the grades is done: that of all of them."""
        if self._statuses["pending"] and self._in_random_order == len(rows):
            self._cluster_size = clustered_mean(clusters, np.zeros(len(rows))).cluster_size
        self.metrics = lookup and MetricTally(lookup, table, selection)

    def _add(
        self,
        grade: ReportGrade,
        side: int,
        count: int,
        labels: ItemLabels | None = None,
        place: int = 0,
    ) -> None:
        """Counts grades of one kind, or one with `labels` that is at `place` in the selection."""
        self._statuses[grade.status] += count
        if grade.turn is not None:
            self._in_random_order += count
        if grade.error_code:
            self._errors[grade.error_code] += count
        if grade.status != "graded" or self._unlike_rubrics:
            return
        people = self._add_labels(grade, labels) if labels else None
        if grade.orders:
            self._position.add(grade.orders, people, count)
        if (verdict := verdict_of(grade, grade)) is None:
            return
        value = verdict.value
        member = self._sample.add(grade, verdict.display if value is None else value, labels, count)
        people = (labels.drawn or people) if labels and member else None
        if grade.passed is not None and people and people.passed is not None:
            self._pass_labels.append(Label(place, people.passed, member))
        if grade.winner and side != NO_SIDE:
            self._verdicts[_OUTCOME_BY_SIDE[side][grade.winner]] += count
        else:
            self._verdicts[verdict.display if isinstance(verdict.display, str) else verdict] += (
                count
            )
        if value is not None:
            self._scales.add("pairs" if grade.winner else (grade.scale_low, grade.scale_high))
            if people and people.mean is not None:
                mean = 1 - people.mean if side == 1 and grade.winner else people.mean
                self._score_labels.append(Label(place, mean, member))

    def summary(self, width: float | None) -> Summary:
        scales, pairs = self._scales, "pairs" in self._scales
        scale = next(iter(scales)) if len(scales) == 1 and not pairs else (0, 1)
        share = width and width / (scale[1] - scale[0])
        is_mixed = pairs and len(scales) > 1
        design = self._sample.design()
        statuses, size = self._statuses, self._cluster_size
        sampled = size is not None
        mean = Estimates()
        if not is_mixed:
            mean = estimates(self._scores, scale, share, size, design, is_rate=pairs)
        summary = Summary(
            counts=Counts(total=self._statuses.total(), **self._statuses),
            sampled=sampled,
            cost_usd=self._cost and round(self._cost, 12),
            errors=self._errors,
            distribution=self._distribution(),
            scale=tuple(map(plain, scale)) if mean.judge else None,
            mean=mean,
            pass_rate=pass_rate(self._passes, share, size, design),
            correctable_until=design.until,
            agreement=self._agreement(design),
            position=self._position.position() if pairs else None,
            metrics=self.metrics.summaries() if self.metrics else {},
            notes=[],
            warnings=list(self._warnings(design.bias)),
        )
        if sampled and statuses["graded"]:
            summary.notes.append(
                f"These figures are of a random sample: {statuses.total() - statuses['pending']:,} "
                f"of {statuses.total():,}. The mean's interval allows for rare scores in the rest."
            )
        if self._unlike_rubrics:
            summary.notes.append("Unlike rubrics have no common mean. Each has its own report.")
        else:
            summary.notes += self._notes_on_means(summary)
            summary.notes += self._notes_on_labels(summary, design)
        summary.notes += [warning.message for warning in summary.warnings]
        return summary

    def _add_labels(self, grade: ReportGrade, labels: ItemLabels) -> LabelledItem | None:
        """Records an item's labels, and returns those that count as a random sample."""
        people, picked, aside, drawn = labels
        if aside:
            self._set_aside[grade.subject] = aside
        for kept, found in (self._sampled, people), (self._targeted, picked), (self._drawn, drawn):
            if found:
                self._has_regraded |= kept.get(grade.subject, found).grade_id != grade.id
                kept[grade.subject] = found
        return people

    def _agreement(self, design: Design) -> Agreement:
        drawn = self._drawn if design.counts_drawn else {}
        sampled = sorted((self._sampled | drawn).values(), key=lambda item: item.cluster)
        targeted = [item for subject, item in self._targeted.items() if subject not in drawn]
        return agreement_of(sampled, targeted, is_random=design.is_even)

    def _warnings(self, bias: Bias | None) -> Iterator[Notice]:
        if failed := self._statuses["failed"]:
            yield Notice(
                code="failures_left_out",
                message=f"{failed:,} failed, and no figure includes them. If those items differ "
                "from the rest, that biases every figure, the corrected ones too.",
            )
        if bias:
            yield Notice(
                code="labels_not_random",
                message=f"{_NOT_RANDOM[bias]}, so they are no random sample. There is no corrected "
                "figure, and the agreement holds for those items alone.",
            )
        if self._set_aside:
            yield Notice(code="labels_set_aside", message=set_aside_note(self._set_aside.total()))
        if self._has_regraded:
            message = "An item that was graded again counts in the agreement by its newest grade."
            yield Notice(code="regraded_items", message=message)

    def _notes_on_means(self, summary: Summary) -> Iterator[str]:
        mean = summary.mean.judge
        if len(self._scales) > 1 and "pairs" in self._scales:
            yield "Scores and pairs have no common mean. Filter or group by mode."
        elif len(self._scales) > 1:
            yield "The scales differ, so the figures are of normalized_score."
        elif mean is None:
            yield "No grade has a score, so there is no mean."
        if mean and mean.low is None:
            yield "An interval needs grades of two or more different instructions."
        elif mean and mean.low == mean.high:
            yield "The scores do not vary, so the interval understates the uncertainty."
        if summary.counts.pending and summary.counts.graded and not summary.sampled:
            yield "Items are graded in input order, so the figures so far may not hold for all."
        if summary.pass_rate.judge is None:
            yield "There is no pass rate, as no graded item's rubric has a pass_score."
        if len(self._verdicts) > _MOST_VERDICTS:
            yield "The distribution is of scores rounded to two decimals."

    def _notes_on_labels(self, summary: Summary, design: Design) -> Iterator[str]:
        agreement = summary.agreement
        if design.left_out and not design.bias and summary.mean.labels >= FEWEST_LABELS:
            yield left_out_note(design.left_out, design.until)
        elif summary.mean.corrected is None and not design.bias:
            yield (
                f"Corrected figures need random or imported labels on {FEWEST_LABELS} graded "
                f"items, of {FEWEST_CLUSTERS} different instructions. "
                f"There are {summary.mean.labels:,}."
            )
        if not design.is_even and not design.bias:
            yield (
                "Some kinds of item were labelled far more than others. Corrected figures allow "
                "for that, but the agreement holds for the labelled items alone."
            )
        if agreement.n and (agreement.kappa is None or agreement.spearman is None):
            yield (
                "Kappa needs verdicts that vary, and Spearman needs scores that vary on both sides."
            )
        elif agreement.kappa and agreement.kappa.low == agreement.kappa.high is not None:
            yield "Kappa's interval understates the uncertainty. Go by that of the accuracy."
        if summary.position and summary.position.consistency is None:
            yield "The position figures need grades in both orders."

    def _distribution(self) -> dict[str, int]:
        scores, named = Counter[float](), Counter[str]()
        is_mixed = len(self._scales - {"pairs"}) > 1
        digits = 2 if len(self._verdicts) > _MOST_VERDICTS else 4
        for verdict, count in self._verdicts.items():
            if isinstance(verdict, str):
                named[verdict] += count
            else:
                scores[round(verdict.value if is_mixed else verdict.display, digits)] += count
        found = Counter({str(plain(score)): scores[score] for score in sorted(scores)})
        found.update(dict(sorted(named.items())))
        return found


def _unlabelled(
    table: GradeTable, selection: Selection, kinds: Integers, clusters: Integers, labelled: Integers
) -> Iterator[tuple[ReportGrade, int, int]]:
    """The oldest of each set of like grades without labels, with their side and their number.

    The test of a random sample needs the size of each cluster that has a label. So the grades of
    those are kept apart, and the rest are given as of no cluster.
    """
    named = np.unique(clusters[labelled])
    apart = np.zeros(len(kinds), np.int32)
    spans = zip(clusters.searchsorted(named), clusters.searchsorted(named, "right"), strict=True)
    for number, (start, end) in enumerate(spans, 2):
        apart[start:end] = number
    apart[labelled] = 1
    sets, examples = combinations(apart, kinds, selection.sides)
    oldest = np.full(len(examples), np.iinfo(np.int64).max)
    np.minimum.at(oldest, sets, table.times[selection.rows])
    for place, count, time in zip(examples, np.bincount(sets).tolist(), oldest, strict=True):
        if apart[place] != 1:
            cluster = int(clusters[place]) if apart[place] else -1
            kind = table.kinds.values[kinds[place]]
            grade = kind._replace(cluster=cluster, created_at=moment_of(time))
            yield grade, int(selection.sides[place]), count

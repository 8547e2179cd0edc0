"""Corrects a comparison's mean and pass rate with the labels on its two sides.

A judge may flatter one side and not the other, so each side needs labels of its own.
"""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradewell.core.ids import position_of
from gradewell.reports.intervals import Scale, interval
from gradewell.reports.labelled_grades import with_labels
from gradewell.schemas.comparisons import Difference
from gradewell.schemas.grades import GradeFilter
from gradewell.stats.correcting import FEWEST_CLUSTERS, FEWEST_LABELS, Corrector
from gradewell.stats.means import Bounds
from gradewell.stats.sampling import SampleCheck
from gradewell.store import draws
from gradewell.store.database import Connection
from gradewell.store.reports import ReportGrade, normalized_score
from gradewell.trust.even_samples import with_even_sample
from gradewell.trust.pairing import PairedSides


class _SideFigure:
    """One figure on one side: the judge's value for each pair, and people's for some."""

    def __init__(self, positions: Sequence[int]) -> None:
        self._indexes = {position: index for index, position in enumerate(positions)}
        self.judge = array("d", [0]) * len(positions)
        self.people: dict[int, float] = {}
        self._corrector = Corrector()

    def has(self, grade: ReportGrade) -> bool:
        return position_of(grade.id) in self._indexes

    def add(self, grade: ReportGrade, judge: float, people: float | None) -> None:
        index = self._indexes[position_of(grade.id)]
        self.judge[index] = judge
        self._corrector.add(grade.cluster, judge, people)
        if people is not None:
            self.people[index] = people

    def corrected(self, clusters: Sequence[int], step: float) -> Bounds | None:
        """People's figure for this side by itself, or None with too few labels."""
        found = self._corrector.correction(step)
        is_spread = len({clusters[index] for index in self.people}) >= FEWEST_CLUSTERS
        return found.corrected if found and is_spread else None


class _Side(NamedTuple):
    scores: _SideFigure
    passes: _SideFigure
    is_random: bool


def correct(
    connection: Connection, paired: PairedSides, mean: Difference, pass_rate: Difference
) -> list[str]:
    """Fills in the corrected figures of `mean` and `pass_rate`, and says why any are missing."""
    tally = paired.tally
    if not tally.scale:
        return []
    sides = [_read_side(connection, paired, side) for side in (0, 1)]
    if not any(sides):
        return [
            "These figures rest on the judge's verdicts, and are not corrected by labels. For "
            f"that, label {FEWEST_LABELS} or more random items on each side."
        ]
    mean.baseline_labels, mean.candidate_labels = (
        len(side.scores.people) if side else 0 for side in sides
    )
    pass_rate.baseline_labels, pass_rate.candidate_labels = (
        len(side.passes.people) if side else 0 for side in sides
    )
    scores = [side.scores if side and side.is_random else None for side in sides]
    passes = [side.passes if side and side.is_random else None for side in sides]
    _fill(mean, scores, tally.clusters(tally.scores), tally.step, tally.scale)
    _fill(pass_rate, passes, tally.clusters(tally.passes), 1, (0, 1))
    return list(_notes(mean, sides))


def _read_side(connection: Connection, paired: PairedSides, side: int) -> _Side | None:
    """None for a side with no label that could count, which spares reading its grades."""
    (batch_id, system, rubric), tally = paired.sides[side], paired.tally
    project = paired.batches[side].project
    wanted = GradeFilter(batch=batch_id, system=system, rubric=rubric)
    chance = draws.chance(connection, project, wanted)
    labelled = list(with_labels(connection, project, wanted, only_labelled=True, chance=chance))
    if not any(labels and (labels.sampled or labels.drawn) for _, labels in labelled):
        return None
    scores, passes = (
        _SideFigure([tally.positions[side][pair] for pair in values.pairs])
        for values in (tally.scores, tally.passes)
    )
    sample = SampleCheck()
    for grade, people in with_even_sample(connection, project, wanted):
        if scores.has(grade) and (score := normalized_score(grade)) is not None:
            scores.add(grade, score, people.mean if people else None)
            sample.add(grade.cluster, score, grade.systems, bool(people and people.whole))
            if passes.has(grade):
                passes.add(grade, bool(grade.passed), people.passed if people else None)
    return _Side(scores, passes, is_random=sample.bias() is None)


def _fill(
    found: Difference,
    sides: Sequence[_SideFigure | None],
    clusters: Sequence[int],
    step: float,
    scale: Scale,
) -> None:
    from gradewell.stats.corrected_differences import SideValues, corrected_difference

    alone = [side.corrected(clusters, step) if side else None for side in sides]
    if all(alone):
        old, new = (SideValues(side.judge, side.people) for side in sides if side)
        both, span = corrected_difference(clusters, old, new, step), scale[1] - scale[0]
        found.corrected = interval(both.corrected, (0, span))
        found.labels_alone = interval(both.labels_alone, (0, span))
    found.corrected_baseline, found.corrected_candidate = (interval(one, scale) for one in alone)


def _notes(mean: Difference, sides: Sequence[_Side | None]) -> Iterator[str]:
    figures = {
        "baseline": (mean.corrected_baseline, mean.baseline_labels),
        "candidate": (mean.corrected_candidate, mean.candidate_labels),
    }
    for (name, (corrected, labels)), side in zip(figures.items(), sides, strict=True):
        if side and not side.is_random:
            yield (
                f"The {name}'s labelled items are unlike its others, so they are no random sample, "
                "and there is no corrected difference."
            )
        elif corrected is None:
            yield (
                f"A corrected difference needs random or imported labels on {FEWEST_LABELS} items "
                f"of each side, of {FEWEST_CLUSTERS} different instructions, as a judge may "
                f"flatter one side alone. The {name} has {labels:,}. Use its batch's own queue "
                "or sheet, not a filter's."
            )

"""Works out each labelled grade's chance of being labelled, and so its weight in an estimate.

A grade can be drawn in two ways, independently. Its stratum, such as its batch, may have a random
sample of its own. And the queues of filters may have given it a known `chance`.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from datetime import datetime
from typing import NamedTuple

from gradewell.reports.labelled_grades import ItemLabels
from gradewell.stats.correcting import FEWEST_LABELS, Weights
from gradewell.stats.sampling import Bias, SampleCheck
from gradewell.store.reports import ReportGrade

# A label that stood for more of the grades than this would decide the estimate almost alone.
_LARGEST_SHARE = 0.1


class Member(NamedTuple):
    """A grade with a label that was drawn at random."""

    grade_id: str
    subject: str | None
    created_at: datetime
    stratum: str | None
    chance: float
    is_own: bool
    """It is in its stratum's own sample."""
    is_drawn: bool
    """A filter's queue has reached it."""


class Design(NamedTuple):
    """How the labelled grades of a summary were drawn."""

    weights: Weights
    """By `Member`."""
    is_simple: bool
    """All labels are of one sample, with equal chances."""
    left_out: int
    """Grades with too little chance of a label. With any, nothing can be corrected."""
    until: datetime | None
    """When the first of those was made, if the grades before it have labels enough."""
    bias: Bias | None
    counts_drawn: bool
    """The agreement includes the queues' labels, as they left out none but newer grades."""
    is_even: bool
    """The labels in the agreement pass for one random sample, without their weights."""


class Sample:
    """Add grades in the order that `SampleCheck` needs, and then ask for the `design`."""

    def __init__(self) -> None:
        self._sizes = Counter[tuple[str | None, float]]()
        """Grades by stratum and chance."""
        self._oldest: dict[tuple[str | None, float], datetime] = {}
        self._members: list[Member] = []
        self._checks = defaultdict[str | None, SampleCheck](SampleCheck)
        self._pooled = SampleCheck()

    def add(
        self, grade: ReportGrade, verdict: float | str, labels: ItemLabels | None, count: int = 1
    ) -> Member | None:
        """With a `count`, the grade is the oldest of that many like it, which have no labels."""
        cell, member, is_own = (grade.stratum, grade.chance), None, False
        self._sizes[cell] += count
        if grade.created_at <= self._oldest.get(cell, grade.created_at):
            self._oldest[cell] = grade.created_at
        if labels:
            is_own = bool(grade.stratum and labels.sampled and labels.sampled.whole)
            is_drawn = bool(labels.drawn and labels.drawn.whole)
            if is_own or is_drawn:
                member = Member(grade.id, grade.subject, grade.created_at, *cell, is_own, is_drawn)
                self._members.append(member)
        systems = grade.systems
        self._checks[grade.stratum].add(grade.cluster, verdict, systems, is_own, count)
        self._pooled.add(grade.cluster, verdict, systems, member is not None, count)
        return member

    def design(self) -> Design:
        own = Counter(one.stratum for one in self._members if one.is_own)
        biases = {stratum: self._checks[stratum].bias(len(own)) for stratum in own}
        sizes = Counter[str | None]()
        for (stratum, _), count in self._sizes.items():
            sizes[stratum] += count
        # A caller's own sample may lack the items that a queue had labelled, so go by the rest.
        queued = Counter(one.stratum for one in self._members if one.is_drawn)
        only_own = Counter(one.stratum for one in self._members if not one.is_drawn)
        rates = {
            stratum: only_own[stratum] / max(sizes[stratum] - queued[stratum], 1)
            for stratum in own
            if not biases[stratum]
        }
        chances = {
            (stratum, chance): 1 - (1 - rates.get(stratum, 0)) * (1 - chance)
            for stratum, chance in self._sizes
        }
        least = (1 - 1e-9) / (_LARGEST_SHARE * max(sizes.total(), 1))
        missed = [cell for cell, chance in chances.items() if chance < least]
        members = [one for one in self._members if one.is_drawn or one.stratum in rates]
        weights = _weights(members, chances, {stratum: sizes[stratum] for stratum in rates}, sizes)
        until = min((self._oldest[cell] for cell in missed), default=None)
        before = {one.subject for one in members if until and one.created_at < until}
        bias = next(filter(None, (biases.get(stratum) for stratum, _ in missed)), None)
        drawn = [one.created_at for one in members if one.is_drawn]
        undrawn = [moment for (_, chance), moment in self._oldest.items() if not chance]
        counts_drawn = not (drawn and undrawn) or max(drawn) < min(undrawn)
        return Design(
            weights,
            is_simple=len(set(weights.values())) <= 1
            and len({one.subject for one in members}) == len(self._members),
            left_out=sum(self._sizes[cell] for cell in missed),
            until=until if len(before) >= FEWEST_LABELS else None,
            bias=bias,
            counts_drawn=counts_drawn,
            is_even=not any(biases.values()) and not (counts_drawn and self._pooled.bias()),
        )


def _weights(
    members: list[Member],
    chances: dict[tuple[str | None, float], float],
    sampled: dict[str | None, int],
    sizes: Counter[str | None],
) -> Weights:
    """The inverse of each chance, scaled so that a stratum's weights add up to its size.

    The grades of all strata that are not `sampled` on their own form one, as queues span them.
    """
    rest = sizes.total() - sum(sampled.values())
    sums = defaultdict[str | None, float](float)
    found: dict[Hashable, tuple[str | None, float]] = {}
    for one in members:
        stratum = one.stratum if one.stratum in sampled else None
        found[one] = stratum, 1 / chances[one.stratum, one.chance]
        sums[stratum] += found[one][1]
    return {
        one: (stratum, weight * sampled.get(stratum, rest) / sums[stratum])
        for one, (stratum, weight) in found.items()
    }

"""The judge's agreement with people, and what the order of a pair does to it."""

import heapq
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from gradewell.schemas.trust import Agreed, Agreement, Disagreement, PeopleAgreement, Position
from gradewell.services.reports.intervals import interval
from gradewell.services.reports.verdicts import Labelled, Verdict
from gradewell.stats.means import ClusteredMean

_WORST = 10
_MOST_VERDICTS = 21


def agreement_of(sampled: Sequence[Labelled], targeted: Sequence[Labelled]) -> Agreement:
    """The items of one cluster must come together."""
    return Agreement(**dict(_agreed(sampled)), targeted=_agreed(targeted) if targeted else None)


class PositionTally:
    def __init__(self) -> None:
        self._counts = Counter[str]()

    def add(self, orders: str, people: Labelled | None) -> None:
        first, second = orders.split()
        self._counts.update(
            pairs=1,
            consistent=first == second,
            decided=(first != "tie") + (second != "tie"),
            shown_first=(first == "A") + (second == "B"),
        )
        if people:
            theirs = people.people.shown
            self._counts.update(asked=2, right=(first == theirs) + (second == theirs))

    def position(self) -> Position:
        def share(part: str, whole: str) -> float | None:
            return self._counts[part] / self._counts[whole] if self._counts[whole] else None

        return Position(
            consistency=share("consistent", "pairs"),
            single_order_accuracy=share("right", "asked"),
            first_share=share("shown_first", "decided"),
        )


def _agreed(items: Sequence[Labelled]) -> Agreed:
    if not items:
        return Agreed()
    from gradewell.stats.agreement import kappa, spearman

    same = ClusteredMean()
    for item in items:
        same.add(item.cluster, item.agrees)
    is_scale = not any(isinstance(item.judge.shown, str) for item in items)
    judge = [_coded(item.judge, is_scale) for item in items]
    people = [_coded(item.people, is_scale) for item in items]
    # Rounded, so that equal means tie, and so that there are not too many distinct ones.
    ranked = [
        (i.cluster, round(i.judge.value or 0, 3), round(i.mean, 3))
        for i in items
        if i.mean is not None
    ]
    wrong = (item for item in items if not item.agrees)
    worst = heapq.nlargest(_WORST, wrong, key=lambda i: abs((i.judge.value or 0) - (i.mean or 0)))
    return Agreed(
        n=len(items),
        accuracy=interval(same.share()),
        kappa=interval(kappa([item.cluster for item in items], judge, people)),
        spearman=interval(spearman(*zip(*ranked, strict=True))) if ranked else None,
        confusion=_confusion(items),
        people=_among_people([item for item in items if len(item.each) > 1], is_scale),
        worst=[
            Disagreement(grade_id=i.grade_id, judge=i.judge.shown, people=i.people.shown)
            for i in worst
        ],
    )


def _among_people(items: Sequence[Labelled], is_scale: bool) -> PeopleAgreement | None:
    if not items:
        return None
    from gradewell.stats.agreement import alpha

    same = ClusteredMean()
    for item in items:
        same.add(item.cluster, fmean(a.shown == b.shown for a, b in combinations(item.each, 2)))
    units = [[_coded(verdict, is_scale) for verdict in item.each] for item in items]
    found = alpha([item.cluster for item in items], units)
    return PeopleAgreement(n=len(items), accuracy=interval(same.share()), alpha=interval(found))


def _coded(verdict: Verdict, is_scale: bool) -> Any:
    return round(verdict.value or 0, 3) if is_scale else str(verdict.shown)


def _confusion(items: Sequence[Labelled]) -> dict[str, dict[str, int]]:
    seen = {verdict for item in items for verdict in (item.people, item.judge)}

    def name(verdict: Verdict) -> str:
        is_fine = len(seen) > _MOST_VERDICTS and isinstance(verdict.shown, float)
        return f"{round(float(verdict.shown), 1):g}" if is_fine else str(verdict.shown)

    names = dict.fromkeys(map(name, sorted(seen, key=lambda v: (v.value or 0, str(v.shown)))))
    counts = Counter((name(item.people), name(item.judge)) for item in items)
    return {people: {judge: counts[people, judge] for judge in names} for people in names}

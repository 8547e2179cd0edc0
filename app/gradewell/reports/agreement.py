"""Agreement between the judge and human labels, and the judge's position bias on pairs."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from gradewell.core import limits
from gradewell.core.rubrics import Number, plain
from gradewell.reports.intervals import interval, without_bounds
from gradewell.reports.verdicts import LabelledItem, Question, Shares, Verdict
from gradewell.schemas.estimates import Interval
from gradewell.schemas.trust import (
    Accuracy,
    Agreed,
    Agreement,
    Disagreement,
    PeopleAgreement,
    Position,
)
from gradewell.stats.means import Bounds, ClusteredMean

_WORST_LISTED = 10
_MOST_VERDICTS = 21
_MOST_EXACT_VALUES = 200

_ToInterval = Callable[[Bounds | None], Interval | None]


def agreement_of(
    sampled: Sequence[LabelledItem], targeted: Sequence[LabelledItem], *, is_random: bool = True
) -> Agreement:
    """Agreement on the random sample, and separately on the items that were picked out.

    The items of one cluster must be adjacent in each sequence.
    """
    return Agreement(
        **dict(_agreement_figures(sampled, interval if is_random else without_bounds)),
        random_sample=is_random,
        targeted=_agreement_figures(targeted, interval) if targeted else None,
    )


class PositionTally:
    """Counts how the order of a pair's two responses affects the verdict."""

    def __init__(self) -> None:
        self._counts = defaultdict[str, float](float)

    def add(self, orders: str, labels: LabelledItem | None, count: int = 1) -> None:
        """`orders` is the winner in each order, such as "A tie"."""
        first, second = winners = orders.split()
        counts = self._counts
        counts["pairs"] += count
        counts["consistent"] += count * (first == second)
        counts["decided"] += count * ((first != "tie") + (second != "tie"))
        counts["shown_first"] += count * ((first == "A") + (second == "B"))
        if labels and labels.whole:
            counts["asked"] += 2
            for verdict, share in labels.whole.people.items():
                counts["right"] += share * winners.count(str(verdict.display))

    def position(self) -> Position:
        def share(part: str, whole: str) -> float | None:
            return self._counts[part] / self._counts[whole] if self._counts[whole] else None

        return Position(
            consistency=share("consistent", "pairs"),
            single_order_accuracy=share("right", "asked"),
            first_share=share("shown_first", "decided"),
        )


def _agreement_figures(items: Sequence[LabelledItem], to_interval: _ToInterval) -> Agreed:
    if not items:
        return Agreed()
    from gradewell.stats.agreement import kappa, spearman

    asked = [(item.cluster, question) for item in items for question in item.questions]
    same = ClusteredMean()
    for cluster, question in asked:
        same.add(cluster, question.agreement)
    cells = [
        (cluster, question.judge, verdict, share)
        for cluster, question in asked
        for verdict, share in question.people.items()
    ]
    clusters, judge, people, shares = zip(*cells, strict=True)
    is_scale = all(one.part or not isinstance(one.judge.display, str) for _, one in asked)
    coded = _encoded([*judge, *people], is_scale)
    ranked = None
    if scored := [item for item in items if item.mean is not None]:
        ranked = spearman(
            [item.cluster for item in scored],
            _rounded(item.judge.value for item in scored),
            _rounded(item.mean for item in scored),
        )
    return Agreed(
        n=len(items),
        answers=len(asked),
        no_majority=sum(len(question.people) > 1 for _, question in asked),
        accuracy=to_interval(same.share()),
        kappa=to_interval(kappa(clusters, coded[: len(cells)], coded[len(cells) :], shares)),
        spearman=to_interval(ranked),
        confusion=_confusion_matrix(judge, people, shares),
        people=_inter_annotator_agreement(items, is_scale, to_interval),
        annotators=dict(sorted(_accuracies(items, _by_annotator, to_interval).items())),
        parts=_accuracies(items, _by_part, to_interval),
        worst=_worst_disagreements(items),
    )


def _accuracies(
    items: Sequence[LabelledItem],
    split: Callable[[LabelledItem], Iterator[tuple[str, list[float]]]],
    to_interval: _ToInterval,
) -> dict[str, Accuracy]:
    """Accuracy for each annotator or part. `split` gives an item's agreements under each name."""
    counts, means = Counter[str](), defaultdict[str, ClusteredMean](ClusteredMean)
    for item in items:
        for name, agreements in split(item):
            counts[name] += 1
            for agreement in agreements:
                means[name].add(item.cluster, agreement)
    # With a checklist for each item the names are unbounded, so only the commonest are listed.
    listed = {name for name, _ in counts.most_common(limits.CRITERIA)}
    return {
        name: Accuracy(n=count, accuracy=to_interval(means[name].share()))
        for name, count in counts.items()
        if name in listed
    }


def _by_annotator(item: LabelledItem) -> Iterator[tuple[str, list[float]]]:
    agreements = defaultdict[str, list[float]](list)
    for question in item.parts:
        for name, votes in question.votes.items():
            agreements[name].append(votes.get(question.judge, 0))
    if whole := item.whole:
        for name, votes in whole.votes.items():
            agreements.setdefault(name, [votes.get(whole.judge, 0)])
    return iter(agreements.items())


def _by_part(item: LabelledItem) -> Iterator[tuple[str, list[float]]]:
    return ((str(question.part), [question.agreement]) for question in item.parts)


def _inter_annotator_agreement(
    items: Sequence[LabelledItem], is_scale: bool, to_interval: _ToInterval
) -> PeopleAgreement | None:
    shared = [(item, one) for item in items for one in item.questions if len(one.given) > 1]
    if not shared:
        return None
    from gradewell.stats.agreement import alpha

    same = ClusteredMean()
    for item, question in shared:
        pairs = combinations(question.votes.values(), 2)
        same.add(item.cluster, fmean(_overlap(*pair) for pair in pairs))
    coded = iter(
        _encoded([verdict for _, one in shared for verdict in one.given.values()], is_scale)
    )
    units = [[next(coded) for _ in question.given] for _, question in shared]
    return PeopleAgreement(
        n=len({item.grade_id for item, _ in shared}),
        accuracy=to_interval(same.share()),
        alpha=to_interval(alpha([item.cluster for item, _ in shared], units)),
    )


def _overlap(first: Shares, second: Shares) -> float:
    return sum(min(share, second.get(verdict, 0)) for verdict, share in first.items())


def _worst_disagreements(items: Sequence[LabelledItem]) -> list[Disagreement]:
    wrong = (item for item in items if any(one.agreement < 1 for one in item.questions))
    found = []
    for item in heapq.nlargest(
        _WORST_LISTED, wrong, key=lambda item: fmean(map(_expected_distance, item.questions))
    ):
        question = max((one for one in item.questions if one.agreement < 1), key=_expected_distance)
        people = next(iter(question.people))
        if len(question.people) > 1:
            others = [verdict for verdict in question.given.values() if verdict != question.judge]
            people = max(others, key=lambda verdict: _distance(question.judge, verdict))
        found.append(
            Disagreement(
                grade_id=item.grade_id,
                part=question.part,
                judge=question.judge.display,
                people=people.display,
                labels=[verdict.display for verdict in question.given.values()],
            )
        )
    return found


def _expected_distance(question: Question) -> float:
    return sum(share * _distance(question.judge, one) for one, share in question.people.items())


def _distance(first: Verdict, second: Verdict) -> float:
    if first.value is None or second.value is None:
        return first != second
    return abs(first.value - second.value)


def _encoded(verdicts: Sequence[Verdict], is_scale: bool) -> list[Any]:
    """Verdicts as kappa and alpha take them: numbers on a scale, or else category names."""
    if is_scale:
        return _rounded(verdict.value for verdict in verdicts)
    return [str(verdict.display) for verdict in verdicts]


def _rounded(values: Iterable[float | None]) -> list[float]:
    """Rounds so that equal means tie, and more coarsely if there are too many distinct values."""
    exact = [round(value or 0, 10) for value in values]
    return exact if len(set(exact)) <= _MOST_EXACT_VALUES else [round(one, 3) for one in exact]


def _confusion_matrix(
    judge: Sequence[Verdict], people: Sequence[Verdict], shares: Sequence[float]
) -> dict[str, dict[str, Number]]:
    seen = {*judge, *people}

    def name(verdict: Verdict) -> str:
        is_fine = len(seen) > _MOST_VERDICTS and isinstance(verdict.display, float)
        return f"{round(float(verdict.display), 1):g}" if is_fine else str(verdict.display)

    names = dict.fromkeys(map(name, sorted(seen, key=lambda v: (v.value or 0, str(v.display)))))
    rows = defaultdict[str, dict[str, float]](lambda: dict.fromkeys(names, 0))
    for column, row, share in zip(judge, people, shares, strict=True):
        rows[name(row)][name(column)] += share
    return {
        row: {column: plain(round(count, 10)) for column, count in rows[row].items()}
        for row in names
        if row in rows
    }

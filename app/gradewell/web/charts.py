"""Computes the positions of bars and points in the pages' charts, as percentages."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from gradewell.schemas.estimates import Interval
from gradewell.schemas.reports import Group, Report, Summary

_MOST_BARS = 12
_BINS = 10


class Bar(NamedTuple):
    name: str
    items: int
    share: float
    height: float


class ErrorBar(NamedTuple):
    value: float
    low: float
    high: float


class Point(NamedTuple):
    x: float
    y: ErrorBar
    start: datetime
    group: Group


def histogram(summary: Summary) -> list[Bar]:
    """A bar for each verdict, or ten bins where the scores are fractional or many."""
    counts = dict(summary.distribution)
    scores = {float(name): count for name, count in counts.items() if _is_number(name)}
    if summary.scale and len(scores) == len(counts):
        low, high = summary.scale
        whole = all(score.is_integer() for score in (*scores, float(low), float(high)))
        if whole and high - low < _MOST_BARS:
            counts = {str(n): scores.get(n, 0) for n in range(int(low), int(high) + 1)}
        else:
            step, binned = (high - low) / _BINS, Counter[int]()
            for score, count in scores.items():
                binned[min(_BINS - 1, math.floor((score - low) / step + 1e-9))] += count
            counts = {f"{low + n * step:g}+": binned[n] for n in range(_BINS)}
    elif counts.keys() <= {"A", "B", "tie"}:
        counts = {name: counts.get(name, 0) for name in ("A", "tie", "B")}
    most, total = max(counts.values(), default=0) or 1, sum(counts.values()) or 1
    return [Bar(name, n, n / total, round(100 * n / most, 2)) for name, n in counts.items()]


def error_bar(interval: Interval, scale: Sequence[float]) -> ErrorBar:
    """An interval's value and bounds, as percentages of `scale`."""

    def at(value: float | None) -> float:
        value = interval.value if value is None else value
        return round(min(100, max(0, 100 * (value - scale[0]) / (scale[1] - scale[0]))), 2)

    return ErrorBar(at(interval.value), at(interval.low), at(interval.high))


def trend(groups: Sequence[Group], first: datetime, last: datetime) -> list[Point]:
    """`first` and `last` are the starts of the periods at the chart's two ends."""
    return [
        Point(_across(start, first, last), error_bar(mean, group.scale), start, group)
        for group in groups
        if (start := group.start) and group.scale and (mean := group.mean.judge)
    ]


def volume(reports: Iterable[Report], starts: Sequence[datetime]) -> dict[datetime, int]:
    """The items in each period, from a report for each rubric."""
    items = dict.fromkeys(starts, 0)
    for group in (group for report in reports for group in report.groups):
        if group.start in items:
            items[group.start] = max(items[group.start], group.counts.total)
    return items


def _across(moment: datetime, first: datetime, last: datetime) -> float:
    return round(100 * (moment - first) / (last - first), 2)


def _is_number(name: str) -> bool:
    return name.removeprefix("-").replace(".", "", 1).isdecimal()

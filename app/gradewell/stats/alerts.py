"""Whether the latest values of a stream are surely below a line, however often one looks.

The evidence from a run of values is the product of `1 + weight * (line - value)`. While their mean
is at or above the line it is not expected to grow, whatever their distribution. Taking the best run
that ends at the latest value makes this Page's CUSUM, whose usual time to a false alarm sets the
threshold. Values and the line are on a scale from 0 to 1.

The constants are tuned by simulation. After changing one, run benchmarks/alerts.py.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

FEWEST_VALUES = 10
USUAL_VALUES = 500
"""How many of the latest values to look at, at least, where there are so many."""

_DROP = 0.125
"""The drop to find soonest: half a point on 1–5."""
_FALSE_ALARMS = 1.0
"""In 30 days on a stream exactly at the line, from the weight that suits that drop."""
# Other weights, each with its false alarms: one for steep drops, and two for slight ones.
_OTHER_WEIGHTS = {3.2: 0.05, 0.5: 0.05, 0.15: 0.02}
_LARGEST_LOSS = 0.8
"""The share of the evidence that one value at the top of the scale may cancel."""
_LEAST_ODDS = 100
_SHORT_DROP = 200
"""Fewer values than this give few chances to end an alert wrongly, however fast they come."""
_QUIET_MONTH = 3000


def low_run(values: Sequence[float], line: float, per_month: float) -> int:
    """How many of the latest values are together surely below the line. 0 if none are.

    `values` are oldest first, from a stream that brings `per_month` of them in 30 days. A drop
    that is already over does not count.
    """
    run = _run_below(np.asarray(values), line, per_month)
    return 0 if run and has_recovered(values[-run:], line, per_month) else run


def has_recovered(values: Sequence[float], line: float, per_month: float) -> bool:
    """Whether the mean is back at the line, or the latest values are surely above it.

    `values` start no earlier than the low run did.
    """
    if len(values) < FEWEST_VALUES:
        return False
    if np.mean(values) >= line:
        return not _run_below(np.asarray(values), line, per_month)
    if len(values) < _SHORT_DROP:
        per_month = min(per_month, _QUIET_MONTH)
    return bool(_run_below(1 - np.asarray(values), 1 - line, per_month))


def _run_below(values: NDArray[np.float64], line: float, per_month: float) -> int:
    if len(values) < FEWEST_VALUES:
        return 0
    shortfalls = line - values[::-1]
    spread = math.sqrt(shortfalls @ shortfalls / len(values))
    for weight, threshold in weights_and_thresholds(spread, line, per_month):
        evidence = np.log1p(weight * shortfalls).cumsum()[FEWEST_VALUES - 1 :]
        if evidence.max() >= threshold:
            return FEWEST_VALUES + int(evidence.argmax())
    return 0


def weights_and_thresholds(
    spread: float, line: float, per_month: float
) -> Iterator[tuple[float, float]]:
    """Each weight to try, with the log evidence that it must reach.

    `spread` is the root mean square of the values' distances from the line.
    """
    quickest = _DROP / (spread**2 + _DROP**2)  # Its evidence grows fastest after that drop.
    for most, false_alarms in [(quickest, _FALSE_ALARMS), *_OTHER_WEIGHTS.items()]:
        weight = min(most, _LARGEST_LOSS / (1 - line)) if line < 1 else most
        yield weight, _threshold(weight * spread, per_month / false_alarms)


def _threshold(step: float, run_length: float) -> float:
    """The log evidence that steps of this size reach by chance once in `run_length` values.

    This is Siegmund's approximation, in which 1.166 steps allow for overshooting the threshold.
    """
    odds = run_length * step**2 / 2 * math.exp(-1.166 * min(step, 1))
    return math.log(max(odds, _LEAST_ODDS))

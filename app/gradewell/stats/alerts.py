"""Whether the latest values of a stream are surely below a line, however often one looks.

The evidence from a run of values is the product of `1 + weight * (line - value)`. While their mean
is at or above the line it is not expected to grow, whatever their distribution. Taking the best run
that ends at the latest value makes this Page's CUSUM, whose usual time to a false alarm sets the
threshold. Values and the line are on a scale from 0 to 1.
"""

import math
from collections.abc import Sequence

import numpy as np

FEWEST_VALUES = 10

# Each weight, with the false alarms in 30 days that it may raise on a stream exactly at the line.
# 1.6 suits a drop of half a point on 1–5. The smaller find slight drops in long windows.
_WEIGHTS = {3.2: 0.1, 1.6: 0.8, 0.5: 0.05, 0.15: 0.02}
_LARGEST_LOSS = 0.8
"""The share of the evidence that one value at the top of the scale may cancel."""
_LEAST_ODDS = 200


def low_run(values: Sequence[float], line: float, per_month: float) -> int:
    """How many of the latest values are together surely below the line. 0 if none are.

    `values` are oldest first, from a stream that brings `per_month` of them in 30 days.
    """
    if len(values) < FEWEST_VALUES:
        return 0
    shortfalls = line - np.asarray(values)[::-1]
    spread = math.sqrt(np.mean(shortfalls**2))
    for most, false_alarms in _WEIGHTS.items():
        weight = min(most, _LARGEST_LOSS / (1 - line)) if line < 1 else most
        evidence = np.cumsum(np.log1p(weight * shortfalls))[FEWEST_VALUES - 1 :]
        if evidence.max() >= _threshold(weight * spread, per_month / false_alarms):
            return FEWEST_VALUES + int(evidence.argmax())
    return 0


def has_recovered(values: Sequence[float], line: float, per_month: float) -> bool:
    """Whether the mean is back at the line, or the latest values are surely above it.

    `values` start no earlier than the low run did.
    """
    if len(values) < FEWEST_VALUES:
        return False
    if np.mean(values) >= line:
        return not low_run(values, line, per_month)
    return bool(low_run([1 - value for value in values], 1 - line, per_month))


def _threshold(step: float, run_length: float) -> float:
    """The log evidence that steps of this size reach by chance once in `run_length` values.

    This is Siegmund's approximation, in which 1.166 steps allow for overshooting the threshold.
    """
    odds = run_length * step**2 / 2 * math.exp(-1.166 * min(step, 1))
    return math.log(max(odds, _LEAST_ODDS))

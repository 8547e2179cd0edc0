"""Finds the lowest confidence at which a cascade's first judge may be trusted.

The pilot is a simple random sample of a batch's items. So the count of its items with any property
is hypergeometric, however alike the items of one instruction are, and a binomial test is on the
safe side. Thresholds are tested from the highest down until one fails. A lower one can only add
disagreements, so the whole sequence errs no more often than one test.
"""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

RISK = 0.05
"""The chance that a certified threshold breaks its tolerance."""

# A pilot's size, as the disagreements that it would hold at a rate of just the tolerance.
_FEWEST_EXPECTED, _MOST_EXPECTED = 10, 25
_PILOT_SHARE = 0.2


class PilotItem(NamedTuple):
    confidence: float | None
    """The first judge's. None where it failed, so that the item is escalated at any threshold."""
    agrees: bool


def pilot_size(items: int, tolerance: float) -> int:
    """How many of a batch's items both judges grade. It is 0 if all would be too few to certify."""
    if items < fewest_items(tolerance):
        return 0
    wanted = min(
        max(items * _PILOT_SHARE, _FEWEST_EXPECTED / tolerance), _MOST_EXPECTED / tolerance
    )
    return min(items, round(wanted))


def fewest_items(tolerance: float) -> int:
    """The smallest pilot that certifies a threshold, if the judges never disagree in it."""
    return math.ceil(math.log(RISK) / math.log1p(-tolerance))


def lowest_safe_threshold(pilot: Sequence[PilotItem], tolerance: float) -> float | None:
    """None if no threshold is safe, or if the verdicts that it keeps may be wrong half of the time.

    Any threshold that keeps few enough verdicts is safe, even if all of those are wrong. It
    would pay the first judge for nothing.
    """
    answered = [(one.confidence, one.agrees) for one in pilot if one.confidence is not None]
    threshold, kept, differing = None, 0, 0
    for confidence, tied in groupby(sorted(answered, reverse=True), lambda one: one[0]):
        agreements = [agrees for _, agrees in tied]
        more = agreements.count(False)
        if not _is_surely_below(tolerance, differing + more, len(pilot)):
            break
        threshold, kept, differing = confidence, kept + len(agreements), differing + more
    return threshold if kept and _is_surely_below(0.5, differing, kept) else None


def _is_surely_below(rate: float, count: int, size: int) -> bool:
    """The exact one-sided binomial test."""
    from scipy.special import bdtr

    return bool(bdtr(count, size, rate) <= RISK)

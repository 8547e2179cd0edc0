"""Streams of scores from 1 to 5 whose true mean is known, watched as a monitor's alert would."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gradewell.stats.alerts import has_recovered, low_run

WINDOW = 500
JUST_ABOVE = 0.02
_LEVELS = np.arange(1, 6)


class Stream(NamedTuple):
    line: float
    spread: float
    per_day: int

    def scores(self, above, count, random):
        """On a scale from 0 to 1, with a mean that is `above` points above the line."""
        return random.choice((_LEVELS - 1) / 4, count, p=_shares(self.line + above, self.spread))

    @property
    def rule(self):
        return (self.line - 1) / 4, 30 * self.per_day


@cache
def _shares(mean, spread):
    """The distribution of most entropy with this mean and standard deviation."""
    moments = np.array([_LEVELS - mean, (_LEVELS - mean) ** 2 - spread**2])
    tilt = np.zeros(2)
    for _ in range(200):
        shares = np.exp(tilt @ moments)
        shares /= shares.sum()
        tilt -= np.linalg.solve(np.cov(moments, aweights=shares, bias=True), moments @ shares) / 2
    assert np.allclose(moments @ shares, 0)
    return shares


def false_alerts(stream, random, above=JUST_ABOVE):
    """In 30 days."""
    scores = stream.scores(above, 30 * stream.per_day, random)
    alerts, firing, start = 0, False, 0
    for end in range(0, len(scores), min(20, max(1, len(scores) // 3000))):
        window = scores[max(start, end - WINDOW) : end]
        if firing:
            if has_recovered(window, *stream.rule):
                firing, start = False, end
        elif run := low_run(window, *stream.rule):
            alerts, firing, start = alerts + 1, True, end - run
    return alerts


def grades_to_catch(stream, random):
    """After the mean falls by half a point, from just above the line."""
    before = stream.scores(JUST_ABOVE, WINDOW, random)
    scores = np.concatenate([before, stream.scores(JUST_ABOVE - 0.5, 2000, random)])
    caught = (n for n in range(1, 2001) if low_run(scores[n : n + WINDOW], *stream.rule))
    return next(caught, np.inf)

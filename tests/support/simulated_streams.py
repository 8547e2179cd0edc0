"""Streams of scores from 1 to 5 whose true mean is known, watched as a monitor's alert would."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gradewell.schemas.monitors import Alert
from gradewell.stats.alerts import USUAL_VALUES, has_recovered, low_run, weights_and_thresholds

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
    def window(self):
        """How many grades the default window holds."""
        return max(USUAL_VALUES, round(self.per_day * Alert(below=0).window_minutes / 1440))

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


def changes(stream, scores, looks=None):
    """The counts of grades at which the alert starts, ends, starts again and so on.

    It is looked at after each count in `looks`, which is by default every one that matters. While
    it is on, it is looked at after every tenth grade.
    """
    looks = _worth_a_look(stream, scores) if looks is None else np.asarray(looks)
    start = 0

    def window(end):
        return scores[max(start, end - stream.window) : end]

    while True:
        for end in looks[np.searchsorted(looks, start, "right") :]:
            if run := low_run(window(end), *stream.rule):
                break
        else:
            return
        yield end
        start = end - run
        while not has_recovered(window(end), *stream.rule):
            end += 10
            if end > len(scores):
                return
        yield end
        start = end


def _worth_a_look(stream, scores):
    """For speed, this leaves out the counts at which the evidence is far short of a threshold."""
    line, per_month = stream.rule
    is_near = np.zeros(len(scores), bool)
    for weight, threshold in weights_and_thresholds(stream.spread / 4, line, per_month):
        total = np.log1p(weight * (line - scores)).cumsum()
        is_near |= total - np.minimum.accumulate(np.minimum(total, 0)) > threshold - 2
    return np.flatnonzero(is_near) + 1


def false_alerts(stream, random, months, above=JUST_ABOVE):
    """In each 30 days, on average."""
    each_month = (stream.scores(above, 30 * stream.per_day, random) for _ in range(months))
    return np.mean([len(list(changes(stream, scores))[::2]) for scores in each_month])


class Drop(NamedTuple):
    grades_to_catch: float
    messages: int
    grades_to_recover: float


def drop(stream, random):
    """The mean falls by half a point for 500 grades, and then rises to half a point above the line.

    It starts from just above the line, with the alert off.
    """
    parts = [(JUST_ABOVE, stream.window), (JUST_ABOVE - 0.5, 500), (0.5, 400)]
    scores = np.concatenate([stream.scores(*part, random) for part in parts])
    found = [count - stream.window for count in changes(stream, scores)]
    if found and found[0] <= 0:
        return drop(stream, random)
    return Drop(found[0] if found else np.inf, len(found), found[1] - 500 if found[1:] else np.inf)

import random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from gradewell.stats.means import ClusteredMean

VALUES = st.lists(st.sampled_from([0, 0.25, 0.5, 0.75, 1]), min_size=2, max_size=40)


def tally(clusters):
    mean = ClusteredMean()
    for name, values in enumerate(clusters):
        for value in values:
            mean.add(name, value)
    return mean


@given(VALUES, st.integers(1, 4))
def test_the_mean_has_students_interval_and_copies_of_a_row_do_not_narrow_it(values, copies):
    assume(len(set(values)) > 1)
    half = stats.t.ppf(0.975, len(values) - 1) * stats.tstd(values) / len(values) ** 0.5
    centre = sum(values) / len(values)

    assert tally([value] * copies for value in values).mean() == pytest.approx(
        (centre, max(0, centre - half), min(1, centre + half))
    )


@given(st.lists(st.booleans(), min_size=2, max_size=60), st.integers(1, 3))
def test_a_share_has_wilsons_interval(hits, copies):
    wilson = stats.binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")

    assert tally([hit] * copies for hit in hits).share()[1:] == pytest.approx(
        tuple(wilson), abs=1e-9
    )


def test_too_little_gives_null_and_not_zero():
    assert tally([]).mean() is None
    assert tally([[0, 1]]).mean() == tally([[0, 1]]).share() == (0.5, None, None)


def test_the_interval_covers_the_truth_for_uneven_clusters():
    draw, covered = random.Random(7), 0
    for _ in range(1000):
        levels = [draw.uniform(0.1, 0.9) for _ in range(40)]
        bounds = tally(
            [level + draw.uniform(-0.1, 0.1) for _ in range(draw.randint(1, 6))] for level in levels
        ).mean()
        covered += bounds.low <= 0.5 <= bounds.high

    assert 925 <= covered <= 970

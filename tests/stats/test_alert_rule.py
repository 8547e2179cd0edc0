import numpy as np
import pytest

from gradewell.stats.alerts import has_recovered, low_run
from tests.support.simulated_streams import JUST_ABOVE, Stream, changes, drop, false_alerts


@pytest.mark.parametrize("stream", [Stream(3.5, 1.3, 100), Stream(4.2, 1.0, 1000)])
def test_a_steady_stream_just_above_the_line_rarely_alerts(stream):
    assert false_alerts(stream, np.random.default_rng(0), months=20) <= 1


@pytest.mark.parametrize("stream", [Stream(3.5, 1.0, 100), Stream(3.5, 0.7, 10_000)])
def test_a_drop_of_half_a_point_alerts_once_within_100_grades_and_recovers_once(stream):
    random = np.random.default_rng(0)
    drops = [drop(stream, random) for _ in range(20)]

    assert sum(one.grades_to_catch <= 100 for one in drops) >= 18
    assert {one.messages for one in drops} == {2}


def test_the_looks_that_the_simulation_skips_change_nothing():
    stream, random = Stream(4.2, 1.0, 100), np.random.default_rng(0)
    scores = np.concatenate([stream.scores(above, 400, random) for above in [JUST_ABOVE, -0.5] * 3])
    found = list(changes(stream, scores))

    assert found
    assert found == list(changes(stream, scores, looks=range(1, len(scores) + 1)))


def test_a_drop_that_is_over_raises_no_alert():
    assert low_run([0] * 300 + [1] * 30, 0.6, 1000) == 0


def test_a_few_bad_scores_are_not_enough_and_a_good_past_hides_no_drop():
    assert low_run([0] * 9, 0.6, 1000) == 0
    assert low_run([1] * 500 + [0] * 3, 0.6, 1000) == 0
    assert low_run([1] * 500 + [0] * 20, 0.6, 1000) == 20


@pytest.mark.parametrize("line", [0, 0.5, 1])
def test_scores_at_the_line_are_not_below_it(line):
    assert low_run([line] * 1000, line, 1000) == 0
    assert has_recovered([line] * 1000, line, 1000)


def test_recovery_takes_more_than_a_lucky_few_and_less_than_a_whole_window():
    assert not has_recovered([0.25] * 500 + [1] * 3, 0.6, 1000)
    assert has_recovered([0.25] * 500 + [1] * 20, 0.6, 1000)


def test_a_short_drop_ends_within_dozens_of_good_scores_at_any_volume():
    assert has_recovered([0] * 60 + [0.75] * 30, 0.5, 10**7)
    assert not has_recovered([0] * 60 + [0.75] * 10, 0.5, 10**7)

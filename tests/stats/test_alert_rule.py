import numpy as np
import pytest

from gradewell.stats.alerts import has_recovered, low_run
from tests.support.simulated_streams import Stream, false_alerts, grades_to_catch


def test_a_steady_stream_just_above_the_line_rarely_alerts():
    random = np.random.default_rng(0)

    assert sum(false_alerts(Stream(3.5, 1.0, 200), random) for _ in range(4)) <= 4


def test_a_drop_of_half_a_point_is_caught_within_100_grades():
    random = np.random.default_rng(0)
    delays = [grades_to_catch(Stream(3.5, 0.7, 1000), random) for _ in range(40)]

    assert np.quantile(delays, 0.9) <= 100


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

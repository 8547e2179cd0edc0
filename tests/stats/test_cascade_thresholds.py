import random

import pytest

from gradewell.stats.cascade import PilotItem, fewest_items, lowest_safe_threshold, pilot_size


def test_the_smallest_pilot_is_the_one_that_can_certify():
    assert fewest_items(0.05) == 59
    assert lowest_safe_threshold([PilotItem(0.9, True)] * 59, 0.05) == 0.9
    assert lowest_safe_threshold([PilotItem(0.9, True)] * 58, 0.05) is None


@pytest.mark.parametrize(
    ("items", "pilot"), [(58, 0), (59, 59), (600, 200), (2000, 400), (100_000, 500)]
)
def test_a_pilot_grows_with_the_batch_within_bounds(items, pilot):
    assert pilot_size(items, 0.05) == pilot


def test_the_threshold_stops_above_the_first_disagreement_too_many():
    # Of 100 at a rate of 10%, 4 or fewer have a chance of 2.4%, and 5 or fewer of 5.8%.
    pilot = [PilotItem(n / 100, n not in (90, 80, 70, 60, 50, 5)) for n in range(100)]

    assert lowest_safe_threshold(pilot, 0.1) == 0.51


def test_verdicts_of_one_confidence_stand_or_fall_together():
    tied = [PilotItem(0.8, n >= 5) for n in range(50)]

    assert lowest_safe_threshold([PilotItem(0.9, True)] * 50 + tied, 0.1) == 0.9


def test_failures_of_the_first_judge_count_as_escalated():
    assert (
        lowest_safe_threshold([PilotItem(1, True)] * 20 + [PilotItem(None, False)] * 40, 0.05) == 1
    )
    assert lowest_safe_threshold([PilotItem(None, False)] * 100, 0.05) is None


def test_a_threshold_that_is_safe_only_for_keeping_little_is_declined():
    assert lowest_safe_threshold([PilotItem(n / 200, n % 2 == 0) for n in range(200)], 0.1) is None


def test_the_tolerance_holds_where_whole_instructions_go_wrong_together():
    draw = random.Random(1)
    instructions = [PilotItem(sure := draw.random(), draw.random() < sure) for _ in range(60)]
    batch = [one for one in instructions for _ in range(draw.choice((5, 20, 200)))]
    thresholds = [lowest_safe_threshold(draw.sample(batch, 250), 0.1) for _ in range(400)]
    differing = {
        threshold: sum(one.confidence >= threshold and not one.agrees for one in batch) / len(batch)
        for threshold in set(thresholds) - {None}
    }

    assert thresholds.count(None) < 40
    assert sum(differing.get(threshold, 0) > 0.1 for threshold in thresholds) <= 20

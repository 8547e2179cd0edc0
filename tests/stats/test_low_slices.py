import numpy as np
import pytest
from scipy import stats

from gradewell.stats.categorical import Categorical
from gradewell.stats.low_slices import SliceTests
from gradewell.stats.slices import SliceSums
from tests.support.simulated_batches import NOISE, PLANTED, low_slices


def summed(rows):
    clusters, scores, tags = zip(*rows, strict=True)
    names = set().union(*tags)
    columns = {name: Categorical.of([one.get(name) for one in tags]) for name in names}
    return SliceSums(np.array(clusters), np.array(scores, float), columns)


def low(rows):
    sums = summed(rows)
    tests = SliceTests(sums, [one for column in sums.columns.values() for one in column.values()])
    return {(one.slice.column, one.slice.value): one for one in tests.low(len(tests.tried))}


def test_noise_shows_no_low_slice_in_19_of_20_batches():
    random = np.random.default_rng(1)
    kinds = ["95% pass", "4 systems, 88% top scores", "20 instructions, 30 rows each"]
    alarms = [bool(low_slices(NOISE[kind], random)[1]) for kind in kinds for _ in range(40)]

    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize("kind", ["40 of 300 rows, 95% pass", "30 of 150 instructions, 4 systems"])
def test_a_planted_slice_is_found(kind):
    random = np.random.default_rng(2)

    assert sum(low_slices(PLANTED[kind], random)[0] is not None for _ in range(20)) >= 18


def test_on_pass_or_fail_it_is_the_g_test_with_the_continuity_correction():
    rows = [(n, float(n >= 12 and n % 20 != 19), {"part": "ab"[n >= 30]}) for n in range(200)]
    table = [[13, 17], [9, 161]]
    ratio = stats.chi2_contingency(table, correction=True, lambda_="log-likelihood").statistic

    assert low(rows)["part", "a"].statistic ** 2 == pytest.approx(ratio, rel=1e-4)


def test_more_samples_of_the_same_instructions_are_no_more_evidence():
    scores = [0.25, 0.5, 0.5, 0.75, 0.25, *[0.5, 0.75, 1, 0.25, 0.75] * 5]
    rows = [(n, score, {"area": "ab"[n >= 5]}) for n, score in enumerate(scores) for _ in range(40)]

    assert low(rows) == {}
    assert [*low([(n, *row[1:]) for n, row in enumerate(rows)])] == [("area", "a")]


def test_a_slice_within_each_instruction_is_compared_within_them():
    rows = [
        (n, n % 10 / 10 + gain, {"prompt": name})
        for n in range(30)
        for name, gain in (("old", 0), ("new", 0.05))
    ]

    assert [*low(rows)] == [("prompt", "old")]


def test_a_slice_that_is_low_only_through_another_is_left_out():
    def row(n):
        area, is_german = n % 8, n // 8 % 5 == 0
        columns = {"area": area, "copy": -area, "region": area // 2, "team": f"{area} {n // 8 % 2}"}
        score = 0.9 - 0.5 * (area == 0) - 0.3 * is_german + n % 3 / 30
        return n, score, {name: str(one) for name, one in (columns | {"de": is_german}).items()}

    assert [*low(map(row, range(800)))] == [("area", "0"), ("de", "True")]


def test_the_sums_of_a_slice_are_by_cluster():
    rows = [(1, 0.5, {"kind": "a"}), (1, 1, {"kind": "b"}), (1, 0.25, {"kind": "a"})]
    sums = summed([*rows, (2, 1, {"kind": "a"}), (3, 1, {})])
    place = sums.columns["kind"]["a"].place
    own_and_whole = np.array([[2, 0.75, 3, 1.75], [1, 1, 1, 1]])

    assert (sums.totals[place].tolist(), sums.clusters[place].tolist()) == ([3, 1.75], [2, 1])
    assert sums.products[place] == pytest.approx(own_and_whole[:, :2].T @ own_and_whole)


def test_columns_with_many_values_are_dropped_first():
    wide = [
        {"id": str(n), "few": str(n % 2)} | dict.fromkeys("abcdef", str(n % 90)) for n in range(200)
    ]
    sums = summed((n, 1, columns) for n, columns in enumerate(wide))

    assert ([*sums.columns], sums.is_full) == (["few", *"abcde"], True)

import krippendorff
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score

from gradewell.stats.agreement import alpha, kappa, spearman
from gradewell.stats.ranking import PRIOR_VARIANCE, Game, ratings

levels = st.integers(1, 5)
rated = st.lists(st.tuples(levels, levels), min_size=2, max_size=40)
quick = settings(max_examples=40)


@quick
@given(rated)
def test_kappa_and_spearman_agree_with_the_reference_packages(rows):
    clusters, (first, second) = range(len(rows)), zip(*rows, strict=True)
    names = [list(map(str, side)) for side in (first, second)]
    if len({*first, *second}) == 1:
        assert kappa(clusters, first, second) is None
    else:
        weighted = cohen_kappa_score(first, second, labels=[1, 2, 3, 4, 5], weights="quadratic")
        assert kappa(clusters, first, second).value == pytest.approx(weighted, abs=1e-9)
        assert kappa(clusters, *names).value == pytest.approx(cohen_kappa_score(*names), abs=1e-9)
    if len(set(first)) == 1 or len(set(second)) == 1:
        assert spearman(clusters, first, second) is None
    else:
        assert spearman(clusters, first, second).value == pytest.approx(
            spearmanr(first, second)[0], abs=1e-9
        )


@quick
@given(st.lists(st.lists(levels, min_size=2, max_size=4), min_size=1, max_size=20))
def test_alpha_agrees_with_krippendorff(units):
    units.append([1, 2])
    table = np.array([unit + [np.nan] * (4 - len(unit)) for unit in units]).T
    for level, given_units in [
        ("interval", units),
        ("nominal", [list(map(str, u)) for u in units]),
    ]:
        wanted = krippendorff.alpha(table, level_of_measurement=level)
        assert alpha(range(len(units)), given_units).value == pytest.approx(wanted, abs=1e-9)


def noisy(draw, count):
    truth = draw.integers(1, 6, count)
    return truth, np.clip(truth + draw.integers(-2, 3, count), 1, 5)


@pytest.mark.parametrize("statistic", [kappa, spearman])
def test_intervals_cover_and_copies_of_a_row_add_nothing(statistic):
    draw = np.random.default_rng(0)
    truth = statistic(range(50_000), *noisy(draw, 50_000)).value
    found = [statistic(range(60), *noisy(draw, 60)) for _ in range(100)]
    first, second = noisy(draw, 40)
    copied = statistic(np.repeat(range(40), 5), np.repeat(first, 5), np.repeat(second, 5))

    assert 88 <= sum(one.low <= truth <= one.high for one in found) <= 99
    assert copied == pytest.approx(statistic(range(40), first, second))


def games(draw, strengths, count):
    pairs = [draw.choice(len(strengths), 2, replace=False) for _ in range(count)]
    chance = [1 / (1 + 10 ** ((strengths[b] - strengths[a]) / 400)) for a, b in pairs]
    return [
        Game(n // 2, str(a), str(b), float(draw.random() < chance[n]))
        for n, (a, b) in enumerate(pairs)
    ]


def test_ratings_agree_with_logistic_regression_and_cover():
    draw, strengths = np.random.default_rng(1), [850, 1000, 1150]
    played = games(draw, strengths, 200)
    design = [np.eye(3)[int(game.first)] - np.eye(3)[int(game.second)] for game in played]
    fit = LogisticRegression(C=PRIOR_VARIANCE, fit_intercept=False, tol=1e-10)
    wanted = 1000 + 400 / np.log(10) * fit.fit(design, [game.won for game in played]).coef_[0]
    found = [ratings(games(draw, strengths, 120))["2"] for _ in range(100)]

    assert [one.value for one in ratings(played).values()] == pytest.approx(wanted, abs=0.01)
    assert 88 <= sum(one.low <= 1150 <= one.high for one in found) <= 99


def test_nothing_but_ties_leaves_room_for_a_difference_that_shrinks_with_the_games():
    def tied(count, pairs):
        return ratings([Game(n, *pair, 0.5) for n in range(count) for pair in pairs])

    # Ten ties allow about a quarter of the games to be won outright: 63% in all, or 46 points.
    assert tied(10, ["ab"])["a"] == pytest.approx((1000, 954, 1046), abs=8)
    assert 1001 < tied(100, ["ab"])["a"].high < 1010
    assert all(one.low < 975 < 1025 < one.high for one in tied(10, ["ab", "bc", "ac"]).values())


def test_an_unbeaten_system_has_a_finite_rating_and_unlinked_ones_have_none():
    unbeaten = [Game(n, "a", "b", 1) for n in range(10)]

    assert 1000 < ratings(unbeaten)["a"].low < ratings(unbeaten)["a"].value < 2000
    assert ratings(unbeaten[:4])["a"].low is None
    assert ratings([Game(0, "a", "b", 0.5)])["a"] == (1000, None, None)
    assert ratings([*unbeaten, Game(0, "c", "d", 1)]) is None

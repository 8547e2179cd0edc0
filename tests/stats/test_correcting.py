import numpy as np
import pytest
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

from gradewell.stats.correcting import Corrector


def corrector(judge, people, labelled, size=1):
    made = Corrector()
    for n, (theirs, ours) in enumerate(zip(judge.tolist(), people.tolist(), strict=True)):
        made.add(n // size, theirs, ours if n in labelled else None)
    return made


def biased(draw, count, noise, size=1):
    """People's mean is 0.5, and the judge's about 0.65."""
    people = np.repeat(draw.uniform(0.2, 0.8, count // size), size) + draw.normal(0, 0.03, count)
    return 0.15 + people + np.repeat(draw.normal(0, noise, count // size), size), people


def test_it_agrees_with_ppi_python():
    for seed, noise in enumerate([0.08, 0.2, 0.5]):
        judge, people = biased(np.random.default_rng(seed), 1000, noise)
        found = corrector(judge, people, range(100)).correction(0.25).corrected
        given = (people[:100], judge[:100], judge[100:])
        low, high = (end.item() for end in ppi_mean_ci(*given, alpha=0.05))

        assert found.value == pytest.approx(ppi_mean_pointestimate(*given).item())
        assert 1 < (found.high - found.low) / (high - low) < 1.025  # Student's t, and not z.


@pytest.mark.parametrize("size", [1, 5])
def test_it_covers_peoples_mean_where_the_judge_does_not(size):
    draw, covered, gains = np.random.default_rng(0), 0, []
    for _ in range(1000):
        made = corrector(
            *biased(draw, 300, 0.1, size), set(draw.choice(300, 60, replace=False)), size
        )
        ours, alone, _ = made.correction(0.25)
        covered += ours.low <= 0.5 <= ours.high
        gains.append((ours.high - ours.low) / (alone.high - alone.low))
        assert made.judge.mean().low > 0.5

    assert 0.92 <= covered / 1000 <= 0.98
    assert np.mean(gains) < 0.85


def test_a_high_pass_rate_is_covered_with_few_labelled_instructions():
    draw, covered = np.random.default_rng(0), 0
    for _ in range(500):
        people = np.repeat(draw.random(60) < 0.9, 5) * 1.0
        judge = np.where(draw.random(300) < 0.9, people, 1 - people)
        found = corrector(judge, people, range(60), size=5).correction(1).corrected
        covered += found.low <= 0.9 <= found.high

    assert covered / 500 >= 0.93


def test_a_narrower_width_never_needs_fewer_labels():
    made = corrector(*biased(np.random.default_rng(0), 120, 0.1), range(50))
    needed = [made.labels_needed(width, 0.25) for width in np.linspace(0.15, 0.02, 200)]

    assert needed == sorted(needed)
    assert needed[0] == 0 < needed[-1] < 2000


def test_a_useless_judge_or_a_fully_labelled_set_gives_the_labels_alone():
    judge, people = biased(np.random.default_rng(0), 200, 0.05)

    for made in (corrector(1 - judge, people, range(50)), corrector(judge, people, range(200))):
        found = made.correction(0.25)
        assert (found.weight, found.corrected) == (0, found.labels_alone)


def test_labels_that_all_agree_do_not_give_certainty():
    found = corrector(np.ones(500), np.ones(500), range(20)).correction(1).corrected

    assert (found.value, found.high) == (1, 1)
    assert 0.8 < found.low < 0.9


def test_the_labels_needed_give_about_the_width():
    judge, people = biased(np.random.default_rng(0), 5000, 0.15)
    few, some = corrector(judge, people, range(5)), corrector(judge, people, range(100))
    enough = corrector(judge, people, range(100 + some.labels_needed(0.03, 0.25)))
    found = enough.correction(0.25).corrected

    assert (few.correction(0.25), few.labels_needed(1, 0.25), some.labels_needed(1, 0.25)) == (
        None,
        15,
        0,
    )
    assert found.high - found.low == pytest.approx(0.03, rel=0.15)

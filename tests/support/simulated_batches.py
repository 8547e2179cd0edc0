"""Made-up batches for weak spots: scores of several shapes, with columns drawn at random."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from gradewell.stats.categorical import Categorical
from gradewell.stats.low_slices import SliceTests
from gradewell.stats.slices import SliceSums

# The share of each level, from the lowest.
EVEN = (0.1, 0.2, 0.4, 0.2, 0.1)
MOSTLY_TOP = (0.03, 0.01, 0.02, 0.06, 0.88)
MOSTLY_BOTTOM = (0.8, 0.1, 0.04, 0.03, 0.03)
PASS_FAIL = (0.05, 0.95)
COIN = (0.5, 0.5)
PAIRS = (0.35, 0.2, 0.45)
FINE = (0.02,) * 50


@dataclass(frozen=True)
class Kind:
    """Scores are cut from a normal variable, of whose variance an instruction's rows share `alike`.

    Half of the columns belong to the instruction, and half to the row.
    """

    levels: tuple[float, ...] = EVEN
    instructions: int = 300
    rows_each: int = 1
    uneven: bool = False
    """Whether `rows_each` is only the mean of a long-tailed number."""
    alike: float = 0
    broken: float = 0
    """The share of instructions on which every row gets the lowest score."""
    values: tuple[int, ...] = (2, 3, 5, 8, 12, 20)
    """For each column, how many values it has. Their shares fall as 1, 1/2, 1/3 and so on."""
    rubrics: int = 1
    failing: float = 0
    """The chance that a low grade fails, and so is left out."""
    planted: int = 0
    """The number of instructions whose `area` is `billing`."""
    drop: float = 0
    """How many standard deviations lower their variable is."""
    spread: float = 1
    """The factor on their variable's standard deviation."""


NOISE = {
    "1 to 5, 300 rows": Kind(),
    "1 to 5, 40 rows": Kind(instructions=40),
    "1 to 5, 5,000 rows": Kind(instructions=5000),
    "50 levels": Kind(FINE),
    "88% top scores": Kind(MOSTLY_TOP),
    "80% bottom scores": Kind(MOSTLY_BOTTOM),
    "95% pass": Kind(PASS_FAIL),
    "50% pass": Kind(COIN),
    "pairs with ties": Kind(PAIRS),
    "tiny slices, 88% top scores": Kind(MOSTLY_TOP, 600, values=(60, 80, 100)),
    "4 systems an instruction": Kind(EVEN, 150, 4, alike=0.6),
    "4 systems, 88% top scores": Kind(MOSTLY_TOP, 150, 4, alike=0.6),
    "10 near-equal samples, 95% pass": Kind(PASS_FAIL, 100, 10, alike=0.95),
    "20 instructions, 30 rows each": Kind(EVEN, 20, 30, alike=0.5),
    "uneven rows an instruction": Kind(MOSTLY_TOP, 150, 5, uneven=True, alike=0.6),
    "4% of instructions broken": Kind(EVEN, 150, 8, broken=0.04),
    "one instruction": Kind(MOSTLY_TOP, 1, 300),
    "a slice that only varies more": Kind(planted=30, spread=3),
    "half of low grades fail": Kind(failing=0.5),
    "4 rubrics": Kind(rubrics=4),
}
PLANTED = {
    "60 of 300 rows, large drop": Kind(planted=60, drop=1),
    "60 of 300 rows, small drop": Kind(planted=60, drop=0.5),
    "20 of 300 rows": Kind(planted=20, drop=1),
    "8 of 300 rows, very large drop": Kind(planted=8, drop=2),
    "250 of 5,000 rows, small drop": Kind(instructions=5000, planted=250, drop=0.3),
    "40 of 300 rows, 88% top scores": Kind(MOSTLY_TOP, planted=40, drop=1.2),
    "40 of 300 rows, 95% pass": Kind(PASS_FAIL, planted=40, drop=1.4),
    "60 of 300 pairs": Kind(PAIRS, planted=60, drop=1),
    "30 of 150 instructions, 4 systems": Kind(EVEN, 150, 4, alike=0.6, planted=30, drop=1),
    "60 of 300 rows, in 1 of 4 rubrics": Kind(rubrics=4, planted=60, drop=1),
}


def low_slices(kind, random):
    """For one new batch, the planted slice if it was found, and a list of the others found."""
    sizes = np.full(kind.instructions, kind.rows_each)
    if kind.uneven:
        sizes = random.geometric(1 / kind.rows_each, kind.instructions)
    clusters = np.repeat(np.arange(kind.instructions), sizes)
    columns = _columns(kind, clusters, random)
    tests = []
    for rubric in range(kind.rubrics):
        scores = _scores(kind, clusters, random, is_planted=rubric == 0)
        is_graded = (scores >= 0.5) | (random.random(len(scores)) >= kind.failing)
        rows = np.flatnonzero(is_graded)
        own = {name: column.take(rows) for name, column in columns.items()}
        sums = SliceSums(clusters[rows], scores[rows], own)
        slices = [one for column in sums.columns.values() for one in column.values()]
        tests.append(SliceTests(sums, slices))
    tried = sum(len(one.tried) for one in tests)
    first, *later = (one.low(tried) for one in tests)
    planted = next((one for one in first if kind.drop and one.slice.value == "billing"), None)
    return planted, [one for found in (first, *later) for one in found if one is not planted]


def _columns(kind, clusters, random):
    columns = {}
    for number, count in enumerate(kind.values):
        shares = 1 / np.arange(1, count + 1)
        drawn = random.choice(count, len(clusters), p=shares / shares.sum())
        columns[f"column {number}"] = (drawn[clusters] if number % 2 else drawn).astype(str)
    if kind.planted:
        others = np.array(["login", "search", "shipping"])[clusters % 3]
        columns["area"] = np.where(clusters < kind.planted, "billing", others)
    return {name: Categorical.of(values.tolist()) for name, values in columns.items()}


def _scores(kind, clusters, random, is_planted):
    shared = random.normal(size=kind.instructions)[clusters]
    level = kind.alike**0.5 * shared + (1 - kind.alike) ** 0.5 * random.normal(size=len(clusters))
    if is_planted:
        level = np.where(clusters < kind.planted, level * kind.spread - kind.drop, level)
    level[(random.random(kind.instructions) < kind.broken)[clusters]] = -np.inf
    cuts = ndtri(np.cumsum(kind.levels)[:-1])
    return np.searchsorted(cuts, level) / len(cuts)

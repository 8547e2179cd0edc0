"""Replays recorded verdicts through the code that sizes a cascade's pilot and sets its threshold.

    python benchmarks/cascade.py RESULT_FOLDER DATA_FOLDER

RESULT_FOLDER is result/ of github.com/jaehunjung1/cascaded-selective-evaluation. DATA_FOLDER holds
pairs.jsonl and pairs_recorded.jsonl; docs/benchmarks.md describes them.
"""

import argparse
import json
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from gradewell.core import scoring
from gradewell.core.outcomes import Answer
from gradewell.grading.cascade import confidence_of
from gradewell.stats.cascade import PilotItem, lowest_safe_threshold, pilot_size
from gradewell.stats.means import Z

ADVERSARIAL = ("neighbor", "gptinst", "gptout", "manual")


class Pair(NamedTuple):
    confidence: float | None
    first: Any
    second: Any
    people: Any

    def is_kept(self, threshold: float | None) -> bool:
        return (
            threshold is not None and self.confidence is not None and self.confidence >= threshold
        )


class Trial(NamedTuple):
    certified: bool
    sent_on: float
    """The share of the pairs after the pilot."""
    broken: bool
    """Whether the threshold, used on all the recorded pairs, changes more than the tolerance."""
    differing: float
    accuracy: float
    gain_error: float
    """The standard error of its accuracy less the second judge's, as the recorded pairs are few."""


def read(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def with_probabilities(folder: Path, first: str, second: str) -> list[Pair]:
    def of(judge: str) -> dict[str, dict[str, Any]]:
        rows = (row for path in sorted(folder.glob(f"{judge}.*.jsonl")) for row in read(path))
        return {
            json.dumps([row["instruction"], row["outputs"]]): row for row in rows if row["probs"]
        }

    def verdict(row: dict[str, Any]) -> int:
        return int(row["probs"].index(max(row["probs"])) + 1)

    strong = of(second)
    return [
        Pair(
            max(row["probs"]) / sum(row["probs"]),
            verdict(row),
            verdict(strong[key]),
            Counter(row["preferences"].values()).most_common(1)[0][0],
        )
        for key, row in of(first).items()
        if key in strong
    ]


def adversarial(folder: Path, second: str, style: str) -> Iterator[tuple[str, list[Pair]]]:
    """For each weaker judge. These have no probabilities, so the two orders give the confidence."""
    people = {
        row["id"]: row["human_winner"]
        for row in read(folder / "pairs.jsonl")
        if row["subset"] in ADVERSARIAL
    }
    orders: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in read(folder / "pairs_recorded.jsonl"):
        if row["id"] in people and row["prompt_style"] == style:
            orders[row["judge"]][row["id"]].append(row["verdict"])
    outcomes = {
        judge: {
            pair: scoring.relative([[Answer(verdict, None)] for verdict in verdicts])
            for pair, verdicts in found.items()
            if None not in verdicts
        }
        for judge, found in orders.items()
    }
    strong = outcomes.pop(second)
    for judge, weak in outcomes.items():
        pairs = [
            Pair(confidence_of(weak[pair]), weak[pair].winner, outcome.winner, people[pair])
            if pair in weak
            else Pair(None, None, outcome.winner, people[pair])
            for pair, outcome in strong.items()
        ]
        yield judge, pairs


def trial(pairs: Sequence[Pair], items: int, tolerance: float, seed: int) -> Trial:
    """A batch is the recorded pairs in a random order, or a larger draw from them."""
    draw = random.Random(seed)
    batch = draw.sample(pairs, items) if items == len(pairs) else draw.choices(pairs, k=items)
    size = pilot_size(items, tolerance)
    pilot = [PilotItem(one.confidence, one.first == one.second) for one in batch[:size]]
    threshold = lowest_safe_threshold(pilot, tolerance)
    kept = [one for one in batch[size:] if one.is_kept(threshold)]
    right = sum(one.second == one.people for one in batch)
    right += sum((one.first == one.people) - (one.second == one.people) for one in kept)
    gains = [
        one.is_kept(threshold) * ((one.first == one.people) - (one.second == one.people))
        for one in pairs
    ]
    return Trial(
        certified=threshold is not None,
        sent_on=1 - len(kept) / (items - size),
        broken=fmean(one.is_kept(threshold) and one.first != one.second for one in pairs)
        > tolerance,
        differing=sum(one.first != one.second for one in kept) / items,
        accuracy=right / items,
        gain_error=(1 - size / items) * stdev(gains) / math.sqrt(len(pairs)),
    )


def show(name: str, pairs: Sequence[Pair], items: int, tolerance: float, trials: int) -> None:
    done = [trial(pairs, items, tolerance, seed) for seed in range(trials)]
    mean = Trial(*map(fmean, zip(*done, strict=True)))  # type: ignore[arg-type]
    print(
        f"{name}, {items:,} items, pilot {pilot_size(items, tolerance)}, at {tolerance:.0%}: "
        f"certified {mean.certified:.1%}, sent on {mean.sent_on:.1%}, "
        f"differing {mean.differing:.1%}, "
        f"broken in the batch {fmean(one.differing > tolerance for one in done):.1%} "
        f"and on all pairs {mean.broken:.1%}, accuracy {mean.accuracy:.1%} "
        f"(its difference from the second judge's is known to ±{Z * mean.gain_error:.1%})"
    )


def describe(name: str, pairs: Sequence[Pair]) -> None:
    print(
        f"\n{name}: {len(pairs)} pairs. Agreement with people: first "
        f"{fmean(one.first == one.people for one in pairs):.1%}, second "
        f"{fmean(one.second == one.people for one in pairs):.1%}. With each other: "
        f"{fmean(one.first == one.second for one in pairs):.1%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=1000)
    given = parser.parse_args()
    for first in ("gpt-3.5-turbo", "mistral-7b-instruct"):
        pairs = with_probabilities(given.results, first, "gpt-4-turbo")
        describe(f"{first}, then gpt-4-turbo", pairs)
        for items, tolerance in ((len(pairs), 0.1), (10_000, 0.1), (10_000, 0.05)):
            show(first, pairs, items, tolerance, given.trials)
    for first, pairs in adversarial(given.data, "gpt-4", "Vanilla_NoRules"):
        describe(f"LLMBar adversarial: {first}, then gpt-4", pairs)
        show(first, pairs, len(pairs), 0.1, given.trials)


if __name__ == "__main__":
    main()

"""Simulates how often a monitor's alert is false, and how soon it catches a drop of half a point.

    python benchmarks/alerts.py [--months 100] [--drops 200] [--seed 0] [--above 0.02]

Scores are whole numbers from 1 to 5, watched by the alert's own rule with the default window. It
exits 1 if a steady stream raises over one false alert in 30 days.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulated_streams import JUST_ABOVE, Stream, drop, false_alerts

STREAMS = [
    Stream(line, spread, per_day)
    for per_day in (100, 1000, 10_000)
    for line, spread in ((3.5, 0.7), (3.5, 1.0), (4.2, 1.0), (3.5, 1.3))
]
HEADINGS = [
    "Grades a day",
    "Line",
    "Standard deviation",
    "False alerts in 30 days",
    "Caught within 100",
    "Median grades to catch",
    "One alert, one recovery",
    "Median grades to recover",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=100, help="of each steady stream")
    parser.add_argument("--drops", type=int, default=200, help="in each stream")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--above", type=float, default=JUST_ABOVE, help="a steady stream's points above the line"
    )
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)

    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    rates = []
    for stream in STREAMS:
        rates.append(false_alerts(stream, random, arguments.months, arguments.above))
        caught, messages, recovered = np.transpose(
            [drop(stream, random) for _ in range(arguments.drops)]
        )
        print(
            f"| {stream.per_day:,} | {stream.line} | {stream.spread} | {rates[-1]:.2f} "
            f"| {np.mean(caught <= 100):.0%} | {np.median(caught):.0f} "
            f"| {np.mean(messages == 2):.1%} | {np.median(recovered):.0f} |",
            flush=True,
        )
    return int(max(rates) > 1)


if __name__ == "__main__":
    sys.exit(main())

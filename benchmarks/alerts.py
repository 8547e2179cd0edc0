"""Simulates how often a monitor's alert is false, and how soon it catches a drop of half a point.

    python benchmarks/alerts.py [--months 20] [--drops 400]

Scores are whole numbers from 1 to 5, and a window holds 500. The alert is looked at 3,000 times a
month, or after every 20 grades if that is more often. It exits 1 if a steady stream raises over one
false alert in 30 days.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulated_streams import Stream, false_alerts, grades_to_catch

STREAMS = [
    Stream(line, spread, per_day)
    for per_day in (200, 1000, 10_000)
    for line, spread in ((3.5, 0.7), (3.5, 1.0), (4.0, 1.0), (3.5, 1.3))
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=20, help="of each steady stream")
    parser.add_argument("--drops", type=int, default=400, help="in each stream")
    arguments, random = parser.parse_args(), np.random.default_rng(0)

    print("| Grades a day | Line | Standard deviation | False alerts in 30 days ", end="")
    print("| Median grades to catch | Caught within 100 |\n|---|---|---|---|---|---|")
    rates = []
    for stream in STREAMS:
        rates.append(np.mean([false_alerts(stream, random) for _ in range(arguments.months)]))
        delays = np.array([grades_to_catch(stream, random) for _ in range(arguments.drops)])
        print(
            f"| {stream.per_day:,} | {stream.line} | {stream.spread} | {rates[-1]:.2f} "
            f"| {np.median(delays):.0f} | {np.mean(delays <= 100):.0%} |",
            flush=True,
        )
    return int(max(rates) > 1)


if __name__ == "__main__":
    sys.exit(main())

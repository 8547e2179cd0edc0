"""The processor time of each command's --help, against that of importing the server.

python benchmarks/start_up.py [--runs 5]

Exits 1 if any help takes a quarter of the import's time, or more.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from statistics import median
from typing import Any

import typer

from gradewell.cli import app

MOST_SHARE = 0.25


def commands(command: Any, *words: str) -> Iterator[tuple[str, ...]]:
    yield words
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, *words, name)


def seconds(arguments: list[str], runs: int, environment: dict[str, str]) -> float:
    """The median, after one run that fills the bytecode cache."""

    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL, env=environment
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    once()
    return median(once() for _ in range(runs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as cache:
        # Without bytecode, compiling would slow the import and flatter the shares.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        server = seconds(["-c", "import gradewell.server"], runs, environment)
        print(f"{server:6.3f} s         import gradewell.server")
        shares = []
        for words in commands(typer.main.get_command(app)):
            asked = ["gradewell", *words, "--help"]
            taken = seconds(["-m", *asked], runs, environment)
            shares.append(taken / server)
            print(f"{taken:6.3f} s {shares[-1]:6.1%}  {' '.join(asked)}")
    return int(max(shares) >= MOST_SHARE)


if __name__ == "__main__":
    sys.exit(main())

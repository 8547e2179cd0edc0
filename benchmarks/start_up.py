"""How long `gradewell serve` takes to start, each command's --help, and the client's import.

python benchmarks/start_up.py [serve | help | client] [--runs 5]

`help` exits 1 if any help takes a quarter of the time that importing the server takes, or more.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import harness
import httpx2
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


def compare_helps(runs: int, environment: dict[str, str]) -> int:
    server = seconds(["-c", "import gradewell.server"], runs, environment)
    print(f"{server:6.3f} s         import gradewell.server")
    shares = []
    for words in commands(typer.main.get_command(app)):
        asked = ["gradewell", *words, "--help"]
        taken = seconds(["-m", *asked], runs, environment)
        shares.append(taken / server)
        print(f"{taken:6.3f} s {shares[-1]:6.1%}  {' '.join(asked)}")
    return int(max(shares) >= MOST_SHARE)


def start(home: str, environment: dict[str, str], http: httpx2.Client) -> tuple[float, float]:
    """The seconds from exec to the first 200 of /readyz, and to a grade asked for right then."""
    command = sys.executable, "-m", "gradewell", "serve", "--port", "0"
    environment = environment | {"GRADEWELL_HOME": home}
    began = time.perf_counter()
    with harness.process(*command, cwd=home, env=environment, stderr=subprocess.PIPE) as child:
        url = next(filter(None, (re.search(r"http://[\d.:]+", line) for line in child.stderr)))[0]
        http.get(f"{url}/readyz").raise_for_status()
        ready = time.perf_counter() - began
        item = {"instruction": str(began), "response": "Seven.", "rubric": "helpfulness"}
        http.post(f"{url}/v1/grades/absolute", json=item).raise_for_status()
        return ready, time.perf_counter() - began


def time_serving(runs: int, environment: dict[str, str]) -> None:
    with harness.judge(latency=0) as judge, httpx2.Client(timeout=60) as http:
        model = {"GRADEWELL_JUDGE_URL": f"{judge}/v1", "GRADEWELL_JUDGE_MODEL": "gpt-4o-mini"}
        new, existing = [], []
        for _ in range(runs + 1):
            with tempfile.TemporaryDirectory() as home:
                new.append(start(home, environment | model, http))
                existing.append(start(home, environment | model, http))
    for name, times in (("a new", new), ("an existing", existing)):
        ready, graded = map(median, zip(*times[1:], strict=True))  # The first compiles bytecode.
        print(f"On {name} data folder: ready in {ready:.2f} s, first grade at {graded:.2f} s")
    for libraries in ("fastapi, sqlalchemy, uvicorn", "fastapi, sqlalchemy, uvicorn, openai"):
        taken = seconds(["-c", f"import os, {libraries}; os._exit(0)"], runs, environment)
        print(f"Only importing {libraries}: {taken:.2f} s")


def time_client(runs: int, environment: dict[str, str]) -> None:
    """The seconds that the import takes in a new interpreter, after one run for the bytecode."""
    for imports in (
        "from gradewell import Client",
        "from gradewell import Client; Client()",
        "import httpx2; from pydantic import BaseModel, Field",
        "import gradewell.testing",
    ):
        code = f"from time import perf_counter as now; t = now(); {imports}; print(now() - t)"
        command = [sys.executable, "-c", code]
        times = [float(subprocess.check_output(command, env=environment)) for _ in range(runs + 1)]
        print(f"{median(times[1:]):6.3f} s  {imports}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=["serve", "help", "client"], default="serve")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    environment = {name: value for name, value in os.environ.items() if "GRADEWELL" not in name}
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # An installed program has its bytecode.
    if arguments.what == "help":
        return compare_helps(arguments.runs, environment)
    measure = time_client if arguments.what == "client" else time_serving
    measure(arguments.runs, environment)
    return 0


if __name__ == "__main__":
    sys.exit(main())

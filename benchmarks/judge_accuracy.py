"""Grades public data through a running service, and compares the verdicts with its labels.

    gradewell serve &
    python benchmarks/judge_accuracy.py DATA_FOLDER

The folder holds pairs.jsonl and rubric_items.jsonl; docs/benchmarks.md describes them.
"""

import argparse
import json
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import httpx2

Row = dict[str, Any]
PAIR_FIELDS = ("instruction", "response_a", "response_b")
ITEM_FIELDS = ("instruction", "response", "reference_answer", "rubric")


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def grade_all(http: httpx2.Client, mode: str, bodies: list[Row]) -> list[Row]:
    started, grades = time.perf_counter(), []
    for body in bodies:
        reply = http.post(f"/v1/grades/{mode}", json=body)
        if grade_id := reply.json().get("grade_id"):
            reply = http.get(f"/v1/grades/{grade_id}")
        grades.append(reply.raise_for_status().json())
        print(f"{mode} {len(grades)}/{len(bodies)}", file=sys.stderr)
    codes = [warning["code"] for grade in grades for warning in grade["warnings"]]
    print(f"\n{len(grades)} {mode} grades by {grades[0]['judge']['model']}")
    print(f"  failed: {[grade['error']['code'] for grade in grades if grade['error']]}")
    print(f"  with feedback: {sum(bool(grade['feedback']) for grade in grades)}")
    print(f"  reused: {sum(grade['cached'] for grade in grades)}")
    print(f"  warnings: { {code: codes.count(code) for code in sorted(set(codes))} }")
    print(f"  seconds each: {(time.perf_counter() - started) / len(grades):.0f}")
    return grades


def share(hits: list[bool]) -> str:
    """A share with its 95% Wilson interval."""
    n, p, z = len(hits), statistics.fmean(hits), 1.96
    centre = (p + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return f"{sum(hits)}/{n} = {p:.1%} ({abs(centre - half):.0%}–{centre + half:.0%})"


def pairs(http: httpx2.Client, folder: Path, count: int) -> None:
    rows = [row for row in read(folder / "pairs.jsonl") if row["subset"] == "natural"]
    rows = sorted(rows, key=lambda row: sum(len(row[field]) for field in PAIR_FIELDS))[:count]
    bodies = [
        {field: row[field] for field in ("id", *PAIR_FIELDS)} | {"rubric": "helpfulness"}
        for row in rows
    ]
    grades = grade_all(http, "relative", bodies)
    winners = [grade["winner"] for grade in grades]
    longer = ["A" if len(row["response_a"]) >= len(row["response_b"]) else "B" for row in rows]
    for name, picks in (("the judge", winners), ("always the longer", longer)):
        hits = [pick == row["human_winner"] for pick, row in zip(picks, rows, strict=True)]
        print(f"  {name} agrees with people: {share(hits)}")
    print(f"  ties, counted as wrong: {winners.count('tie')}")
    print(f"  same verdict in both orders: {share([bool(g['consistent']) for g in grades])}")


def scores(http: httpx2.Client, folder: Path, count: int) -> None:
    rows = read(folder / "rubric_items.jsonl")[:count]
    bodies = [{field: row[field] for field in ("id", *ITEM_FIELDS)} for row in rows]
    given = [grade["score"] for grade in grade_all(http, "absolute", bodies)]
    theirs = [statistics.median(row["gpt4_scores"]) for row in rows]
    print(f"  scores: {given}\n  GPT-4's median: {theirs}")
    for name, slack in (("equal", 0), ("within one level", 1)):
        hits = [a is not None and abs(a - b) <= slack for a, b in zip(given, theirs, strict=True)]
        print(f"  {name}: {share(hits)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--pairs", type=int, default=40)
    parser.add_argument("--items", type=int, default=10)
    arguments = parser.parse_args()
    with httpx2.Client(base_url=arguments.url, timeout=None) as http:
        if arguments.items:
            scores(http, arguments.folder, arguments.items)
        if arguments.pairs:
            pairs(http, arguments.folder, arguments.pairs)


if __name__ == "__main__":
    main()

"""Times reports on a batch of a million grades, and other requests meanwhile.

One row is graded by the scripted judge, and the rest are stored as copies of it. With
`--database`, a batch that an earlier run left there is used again.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random
from typing import Any
from uuid import uuid4

import harness
import sqlalchemy as sa

from gradewell.core.ids import item_id
from gradewell.core.labels import HumanVerdict
from gradewell.store import engines, grades, tables
from gradewell.store.grades import GradeRecord

RUBRIC = {"criteria": "Is the response helpful?", "pass_score": 4}
PARTS = [
    {"name": name, "rubric": {"criteria": f"Is it {name}?"}} for name in ("kind", "clear", "true")
]
CASES = {
    "plain": {"rubric": RUBRIC},
    "metric": {"rubric": RUBRIC, "metrics": ["length"]},
    "parts": {"rubric": {"parts": PARTS}},
}
LABELS = 500
WEAK_AREA = 7
AT_ONCE = 5000
FEEDBACK = " ".join(harness.WORDS * 8)


def copy_of(first: GradeRecord, number: int, per_instruction: int) -> GradeRecord:
    """The first grade with another instruction, system, score, cost and metadata."""
    question = number // per_instruction
    shared, own = Random(question), Random(-number)
    area = shared.randrange(12)
    metadata = {
        "area": f"area {area}",
        "language": f"language {shared.randrange(5)}",
        "tier": f"tier {own.randrange(3)}",
        "ticket": f"T-{number}",
    }
    item = {"instruction": f"q{question}", "response": "r", "system": f"system {number % 4}"}
    score = 1 + shared.randrange(3) + own.randrange(2) + (area != WEAK_AREA)
    usage = first.result.usage.model_copy(update={"cost_usd": own.randrange(500, 1400) / 1e6})
    outcome = {"score": score, "passed": score >= 4, "feedback": FEEDBACK, "usage": usage}
    outcome["metrics"] = {
        key: result.model_copy(update={"value": own.random()})
        for key, result in first.result.metrics.items()
    }
    if first.result.parts:
        levels = [own.randrange(5) for _ in first.result.parts]
        outcome["score"], outcome["passed"] = sum(levels) / 4 / len(levels), None
        outcome["parts"] = [
            part.model_copy(update={"verdict": level + 1, "normalized_score": level / 4})
            for part, level in zip(first.result.parts, levels, strict=True)
        ]
    grade_id = item_id(first.id, number)
    return replace(
        first,
        id=grade_id,
        item_id=grade_id,
        subject=grade_id,
        item=item | {"metadata": metadata},
        result=first.result.model_copy(update=outcome),
    )


def fill(connection: sa.Connection, batch: str, count: int, per_instruction: int) -> None:
    """Adds copies of the batch's only grade, and labels on a random sample of them."""
    [first] = grades.find_all(connection, [item_id(batch, 0)])
    random = Random(0)
    labelled = set(random.sample(range(1, count), min(LABELS, count - 1)))
    for start in range(1, count, AT_ONCE):
        rows = []
        for number in range(start, min(start + AT_ONCE, count)):
            record, labels = copy_of(first, number, per_instruction), []
            if number in labelled and not first.result.parts:
                labels = [HumanVerdict(score=random.choice([3, *2 * [record.result.score]]))]
            rows.append(grades.prepare(record, labels))
        grades.add(connection, rows)
    sizes = {"total": count, "graded": count}
    connection.execute(tables.batches.update().filter_by(id=batch).values(sizes))


def large_batch(
    service: harness.Service, url: str, count: int, per_instruction: int, case: str
) -> str:
    name = f"{count} {case} grades, {per_instruction} to an instruction"
    engine = sa.create_engine(engines.parse_url(url))
    with engine.connect() as connection:
        if found := connection.scalar(sa.select(tables.batches.c.id).filter_by(name=name)):
            return found
    batch = service.run(service.items(1), **CASES[case])["id"]
    with engine.begin() as connection:
        fill(connection, batch, count, per_instruction)
        connection.execute(tables.batches.update().filter_by(id=batch).values(name=name))
        if connection.dialect.name == "postgresql":  # Autovacuum would do it within a minute.
            connection.exec_driver_sql("ANALYZE")
    engine.dispose()
    return batch


def seconds(call: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.monotonic()
    call(*arguments, **options).raise_for_status()
    return time.monotonic() - started


def other_requests(service: harness.Service, goes_on: Callable[[], bool]) -> str:
    """The slowest of each, asked for five times a second."""
    health = grade = 0.0
    while goes_on():
        item = {"instruction": uuid4().hex, "response": "r", "rubric": RUBRIC}
        health = max(health, seconds(service.http.get, "/healthz"))
        grade = max(grade, seconds(service.http.post, "/v1/grades/absolute", json=item))
        time.sleep(0.2)
    return f"slowest /healthz {1000 * health:.0f} ms, slowest grade {1000 * grade:.0f} ms"


def measure(service: harness.Service, name: str, path: str) -> None:
    with ThreadPoolExecutor() as pool:
        report = pool.submit(seconds, service.http.get, path)
        others = other_requests(service, lambda: not report.done())
    print(f"{name}: {report.result():.2f} s; {others}; peak {service.peak_megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grades", type=int, default=1_000_000)
    parser.add_argument("--per-instruction", type=int, default=1)
    parser.add_argument("--case", choices=CASES, default="plain")
    parser.add_argument("--database", help="a URL; by default a new SQLite file")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, harness.judge(latency=0) as judge:
        url = given.database or f"sqlite:///{folder}/gradewell.db"
        with harness.service(judge, url) as service:
            batch = large_batch(service, url, given.grades, given.per_instruction, given.case)
            end = time.monotonic() + 1
            print("No report:", other_requests(service, lambda: time.monotonic() < end))
            path = f"/v1/batches/{batch}/report"
            measure(
                service, "The process's first report, by area", f"{path}?group_by=metadata.area"
            )
            measure(service, "By language", f"{path}?group_by=metadata.language")
            measure(service, "With no groups", path)
            measure(service, "All grades, by day", "/v1/reports?interval=day")


if __name__ == "__main__":
    main()

"""Times reports on a batch of a million grades, and other requests meanwhile.

One row is graded by the scripted judge, and SQL makes the rest from it. With `--database`, a batch
that an earlier run left there is used again.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import uuid4

import harness
import sqlalchemy as sa

from gradewell.store import engines, tables

RUBRIC = {"criteria": "Is the response helpful?", "pass_score": 4}
LABELS = 500
FEEDBACK = " ".join(harness.WORDS * 8)


def random_below(count: int, seed: int, number: str = "n") -> str:
    """SQL for a number that looks random, and is the same in both databases."""
    first = f"(({number} + {seed}) * 48271 * {2 * seed + 1} % 2147483647)"
    return f"({first} * {first} % 2147483629 / 7 % {count})"


def fill(connection: sa.Connection, batch: str, count: int, per_instruction: int) -> None:
    """Adds copies of the batch's only grade, with other scores, systems, costs and metadata."""
    is_sqlite = connection.dialect.name == "sqlite"
    position = "printf('%08x', n)" if is_sqlite else "lpad(to_hex(n), 8, '0')"
    own_id, question = f"'{batch[:24]}' || {position}", f"(n / {per_instruction})"
    numbers = (
        "WITH RECURSIVE numbers(n) AS (SELECT CAST(1 AS BIGINT) "
        f"UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {count})"
    )

    def insert(table: sa.Table, columns: dict[str, str], rest: str = "") -> None:
        values = ", ".join(columns.get(name, f"first.{name}") for name in table.c.keys())  # noqa: SIM118
        into = f"INSERT INTO {table.name} ({', '.join(table.c.keys())})"
        connection.execute(sa.text(f"{numbers} {into} SELECT {values} FROM numbers {rest}"))

    tags = {
        "area": f"'area ' || {random_below(12, 1, question)}",
        "language": f"'language ' || {random_below(5, 2, question)}",
        "tier": f"'tier ' || {random_below(3, 3)}",
        "ticket": "'T-' || n",
    }
    pairs = " || ',' || ".join(f"""'"{key}": "' || {value} || '"'""" for key, value in tags.items())
    content = f"""'{{"instruction": "q", "response": "r", "metadata": {{' || {pairs} || '}}}}'"""
    insert(tables.items, {"id": own_id, "content": content, "original": "NULL"})
    keys = " UNION ALL ".join(f"SELECT '{key}' AS key" for key in tags)
    cases = " ".join(f"WHEN '{key}' THEN {value}" for key, value in tags.items())
    tag = {
        "item_id": own_id,
        "source": "'metadata'",
        "key": "key",
        "value": f"CASE key {cases} END",
    }
    insert(tables.item_tags, tag, f"CROSS JOIN ({keys}) AS keys")

    is_weak = f"CASE WHEN {random_below(12, 1, question)} = 7 THEN 0 ELSE 1 END"
    score = f"(1 + {random_below(3, 4, question)} + {random_below(2, 5)} + {is_weak})"
    grade = {
        "id": own_id,
        "item_id": own_id,
        "subject": own_id,
        "cluster": f"{random_below(2**24, 6, question)} * 4294967296 + {question}",
        "system": "'system ' || (n % 4)",
        "score": score,
        "passed": f"{score} >= 4",
        "cost_usd": f"(500 + {random_below(900, 7)}) / 1e6",
        "result": f"""replace(first.result, '"feedback":"', '"feedback":"{FEEDBACK} ')""",
    }
    first = f"CROSS JOIN (SELECT * FROM grades WHERE id = '{batch[:24]}{0:08x}') AS first"
    insert(tables.grades, grade, first)
    label = dict.fromkeys(("label", "winner", "parts", "formula", "note"), "NULL") | {
        "id": own_id,
        "item_id": own_id,
        "subject": own_id,
        "annotator": "'a'",
        "sampling": "'random'",
        "score": f"CASE WHEN {random_below(3, 8)} = 0 THEN 3 ELSE {score} END",
    }
    insert(tables.labels, label, f"{first} WHERE {random_below(count, 9)} < {LABELS}")
    sizes = {"total": count, "graded": count}
    connection.execute(tables.batches.update().filter_by(id=batch).values(sizes))


def large_batch(service: harness.Service, url: str, count: int, per_instruction: int) -> str:
    name = f"{count} grades, {per_instruction} to an instruction"
    engine = sa.create_engine(engines.parse_url(url))
    with engine.connect() as connection:
        if found := connection.scalar(sa.select(tables.batches.c.id).filter_by(name=name)):
            return found
    batch = service.run(service.items(1), rubric=RUBRIC)["id"]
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
    parser.add_argument("--database", help="a URL; by default a new SQLite file")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, harness.judge(latency=0) as judge:
        url = given.database or f"sqlite:///{folder}/gradewell.db"
        with harness.service(judge, url) as service:
            batch = large_batch(service, url, given.grades, given.per_instruction)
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

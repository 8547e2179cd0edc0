"""Measures Gradewell against a scripted judge on loopback. docs/benchmarks.md has the method."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import openai
from harness import HERE, judge, service, stats, write_items

from gradewell import Client

TELEMETRY_OFF = {
    "RAGAS_DO_NOT_TRACK": "true",
    "LANGCHAIN_TRACING_V2": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
}
FOUR_RUBRICS = ["helpfulness", "factual_accuracy", "harmlessness", "honesty"]
Options = argparse.Namespace


def peers(options: Options) -> dict[str, str]:
    found = {"plain": sys.executable}
    if options.peers:
        found |= {name: f"{options.peers}/{name}/bin/python" for name in ("ragas", "prometheus")}
    return found


def run_peer(python: str, name: str, url: str, count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        items = write_items(Path(folder) / "items.jsonl", count)
        command = [python, HERE / "peer.py", name, f"{url}/v1", items]
        done = subprocess.run(
            command, env=os.environ | TELEMETRY_OFF, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def cpu(options: Options) -> None:
    """CPU for each grade, from the upload to the last stored result."""
    count = options.items or 10_000
    with judge(logprobs=options.logprobs) as url:
        for _ in range(options.runs):
            with service(url, options.database) as gradewell:
                gradewell.run(gradewell.items(200))
                items, before = gradewell.items(count), gradewell.cpu_seconds
                graded = gradewell.run(items)["counts"]["graded"]
                ours = 1000 * (gradewell.cpu_seconds - before) / graded
            line = f"gradewell {ours:.2f} ms"
            for name, python in peers(options).items():
                peer = run_peer(python, name, url, count if name == "plain" else count // 5)
                theirs = 1000 * peer["cpu"] / peer["graded"]
                line += f", {name} {theirs:.2f} ms ({ours / theirs:.2f} times)"
            print(line, flush=True)


def throttled(options: Options) -> None:
    """The share of a limited, flaky judge's capacity that is used, with default settings.

    Each limit has its own judge and service, and they run at the same time.
    """
    uploading = threading.Lock()  # Only an upload keeps a core busy, so those take turns.
    all_ready = threading.Barrier(len(options.limit))

    def measure(limit: int, seed: int) -> None:
        count = options.items or 25 * limit
        model = {"latency": options.latency, "sigma": 0.6, "errors": 0.05}
        model |= {"limit": limit, "seed": seed}

        def report(name: str, url: str, graded: float, seconds: float) -> None:
            seen = stats(url)
            print(
                f"{name}, limit {limit}: {count - graded} lost, "
                f"{seen['busy'] / limit / seconds:.1%} of capacity "
                f"({seen['busy'] / limit / (seen['last'] - seen['first']):.1%} from the first "
                f"call), {seen['throttled'] / seen['requests']:.1%} throttled, {seconds:.1f} s",
                flush=True,
            )

        with judge(**model) as url, service(url, options.database) as gradewell:
            items = gradewell.items(count)
            all_ready.wait(timeout=120)
            with uploading:
                started, batch = time.monotonic(), gradewell.submit(items)
            graded = gradewell.wait(batch)["counts"]["graded"]
            report("gradewell", url, graded, time.monotonic() - started)
        for name, python in peers(options).items() if options.peers and seed == 1 else ():
            with judge(**model) as url:
                peer = run_peer(python, name, url, count)
                report(name, url, peer["graded"], peer["seconds"])

    if options.database and len(options.limit) > 1:
        sys.exit("Services on one database would share their batches. Give one --limit.")
    for seed in range(1, options.runs + 1):
        with ThreadPoolExecutor(len(options.limit)) as threads:
            list(threads.map(partial(measure, seed=seed), options.limit))


def other_limits(options: Options) -> None:
    """A judge that limits its rate, and one that queues."""
    for name, model, config, count, best in [
        ("20 a second", {"latency": 1, "sigma": 0.6, "rate": 20}, {}, 800, 20),
        (
            "20 a second, configured",
            {"latency": 1, "sigma": 0.6, "rate": 20},
            {"requests_per_minute": 1200},
            800,
            20,
        ),
        ("2 at once, queueing", {"latency": 0.5, "queue": 2}, {"timeout_seconds": 6}, 200, 4),
    ]:
        with judge(**model) as url, service(url, options.database, **config) as gradewell:
            items, started = gradewell.items(count), time.monotonic()
            batch = gradewell.run(items)
            rate, seen = count / (time.monotonic() - started), stats(url)
        print(
            f"{name}: {count - batch['counts']['graded']} lost, {rate / best:.1%} of capacity, "
            f"{seen['throttled'] / seen['requests']:.1%} throttled, "
            f"{seen['replies'] - count} paid twice",
            flush=True,
        )


def single(options: Options) -> None:
    """One grade over HTTP, against one direct call with the same prompt.

    The Python client is timed apart, since it sends an `Idempotency-Key`, which is stored too.
    """
    with (
        judge() as url,
        service(url, options.database) as gradewell,
        Client(str(gradewell.http.base_url)) as client,
        closing(HTTPConnection(gradewell.http.base_url.netloc.decode())) as bare,
    ):
        direct = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
        lines = gradewell.items(3000 * options.runs).read_text().splitlines()
        bodies = [json.loads(line) | {"rubric": "helpfulness"} for line in lines]
        prompt = gradewell.http.post("/v1/prompts/preview", json=bodies[0]).json()["messages"]

        def grade() -> None:
            gradewell.http.post("/v1/grades/absolute", json=bodies.pop()).raise_for_status()

        def grade_bare() -> None:
            body, headers = json.dumps(bodies.pop()).encode(), {"Content-Type": "application/json"}
            bare.request("POST", "/v1/grades/absolute", body, headers)
            assert json.load(bare.getresponse())["status"] == "graded"

        def grade_by_client() -> None:
            client.grade_absolute(**bodies.pop())

        def call() -> None:
            direct.chat.completions.create(model="scripted", messages=prompt)

        for _ in range(options.runs):
            # In turns of 100, so that a drift in the machine's speed falls on all.
            actions = (grade, grade_bare, grade_by_client, call)
            turns = [[median_ms(action, 100) for action in actions] for _ in range(10)]
            ours, by_bare, by_client, theirs = map(statistics.median, zip(*turns, strict=True))
            print(
                f"gradewell {ours:.2f} ms, direct {theirs:.2f} ms, {ours / theirs:.1f} times; "
                f"from http.client {by_bare:.2f} ms, {by_bare / theirs:.1f} times; "
                f"from the Python client {by_client:.2f} ms, {by_client / theirs:.1f} times"
            )


def scale(options: Options) -> None:
    """A small batch and then a large one, in one process."""
    with judge() as url, service(url, options.database) as gradewell:
        gradewell.run(gradewell.items(200))
        for count in (10_000, options.items or 100_000):
            items, started = gradewell.items(count, options.size), time.monotonic()
            batch = gradewell.run(items)
            each = 1000 * (time.monotonic() - started) / count

            def get(path: str, times: int = 50, **query: object) -> float:
                return median_ms(
                    lambda: gradewell.http.get(path, params=query).raise_for_status(), times
                )

            status = get(path := f"/v1/batches/{batch['id']}")
            report, started = get(f"{path}/report", 1), time.monotonic()
            with gradewell.http.stream("GET", f"{path}/results") as response:
                lines = sum(block.count(b"\n") for block in response.iter_bytes())
            print(
                f"{batch['counts']['graded']:,} graded: {each:.2f} ms each, "
                f"status {status:.1f} ms, report {report / 1000:.1f} s, "
                f"{lines:,} lines in {time.monotonic() - started:.1f} s, "
                f"peak {gradewell.peak_megabytes:.0f} MB",
                flush=True,
            )


def rubrics(options: Options) -> None:
    """Items under one rubric and then under four, each in a new service on SQLite."""
    count = options.items or 100_000
    for given in ({"rubric": FOUR_RUBRICS[0]}, {"rubrics": FOUR_RUBRICS}):
        with judge() as url, service(url) as gradewell:
            gradewell.run(gradewell.items(max(200, count // 10), options.size), **given)
            items, early_peak = gradewell.items(count, options.size), gradewell.peak_megabytes
            stored, before = gradewell.stored_bytes(), gradewell.cpu_seconds
            graded = gradewell.run(items, **given)["counts"]["graded"]
            each = 1000 * (gradewell.cpu_seconds - before) / graded
            grown = {
                table: (size - stored[table]) / count
                for table, size in gradewell.stored_bytes().items()
            }
            tables = ", ".join(f"{one} {grown[one]:,.0f}" for one in ("items", "grades", "calls"))
            print(
                f"{count:,} items, {graded:,} grades: {each:.2f} ms of CPU for a grade, "
                f"peak {gradewell.peak_megabytes:.0f} MB ({early_peak:.0f} after the first batch), "
                f"{sum(grown.values()):,.0f} bytes stored for an item ({tables})",
                flush=True,
            )


def reading(options: Options) -> None:
    """Pages of a large batch on SQLite, whose graded rows are copied in SQL to save the wait."""
    count = options.items or 100_000
    with judge() as url, service(url) as gradewell:
        small, large = (gradewell.run(gradewell.items(1000, options.size))["id"] for _ in "12")
        gradewell.enlarge(large, count)
        for batch, size in ((small, 1000), (large, count)):
            middle = f"{batch[:24]}{size // 2:08x}"
            for name, path, query in [
                ("a page of 100", "/v1/grades", {"cursor": middle, "limit": 100}),
                ("the table", "/grade-rows", {}),
                ("sorted", "/grade-rows", {"order": "lowest"}),
                ("a filter that finds nothing", "/grade-rows", {"max_score": 0}),
                ("a search that finds nothing", "/grade-rows", {"search": "zebra"}),
                ("the next item to label", f"/batches/{batch}/label", {}),
            ]:
                get = partial(gradewell.http.get, path, params=query | {"batch": batch})
                taken = median_ms(lambda get=get: get().raise_for_status(), 5)
                print(f"{size:,} rows, {name}: {taken:.0f} ms", flush=True)


def workers(options: Options) -> None:
    """One worker and then four, each held to 16 calls of a second."""
    seconds = {}
    for count in (1, 4):
        with (
            judge(latency=1) as url,
            service(url, options.database, count, max_concurrency=16) as gradewell,
        ):
            items, started = gradewell.items(options.items or 1280), time.monotonic()
            graded = gradewell.run(items)["counts"]["graded"]
            seconds[count] = time.monotonic() - started
            print(f"{count} workers: {graded} graded in {seconds[count]:.1f} s", flush=True)
    print(f"{seconds[1] / seconds[4]:.2f} times")


def median_ms(action: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        taken.append(time.perf_counter() - started)
    return 1000 * statistics.median(taken)


if __name__ == "__main__":
    known = {
        one.__name__: one
        for one in (cpu, throttled, other_limits, single, scale, rubrics, reading, workers)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=known)
    parser.add_argument("--database", default="", help="A PostgreSQL URL to fill; else SQLite.")
    parser.add_argument("--peers", help="A folder with the environments ragas/ and prometheus/.")
    parser.add_argument("--items", type=int)
    parser.add_argument("--size", type=int, default=1500, help="Characters in an item.")
    parser.add_argument("--limit", type=int, nargs="+", default=[48], help="Calls at once.")
    parser.add_argument("--latency", type=float, default=1, help="A throttled judge's median.")
    parser.add_argument("--logprobs", type=int, default=0, help="1 makes the judge send them.")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    known[arguments.benchmark](arguments)

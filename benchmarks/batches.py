"""Measures many small batches, and the calls that a killed worker repeats.

docs/benchmarks.md has the method.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import time
from typing import Any

import aiohttp
import sqlalchemy as sa
from harness import ACTIVE, Service, judge, service, stats

from gradewell.store.engines import parse_url
from gradewell.store.tables import batches

Options = argparse.Namespace


def small(options: Options) -> None:
    """Many batches of five items, all sent at once, against one batch of as many items."""
    count = 5 * options.batches
    with judge() as url, service(url, options.database) as gradewell:
        gradewell.run(gradewell.items(200))
        for _ in range(options.runs):
            one, one_cpu = grade_in_batches(gradewell, count, size=count)
            many, many_cpu = grade_in_batches(gradewell, count, size=5)
            print(
                f"one batch {one:.2f} s ({one_cpu:.2f} s of CPU), {options.batches} batches "
                f"{many:.2f} s ({many_cpu:.2f} s of CPU): {one / many:.2f} times the throughput",
                flush=True,
            )


def grade_in_batches(gradewell: Service, count: int, size: int) -> tuple[float, float]:
    """Seconds from the first submission until the last batch is seen completed, and of CPU."""
    items = list(map(json.loads, gradewell.items(count).read_text().splitlines()))

    async def grade(http: aiohttp.ClientSession, some: list[Any]) -> None:
        async with http.post("/v1/batches", json={"items": some, "rubric": "helpfulness"}) as sent:
            batch = await sent.json()
        while batch["status"] in ACTIVE:
            async with http.get(f"/v1/batches/{batch['id']}", params={"wait": 60}) as seen:
                batch = await seen.json()
        assert batch["counts"]["graded"] == len(some), batch

    async def grade_all() -> None:
        url, unlimited = str(gradewell.http.base_url), aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(url, connector=unlimited, raise_for_status=True) as http:
            await asyncio.gather(*(grade(http, items[n : n + size]) for n in range(0, count, size)))

    started, before = time.monotonic(), gradewell.cpu_seconds
    asyncio.run(grade_all())
    return time.monotonic() - started, gradewell.cpu_seconds - before


def kills(options: Options) -> None:
    """Kills a busy service, and counts the calls that the judge took and that were not stored.

    Those are the calls to be repeated, since a stored reply is never bought again.
    """
    for latency in options.latency:
        lost = [lost_in_a_kill(options.database, latency) for _ in range(options.runs)]
        print(f"A judge of {latency} s, up to 256 calls in flight: {lost} lost", flush=True)


def lost_in_a_kill(database: str, latency: float) -> int:
    with judge(latency=latency, sigma=0.3) as url, service(url, database) as gradewell:
        batch = gradewell.submit(gradewell.items(4000))
        moment = random.randrange(1000, 2000)
        while stats(url)["requests"] < moment:
            time.sleep(0.05)
        os.kill(gradewell.pid, signal.SIGKILL)
        time.sleep(0.5)  # For the last requests to arrive, and the database to end its work.
        engine = sa.create_engine(
            parse_url(database or f"sqlite:///{gradewell.folder}/gradewell.db")
        )
        with engine.begin() as connection:
            stored = connection.scalar(sa.select(batches.c.calls).filter_by(id=batch))
            # The next service on this database must not go on with it.
            connection.execute(batches.update().filter_by(id=batch).values(status="cancelled"))
        engine.dispose()
        return int(stats(url)["requests"] - stored)


if __name__ == "__main__":
    known = {one.__name__: one for one in (small, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=known)
    parser.add_argument("--database", default="", help="A PostgreSQL URL to fill; else SQLite.")
    parser.add_argument("--batches", type=int, default=500)
    parser.add_argument("--latency", type=float, nargs="+", default=[0.2, 1], help="For kills.")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    known[arguments.benchmark](arguments)

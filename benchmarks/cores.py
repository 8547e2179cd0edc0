"""Single grades a second from `serve --workers 1` and `--workers N`, with an instant judge.

N separate services, which share no parent and no SQLite file, show what this machine allows.
"""

import argparse
import asyncio
import os
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import aiohttp
import uvloop
from harness import judge, service


async def load(urls: list[str], clients: int, seconds: float) -> Counter[int]:
    """Each client sends its next grade at once. Returns the count of each status."""

    async def client(url: str) -> None:
        while time.monotonic() < end:
            item = {"instruction": uuid4().hex, "response": "word " * 300, "rubric": "helpfulness"}
            async with http.post(f"{url}/v1/grades/absolute", json=item) as response:
                await response.read()
            statuses[response.status] += 1

    statuses, end = Counter[int](), time.monotonic() + seconds
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        await asyncio.gather(*(client(urls[n % len(urls)]) for n in range(clients)))
    return statuses


def cpu_seconds(pid: int) -> list[float]:
    """Of a process, and then of each of its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    stats = (Path(f"/proc/{one}/stat").read_text().split() for one in (pid, *children))
    return [(int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK") for stat in stats]


def measure(name: str, services: int, processes: int, options: argparse.Namespace) -> float:
    def cpu() -> list[float]:
        return [seconds for one in served for seconds in cpu_seconds(one.pid)]

    with judge() as judge_url, ExitStack() as stack:
        served = [
            stack.enter_context(service(judge_url, options.database, processes=processes))
            for _ in range(services)
        ]
        urls = [str(one.http.base_url) for one in served]
        uvloop.run(load(urls, options.clients, 1))
        before, started = cpu(), time.monotonic()
        statuses = uvloop.run(load(urls, options.clients, options.seconds))
        seconds = time.monotonic() - started
        used = [now - then for now, then in zip(cpu(), before, strict=True)]
    rate, cores = statuses[201] / seconds, " + ".join(f"{n / seconds:.2f}" for n in used if n)
    failed = statuses.total() - statuses[201]
    print(f"{name}: {rate:.0f} grades a second, {failed} failed, on {cores} cores", flush=True)
    return rate


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", default="", help="A PostgreSQL's URL, in place of SQLite.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=20)
    given = parser.parse_args()
    one = measure("One process", 1, 1, given)
    several = measure(f"--workers {given.workers}", 1, given.workers, given)
    separate = measure(f"{given.workers} separate services", given.workers, 1, given)
    print(
        f"--workers gives {several / one:.2f} times one, and separate services {separate / one:.2f}"
    )

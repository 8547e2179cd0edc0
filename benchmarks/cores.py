"""Single grades a second from `serve --workers 1` and `--workers N`, with an instant judge."""

import argparse
import asyncio
import os
import time
from collections import Counter
from pathlib import Path
from uuid import uuid4

import aiohttp
import uvloop
from harness import judge, service


async def load(url: str, clients: int, seconds: float) -> Counter[int]:
    """Each client sends its next grade at once. Returns the count of each status."""

    async def client() -> None:
        while time.monotonic() < end:
            item = {"instruction": uuid4().hex, "response": "word " * 300, "rubric": "helpfulness"}
            async with http.post("/v1/grades/absolute", json=item) as response:
                await response.read()
            statuses[response.status] += 1

    statuses, end = Counter[int](), time.monotonic() + seconds
    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
        await asyncio.gather(*(client() for _ in range(clients)))
    return statuses


def cpu_seconds(pid: int) -> list[float]:
    """Of a process, and then of each of its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    stats = (Path(f"/proc/{one}/stat").read_text().split() for one in (pid, *children))
    return [(int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK") for stat in stats]


def measure(processes: int, options: argparse.Namespace) -> float:
    with judge() as judge_url, service(judge_url, options.database, processes=processes) as served:
        url = str(served.http.base_url)
        uvloop.run(load(url, options.clients, 1))
        before, started = cpu_seconds(served.pid), time.monotonic()
        statuses = uvloop.run(load(url, options.clients, options.seconds))
        seconds = time.monotonic() - started
        used = [now - then for now, then in zip(cpu_seconds(served.pid), before, strict=True)]
    rate, cores = statuses[201] / seconds, " + ".join(f"{n / seconds:.2f}" for n in used if n)
    failed = statuses.total() - statuses[201]
    print(f"--workers {processes}: {rate:.0f} grades a second, {failed} failed, on {cores} cores")
    return rate


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", default="", help="A PostgreSQL's URL, in place of SQLite.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=20)
    given = parser.parse_args()
    one = measure(1, given)
    print(f"That is {measure(given.workers, given) / one:.2f} times as many")

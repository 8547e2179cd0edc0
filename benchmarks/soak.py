"""Many clients at once beside a large batch. docs/benchmarks.md has the method."""

import argparse
import asyncio
import json
import random
import statistics
import time
from collections import Counter, defaultdict
from typing import Any

import aiohttp
import uvloop
from harness import WORDS, Service, judge, service

MIX = {"absolute": 45, "relative": 10, "background": 5, "bulk": 2, "read": 15, "list": 8}
MIX |= {"status": 8, "label": 4, "delete": 2, "scrape": 1}


class Clients:
    def __init__(self, http: aiohttp.ClientSession, batch: str) -> None:
        self.http, self.batch = http, batch
        self.statuses = Counter[object]()
        self.seconds = defaultdict[str, list[float]](list)
        self.acknowledged: set[str] = set()

    async def act(self, draw: random.Random, own: list[str]) -> None:
        def item(*responses: str) -> dict[str, str]:
            texts = {name: " ".join(draw.choices(WORDS, k=120)) for name in responses}
            return {"instruction": str(draw.random()), "rubric": "helpfulness", **texts}

        [kind] = draw.choices(list(MIX), list(MIX.values())) if own else ["absolute"]
        grade = own.pop() if kind == "delete" else own and draw.choice(own)
        method, path, body = {
            "absolute": lambda: ("POST", "/v1/grades/absolute", item("response")),
            "relative": lambda: ("POST", "/v1/grades/relative", item("response_a", "response_b")),
            "background": lambda: (
                ("POST", "/v1/grades/absolute", item("response") | {"background": True})
            ),
            "bulk": lambda: (
                ("POST", "/v1/grades/bulk", {"items": [item("response") for _ in range(8)]})
            ),
            "read": lambda: ("GET", f"/v1/grades/{grade}", None),
            "list": lambda: ("GET", "/v1/grades?limit=20", None),
            "status": lambda: ("GET", f"/v1/batches/{self.batch}", None),
            "label": lambda: (
                ("POST", "/v1/labels", {"grade_id": grade, "annotator": "script", "score": 3})
            ),
            "delete": lambda: ("DELETE", f"/v1/grades/{grade}", None),
            "scrape": lambda: ("GET", "/metrics", None),
        }[kind]()
        headers = {"Idempotency-Key": str(draw.random())} if draw.random() < 0.25 else {}
        started = time.monotonic()
        try:
            async with self.http.request(method, path, json=body, headers=headers) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            self.statuses[type(error).__name__] += 1
            return
        self.seconds[kind].append(time.monotonic() - started)
        self.statuses[response.status] += 1
        if kind == "delete":
            self.acknowledged.discard(str(grade))
        elif kind in ("absolute", "relative", "background") and response.ok:
            self.acknowledged.add(made := json.loads(content)["id"])
            own += [made] if kind == "absolute" else []


async def load(gradewell: Service, batch: str, options: argparse.Namespace) -> Clients:
    async def client(seed: int) -> None:
        draw, own = random.Random(seed), list[str]()
        while time.monotonic() < end:
            await clients.act(draw, own)

    async def watch() -> None:
        memory = []
        for _ in range(10):
            await asyncio.sleep(options.seconds / 10)
            memory.append(round(gradewell.megabytes))
        print("MB at each tenth of the run:", memory)

    end, link = time.monotonic() + options.seconds, aiohttp.TCPConnector(limit=0)
    headers = {"Authorization": gradewell.http.headers["Authorization"]}
    async with aiohttp.ClientSession(
        str(gradewell.http.base_url), connector=link, headers=headers
    ) as http:
        clients = Clients(http, batch)
        await asyncio.gather(watch(), *map(client, range(options.clients)))
    return clients


def stored_ids(gradewell: Service) -> set[str]:
    found: set[str] = set()
    query: dict[str, Any] = {"source": "live", "limit": 1000}
    while query.get("cursor", "") is not None:
        page = gradewell.http.get("/v1/grades", params=query).raise_for_status().json()
        found.update(grade["id"] for grade in page["data"])
        query["cursor"] = page["next_cursor"]
    return found


def soak(database: str, options: argparse.Namespace) -> int:
    """Prints one run's figures, and returns its number of requests."""
    with (
        judge(latency=options.latency, sigma=0.6) as url,
        service(url, database) as gradewell,
    ):
        http = gradewell.http
        key = http.post("/v1/keys", json={"name": "soak", "role": "app"}).raise_for_status()
        http.headers["Authorization"] = f"Bearer {key.json()['key']}"
        batch = gradewell.submit(gradewell.items(options.items))
        before = gradewell.cpu_seconds
        clients = uvloop.run(load(gradewell, batch, options))
        cpu_seconds, requests = gradewell.cpu_seconds - before, clients.statuses.total()
        state = http.get(f"/v1/batches/{batch}").json()
        http.post(f"/v1/batches/{batch}/pause")

        print(f"{requests:,} requests:", dict(clients.statuses))
        print(f"The service's CPU: {1000 * cpu_seconds / requests:.1f} ms a request")
        for kind, seconds in sorted(clients.seconds.items()):
            cuts = statistics.quantiles(seconds, n=100)
            print(f"  {kind}: {len(seconds):,}, median {cuts[49]:.3f} s, 99% {cuts[98]:.3f} s")
        print("The batch:", state["status"], state["counts"])
        lost = clients.acknowledged - stored_ids(gradewell)
        print(f"{len(lost)} of {len(clients.acknowledged):,} acknowledged grades are missing")
        log = (gradewell.folder / "serve.log").read_text().splitlines()
        faults = [line for line in log if '"level": "info"' not in line]
        locked = sum("database is locked" in line for line in log)
        print(f'{len(faults)} log lines above info, {locked} with "database is locked"')
        print(*faults[:5], sep="\n")
    return requests


def main(options: argparse.Namespace) -> None:
    print("SQLite")
    on_sqlite = soak("", options)
    if options.database:
        print("PostgreSQL")
        ratio = soak(options.database, options) / on_sqlite
        print(f"PostgreSQL answered {ratio:.2f} times as many requests as SQLite")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", help="An empty PostgreSQL's URL, to run after SQLite.")
    parser.add_argument("--seconds", type=float, default=600, help="For each database.")
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--latency", type=float, default=0.5, help="The judge's median.")
    main(parser.parse_args())

"""Processes and data for the speed benchmarks. Linux only, as it reads /proc."""

import json
import os
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

HERE = Path(__file__).parent
ACTIVE = ("queued", "running")
WORDS = ["the", "a", "model", "answer", "because", "water", "light", "number", "people", "would"]


def write_items(path: Path, count: int, size: int = 1500, seed: int = 0) -> Path:
    draw = random.Random(seed)
    text = " ".join(draw.choices(WORDS, k=200_000))
    with path.open("w") as file:
        for n in range(count):
            start = draw.randrange(len(text) - size)
            asked, answered = (
                text[start : start + size // 5],
                text[start + size // 5 : start + size],
            )
            print(
                json.dumps({"instruction": f"{seed}.{n} {asked}", "response": answered}), file=file
            )
    return path


@contextmanager
def process(*command: Any, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, command)), text=True, **options) as child:
        try:
            yield child
        finally:
            child.terminate()


@contextmanager
def judge(**options: float) -> Iterator[str]:
    flags = [f"--{name}={value}" for name, value in options.items()]
    with process(sys.executable, HERE / "judge_server.py", *flags, stdout=subprocess.PIPE) as child:
        yield f"http://127.0.0.1:{child.stdout.readline().strip()}"


def stats(judge_url: str) -> dict[str, float]:
    return httpx2.get(f"{judge_url}/stats").json()


@dataclass
class Service:
    http: httpx2.Client
    pid: int
    folder: Path

    @property
    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    @property
    def megabytes(self) -> float:
        return self._memory("VmRSS")

    @property
    def peak_megabytes(self) -> float:
        return self._memory("VmHWM")

    def _memory(self, name: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{name}:\s*(\d+)", status)[1]) / 1024

    def items(self, count: int, size: int = 1500) -> Path:
        """New ones each time, so that none is in the cache of a database that is used again."""
        seed = random.randrange(10**6)
        return write_items(self.folder / f"{seed}.jsonl", count, size, seed)

    def upload(self, items: Path, **given: Any) -> dict[str, Any]:
        with items.open("rb") as file:
            options = {"options": json.dumps(given or {"rubric": "helpfulness"})}
            sent = self.http.post("/v1/batches/upload", files={"file": file}, data=options)
        return sent.raise_for_status().json()

    def submit(self, items: Path, **given: Any) -> str:
        return self.upload(items, **given)["id"]

    def run(self, items: Path, **given: Any) -> dict[str, Any]:
        """Uploads a file, and returns its batch once that has stopped."""
        return self.wait(self.submit(items, **given))

    def wait(self, batch_id: str) -> dict[str, Any]:
        path = f"/v1/batches/{batch_id}"
        while (batch := self.http.get(path, params={"wait": 3600}).json())["status"] in ACTIVE:
            pass
        return batch

    def stored_bytes(self) -> dict[str, int]:
        """For each of SQLite's tables, the size of its pages and those of its indexes."""
        sizes = (
            "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1"
        )
        with closing(sqlite3.connect(self.folder / "gradewell.db")) as database:
            return dict(database.execute(sizes))

    def enlarge(self, batch: str, count: int) -> None:
        """Copies a graded batch of 1,000 rows in SQLite until it has `count`, to save the wait."""
        with closing(sqlite3.connect(self.folder / "gradewell.db")) as database, database:
            moved = "printf('%s%08x', substr(id, 1, 24), :start + row_number() OVER () - 1)"
            own = {"id": moved, "item_id": moved, "subject": f"{moved} || substr(subject, 33)"}
            first = {"a": f"{batch[:24]}{0:08x}", "z": f"{batch[:24]}{999:08x}"}
            for table in ("items", "grades"):
                names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                copied = ", ".join(own.get(name, name) for name in names)
                rows = f"SELECT {copied} FROM {table} WHERE id BETWEEN :a AND :z"
                for start in range(1000, count, 1000):
                    database.execute(f"INSERT INTO {table} {rows}", first | {"start": start})


@contextmanager
def service(
    judge_url: str,
    database: str = "",
    workers: int = 0,
    judges: dict[str, Any] | None = None,
    processes: int = 1,
    **config: Any,
) -> Iterator[Service]:
    """`serve` with a new data folder. With `workers`, they do the work and it does none.

    `config` changes the default judge, and `judges` replaces it. `processes` is `--workers`.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        default = {
            "url": f"{judge_url}/v1",
            "model": "scripted",
            "price": {"input": 1, "output": 5},
        }
        (folder / "gradewell.yaml").write_text(
            json.dumps({"judges": judges or {"default": default | config}})
        )
        env = {name: value for name, value in os.environ.items() if "GRADEWELL" not in name}
        env |= {"GRADEWELL_HOME": str(folder), "GRADEWELL_DATABASE_URL": database}

        def start(name: str, ready: str, *arguments: str) -> tuple[int, re.Match[str]]:
            log = folder / f"{name}.log"
            command = (sys.executable, "-m", "gradewell", *arguments)
            errors = stack.enter_context(log.open("w"))
            child = stack.enter_context(process(*command, cwd=folder, env=env, stderr=errors))
            while not (found := re.search(ready, log.read_text())):
                if child.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            return child.pid, found

        flag = "--no-work" if workers else "--work"
        pid, url = start(
            "serve", r"http://[\d.:]+", "serve", "--port=0", flag, f"--workers={processes}"
        )
        for n in range(workers):
            start(f"worker-{n}", "is ready", "worker")
        time.sleep(2)
        yield Service(
            stack.enter_context(httpx2.Client(base_url=url[0], timeout=None)), pid, folder
        )

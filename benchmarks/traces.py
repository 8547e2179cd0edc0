"""A stream of spans into one process, beside single grades. docs/benchmarks.md has the method."""

import argparse
import gzip
import json
import math
import os
import random
import re
import signal
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx2
from harness import WORDS, Service, judge, process, service
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from gradewell.monitors.intake import is_sampled

SPANS_IN_REQUEST = 512  # As the SDKs send them
EXPORTERS = 4
HEADERS = {"Content-Type": "application/x-protobuf"}
RUBRICS = ["helpfulness", "harmlessness"]
SCRIPTED_SCORE = 4
TEXT_OF_TRACE = re.compile(rb"text-of-([0-9a-f]{32})")


class Requests:
    """Model calls in the GenAI conventions, each with 1,500 characters of text and a trace of its
    own. The text holds the trace's id, so that no grade is cached and a search can find it."""

    def __init__(self) -> None:
        self._request = ExportTraceServiceRequest()
        resource = self._request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "shop"
        self._spans = resource.scope_spans.add().spans
        for _ in range(SPANS_IN_REQUEST):
            span = self._spans.add(name="chat small", start_time_unix_nano=1, end_time_unix_nano=2)
            for key, value in {
                "gen_ai.input.messages": "",
                "gen_ai.output.messages": "",
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "openai",
                "gen_ai.request.model": "small",
            }.items():
                span.attributes.add(key=key).value.string_value = value
        self._messages = [self._message("user", 300), self._message("assistant", 1200)]

    @staticmethod
    def _message(role: str, size: int) -> str:
        text = "text-of-%s " + " ".join(random.choices(WORDS, k=size))[: size - 41]
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    def new(self) -> tuple[bytes, list[str]]:
        """A body, and the ids of its traces."""
        for span in self._spans:
            span.trace_id, span.span_id = random.randbytes(16), random.randbytes(8)
            for at, message in enumerate(self._messages):
                span.attributes[at].value.string_value = message % span.trace_id.hex()
        return self._request.SerializeToString(), [span.trace_id.hex() for span in self._spans]


def export(url: str, rate: float, seconds: float) -> None:
    """Sends requests on a fixed schedule, none twice, and prints what became of them."""

    def send(first: int) -> list[str]:
        requests, replies = Requests(), []
        with httpx2.Client(base_url=url, timeout=None) as http:
            for number in range(first, math.ceil(rate * seconds / SPANS_IN_REQUEST), EXPORTERS):
                body, _ = requests.new()
                time.sleep(max(0, started + number * SPANS_IN_REQUEST / rate - time.monotonic()))
                if time.monotonic() > started + seconds:
                    break
                reply = http.post("/v1/traces", content=body, headers=HEADERS)
                retry = " with Retry-After" if "retry-after" in reply.headers else ""
                replies.append(f"{reply.status_code}{retry}")
        return replies

    print("ready", flush=True)
    started = time.monotonic()
    with ThreadPoolExecutor(EXPORTERS) as exporters:
        replies = Counter(one for some in exporters.map(send, range(EXPORTERS)) for one in some)
    print(json.dumps({"replies": replies, "seconds": max(seconds, time.monotonic() - started)}))


def latencies(gradewell: Service, seconds: float) -> str:
    """Of single grades, one after another."""
    taken, end = [], time.monotonic() + seconds
    while (started := time.monotonic()) < end or len(taken) < 2:
        item = {"instruction": str(started), "response": "Answer", "rubric": "helpfulness"}
        gradewell.http.post("/v1/grades/absolute", json=item).raise_for_status()
        taken.append(1000 * (time.monotonic() - started))
    cuts = statistics.quantiles(taken, n=20, method="inclusive")
    usual = f"median {cuts[9]:.1f} ms, mean {statistics.mean(taken):.1f} ms"
    return f"{usual}, 95th percentile {cuts[18]:.1f} ms, of {len(taken):,}"


def add_monitor(gradewell: Service, sample: float, rubrics: list[str]) -> None:
    monitor = {"name": "shop", "match": {"service.name": "shop"}, "sample": sample}
    gradewell.http.post("/v1/monitors", json=monitor | {"rubrics": rubrics}).raise_for_status()


def stream(gradewell: Service, sample: float, rate: float, seconds: float) -> None:
    add_monitor(gradewell, sample, RUBRICS[:1])
    latencies(gradewell, 1)
    print(f"{rate:,.0f} spans a second offered for {seconds:g} s, at a {sample:.0%} sample")
    print(f"  single grades, idle: {latencies(gradewell, min(5, seconds / 4))}")
    megabytes, ended, cpu_before = [], threading.Event(), gradewell.cpu_seconds

    def watch_memory() -> None:
        while not ended.wait(seconds / 6):
            megabytes.append(f"{gradewell.megabytes:.0f}")

    # The exporters have a process of their own, so that their work delays no timing here.
    flags = f"--export-to={gradewell.http.base_url}", f"--rate={rate}", f"--seconds={seconds}"
    with process(sys.executable, __file__, *flags, stdout=-1) as exporters:
        exporters.stdout.readline()
        threading.Thread(target=watch_memory, daemon=True).start()
        print(f"  single grades, meanwhile: {latencies(gradewell, seconds)}")
        sent = json.loads(exporters.communicate()[0])
    ended.set()
    acknowledged = sent["replies"].get("200", 0) * SPANS_IN_REQUEST
    counts = gradewell.http.get("/v1/monitors/shop").json()["counts"]
    report = gradewell.http.get("/v1/reports", params={"metadata.monitor": "shop"}).json()
    print(f"  replies: {sent['replies']}")
    print(f"  acknowledged: {acknowledged:,} spans, {acknowledged / sent['seconds']:,.0f} a second")
    print(f"  the monitor's counts: {counts}; its grades: {report['counts']}")
    print(f"  memory in MB: {', '.join(megabytes)}; CPU {gradewell.cpu_seconds - cpu_before:.1f} s")


def bad_bodies(gradewell: Service) -> None:
    for name, content, more in [
        ("a malformed body", b"\xff" * 1000, {}),
        ("1 GB of zeros, gzipped", gzip.compress(bytes(10**7)) * 100, {"Content-Encoding": "gzip"}),
        ("a body of 100 MB", bytes(10**8), {}),
    ]:
        started = time.perf_counter()
        reply = gradewell.http.post("/v1/traces", content=content, headers=HEADERS | more)
        taken, peak = time.perf_counter() - started, gradewell.peak_megabytes
        print(f"{name}: {reply.status_code} in {taken:.3f} s; peak {peak:.0f} MB")


@contextmanager
def restarted(folder: Path, log: Path) -> Iterator[Service]:
    env = {name: value for name, value in os.environ.items() if "GRADEWELL" not in name}
    command = (sys.executable, "-m", "gradewell", "serve", "--port", "0")
    env["GRADEWELL_HOME"] = str(folder)
    with log.open("w") as errors, process(*command, cwd=folder, env=env, stderr=errors) as child:
        while not (url := re.search(r"http://[\d.:]+", log.read_text())):
            if child.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        with httpx2.Client(base_url=url[0], timeout=None) as http:
            yield Service(http, child.pid, folder)


def send_until_killed(gradewell: Service, again: list[bytes]) -> tuple[list[str], list[bytes]]:
    """Sends `again`, then new spans without a pause. Gives the traces that were acknowledged, and
    bodies to send again: each exporter's last that was answered, and the one that was not."""
    acknowledged, unsure = [], []

    def send(_: int) -> None:
        requests, bodies = Requests(), []
        while True:
            body, traces = requests.new()
            bodies = [*bodies[-1:], body]
            try:
                reply = gradewell.http.post("/v1/traces", content=body, headers=HEADERS)
            except httpx2.TransportError:
                return unsure.extend(bodies)
            reply.raise_for_status()
            acknowledged.extend(traces)

    acknowledged += send_again(gradewell, again)
    threading.Timer(random.uniform(0.5, 1), os.kill, (gradewell.pid, signal.SIGKILL)).start()
    with ThreadPoolExecutor(EXPORTERS) as exporters:
        list(exporters.map(send, range(EXPORTERS)))
    return acknowledged, unsure


def send_again(gradewell: Service, bodies: list[bytes]) -> set[str]:
    for body in bodies:
        gradewell.http.post("/v1/traces", content=body, headers=HEADERS).raise_for_status()
    return traces_named_in(bodies)


def traces_named_in(contents: Iterable[bytes]) -> set[str]:
    return {one.decode() for content in contents for one in TEXT_OF_TRACE.findall(content)}


def monitor_grades(gradewell: Service) -> Iterator[dict[str, Any]]:
    query = {"metadata.monitor": "shop", "limit": 100}
    while True:
        page = gradewell.http.get("/v1/grades", params=query).raise_for_status().json()
        yield from page["data"]
        if not page["next_cursor"]:
            return
        query["cursor"] = page["next_cursor"]


def kills(judge_url: str, count: int = 5, sample: float = 0.01) -> bool:
    """Kills the server under a stream, then looks at every grade and every file that it left."""
    acknowledged, written, unsure = set(), set(), []
    with service(judge_url) as gradewell, ExitStack() as stack:
        folder = gradewell.folder

        def search_folder() -> set[str]:
            return traces_named_in(one.read_bytes() for one in folder.rglob("*") if one.is_file())

        add_monitor(gradewell, sample, RUBRICS)
        for number in range(count):
            traces, unsure = send_until_killed(gradewell, unsure)
            acknowledged.update(traces)
            written |= search_folder()
            gradewell = stack.enter_context(restarted(folder, folder / f"serve-{number}.log"))
        acknowledged |= send_again(gradewell, unsure)
        report, started = {"metadata.monitor": "shop"}, time.monotonic()
        while gradewell.http.get("/v1/reports", params=report).json()["counts"]["pending"]:
            time.sleep(0.5)
        waited = time.monotonic() - started
        graded = Counter(
            (one["metadata"]["trace_id"], one["rubric"]["name"], one["score"])
            for one in monitor_grades(gradewell)
        )
        written |= search_folder()

    picked = {one for one in acknowledged if is_sampled(one, sample)}
    expected = Counter((one, rubric, SCRIPTED_SCORE) for one in picked for rubric in RUBRICS)
    missing, extra = (expected - graded).total(), (graded - expected).total()
    print(f"{count} kills: {len(acknowledged):,} spans acknowledged, {len(picked):,} picked")
    print(f"  grades: {graded.total():,}, all done {waited:.0f} s after the last start")
    print(f"  missing: {missing}; doubled or unexpected: {extra}")
    print(f"  picked spans whose text is in the data folder or logs: {len(written & picked):,}")
    print(f"  other spans whose text is there: {len(written - picked):,}")
    return graded == expected and written == picked


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=["stream", "flood", "kills"], default="stream")
    parser.add_argument("--rate", type=float, default=5000, help="spans a second")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--latency", type=float, default=0.05, help="the judge's, in seconds")
    parser.add_argument("--export-to", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.export_to:
        export(given.export_to, given.rate, given.seconds)
        sys.exit()
    with judge(latency=given.latency) as url:
        if given.name == "kills":
            sys.exit(not kills(url))
        with service(url) as gradewell:
            stream(gradewell, 1 if given.name == "flood" else 0.01, given.rate, given.seconds)
            bad_bodies(gradewell)

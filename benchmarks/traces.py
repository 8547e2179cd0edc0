"""A stream of spans into one process, beside single grades. docs/benchmarks.md has the method."""

import argparse
import gzip
import json
import random
import statistics
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2
from harness import WORDS, Service, judge, process, service
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SPANS_IN_REQUEST = 512  # As the SDKs send them
EXPORTERS = 4
HEADERS = {"Content-Type": "application/x-protobuf"}


def request_template() -> ExportTraceServiceRequest:
    """Model calls in the GenAI conventions, each with 1,500 characters of text."""
    draw, request = random.Random(0), ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.add(key="service.name").value.string_value = "shop"
    spans = resource.scope_spans.add().spans

    def messages(role: str, size: int) -> str:
        text = " ".join(draw.choices(WORDS, k=size))[:size]
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    for _ in range(SPANS_IN_REQUEST):
        span = spans.add(name="chat small", start_time_unix_nano=1, end_time_unix_nano=2)
        for key, value in {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "small",
            "gen_ai.input.messages": messages("user", 300),
            "gen_ai.output.messages": messages("assistant", 1200),
        }.items():
            span.attributes.add(key=key).value.string_value = value
    return request


def export(url: str, rate: float, seconds: float) -> None:
    """Sends requests on a fixed schedule, none twice, and prints what became of them."""

    def send(first: int) -> list[str]:
        request, replies = request_template(), []
        with httpx2.Client(base_url=url, timeout=None) as http:
            for number in range(first, round(rate * seconds / SPANS_IN_REQUEST), EXPORTERS):
                for span in request.resource_spans[0].scope_spans[0].spans:
                    span.trace_id, span.span_id = random.randbytes(16), random.randbytes(8)
                time.sleep(max(0, started + number * SPANS_IN_REQUEST / rate - time.monotonic()))
                if time.monotonic() > started + seconds:
                    break
                reply = http.post(
                    "/v1/traces", content=request.SerializeToString(), headers=HEADERS
                )
                retry = " with Retry-After" if "retry-after" in reply.headers else ""
                replies.append(f"{reply.status_code}{retry}")
        return replies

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
    return f"median {cuts[9]:.1f} ms, 95th percentile {cuts[18]:.1f} ms, of {len(taken):,}"


def stream(gradewell: Service, sample: float, rate: float, seconds: float) -> None:
    monitor = {"name": "shop", "match": {"service.name": "shop"}, "rubrics": ["helpfulness"]}
    gradewell.http.post("/v1/monitors", json=monitor | {"sample": sample}).raise_for_status()
    latencies(gradewell, 1)
    print(f"{rate:,.0f} spans a second offered for {seconds:g} s, at a {sample:.0%} sample")
    print(f"  single grades, idle: {latencies(gradewell, seconds / 4)}")
    megabytes, ended, cpu_before = [], threading.Event(), gradewell.cpu_seconds

    def watch_memory() -> None:
        while not ended.wait(seconds / 6):
            megabytes.append(f"{gradewell.megabytes:.0f}")

    threading.Thread(target=watch_memory, daemon=True).start()
    # The exporters have a process of their own, so that their work delays no timing here.
    flags = f"--export-to={gradewell.http.base_url}", f"--rate={rate}", f"--seconds={seconds}"
    with process(sys.executable, __file__, *flags, stdout=-1) as exporters:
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=5000, help="spans a second")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--latency", type=float, default=0.05, help="the judge's, in seconds")
    parser.add_argument("--export-to", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.export_to:
        export(given.export_to, given.rate, given.seconds)
    else:
        with judge(latency=given.latency) as url:
            with service(url) as gradewell:
                stream(gradewell, 0.01, given.rate, given.seconds)
                bad_bodies(gradewell)
            with service(url) as gradewell:  # More than it can store
                stream(gradewell, 1, given.rate, given.seconds / 3)

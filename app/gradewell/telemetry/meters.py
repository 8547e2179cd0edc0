"""One process's Prometheus metrics. No label holds a project, a key or a caller's text."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)

from gradewell import __version__
from gradewell.core.outcomes import Failure
from gradewell.telemetry.totals import Reading

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160)


class Backlog(NamedTuple):
    """The work that waits in the database. These figures are the same in every process."""

    items: Mapping[str, int]
    batches: Mapping[str, int]
    """`items` and `batches` are counted by the batch's status."""
    webhooks: int
    workers: int


class _Registry(CollectorRegistry):
    """Leaves out the `_created` series that the library puts beside each counter.

    The library's own switch for that would change a user's program's metrics too.
    """

    def collect(self) -> Iterator[Metric]:
        for metric in super().collect():
            metric.samples = [one for one in metric.samples if one.name != f"{metric.name}_created"]
            yield metric


class _Fixed(NamedTuple):
    """A collector of metrics that were read already."""

    reading: Reading

    def collect(self) -> Reading:
        return self.reading


class Meters:
    def __init__(self) -> None:
        self._registry = registry = _Registry()
        ProcessCollector(registry=registry)
        self._gauge("build_info", "The release that is running.", "version").labels(
            __version__
        ).set(1)
        self._requests = self._counter(
            "http_requests", "Requests that were answered.", "method", "route", "status"
        )
        self._request_seconds = self._histogram(
            "http_request_duration_seconds", "Time to the end of a reply.", "method", "route"
        )
        self._grades = self._counter(
            "grades", "Grades made, as `graded` or by their failure's code.", "outcome"
        )
        self._calls = self._counter(
            "judge_calls", "Calls sent, as `ok` or by their failure's code.", "judge", "outcome"
        )
        self._call_seconds = self._histogram(
            "judge_call_duration_seconds", "Time to a judge's reply.", "judge"
        )
        self._tokens = self._counter("judge_tokens", "As the judge counts.", "judge", "kind")
        self._cost = self._counter("judge_cost_usd", "Dollars, where priced.", "judge")
        self._reused = self._counter("judge_cache_hits", "Replies not bought again.", "judge")
        self._in_flight = self._gauge("judge_calls_in_flight", "Calls that hold a slot.", "judge")
        self._waiting = self._gauge("judge_calls_waiting", "Calls waiting for a slot.", "judge")
        self._slots = self._gauge("judge_concurrency", "The slots that it has now.", "judge")

    def request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._request_seconds.labels(method, route).observe(seconds)

    def grade(self, failure: Failure | None) -> None:
        self._grades.labels(failure.code if failure else "graded").inc()

    def of_judge(self, name: str) -> "JudgeMeters":
        return JudgeMeters(self, name)

    def read(self) -> Reading:
        return list(self._registry.collect())

    def exposition(self, reading: Reading, backlog: Backlog | None) -> bytes:
        """With no `backlog` the database is down, and its figures are left out, not shown as 0."""
        shared = CollectorRegistry()
        self._gauge("database_up", "1 while it takes reads and writes.", on=shared).set(
            backlog is not None
        )
        if backlog:
            for name, description, counts in (
                ("queue_items", "Items still to be graded.", backlog.items),
                ("queue_batches", "Batches that are not finished.", backlog.batches),
            ):
                gauge = self._gauge(name, description, "status", on=shared)
                for status, count in counts.items():
                    gauge.labels(status).set(count)
            self._gauge("queue_webhooks", "Messages to deliver.", on=shared).set(backlog.webhooks)
            self._gauge("workers", "Live processes that work.", on=shared).set(backlog.workers)
        return generate_latest(_Fixed(reading)) + generate_latest(shared)

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(name, description, labels, "gradewell", registry=self._registry)

    def _histogram(self, name: str, description: str, *labels: str) -> Histogram:
        registry = self._registry
        return Histogram(
            name, description, labels, "gradewell", registry=registry, buckets=_SECONDS
        )

    def _gauge(
        self, name: str, description: str, *labels: str, on: CollectorRegistry | None = None
    ) -> Gauge:
        return Gauge(name, description, labels, "gradewell", registry=on or self._registry)


class JudgeMeters:
    """One judge's series. They exist from the start, so that a first change shows as a rate."""

    def __init__(self, meters: Meters, name: str) -> None:
        self._meters, self._name = meters, name
        self._ok = meters._calls.labels(name, "ok")
        self._seconds = meters._call_seconds.labels(name)
        self._prompt = meters._tokens.labels(name, "prompt")
        self._completion = meters._tokens.labels(name, "completion")
        self._cost = meters._cost.labels(name)
        self.reused = meters._reused.labels(name).inc

    def watch(
        self,
        in_flight: Callable[[], float],
        waiting: Callable[[], float],
        slots: Callable[[], float],
    ) -> None:
        self._meters._in_flight.labels(self._name).set_function(in_flight)
        self._meters._waiting.labels(self._name).set_function(waiting)
        self._meters._slots.labels(self._name).set_function(slots)

    def replied(
        self,
        seconds: float | None,
        prompt: int | None,
        completion: int | None,
        cost_usd: float | None,
    ) -> None:
        """A call through a Batch API has no `seconds`."""
        self._ok.inc()
        if seconds is not None:
            self._seconds.observe(seconds)
        self._prompt.inc(prompt or 0)
        self._completion.inc(completion or 0)
        self._cost.inc(cost_usd or 0)

    def failed(self, code: str) -> None:
        self._meters._calls.labels(self._name, code).inc()

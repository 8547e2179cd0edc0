"""Work for a caller who has hung up is dropped, and work that several want is shared."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gradewell.batches import intake
from gradewell.reports import assembly, coalesce
from tests.support.api import batch_body, eventually


@contextmanager
def waiting(api, path, body=None, header=""):
    """Sends a request, and hangs up without having read its reply."""
    content = json.dumps(body) if body else ""
    with socket.create_connection((api.base_url.host, api.base_url.port)) as caller:
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n{header}"
        head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        caller.sendall((head + content).encode())
        yield


@pytest.fixture
def hold(monkeypatch):
    """Makes a function wait until `go` is set, and notes how each call of it ended."""

    def patch(module, name):
        real = getattr(module, name)

        def held(*args):
            held.started += 1
            assert held.go.wait(60)
            try:
                result = real(*args)
            except BaseException:
                held.ends.append("stopped")
                raise
            held.ends.append("finished")
            return result

        held.started, held.ends, held.go = 0, [], threading.Event()
        monkeypatch.setattr(module, name, held)
        return held

    return patch


def hung_up(api):
    lines = api.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if 'status="499"' in line)


def test_reports_that_nobody_waits_for_stop_or_never_start(each_api, hold):
    api, report = each_api, hold(assembly, "GradeReader")
    summing = hold(assembly, "_report")
    summing.go.set()
    path = f"/v1/batches/{api.submit(3)['id']}/report"
    with waiting(api, path), waiting(api, f"{path}?width=1"):
        eventually(lambda: report.started == 2)
        with waiting(api, path), waiting(api, f"{path}?width=2"):
            eventually(lambda: sum(one.count for one in coalesce._in_progress.values()) == 4)
        eventually(lambda: hung_up(api) == 2)
    eventually(lambda: hung_up(api) == 4)
    report.go.set()

    eventually(lambda: len(report.ends) == 2)
    assert api.fetch(path)["counts"]["total"] == 3
    assert (report.started, summing.started) == (3, 1)


def test_callers_share_a_report_that_began_after_they_asked(api, hold):
    report = hold(assembly, "GradeReader")
    path = f"/v1/batches/{api.submit(3)['id']}/report"
    with ThreadPoolExecutor(6) as callers:
        replies = [callers.submit(api.fetch, path)]
        eventually(lambda: report.started)
        replies += [callers.submit(api.fetch, path) for _ in range(5)]
        eventually(lambda: [one.count for one in coalesce._in_progress.values()] == [6])
        report.go.set()

    assert [reply.result()["counts"]["total"] for reply in replies] == [3] * 6
    assert report.started == 2


def test_a_batch_is_made_for_a_caller_who_left_only_if_they_can_ask_for_it_again(api, hold):
    checking = hold(intake, "check")
    with (
        waiting(api, "/v1/batches", batch_body(2, name="no key")),
        waiting(api, "/v1/batches", batch_body(2, name="keyed"), "Idempotency-Key: k\r\n"),
    ):
        eventually(lambda: checking.started == 2)
    eventually(lambda: hung_up(api) == 1)
    checking.go.set()

    batches = eventually(lambda: api.fetch("/v1/batches")["data"])
    assert [batch["name"] for batch in batches] == ["keyed"]

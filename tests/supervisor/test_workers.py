"""`serve --workers`, as real processes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.monitors.exports import PROTOBUF, chat, encoded, span
from tests.support.api import Api, eventually, ok, refused
from tests.support.operating import Scrape, close, holder, log_lines
from tests.support.processes import running
from tests.support.scripted_judge import Gate

# Tells how many sockets a command gets, besides its own input and output.
METRIC = """
async def inherited(response, runner):
    done = await runner.run(["sh", "-c", "readlink /proc/$$/fd/[12]; echo; readlink /proc/$$/fd/*"])
    own, every = (set(part.split()) for part in done.stdout.split("\\n\\n"))
    return sum(name.startswith("socket:") for name in every - own)
"""


def children(service):
    return [line["pid"] for line in log_lines(service, message="process started")]


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    try:
        return "(zombie)" not in status.read_text()
    except OSError:
        return False


def test_two_processes_act_as_one_service(configure, judge):
    Path("checks.py").write_text(METRIC)
    metric = {"source_file": "checks.py", "sandbox": False}
    configure({"metrics": {"inherited": metric}}, max_concurrency=3)
    with running("serve", "--port", 0, "--workers", 2) as service, ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(8))
        one, other = stack.enter_context(Api(service.url)), stack.enter_context(Api(service.url))

        # Connections go to the children in turn, and a scrape of either counts both.
        first, _ = one.grade(response="1", metrics=["inherited"]), other.grade(response="2")
        eventually(lambda: len(log_lines(service, status=201)) == 2)
        assert {line["pid"] for line in log_lines(service, status=201)} == set(children(service))
        scrape = Scrape(one)
        assert [scrape(name) for name in ("grades_total", "build_info", "workers")] == [2, 1, 2]

        # A metric's command gets neither the channel to the parent nor a caller's connection.
        assert first["metrics"]["inherited"]["value"] == 0

        # A trace's spans are joined, whichever child got them.
        match = {"gen_ai.operation.name": "invoke_agent"}
        ok(
            one.post("/v1/monitors", json={"name": "m", "rubrics": ["clarity"], "match": match}),
            201,
        )
        found = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": '["Stock"]'}
        run = span(1, chat(operation="invoke_agent"))
        for api, sent in ((one, span(2, found, parent=1)), (other, run)):
            ok(api.post("/v1/traces", content=encoded([sent]), headers={"Content-Type": PROTOBUF}))
        of_monitor = {"metadata.monitor": "m", "status": "graded"}
        [grade] = eventually(lambda: one.fetch("/v1/grades", **of_monitor)["data"])
        assert grade["context"] == ["Stock"]

        # Identical requests are paid for once, and max_concurrency holds for both together.
        judge.says(gate := Gate())
        before = judge.requests
        same = [pool.submit(api.grade, response="same") for api in (one, other)]
        eventually(lambda: judge.in_flight == 1)
        many = [pool.submit(api.grade, response=f"#{n}") for n, api in enumerate([one, other] * 3)]
        with Api(service.url) as watcher:
            eventually(lambda: Scrape(watcher)("judge_calls_waiting") == 4)
            assert Scrape(watcher)("judge_calls_in_flight") == 3
        eventually(lambda: judge.in_flight == 3)
        gate.open = True
        assert {future.result()["score"] for future in same + many} == {4}
        assert (judge.requests - before, judge.most_in_flight) == (7, 3)

        # A revoked key is refused by both.
        key = close(one)
        with holder(one) as app, Api(service.url) as again:
            again.headers = app.headers
            app.fetch("/v1/judges"), again.fetch("/v1/judges")
            ok(one.delete(app.key_path), 204)
            for api in (app, again):
                refused(api.get("/v1/judges"), 401, "unauthorized")

        # A dead child is replaced, and no count falls.
        graded = Scrape(one)("grades_total")
        os.kill(children(service)[0], signal.SIGKILL)
        eventually(lambda: len(children(service)) == 3)
        one, other = (stack.enter_context(Api(service.url, key)) for _ in range(2))
        assert Scrape(one)("grades_total") == Scrape(other)("grades_total") == graded == 11

        # If the parent is killed, its children finish their requests and end.
        judge.says(gate := Gate())
        last = [pool.submit(api.grade, response=f"last {id(api)}") for api in (one, other)]
        eventually(lambda: judge.in_flight == 2)
        service.kill()
        eventually(lambda: service.output.count("Stopping.") == 2)
        gate.open = True
        assert [future.result()["score"] for future in last] == [4, 4]
        eventually(lambda: not any(map(is_running, children(service))))
        assert not log_lines(service, level="error")

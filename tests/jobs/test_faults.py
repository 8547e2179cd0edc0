"""Real processes that die, freeze and lose their database in the middle of a batch.

The judge holds every call after the first `SERVED`, so each fault strikes at a known point: with
those replies stored, and `SLOTS` calls in flight.

A lock file shows a death on SQLite, and only silence does on PostgreSQL. Each has its tests of a
killed and of a frozen worker.
"""

import asyncio
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

import gradewell
from gradewell.settings import SHIPPED
from tests.support import processes
from tests.support.api import eventually, number, ok
from tests.support.processes import running
from tests.support.scripted_judge import Gate, reply

ITEMS, SERVED, SLOTS = 20, 6, 4


class Scene:
    def __init__(self, api, judge, stack):
        self.api, self.judge, self._stack = api, judge, stack
        self.gate = Gate()

    def spawn(self, *command):
        process = self._stack.enter_context(running(*(command or ["worker"])))
        process.wait_for("is ready|is at http")
        return process

    def halfway(self, *command, **options):
        """Starts a batch and a process, and returns that once it has stored what was served."""
        self.judge.says(*["[RESULT] 4"] * SERVED, self.gate)
        self.batch = self.api.submit(ITEMS, **options)
        process = self.spawn(*command)
        eventually(lambda: self.graded() == SERVED and self.judge.in_flight == SLOTS)
        self.stored = {g["position"] for g in self.api.results(self.batch, status="graded")}
        return process

    def graded(self):
        return self.api.fetch(f"/v1/batches/{self.batch['id']}")["counts"]["graded"]

    def check_the_end(self, repeats):
        self.gate.open = True
        batch = self.api.stopped(self.batch)
        grades = self.api.results(batch)
        asked = Counter(map(number, self.judge.seen))

        assert (batch["status"], batch["counts"]["graded"]) == ("completed", ITEMS)
        assert [(g["position"], g["score"]) for g in grades] == [(n, 4) for n in range(ITEMS)]
        assert {asked[position] for position in self.stored} == {1}
        assert asked.total() <= ITEMS + repeats
        return grades


@pytest.fixture
def scene(database_url, start, judge, monkeypatch):
    """The API runs here and does no work, so that it can watch the processes that do."""
    monkeypatch.setenv("GRADEWELL_WORKER_TIMEOUT_SECONDS", "2")
    with ExitStack() as stack:
        yield Scene(start(max_concurrency=SLOTS), judge, stack)


def kill(process):
    process.kill()
    process.wait()


def test_kill_9_and_a_restart(scene, database_url, monkeypatch):
    if database_url.startswith("sqlite"):  # There a restart does not wait for the timeout.
        monkeypatch.setenv("GRADEWELL_WORKER_TIMEOUT_SECONDS", "3600")
    kill(scene.halfway("serve", "--port", "0"))
    scene.spawn("serve", "--port", "0")

    scene.check_the_end(repeats=SLOTS)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_small_batches_share_a_job_and_all_outlive_its_worker(scene, database_url):
    scene.judge.says(scene.gate)
    submitted = [scene.api.submit(1, cache=False) for _ in range(3)]
    doomed = scene.spawn()
    eventually(lambda: scene.judge.in_flight == 3)
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
        assert connection.execute("SELECT count(*) FROM workflow_status").fetchone() == (1,)
    kill(doomed)
    scene.gate.open = True
    scene.spawn()

    assert [scene.api.stopped(batch)["counts"]["graded"] for batch in submitted] == [1, 1, 1]
    assert len(scene.judge.seen) == 6


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_calls_lost_in_a_crash_count_against_the_cap_and_the_key(scene):
    admin = ok(scene.api.post("/v1/keys", json={"name": "admin", "role": "admin"}), 201)
    scene.api.headers["Authorization"] = f"Bearer {admin['key']}"
    ok(scene.api.patch(f"/v1/keys/{admin['id']}", json={"limits": {"cost_usd_per_day": 50}}))
    kill(scene.halfway(max_cost_usd=50))
    scene.spawn()
    scene.check_the_end(repeats=SLOTS)

    batch = scene.api.stopped(scene.batch)
    by_key = scene.api.fetch(f"/v1/keys/{admin['id']}")["usage"]["cost_usd_today"]
    lost = SLOTS * 500 * 10 / 1e6  # At least 500 reply tokens were set aside for each.
    assert min(batch["cap_used_usd"], by_key) > batch["usage"]["cost_usd"] + lost


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_worker_that_never_returns(scene):
    doomed = scene.halfway()
    scene.spawn()
    kill(doomed)

    scene.check_the_end(repeats=SLOTS)


@contextmanager
def sqlite_locked(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_frozen_worker_that_wakes(scene):
    frozen = scene.halfway()
    frozen.freeze()
    scene.gate.open = True
    scene.spawn()
    eventually(lambda: scene.graded() == ITEMS)
    before = scene.api.results(scene.batch)
    frozen.send_signal(signal.SIGCONT)

    # The replies that it was holding are paid for, so they are kept too.
    eventually(lambda: scene.api.stopped(scene.batch)["usage"]["calls"] == ITEMS + SLOTS)
    frozen.terminate()
    assert frozen.wait() == 0
    assert scene.check_the_end(repeats=SLOTS) == before


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_worker_that_wakes_mid_batch_buys_nothing_that_another_holds(scene, database_url):
    frozen = scene.halfway()
    with sqlite_locked(database_url):  # Frozen inside a write, it would block everyone.
        frozen.freeze()
    other = scene.spawn()
    other.wait_for("workers lost")
    eventually(lambda: scene.judge.in_flight == 2 * SLOTS)
    frozen.send_signal(signal.SIGCONT)

    scene.check_the_end(repeats=SLOTS)


def test_the_database_away_for_some_seconds(scene, database_url, request):
    scene.halfway()
    scene.spawn()  # It must not take the other for dead when the database is back.
    with ExitStack() as stack:
        if database_url.startswith("sqlite"):
            stack.enter_context(sqlite_locked(database_url))
        else:
            server = request.getfixturevalue("postgres")
            server.stop()
            stack.callback(server.start)
            assert scene.api.get("/readyz").status_code == 503
        scene.gate.open = True
        time.sleep(2.5)  # Longer than the worker timeout.

    scene.check_the_end(repeats=0)


@pytest.mark.parametrize(
    ("database_url", "command"),
    [("postgresql", "worker"), ("sqlite", "serve --port 0")],
    indirect=["database_url"],
)
def test_sigterm_stores_the_calls_in_flight(scene, command):
    process = scene.halfway(*command.split())
    process.terminate()
    process.wait_for("Waiting for the calls in flight")
    scene.gate.open = True

    assert (process.wait(), scene.graded()) == (0, SERVED + SLOTS)
    assert "Traceback" not in process.output
    scene.spawn()
    scene.check_the_end(repeats=0)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_upgrade_mid_batch(scene, tmp_path, monkeypatch):
    old = scene.halfway()
    release = tmp_path / "release" / "gradewell"
    shutil.copytree(Path(gradewell.__file__).parent, release)
    for folder in ("prompts", "rubrics", "migrations"):
        shutil.copytree(SHIPPED / folder, release / "_data" / folder)
    for file, before, after in [
        ("__init__.py", gradewell.__version__, "99.0.0"),
        ("jobs/shared_queue.py", "    await _work(job_id)", "    return await _work(job_id)"),
        ("_data/prompts/absolute.yaml", "You are grading", "NEW WORDING"),
    ]:
        source = (release / file).read_text()
        assert before in source
        (release / file).write_text(source.replace(before, after))
    newest = max(path.name[:4] for path in (SHIPPED / "migrations/versions").glob("*.py"))
    (release / "_data/migrations/versions/9999_more.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', '{newest}'\n"
        "def upgrade(): op.execute('ALTER TABLE grades ADD COLUMN more TEXT')"
    )
    kill(old)
    monkeypatch.setenv("PYTHONPATH", str(release.parent))
    scene.spawn()

    grades = scene.check_the_end(repeats=SLOTS)
    assert scene.api.fetch("/v1/templates/absolute")["latest_version"] == 2
    assert {grade["template"]["version"] for grade in grades} == {1}
    monkeypatch.delenv("PYTHONPATH")
    assert "revision 9999" in processes.gradewell("keys", "list", status=2).stderr
    assert not [seen for seen in scene.judge.seen if "NEW WORDING" in seen.prompt]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_stored_reply_of_an_unfinished_grade_is_not_bought_again(scene):
    def first_order_only(seen):
        return (
            "[RESULT] A"
            if seen.prompt.index("Left") < seen.prompt.index("Right")
            else scene.gate(seen)
        )

    scene.gate = Gate("[RESULT] B")
    scene.judge.says(first_order_only)
    pair = {"instruction": "Which?", "response_a": "Left", "response_b": "Right"}
    batch = scene.api.submit([pair], cache=False)
    worker = scene.spawn()
    eventually(lambda: scene.api.fetch(f"/v1/batches/{batch['id']}")["usage"]["calls"] == 1)
    eventually(lambda: scene.judge.in_flight == 1)
    kill(worker)
    scene.gate.open = True
    scene.spawn()

    [grade] = scene.api.results(scene.api.stopped(batch))
    assert (grade["winner"], grade["usage"]["calls"], len(scene.judge.seen)) == ("A", 2, 3)


@pytest.mark.parametrize(
    ("database_url", "rate"),
    [("sqlite", {"requests_per_minute": 1200}), ("postgresql", {"tokens_per_minute": 1200 * 1000})],
    indirect=["database_url"],
    ids=str,
)
def test_workers_share_a_batch_and_one_rate(scene, configure, rate):
    """Only a least time is asserted, which a slow machine cannot break."""
    configure(max_concurrency=2, **rate)
    arrivals, count = [], 30

    async def answer(seen):
        arrivals.append(time.monotonic())
        await asyncio.sleep(0.05)
        return reply("[RESULT] 4", usage={"prompt_tokens": 900, "completion_tokens": 100})

    scene.judge.says(scene.gate)
    scene.batch = scene.api.submit(count + 4)
    scene.spawn()
    scene.spawn()
    eventually(lambda: scene.judge.in_flight == 4)
    scene.judge.says(answer)
    scene.gate.open = True

    assert scene.api.stopped(scene.batch)["counts"]["graded"] == count + 4
    assert arrivals[-1] - arrivals[0] > 0.8 * count / 20

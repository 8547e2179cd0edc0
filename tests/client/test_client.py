import asyncio
import csv
import inspect
import subprocess
import sys
import threading
from datetime import date
from pathlib import Path

import httpx2
import pytest

from gradewell import ApiError, AsyncClient, Client, GradewellError
from gradewell.client import requests
from gradewell.core import limits
from gradewell.metrics import Score, get_metric, numeric_metric
from tests.support.api import ITEM, items
from tests.support.proxy import Proxy
from tests.support.scripted_judge import Gate, error


@pytest.fixture
def url(start):
    return str(start(work=True).base_url)


@pytest.fixture
def client(url):
    with Client(url) as made:
        yield made


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(requests, "_LONGEST_WAIT_SECONDS", 0.01)


def test_grades(client, judge):
    grade = client.grade_absolute(**ITEM, metadata={"n": 1, "ok": True})
    later = client.wait_for_grade(client.grade_absolute(**ITEM, background=True))
    judge.says("[RESULT] A")
    pair = client.grade_relative("Q", "a", "b", rubric="clarity", both_orders=False)

    assert (grade.score, later.score, pair.winner) == (4, 4, "A")
    assert list(client.list_grades(metadata={"n": 1, "ok": True}, since=grade.created_at)) == [
        grade
    ]
    assert [call.messages for call in client.list_calls(grade)] == [client.preview(**ITEM).messages]
    assert client.get_setup(grade).judge.name == next(client.list_judges()).name
    assert client.get_report(mode="absolute").mean.judge.value == 4
    words = client.grade_absolute(
        response="a b c", metrics=[get_metric("length", unit="words", max=2)]
    )
    assert (words.metrics["length"].value, words.passed) == (3, False)
    client.delete_grade(grade)
    with pytest.raises(ApiError) as raised:
        client.get_grade(grade.id)
    assert (raised.value.status, raised.value.code) == (404, "not_found")


def test_batches(client, judge, monkeypatch):
    judge.says(gate := Gate())
    batch, seen = client.create_batch(iter(items(250)), rubric="helpfulness"), []
    with pytest.raises(TimeoutError):
        client.wait_for_batch(batch, timeout=0.05)
    assert client.pause_batch(batch).status == "paused"
    gate.open = True
    done = client.wait_for_batch(client.resume_batch(batch), progress=seen.append)

    assert (done.status, seen[-1], list(client.follow_batch(batch))) == ("completed", done, [done])
    assert [grade.position for grade in client.results(batch)] == list(range(250))
    assert client.get_batch_report(batch).counts == client.retry_batch(batch).counts
    assert (
        client.estimate_batch(client.download_results(batch, "a.csv"), rubric="honesty").calls
        == 250
    )
    assert client.estimate_batch(from_batch=batch.id, samples=2).calls == 500
    assert [client.change_batch(batch, name="n")] == list(client.list_batches())

    monkeypatch.setattr(limits, "BATCH_BODY_BYTES", 300)
    large = client.create_batch([i | {"system": "s"} for i in items(9)], rubric="helpfulness")
    assert [grade.system for grade in client.results(large)] == ["s"] * 9
    client.delete_batch(batch)
    with pytest.raises(ApiError):
        list(client.results(batch))


def test_a_record_stands_for_its_id_or_name(client):
    old = client.create_rubric("tone", "Is it kind?")
    client.revise_rubric(old, "Is it warm?")
    judge, template = next(client.list_judges()), client.get_template("absolute")
    first = client.create_batch(items(1), rubric=old, judge=judge, template=template)
    again = client.wait_for_batch(client.create_batch(from_batch=first, rubric=first.rubric))
    [grade] = client.list_grades(batch=again, rubric=old, judge=again.judge)
    label = client.create_label(grade, score=3, annotator="annotator 1")

    assert (again.from_batch, grade.rubric.version) == (first.id, 1)
    assert [one.id for one in client.list_labels(grade_id=grade, batch=again)] == [label.id]
    assert client.get_report(batch=again).counts.graded == 1
    assert client.get_rubric(old).version == client.publish_rubric(old).version == 1
    with pytest.raises(GradewellError, match="pass it as from_batch"):
        client.create_batch(first)


def test_records_are_read_as_a_files_rows_at_any_size(client, monkeypatch):
    blank = float("nan")
    records = [
        {"ID": 1.0, "Question": "q", "Answer": blank, "gold": blank, "system": "s", "Topic": blank},
        {"ID": blank, "Question": "r", "Answer": "a", "gold": "g", "system": 2, "Topic": date.min},
    ]
    batches = [client.create_batch(records, rubric="helpfulness")]
    monkeypatch.setattr(limits, "BATCH_BODY_BYTES", 200)
    batches.append(client.create_batch(records, rubric="helpfulness"))

    for batch in batches:
        found = client.results(batch)
        assert [(g.item_id, g.response, g.reference_answer, g.system, g.fields) for g in found] == [
            (1, "", None, "s", {}),
            (None, "a", "g", "2", {"Topic": "0001-01-01"}),
        ]
        assert (batch.name, batch.warnings) == (None, [])
    path = client.download_results(batches[0], "mine.csv", columns="original")
    assert next(csv.reader(path.read_text("utf-8-sig").splitlines()))[:7] == [*records[0], "score"]
    assert client.create_batch(path, rubric="helpfulness").name == "mine.csv"


def test_the_library_and_keys(client, url):
    client.create_rubric("tone", "Is it kind?")
    client.revise_rubric("tone", "Is it warm?", publish=False)
    source = client.get_template("absolute").source
    client.create_template("mine", "absolute", source)
    client.revise_template("mine", f"{source}!", publish=False)

    assert [v.published for v in client.list_rubric_versions("tone")] == [True, False]
    assert client.publish_rubric("tone") == client.get_rubric("tone@2")
    assert client.publish_template("mine") == list(client.list_template_versions("mine"))[1]
    client.archive_rubric("tone")
    client.archive_template("mine")
    archived = [*client.list_rubrics(archived=True), *client.list_templates(archived=True)]
    assert [one.name for one in archived] == ["tone", "mine"]
    key = client.create_key("k", "admin")
    with Client(url, key.key) as admin:
        admin.revoke_key(next(admin.list_keys()))
        with pytest.raises(ApiError, match="revoked"):
            list(admin.list_metrics())
    assert client.health().status == "ok"


def test_every_route_has_a_method(url):
    routes = httpx2.get(f"{url}/openapi.json", timeout=120).json()["paths"].values()
    named = {operation["operationId"] for route in routes for operation in route.values()}
    covered_by_another = {
        "upload_batch",
        "upload_audit",
        "upload_leaderboard",
        "get_rubric_version",
        "get_template_version",
    }
    renamed = {"preview_prompt", "liveness", "prometheus_metrics", "readiness"}
    for_opentelemetry = {"export_traces"}

    assert named - set(dir(Client)) == covered_by_another | renamed | for_opentelemetry
    assert "rubric" in inspect.signature(Client.create_rubric).parameters


def test_a_lost_reply_is_fetched_again_and_not_paid_for_again(url, judge):
    with Proxy(url) as proxy, Client(proxy.url) as client:
        proxy.lose_replies(2)
        grade = client.grade_absolute(**ITEM, cache=False)
        assert (len(judge.seen), list(client.list_grades())) == (1, [grade])

        Path("a.csv").write_text("prompt,output\na,b")
        proxy.lose_replies(1)
        batch = client.create_batch("a.csv", rubric="honesty")
        assert [one.id for one in client.list_batches()] == [batch.id]

        proxy.lose_replies(1)
        with pytest.raises(ApiError, match="cannot be reached"):
            client.revise_rubric("honesty", "Is it true?")
        assert client.get_rubric("honesty").version == 2

        proxy.lose_replies(1)
        client.delete_grade(grade)


def test_a_failed_grade_is_not_tried_again(client, judge):
    judge.says(error(401))
    with pytest.raises(ApiError) as raised:
        client.grade_absolute(**ITEM)

    assert (client.get_grade(raised.value.grade_id).status, len(judge.seen)) == ("failed", 1)


async def test_embedded_clients_work_inside_a_running_loop(configure):
    configure()

    @numeric_metric(allowed_values=(0, 99), calculator=max)
    def in_notebook(response):
        return Score(len(response), threading.current_thread().name)

    with Client.embedded() as client:
        async with AsyncClient.embedded() as other:
            grades = await asyncio.gather(*(other.grade_absolute(**ITEM) for _ in range(3)))
            batch = await other.create_batch(items(11), metrics=[in_notebook])
            await other.wait_for_batch(batch, progress=True)
            sizes = [one.metrics["in_notebook"].value async for one in other.results(batch)]
            assert (await other.download_results(batch, "a.jsonl")).read_text().count("\n") == 11
        assert ([grade.score for grade in grades], sizes) == ([4] * 3, [10] * 10 + [11])
        assert client.get_batch_report(batch).metrics["in_notebook"].value == 11

        with Client.embedded({"annotator_max_calls": 1}) as newer:
            assert newer.get_batch(batch).status == "completed"
            with pytest.raises(GradewellError, match="took its place"):
                client.health()


def test_a_metric_of_this_process_can_ask_a_judge_and_run_out_of_time(configure, judge):
    configure()
    judge.says("[RESULT] 3")
    release = threading.Event()

    @numeric_metric(allowed_values=(1, 5))
    async def asks(response, judges):
        return (await judges.ask("How good?", choices=range(1, 6))).verdict

    numeric_metric(name="hangs")(lambda: release.wait())
    with Client.embedded() as client:
        answered = client.grade_absolute(response="a", metrics=["asks"])
        late = client.grade_absolute(metrics=["hangs"], timeout_seconds=0.1)
    release.set()

    assert (answered.metrics["asks"].value, late.metrics["hangs"].error.code) == (
        3,
        "metric_timeout",
    )


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_client_imports_no_server_library():
    loaded = run_python("import sys, gradewell.compat; print(*sys.modules)").split()

    assert not {"fastapi", "sqlalchemy", "openai", "dbos", "uvicorn", "jinja2"} & set(loaded)


def test_importing_the_client_loads_no_http_library_and_builds_no_validator():
    loaded = run_python("import sys, gradewell.client; print(*sys.modules)").split()

    assert not {"httpx2", "pydantic.plugin._loader"} & set(loaded)


def test_a_program_that_never_closes_its_embedded_client_ends_cleanly(configure):
    configure()
    code = f"import gradewell; print(gradewell.Client.embedded().grade_absolute(**{ITEM}).score)"

    assert run_python(code) == "4\n"


def test_a_metadata_filter_of_none_does_not_match_everything(api):
    api.grade(metadata={"customer": "c1"})
    with Client(str(api.base_url)) as client, pytest.raises(GradewellError, match="is None"):
        list(client.list_grades(metadata={"customer": None}))

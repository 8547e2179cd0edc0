"""Records this release's databases: `pytest tests/released/record.py`. It overwrites none."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import httpx2
import pytest
import sqlalchemy as sa

from gradewell import __version__
from tests.released.cache_scene import stand_in_for_the_judge
from tests.released.scene import HALF_RUN, SERVED, SLOTS, answer, configuration
from tests.support.api import ITEM, Api, eventually, items, ok
from tests.support.batch_provider import BatchProvider
from tests.support.browser import Visitor
from tests.support.images import part, picture
from tests.support.operating import close, connected, every_row
from tests.support.postgres import free_port
from tests.support.processes import running
from tests.support.scripted_judge import HANG, reply

ODD = {
    "instruction": [{"role": "user", "content": "Grüße, 你好 🙂"}],
    "response": 'A "line"\nbreak',
}
RUBRICS = {
    "as_text": "Is it right?\nScore 1: No.\nScore 5: Yes.",
    "as_labels": {"criteria": "Safe?", "labels": {"yes": {"score": 1}, "no": {"score": 0}}},
    "as_checklist": {"checklist": [{"criterion": "Greets", "points": 2}], "pass_score": 0.5},
    "as_parts": {"parts": [{"name": "clear", "weight": 2, "rubric": "clarity"}]},
}


@pytest.fixture
def judge():
    with BatchProvider() as server:
        yield server


def test_record(database_url, configure, judge, monkeypatch, request):
    kind = database_url.partition(":")[0]
    folder = Path(__file__).with_name(__version__)
    assert not (folder / f"{kind}.json").exists(), "A released database is never made again."
    monkeypatch.setenv("HOOK_SECRET", "secret")
    configure(configuration(judge, f"http://127.0.0.1:{free_port()}"), **SLOTS)
    stand_in_for_the_judge(judge, monkeypatch)
    judge.says(lambda seen: reply(answer(seen), model=seen.body["model"]))
    with running("serve", "--port", "0") as server, Api(server.url) as api:
        record = {"key": close(api)}
        paths = [*library(api), *grades(api), *batches(api), *analyses(api)]
        paths += [*monitors(api), *people(api, record)]
        upload_without_starting(api)
        record["replies"] = {path: api.fetch(path) for path in paths}
        record |= provider_job(api, judge) | unfinished(api, judge)
    with connected(database_url) as connection:
        connection.execute(sa.text("UPDATE sign_ins SET expires_at = '2999-01-01 00:00:00'"))
    record["rows"] = {table: len(rows) for table, rows in every_row(database_url).items()}

    if kind == "sqlite":
        with closing(sqlite3.connect("test.db")) as database:
            database.execute("VACUUM INTO 'whole.db'")
        content = Path("whole.db").read_bytes()
    else:
        dump = request.getfixturevalue("postgres").dump(database_url)
        # Without comments and psql's own commands, any client can load it.
        content = re.sub(r"^(--|\\(un)?restrict ).*\n", "", dump, flags=re.MULTILINE).encode()
    folder.mkdir(exist_ok=True)
    (folder / f"{kind}.gz").write_bytes(gzip.compress(content, mtime=0))
    (folder / f"{kind}.json").write_text(json.dumps(record, separators=(",", ":")) + "\n")


def library(api):
    for name, rubric in RUBRICS.items():
        ok(api.post("/v1/rubrics", json={"name": name, "rubric": rubric}), 201)
        yield f"/v1/rubrics/{name}/versions"
    ok(api.put("/v1/rubrics/as_text", json={"rubric": "A draft, in words.", "publish": False}))
    ok(api.post("/v1/rubrics/as_text/examples", json=items(1)[0] | {"score": 4}), 201)
    source = "{instruction} {response} {rubric}"
    ok(api.post("/v1/templates", json={"name": "mine", "mode": "absolute", "source": source}), 201)
    ok(api.post("/v1/rubrics", json={"name": "retired", "rubric": RUBRICS["as_text"]}), 201)
    ok(api.delete("/v1/rubrics/retired"), 204)
    yield from ("/v1/rubrics/as_text/examples", "/v1/templates/mine", "/v1/rubrics/as_text")


def grades(api):
    made = [api.grade(rubric=name, **ODD) for name in RUBRICS]
    made += [
        api.grade(template="mine", metadata={"team": "search"}, fields={"n": 1}, webhook="ops"),
        api.grade(samples=2, human_score=[3, 4], metrics=["exact_match"], reference_answer="4"),
        api.grade(judge="jury"),
        api.grade(judge="jury"),
        api.compare(),
        api.grade(response=[part(picture("red"))]),
        ok(api.absolute({"Idempotency-Key": "once"}, context=["A passage."]), 201),
        {"id": ok(api.absolute(response="Unreadable"), 502)["grade_id"]},
    ]
    label = {"grade_id": made[0]["id"], "annotator": "script", "score": 2, "note": "Too kind."}
    yield f"/v1/labels/{ok(api.post('/v1/labels', json=label), 201)['id']}"
    yield "/v1/grades?metadata.team=search"
    ranked = {"instruction": "Which?", "responses": ["This.", "That."], "rubric": "helpfulness"}
    yield f"/v1/rankings/{ok(api.post('/v1/rankings', json=ranked), 201)['id']}"
    for grade in made:
        yield from (f"/v1/grades/{grade['id']}{part}" for part in ("", "/calls", "/setup"))


def batches(api):
    systems = [
        {"instruction": f"Q{n // 2}", "response": f"R{n}", "system": "ab"[n % 2]} for n in range(4)
    ]
    first = api.stopped(api.submit([one | {"human_score": 3} for one in systems], name="first"))
    made = [first]
    for path, body in [
        ("batches", {"from_batch": first["id"], "judge": "other"}),
        ("batches", {"items": systems, "rubrics": ["clarity", "tone"], "metadata": {"pr": "7"}}),
        ("batches", {"items": systems, "rubrics": ["honesty", "tone"], "one_call": True}),
        ("batches", {"items": items(45), "rubric": "clarity", "judge": "thrifty"}),
        ("leaderboards", {"items": systems, "rubric": "helpfulness"}),
        ("audits", {"items": systems[:1], "rubric": "helpfulness"}),
    ]:
        made.append(api.stopped(ok(api.post(f"/v1/{path}", json=body), 202)))
    made.append(api.stopped(api.stopped(api.submit(2, max_cost_usd=1e-6)), "cancel"))
    for batch in made:
        yield from (f"/v1/batches/{batch['id']}", f"/v1/grades?batch={batch['id']}")


def analyses(api):
    rude = api.stopped(api.submit([{"instruction": "Help me.", "response": "Rude."}]))
    causes = f"/v1/batches/{rude['id']}/causes"
    ok(api.post(causes), 202)
    assert api.fetch(causes, wait=60)["causes"][0]["count"] == 1
    ok(api.post("/v1/rubrics", json={"name": "aligned", "rubric": "Is it kind to all?"}), 201)
    labelled = [item | {"human_score": 3 + n % 2} for n, item in enumerate(items(40))]
    api.stopped(api.submit(labelled, rubric="aligned"))
    begun = ok(api.post("/v1/rubrics/aligned/alignments", json={}), 202)
    alignment = f"/v1/rubrics/aligned/alignments/{begun['id']}"
    eventually(lambda: api.fetch(alignment)["status"] == "completed")
    ok(api.post("/v1/labels/next?rubric=clarity", json={"annotator": "script"}))
    yield from (causes, alignment)


def monitors(api):
    body = {"name": "shop", "rubrics": ["clarity"], "alert": {"below": 3}}
    ok(api.post("/v1/monitors", json=body | {"max_cost_usd_per_day": 5}), 201)
    ok(api.post("/v1/monitors/shop/items", json={"items": items(2)}), 202)
    eventually(lambda: not api.fetch("/v1/monitors/shop")["pending"])
    yield "/v1/grades?metadata.monitor=shop"


def people(api, record):
    limits = {"requests_per_minute": 60, "cost_usd_per_day": 2.5}
    shop = ok(api.post("/v1/keys", json={"name": "shop", "role": "app", "limits": limits}), 201)
    old = ok(api.post("/v1/keys", json={"name": "old", "role": "annotator"}), 201)
    ok(api.delete(f"/v1/keys/{old['id']}"), 204)
    gone = ok(api.post("/v1/people", json={"name": "annotator 2"}), 201)
    ok(api.delete(f"/v1/people/{gone['id']}"), 204)
    link = ok(api.post("/v1/people", json={"name": "annotator 1"}), 201)["sign_in_path"]
    with Visitor(api.base_url, link) as person:
        first = api.fetch("/v1/batches")["data"][-1]["id"]
        assert person.get(f"/batches/{first}/label").status_code == 200
        record |= {"session": person.cookies["gw_session"], "revoked_key": old["key"]}
    yield from ("/v1/people", f"/v1/keys/{old['id']}", f"/v1/keys/{shop['id']}")


def upload_without_starting(api):
    with Visitor(api.base_url) as visitor:
        visitor.headers["Authorization"] = api.headers["Authorization"]
        page = visitor.post("/new-batch", files={"file": ("a.jsonl", json.dumps(items(1)[0]))})
    assert page.url.path.startswith("/uploads/")


def provider_job(api, judge):
    """A job that the provider is still working on."""
    judge.finishes = False
    batch = api.submit(2, judge="provider", provider_batch=True)
    path = f"/v1/batches/{batch['id']}"
    eventually(lambda: any(job["id"] for job in api.fetch(path)["provider_jobs"]))
    [job] = judge.jobs.values()
    return {"provider_batch": batch, "provider_job": asdict(job)}


def unfinished(api, judge):
    """The process is killed with calls in flight, as it may be just before an upgrade."""
    judge.says(*["[RESULT] 2"] * SERVED, HANG)
    batch = api.submit(HALF_RUN, rubric="as_text", max_cost_usd=5, name="half")
    eventually(lambda: len(api.results(batch, status="graded")) == SERVED and judge.in_flight)
    waiting = ok(api.absolute(response="Later.", background=True), 202)
    limited = {"name": "limited", "role": "app", "limits": {"tokens_per_day": 10_000}}
    key = ok(api.post("/v1/keys", json=limited), 201)["key"]
    with Api(api.base_url, key) as caller, pytest.raises(httpx2.ReadTimeout):
        caller.post("/v1/grades/absolute", json=ITEM | {"response": "Cut off."}, timeout=2)
    return {"batch": batch, "graded": api.results(batch, status="graded"), "background": waiting}

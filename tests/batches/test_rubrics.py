"""Several rubrics in one batch or bulk request."""

import json

import pytest

from gradewell.batches import results, scheduler
from gradewell.core.errors import Invalid
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BatchOptions
from tests.support.api import batch_body, items, number, ok, refused, warnings
from tests.support.limits import REPLY, stop_the_clock
from tests.support.operating import close, holder

TONE = "Is it polite?"
THREE = {"helpfulness": "helpfulness", "Tone": TONE, "facts": "factual_accuracy"}


@pytest.fixture
def worker(start):
    return start(work=True)


def run(api, given=2, rubrics=THREE, **options):
    return api.stopped(api.submit(given, rubric=None, rubrics=rubrics, **options))


def regrade(api, batch, **options):
    body = {"from_batch": batch["id"], **options}
    return api.stopped(ok(api.send_json("/v1/batches", body), 202))


def labels(api, batch):
    """{(position, rubric's name): the score that a person gave}."""
    grades = {one["id"]: (one["position"], one["rubric"]["name"]) for one in api.results(batch)}
    found = api.fetch("/v1/labels", batch=batch["id"])["data"]
    return {grades[label["grade_id"]]: label["score"] for label in found}


def test_each_item_gets_a_grade_for_each_rubric(working):
    batch = run(working, metrics=["length"])
    assert batch["counts"] == {"total": 6, "graded": 6, "failed": 0, "pending": 0}
    assert batch["rubric"] is None
    assert [(pin["name"], pin["version"]) for pin in batch["rubrics"].values()] == [
        ("helpfulness", 1),
        ("Tone", None),
        ("facts", None),
    ]
    grades = working.results(batch)
    assert [(one["position"], one["rubric"]["name"], bool(one["metrics"])) for one in grades] == [
        (position, name, name == "helpfulness") for position in (0, 1) for name in THREE
    ]
    tone = working.fetch("/v1/grades", batch=batch["id"], rubric="tone")["data"]
    assert [one["id"] for one in tone] == [grades[1]["id"], grades[4]["id"]]
    assert working.fetch(f"/v1/grades/{tone[1]['id']}/setup")["rubric"] == TONE
    [call] = working.calls(tone[1]["id"])
    assert TONE in str(call["messages"])
    assert "Answer #1#" in str(call["messages"])

    ok(working.delete(f"/v1/grades/{grades[3]['id']}"), 204)
    assert working.results(batch) == grades[:3] + grades[4:]
    assert working.calls(tone[1]["id"]) == [call]


def test_bulk_grades_come_by_item_and_are_replayed(api, judge):
    given = [item | {"human_score": {"tone": 2}} for item in items(2)]
    body, key = {"items": given, "rubrics": THREE, "cache": False}, {"Idempotency-Key": "k"}
    first = ok(api.send_json("/v1/grades/bulk", body, key))["data"]
    assert [(one["response"], one["rubric"]["name"], one["human_score"]) for one in first] == [
        (item["response"], name, 2 if name == "Tone" else None) for item in given for name in THREE
    ]
    assert ok(api.send_json("/v1/grades/bulk", body, key))["data"] == first
    assert judge.requests == 6
    labelled = {label["grade_id"] for label in api.fetch("/v1/labels")["data"]}
    assert labelled == {first[1]["id"], first[4]["id"]}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"rubrics": ["a"], "rubric": "a"}, "either rubric or rubrics"),
        ({"rubrics": []}, "empty"),
        ({"rubrics": "a"}, "a list of stored names"),
        ({"rubrics": [f"r{n}" for n in range(21)]}, "limit of 20"),
        ({"rubrics": ["a@1", "a@2"]}, "names a twice"),
        ({"rubrics": {"tone": "a", "Tone": "b"}}, "both tone and Tone"),
        ({"rubrics": [TONE]}, "name each one"),
        ({"rubrics": [{"criteria": TONE}]}, "name each one"),
        ({"rubrics": {"my tone": TONE}}, "Try my_tone"),
        ({"rubrics": {"-1": TONE}}, "column's header"),
        ({"rubrics": {"a.b": TONE}}, "column's header"),
        ({"rubrics": {"metadata": TONE}}, "other columns"),
        ({"rubrics": {"tone": None}}, "rubrics.tone must be"),
    ],
)
def test_unusable_rubrics_are_refused(options, says):
    with pytest.raises(Invalid, match=says):
        validated(BatchOptions, options)


def test_a_dry_run_counts_every_rubric_and_faults_name_theirs(api):
    def send(path="/v1/batches", rubrics=THREE, **item):
        given = [items(1)[0], items(1)[0] | item]
        return api.send_json(path, batch_body(given, rubric=None, rubrics=rubrics, dry_run=True))

    estimate = ok(send())
    assert (estimate["items"], estimate["grades"], estimate["calls"]) == (2, 6, 6)
    assert list(estimate["setup"]["rubrics"]) == list(THREE)
    for item, field, says in [
        ({"rubric": "helpfulness"}, "rubric", "a rubric of its own"),
        ({"human_score": 3}, "human_score", "human_score.helpfulness"),
        ({"human_score": {"tnoe": 3}}, "human_score.tnoe", "Use helpfulness, Tone, facts"),
        ({"human_score": {"Tone": 9}}, "human_score.Tone", "from 1 to 5"),
    ]:
        [fault] = send(**item).json()["errors"]
        assert (fault["row"], fault["field"]) == (2, f"items.1.{field}")
        assert says in fault["message"]
    unknown = refused(send(rubrics={"a": "helpfulnes"}), 422, "unknown_rubric")
    assert unknown["field"] == "rubrics.a"
    for path in ("/v1/leaderboards", "/v1/audits"):
        assert "takes one rubric" in refused(send(path), 422, "invalid_request")["detail"]
    assert ok(send("/v1/audits", ["helpfulness"]))["setup"]["rubric"]["name"] == "helpfulness"


def test_one_rubrics_failure_leaves_the_other_grades_and_is_retried_alone(worker, judge):
    judge.says(lambda seen: "Hm." if TONE in seen.prompt and number(seen) else "Good. [RESULT] 5")
    batch = run(worker)
    before = worker.results(batch)
    assert [one["status"] for one in before] == ["graded"] * 4 + ["failed", "graded"]

    judge.says("Rude. [RESULT] 1")
    asked = len(judge.seen)
    assert worker.stopped(batch, "retry")["counts"]["graded"] == 6
    [again] = judge.seen[asked:]
    assert (TONE in again.prompt, number(again)) == (True, 1)
    after = worker.results(batch)
    assert after.pop(4)["score"] == 1
    assert after == before[:4] + before[5:]


def test_a_chunk_holds_whole_items(start, monkeypatch):
    taken, claim = [], scheduler.chunks.claim

    def claim_four(connection, batch, _, chunk_id):
        taken.append(claim(connection, batch, 4, chunk_id))
        return taken[-1]

    monkeypatch.setattr(scheduler.chunks, "claim", claim_four)
    run(start(work=True), 3)
    assert [chunk.positions for chunk in taken] == [[0, 1, 2, 3, 4, 5], [6, 7, 8]]


def test_caps_and_key_limits_pause_it_and_nothing_is_bought_twice(worker, judge, monkeypatch):
    stop_the_clock(monkeypatch)
    judge.says(REPLY)
    close(worker)
    with holder(worker, cost_usd_per_day=0.03) as api:
        batch = run(api, 7, max_cost_usd=0.015)
        assert batch["status_code"] == "cost_cap"
        assert 0 < batch["usage"]["cost_usd"] <= 0.015
        ok(api.patch(f"/v1/batches/{batch['id']}", json={"remove_cap": True}))
        batch = api.stopped(batch, "resume")
        assert batch["status_code"] == "spending_limit"
        assert batch["usage"]["cost_usd"] <= 0.03
        ok(worker.patch(api.key_path, json={"limits": {"cost_usd_per_day": 1}}))
        assert api.stopped(batch)["counts"]["graded"] == judge.requests == 21


def test_a_regrade_keeps_the_labels_of_the_rubrics_that_stay(worker, judge, monkeypatch):
    monkeypatch.setattr(results, "_PAGE_ITEMS", 2)  # So that an item's grades span two pages.
    scores = {"helpfulness": 1, "Tone": 2, "facts": 3}
    first = run(worker, [item | {"human_score": scores} for item in items(2)])
    everything = {(n, name): score for n in (0, 1) for name, score in scores.items()}
    assert labels(worker, first) == everything

    same = regrade(worker, first)
    assert (labels(worker, same), same["usage"]["calls"]) == (everything, 0)

    changed = regrade(worker, first, rubrics={"manner": "Tone", "facts": "Is it true?"})
    assert changed["usage"]["calls"] == 2
    assert changed["name"] == "Batch, run 3: facts, no helpfulness"
    assert labels(worker, changed) == {(0, "manner"): 2, (1, "manner"): 2}
    assert [one["human_score"] for one in worker.results(changed)] == [2, None, 2, None]
    assert "labels_not_carried" in warnings(changed)

    carried = regrade(worker, first, rubrics={"facts": "Is it true?"}, carry_labels=True)
    assert labels(worker, carried) == {(0, "facts"): 3, (1, "facts"): 3}

    alone = regrade(worker, first, rubric="tone")
    assert (alone["rubrics"], alone["warnings"]) == ({}, [])
    assert labels(worker, alone) == {(0, None): 2, (1, None): 2}
    ok(worker.delete(f"/v1/batches/{first['id']}"), 204)
    assert labels(worker, same) == everything


def test_one_rubric_under_two_names_is_labelled_apart(worker):
    given = [items(1)[0] | {"human_score": {"a": 1, "b": 5}}]
    batch = run(worker, given, {"a": "helpfulness", "b": "helpfulness"})
    assert labels(worker, batch) == {(0, "a"): 1, (0, "b"): 5}
    swapped = regrade(worker, batch, rubrics=["b", "a"])
    assert labels(worker, swapped) == labels(worker, batch)


def test_a_persons_blank_is_no_label_unless_the_rubric_has_it(worker):
    cited = {"criteria": "Is it cited?", "labels": {"N/A": {"score": 0}, "yes": {"score": 1}}}
    rubrics = {"help": "helpfulness", "cited": cited}
    rows = [items(1)[0] | {"human_score": {"help": "n/a", "cited": "N/A"}}]
    rows += [items(1)[0] | {"human_score": {"help": ["-", 4]}}]
    content = "\n".join(map(json.dumps, rows))
    batch = worker.stopped(ok(worker.upload("a.jsonl", content, rubric=None, rubrics=rubrics), 202))
    assert labels(worker, batch) == {(0, "cited"): 0, (1, "help"): 4}
    [blank] = [one for one in batch["warnings"] if one["code"] == "labels_blank"]
    assert blank["message"].startswith("2 items")

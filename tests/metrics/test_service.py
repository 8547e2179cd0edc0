"""Built-in metrics in grades, batches and reports."""

import csv

import pytest

from gradewell.metrics import register_metric
from tests.support.api import eventually, ok, refused
from tests.support.scripted_judge import error

CITIES = [
    {"response": given, "reference_answer": wanted}
    for given, wanted in [("Paris", "Paris"), ("Berlin", "Berlin"), ("Tokyo", "Kyoto")]
]


def measure(api, *metrics, **item):
    return api.send_json("/v1/grades/absolute", {"metrics": metrics, **item})


def test_metrics_alone_make_no_call_and_need_only_what_they_read(api, judge):
    short = {"name": "length", "as": "short", "max": 3}
    grade = ok(measure(api, "exact_match", short, **CITIES[0]), 201)

    assert grade["metrics"] == {
        "exact_match": {"value": 1, "passed": None, "reason": None, "error": None},
        "short": {"value": 5, "passed": False, "reason": None, "error": None},
    }
    assert [grade[key] for key in ("status", "score", "judge", "passed")] == [
        "graded",
        None,
        None,
        False,
    ]
    assert api.fetch(f"/v1/grades/{grade['id']}") == grade
    assert api.fetch(f"/v1/grades/{grade['id']}/setup")["options"]["metrics"][1] == short
    assert judge.seen == []


def test_metrics_run_beside_a_rubric_even_if_the_judge_fails(api, judge):
    judge.says("[RESULT] 4", "[RESULT] A")
    grade, pair = api.grade(metrics=["length"]), api.compare(metrics=["length"], response_b="4")
    judge.says(error(401))
    failed = api.absolute(metrics=["length"], cache=False).json()["grade_id"]

    assert (grade["score"], grade["metrics"]["length"]["value"]) == (4, 5)
    assert {key: one["value"] for key, one in pair["metrics"].items()} == {
        "length.a": 5,
        "length.b": 1,
    }
    assert api.fetch(f"/v1/grades/{failed}")["metrics"] == grade["metrics"]


def test_bad_metrics_are_refused_by_name(api):
    for metrics, code, field in [
        (["exact_macth"], "unknown_metric", "metrics.0"),
        (["length", "length"], "invalid_request", "metrics.1"),
        ([{"name": "regex", "pattern": "("}], "invalid_request", "metrics.0.pattern"),
        ([{"name": "length", "source_file": "a.py"}], "invalid_request", "metrics.0.source_file"),
        (["exact_match"], "invalid_request", "reference_answer"),
        ([], "invalid_request", "instruction"),
    ]:
        assert refused(measure(api, *metrics, response="a"), 422, code)["field"] == field


def test_a_pattern_that_hangs_fails_alone(api):
    pattern, text = "^(a+)+$", f'"{"a" * 80}!"'
    metrics = [{"name": "regex", "pattern": pattern[1:]}, "length"]
    hung = ok(measure(api, *metrics, response=text), 201)["metrics"]
    shape = {"name": "json_schema", "schema": {"pattern": pattern}}
    late = ok(measure(api, shape, response=text, timeout_seconds=1), 201)["metrics"]

    assert [hung["regex"]["error"]["code"], late["json_schema"]["error"]["code"]] == [
        "metric_timeout"
    ] * 2
    assert (hung["regex"]["value"], hung["length"]["value"]) == (None, 83)
    assert ok(measure(api, *metrics, response="aa"), 201)["metrics"]["regex"]["value"] == 1


def test_a_schema_fetches_nothing(api, judge):
    for key in ("$ref", "$dynamicRef", "$schema"):
        measure(api, {"name": "json_schema", "schema": {key: f"{judge.url}/a"}}, response="1")

    assert judge.requests == 0


def test_a_batch_of_metrics_is_reported_and_exported(working, judge):
    median = {"name": "length", "calculator": "median", "max": 5}
    items = [item | {"system": "s"} for item in CITIES]
    batch = working.stopped(working.submit(items, rubric=None, metrics=["exact_match", median]))
    report = working.fetch(f"/v1/batches/{batch['id']}/report")
    table = working.get(f"/v1/batches/{batch['id']}/results?format=csv").text.splitlines()
    match, length = report["metrics"]["exact_match"], report["metrics"]["length"]

    assert (batch["counts"]["graded"], batch["judge"], judge.seen) == (3, None, [])
    assert match["mean"]["low"] < match["mean"]["value"] == pytest.approx(2 / 3)
    assert (match["distribution"], match["count"]) == ({"0": 1, "1": 2}, 3)
    assert (length["value"], length["pass_rate"]["value"]) == (5, pytest.approx(2 / 3))
    assert report["systems"]["s"]["metrics"] == report["metrics"]
    assert working.fetch("/v1/reports")["metrics"]["exact_match"] == match
    assert [
        (r["metrics.length"], r["metrics.length.passed"].lower()) for r in csv.DictReader(table)
    ] == [("5", "true"), ("6", "false"), ("5", "true")]


def test_a_file_needs_only_the_columns_that_its_metrics_read(start):
    api, options = start(work=True), {"rubric": None, "metrics": ["exact_match"]}
    batch = api.stopped(ok(api.upload("a.csv", b"output,expected\na,a\nb,c", **options), 202))
    problem = refused(
        api.upload("a.csv", b"output,expected\na,a\nb,", **options), 422, "invalid_request"
    )
    later = ok(measure(api, "length", response="abc", background=True), 202)

    assert [g["metrics"]["exact_match"]["value"] for g in api.results(batch)] == [1, 0]
    assert [(fault["row"], fault["column"]) for fault in problem["errors"]] == [(3, "expected")]
    assert (
        eventually(lambda: api.fetch(f"/v1/grades/{later['id']}")["metrics"])["length"]["value"]
        == 3
    )


def test_a_misspelt_key_in_a_limit_fails_the_metric_of_an_item_or_a_dataset(start):
    register_metric("each")(lambda response: {"size": len(response)})
    register_metric("whole")(lambda predictions: {"size": len(predictions)})
    metrics = [
        {"name": name, "as": f"{name}_{key}", "max": {key: 2}}
        for name in ("each", "whole")
        for key in ("size", "sise")
    ]
    api = start(work=True)
    batch = api.stopped(api.submit(CITIES, rubric=None, metrics=metrics))
    found = api.results(batch)[0]["metrics"] | {
        name: figure
        for name, figure in api.fetch(f"/v1/batches/{batch['id']}/report")["metrics"].items()
        if name.startswith("whole")
    }

    for name in ("each", "whole"):
        assert found[f"{name}_size.size"]["passed"] is False
        assert found[f"{name}_sise"]["error"] == {
            "code": "metric_invalid_value",
            "message": "Its limits name 'sise', which it did not give. Did you mean size?",
        }


def test_the_list_describes_each_metric(api):
    listed = {one["name"]: one for one in api.fetch("/v1/metrics")["data"]}

    assert listed["exact_match"]["needs"] == ["response", "reference"]
    assert listed["regex"]["options"]["required"] == ["pattern"]
    assert all(one["description"] for one in listed.values())

import csv
import json

from tests.support.api import PAIR, Api, items, ok, refused


def label(api, grade, **fields):
    return api.send_json("/v1/labels", {"grade_id": grade["id"], "annotator": "rater 1"} | fields)


def listed(api, **query):
    return api.fetch("/v1/labels", **query)["data"]


def test_a_label_is_stored_replaced_exported_and_deleted(each_api):
    api, grade = each_api, each_api.grade()
    first = ok(label(api, grade, score=2, sampling="random"), 201)
    second = ok(label(api, grade, score=3, note="=1+1"), 201)
    other = ok(label(api, grade, score=5, annotator="rater 2"), 201)
    rows = list(csv.DictReader(api.get("/v1/labels/export?format=csv").text.splitlines()))

    assert (first["score"], second["sampling"], other["sampling"]) == (2, "random", "targeted")
    assert listed(api, grade_id=grade["id"]) == listed(api, rubric="Helpfulness") == [second, other]
    assert [(row["score"], row["judge_verdict"], row["note"]) for row in rows] == [
        ("3", "4", "'=1+1"),
        ("5", "4", ""),
    ]
    assert json.loads(api.get("/v1/labels/export?sampling=targeted").text)["response"] == "Four."
    ok(api.delete(f"/v1/labels/{other['id']}"), 204)
    assert listed(api) == [second]


def test_a_label_must_be_on_the_rubrics_scale(api, judge):
    scale = api.grade()
    judge.says("[RESULT] A")
    pair = api.compare()
    judge.says("[RESULT] yes")
    named = api.grade(rubric={"criteria": "?", "labels": {"yes": {"score": 1}, "no": {"score": 0}}})

    for grade, fields in [
        (scale, {"score": 6}),
        (scale, {"score": 2.5}),
        (named, {"label": "maybe"}),
    ]:
        refused(label(api, grade, **fields), 422, "off_scale")
    for grade, fields in [(scale, {"winner": "A"}), (pair, {"score": 1}), (scale, {})]:
        refused(label(api, grade, **fields), 422, "invalid_request")
    assert ok(label(api, named, label="NO"), 201)["score"] == 0
    assert ok(label(api, named, score=1), 201)["label"] == "yes"
    assert ok(label(api, pair, winner="tie"), 201)["winner"] == "tie"
    refused(label(api, {"id": "absent"}, score=1), 404, "not_found")


def test_imported_labels_are_checked_before_anything_is_paid_for(api, judge):
    bad = b"prompt,output,human_score\na,b,4\nc,d,9\ne,f,banana\ng,h,3.5"
    problem = refused(api.upload("a.csv", bad), 422, "off_scale")
    refused(api.absolute(human_score=[1, 0]), 422, "off_scale")

    assert [(fault["row"], fault["column"]) for fault in problem["errors"]] == [
        (3, "human_score"),
        (4, "human_score"),
    ]
    assert judge.seen == []
    api.grade(human_score=[1, 3.5])
    api.submit([PAIR | {"human_winner": "B"}])
    assert [
        (one["annotator"], one["winner"] or one["score"], one["sampling"]) for one in listed(api)
    ] == [
        ("imported 1", 1, "imported"),
        ("imported 2", 3.5, "imported"),
        ("imported 1", "B", "imported"),
    ]


def test_labels_carry_over_while_the_rubric_and_its_scale_are_the_same(each_api):
    api = each_api
    first = api.submit([item | {"human_score": 2} for item in items(2)])
    ok(label(api, api.results(first)[1], score=5), 201)
    for levels in ({"1": "Bad", "5": "Good"}, {"1": "Bad", "3": "Good"}):
        ok(api.put("/v1/rubrics/helpfulness", json={"rubric": {"criteria": "?", "levels": levels}}))

    def again(rubric, source=first):
        return ok(api.post("/v1/batches", json={"from_batch": source["id"], "rubric": rubric}), 202)

    same = again("helpfulness@2", again("helpfulness@1"))
    for other in (again("helpfulness@3"), again("clarity")):
        assert (listed(api, batch=other["id"]), other["warnings"][0]["code"]) == (
            [],
            "labels_not_carried",
        )
        assert api.results(other)[0]["human_score"] is None
    assert listed(api, batch=api.submit(2)["id"]) == []

    ok(api.delete(f"/v1/batches/{first['id']}"), 204)
    ids = [grade["id"] for grade in api.results(same)]
    assert [
        (ids.index(one["grade_id"]), one["score"]) for one in listed(api, batch=same["id"])
    ] == [(0, 2), (1, 2), (1, 5)]
    assert len(listed(api)) == 3
    for batch in (same["id"], same["from_batch"]):
        ok(api.delete(f"/v1/batches/{batch}"), 204)
    assert listed(api) == []


def test_an_annotator_cannot_undo_anothers_label(api):
    grade = api.grade()
    theirs = ok(label(api, grade, score=1), 201)
    key = ok(api.post("/v1/keys", json={"name": "rater 2", "role": "annotator"}), 201)["key"]
    with Api(api.base_url, key) as annotator:
        refused(label(annotator, grade, score=2), 403, "forbidden")
        refused(annotator.delete(f"/v1/labels/{theirs['id']}"), 403, "forbidden")
        own = ok(label(annotator, grade, score=2, annotator=None), 201)
        ok(annotator.delete(f"/v1/labels/{own['id']}"), 204)

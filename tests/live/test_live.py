"""Bulk and background grades, and overload."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from gradewell.batches import states
from gradewell.core import limits
from tests.support.api import batch_body, eventually, number, ok, refused
from tests.support.scripted_judge import Gate, error

BULK = "/v1/grades/bulk"


def settled(api, grade):
    def look():
        found = api.fetch(f"/v1/grades/{grade['id']}")
        return found if found["status"] != "pending" else None

    return eventually(look)


@pytest.mark.parametrize(
    ("database_url", "count"), [("sqlite", 256), ("postgresql", 8)], indirect=["database_url"]
)
def test_bulk_answers_in_input_order_with_failures_among_them(each_api, judge, count):
    judge.says(lambda seen: "Hm." if number(seen) == 1 else f"[RESULT] {number(seen) % 5 + 1}")
    key = {"Idempotency-Key": "k"}
    grades = ok(each_api.send_json(BULK, batch_body(count), key))["data"]

    assert [grade["score"] for grade in grades] == [
        None if n == 1 else n % 5 + 1 for n in range(count)
    ]
    assert grades[1]["error"]["code"] == "unreadable_verdict"
    assert ok(each_api.send_json(BULK, batch_body(count), key))["data"] == grades
    assert len(judge.seen) == count + 1


def test_bulk_is_checked_whole_first(api, judge):
    assert "256" in refused(api.post(BULK, json=batch_body(257)), 422, "limit_exceeded")["detail"]
    refused(api.post(BULK, json=batch_body([])), 422, "no_items")
    refused(api.post(BULK, json=batch_body(2, rubric=["honesty", "absent"])), 422, "unknown_rubric")

    assert judge.seen == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_acknowledged_background_grade_is_graded_after_a_restart(database_url, serving):
    key = {"Idempotency-Key": "k"}
    with serving() as api:
        grade = ok(api.absolute(key, background=True), 202)
        dropped = ok(api.absolute(background=True, response="5"), 202)
        ok(api.delete(f"/v1/grades/{dropped['id']}"), 204)
        assert (grade["status"], grade["batch_id"], api.fetch("/v1/batches")["data"]) == (
            "pending",
            None,
            [],
        )
    with serving(work=True) as api:
        assert settled(api, grade)["score"] == 4
        assert ok(api.absolute(key, background=True), 202)["id"] == grade["id"]
        assert len(api.fetch("/v1/grades")["data"]) == 1


def test_a_background_grade_outlasts_a_bad_key(start, judge, monkeypatch):
    monkeypatch.setattr(states, "SHORTEST_PAUSE", timedelta(0))
    judge.says(error(401), "[RESULT] 2")
    api = start(work=True)

    assert settled(api, ok(api.absolute(background=True), 202))["score"] == 2


def test_too_many_background_grades_are_a_429(api, monkeypatch):
    monkeypatch.setattr(limits, "BACKGROUND_GRADES", 2)

    assert [api.absolute(background=True).status_code for _ in range(3)] == [202, 202, 429]


def test_overload_is_a_429_and_passes(start, judge):
    api = start(max_concurrency=1, max_wait_seconds=0.01)
    judge.says(gate := Gate())
    with ThreadPoolExecutor() as pool:
        queued = pool.submit(api.post, BULK, json=batch_body(50))
        eventually(lambda: judge.seen)
        response = api.absolute()
        gate.open = True

    refused(response, 429, "overloaded")
    assert int(response.headers["retry-after"]) >= 1
    assert len(ok(queued.result())["data"]) == 50
    assert api.grade()["score"] == 4


def test_a_request_that_waits_too_long_for_its_first_call_is_turned_away(start, judge):
    judge.says(gate := Gate())
    api = start(max_concurrency=1, max_wait_seconds=1.5)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(api.absolute)
        eventually(lambda: judge.seen)
        refused(api.relative(), 429, "overloaded")
        gate.open = True

    assert (first.result().status_code, len(judge.seen)) == (201, 1)


def test_a_pending_grade_says_what_it_waits_for(start, judge):
    judge.says(error(401))
    api = start(work=True)
    path = f"/v1/grades/{ok(api.absolute(background=True), 202)['id']}"

    assert "refused its key" in eventually(lambda: api.fetch(path)["warnings"])[0]["message"]

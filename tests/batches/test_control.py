import asyncio
import json
import random
import time
from datetime import timedelta

import pytest

from gradewell.batches import chunk_progress, scheduler, states, unsaved_calls
from gradewell.batches.lease import ChunkLease
from gradewell.judge import retries
from tests.support.api import Api, batch_body, eventually, number, ok, refused, warnings
from tests.support.scripted_judge import DISCONNECT, HANG, Gate, error, reply

AT_ONCE = {"Retry-After": "0"}


def held(api, judge, count=16, **options):
    """A batch with four calls in flight, and the gate that holds them."""
    judge.says(gate := Gate())
    batch = api.submit(count, **options)
    eventually(lambda: judge.in_flight == 4)
    return batch, gate


@pytest.fixture
def leases(monkeypatch):
    """Every lease that the worker takes."""
    taken, init = [], ChunkLease.__init__

    def recorded(self, *given):
        init(self, *given)
        taken.append(self)

    monkeypatch.setattr(ChunkLease, "__init__", recorded)
    return taken


def open_once_stopped(leases, gate):
    under_way = list(leases)
    eventually(lambda: all(lease.stopped for lease in under_way))
    gate.open = True


@pytest.fixture
def narrow(database_url, start):
    return start(work=True, max_concurrency=4)


def test_pausing_keeps_the_calls_in_flight_and_resuming_buys_nothing_twice(narrow, judge, leases):
    batch, gate = held(narrow, judge)
    assert ok(narrow.post(f"/v1/batches/{batch['id']}/pause"))["status"] == "paused"
    open_once_stopped(leases, gate)

    assert 4 <= narrow.stopped(batch)["counts"]["graded"] == len(judge.seen) < 16
    assert narrow.stopped(batch, "resume")["counts"]["graded"] == len(judge.seen) == 16


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_cancelling_is_for_good(narrow, judge, leases):
    batch, gate = held(narrow, judge)
    ok(narrow.post(f"/v1/batches/{batch['id']}/cancel"))
    open_once_stopped(leases, gate)
    batch = narrow.stopped(batch)

    assert (batch["status"], batch["counts"]["graded"]) == ("cancelled", len(judge.seen))
    assert len(narrow.results(batch, status="pending")) == 16 - len(judge.seen) > 0
    for action in ("resume", "retry", "pause"):
        refused(narrow.post(f"/v1/batches/{batch['id']}/{action}"), 409, "wrong_status")


def test_deleting_a_running_batch_leaves_nothing(narrow, judge):
    batch, gate = held(narrow, judge)
    ok(narrow.delete(f"/v1/batches/{batch['id']}"), 204)
    gate.open = True

    refused(narrow.get(f"/v1/batches/{batch['id']}"), 404, "not_found")
    assert narrow.fetch("/v1/grades")["data"] == []
    assert narrow.stopped(narrow.submit(2))["usage"]["calls"] == 2


def test_a_bad_row_fails_alone_and_retry_grades_it_under_the_same_id(working, judge):
    faults = {
        1: error(400, code="context_length_exceeded"),
        3: "No verdict.",
        5: error(500, "x", AT_ONCE),
    }
    judge.says(lambda seen: faults.get(number(seen), "[RESULT] 4"))
    batch = working.stopped(working.submit(8))
    failed = working.results(batch, status="failed")

    assert (batch["status"], batch["counts"]["graded"]) == ("completed", 5)
    assert [g["error"]["code"] for g in failed] == [
        "context_exceeded",
        "unreadable_verdict",
        "judge_unavailable",
    ]
    before = len(judge.seen)
    judge.says("[RESULT] 2")
    batch = working.stopped(batch, "retry")
    assert (batch["counts"]["graded"], batch["usage"]["calls"]) == (8, before + 3)
    assert [working.fetch(f"/v1/grades/{g['id']}")["score"] for g in failed] == [2, 2, 2]
    assert working.fetch(f"/v1/grades/{failed[1]['id']}")["usage"]["calls"] == 3


def test_a_last_call_that_never_answers_does_not_hang_the_batch(start, judge):
    api = start(work=True)
    judge.says(lambda seen: HANG if number(seen) == 2 else "[RESULT] 4")
    batch = api.stopped(api.submit(3, timeout_seconds=0.5))

    assert batch["status"] == "completed"
    assert api.results(batch)[2]["error"]["code"] == "judge_timeout"


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (error(401), "judge_unauthorized"),
        (error(429, type="insufficient_quota"), "judge_no_credit"),
        (error(400, "This model is retired."), "judge_rejected_request"),
        (error(503, headers=AT_ONCE), "judge_unavailable"),
    ],
)
def test_a_fault_of_the_judge_pauses_the_batch_and_fails_no_row(start, judge, fault, code):
    api = start(work=True)
    judge.says(*["[RESULT] 4"] * 5, fault)
    batch = api.stopped(api.submit(40))

    assert (batch["status"], batch["status_code"]) == ("paused", code)
    assert (batch["counts"]["graded"], batch["counts"]["failed"]) == (5, 0)
    assert (batch["resumes_at"] is not None) == (code == "judge_unavailable")
    judge.says("[RESULT] 4")
    assert api.stopped(batch, "resume")["counts"]["graded"] == 40


def test_a_batch_goes_on_by_itself_after_an_outage(start, judge, monkeypatch):
    monkeypatch.setattr(states, "SHORTEST_PAUSE", timedelta(seconds=1))
    api = start(work=True)
    judge.says(error(503, headers=AT_ONCE))
    batch = api.submit(3)
    assert api.stopped(batch)["status"] == "paused"
    judge.says("[RESULT] 4")

    eventually(lambda: api.stopped(batch)["counts"]["graded"] == 3)


def test_a_batch_does_not_change_its_model_unasked(serving, judge, monkeypatch):
    monkeypatch.setattr(scheduler, "_UNCLAIMED_FOR", timedelta(0))
    with serving() as api:
        batch = api.submit(2)
    with serving(work=True, model="another") as api:
        assert (api.stopped(batch)["status_code"], judge.seen) == ("judge_changed", [])
        batch = api.stopped(batch, "resume")

    assert (batch["counts"]["graded"], batch["judge"]["model"]) == (2, "another")


def test_a_batch_never_mixes_two_models_verdicts(serving, judge):
    judge.says("[RESULT] 4", error(401))
    with serving(work=True) as api:
        paused = api.stopped(api.submit(2))
        judge.says("[RESULT] 4", error(400, code="context_length_exceeded"))
        completed = api.stopped(api.submit(2, cache=False))
    with serving(model="another") as api:
        refused(api.post(f"/v1/batches/{paused['id']}/resume"), 409, "judge_changed")
        refused(api.post(f"/v1/batches/{completed['id']}/retry"), 409, "judge_changed")
        assert api.stopped(completed) == completed


def test_no_row_is_lost_to_a_judge_that_throttles_and_fails(start, judge, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_BACKOFF_SECONDS", 0.01)
    draw = random.Random(1)

    async def limited(_):
        if judge.in_flight > 6:
            return error(429, headers={"retry-after-ms": "20"})
        await asyncio.sleep(0.02)
        return error(500) if draw.random() < 0.1 else "[RESULT] 4"

    judge.says(limited)
    api = start(work=True)

    assert api.stopped(api.submit(100))["counts"]["graded"] == 100
    assert api.fetch("/v1/judges")["data"][0]["concurrency"] < 32


def test_the_cap_is_never_passed_and_can_be_raised(working, judge):
    def wordy(seen):
        wanted = 900 if number(seen) % 7 == 6 else 30
        used = min(wanted, seen.body["max_tokens"])
        usage = {"prompt_tokens": 400, "completion_tokens": used}
        return reply(
            "[RESULT] 4", usage=usage, finish_reason="stop" if used == wanted else "length"
        )

    judge.says(wordy)
    batch = working.stopped(working.submit(36, max_cost_usd=0.06))

    assert (batch["status"], batch["status_code"]) == ("paused", "cost_cap")
    assert 0.03 < batch["usage"]["cost_usd"] <= 0.06
    assert batch["counts"]["failed"] == 0
    ok(working.patch(f"/v1/batches/{batch['id']}", json={"max_cost_usd": 5}))
    assert working.stopped(batch, "resume")["counts"]["graded"] == 36


def test_a_cap_needs_a_price(start, judge):
    api = start({"judges": {"unpriced": {"url": judge.url, "model": "home-made"}}})
    body = batch_body(1, judge="unpriced", max_cost_usd=1)

    refused(api.post("/v1/batches", json=body), 422, "judge_has_no_price")


def most_billed(judge):
    """If every call that the judge saw had used all its max_tokens, at the default price."""
    return sum(len(one.prompt) / 4 * 2 + one.body["max_tokens"] * 10 for one in judge.seen) / 1e6


NO_USAGE = reply("[RESULT] 4", usage={})


@pytest.mark.parametrize("unknown", [NO_USAGE, error(504, headers=AT_ONCE), DISCONNECT])
def test_a_call_of_unknown_cost_counts_at_its_reservation(start, judge, unknown, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_BACKOFF_SECONDS", 0.01)
    api = start(work=True)
    judge.says("[RESULT] 4", unknown, "[RESULT] 4")
    batch = api.stopped(api.submit(3, max_cost_usd=1))
    assert (batch["status"], batch["counts"]["graded"]) == ("completed", 3)
    assert (batch["usage"]["cost_usd"] is None) == (unknown is NO_USAGE)
    assert batch["cap_used_usd"] > 2 * 0.0012 + 512 * 10 / 1e6

    judge.seen.clear()
    judge.says(unknown)
    batch = api.stopped(api.submit(20, max_cost_usd=0.05, cache=False))
    assert batch["status_code"] == "cost_cap"
    assert most_billed(judge) <= batch["cap_used_usd"] <= 0.05

    path = f"/v1/batches/{batch['id']}"
    judge.says("[RESULT] 4")
    assert ok(api.patch(path, json={"name": "x", "max_cost_usd": None}))["max_cost_usd"] == 0.05
    refused(api.patch(path, json={"max_cost_usd": 1, "remove_cap": True}), 422, "invalid_request")
    assert ok(api.patch(path, json={"remove_cap": True}))["max_cost_usd"] is None
    assert api.stopped(batch, "resume")["status"] == "completed"


def test_events_follow_the_batch_until_it_stops(start, judge):
    api = start(work=True, max_concurrency=4)
    batch, gate = held(api, judge, 8)
    events = []
    with api.stream("GET", f"/v1/batches/{batch['id']}/events") as response:
        for line in filter(None, response.iter_lines()):
            events.append(json.loads(line.removeprefix("data: ")))
            gate.open = True

    assert (events[0]["status"], events[0]["counts"]["pending"]) == ("running", 8)
    assert events[-1] == api.stopped(batch)
    assert events[-1]["items_per_second"] > 0


def test_a_large_batch_starves_neither_a_small_one_nor_a_single_grade(start, judge):
    async def slow(_):
        await asyncio.sleep(0.05)
        return "[RESULT] 4"

    judge.says(slow)
    api = start(work=True, max_concurrency=4)
    large = api.submit(1000)
    eventually(lambda: judge.seen)

    assert api.stopped(api.submit(12, rubric="honesty"))["status"] == "completed"
    assert api.grade()["score"] == 4
    assert api.fetch(f"/v1/batches/{large['id']}")["counts"]["pending"] > 200
    assert judge.most_in_flight == 4


def test_deleting_one_grade_keeps_the_counts_true(working):
    batch = working.stopped(working.submit(3))
    ok(working.delete(f"/v1/grades/{working.results(batch)[1]['id']}"), 204)

    assert working.stopped(batch)["counts"] == {"total": 2, "graded": 2, "failed": 0, "pending": 0}


def test_an_annotator_runs_batches_only_within_the_limit(start, judge):
    unpriced = {"unpriced": {"url": judge.url, "model": "home-made"}}
    api = start({"annotator_max_cost_usd": 2, "annotator_max_calls": 3, "judges": unpriced})
    others = api.submit(1)
    key = ok(api.post("/v1/keys", json={"name": "labeller", "role": "annotator"}), 201)["key"]

    with Api(api.base_url, key) as annotator:
        own = annotator.submit(1)
        assert own["max_cost_usd"] == 2
        ok(annotator.post(f"/v1/batches/{own['id']}/pause"))
        for response in (
            annotator.post("/v1/batches", json=batch_body(1, max_cost_usd=3)),
            annotator.post("/v1/batches", json=batch_body(4, judge="unpriced")),
            annotator.patch(f"/v1/batches/{own['id']}", json={"max_cost_usd": 3}),
            annotator.patch(f"/v1/batches/{own['id']}", json={"remove_cap": True}),
            annotator.post(f"/v1/batches/{others['id']}/resume"),
            annotator.delete(f"/v1/batches/{own['id']}"),
        ):
            refused(response, 403, "forbidden")


@pytest.mark.parametrize("known", [{}, {"context_tokens": 4200}])
def test_a_cap_does_not_push_a_reply_past_the_context(start, judge, known):
    def bounded(seen):
        if 500 + seen.body.get("max_tokens", 0) > 4200:
            return error(400, "This model's maximum context length is 4200 tokens.")
        return reply("[RESULT] 4", usage={"prompt_tokens": 500, "completion_tokens": 2100})

    judge.says(bounded)
    api = start(work=True, **known)

    assert api.stopped(api.submit(5, max_cost_usd=50))["counts"]["graded"] == 5
    assert len(judge.seen) == (5 if known else 10)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_cap_set_on_a_running_batch_holds_back_the_calls_that_wait(narrow, judge, leases):
    batch, gate = held(narrow, judge)
    changed = ok(narrow.patch(f"/v1/batches/{batch['id']}", json={"max_cost_usd": 0.008}))
    open_once_stopped(leases, gate)
    batch = narrow.stopped(batch)

    assert (warnings(changed), batch["status_code"], len(judge.seen)) == ([], "cost_cap", 4)
    assert batch["usage"]["cost_usd"] <= 0.008


def test_raising_a_cap_drops_the_warning_about_it(api):
    low = api.submit(100, max_cost_usd=0.001)
    raised = ok(api.patch(f"/v1/batches/{low['id']}", json={"max_cost_usd": 9}))

    assert (warnings(low), warnings(raised)) == (["cap_below_estimate"], [])


def test_few_replies_wait_for_a_slow_commit(start, judge, monkeypatch):
    saved, unsaved, save = [], [], chunk_progress.save_progress

    def slowly(connection, requests):
        time.sleep(0.2)
        unsaved.append(len(judge.seen) - len(saved))
        saved.extend(call for one in requests for call in one.progress.calls)
        return save(connection, requests)

    monkeypatch.setattr(chunk_progress, "save_progress", slowly)
    monkeypatch.setattr(unsaved_calls, "MOST_UNSAVED_CALLS", 4)
    api = start(work=True, max_concurrency=4)

    assert api.stopped(api.submit(24))["counts"]["graded"] == 24
    assert max(unsaved) <= 4 + 4

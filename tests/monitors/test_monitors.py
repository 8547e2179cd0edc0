"""Monitors, fed through `/items`, which shares its intake with spans."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from gradewell.batches import states
from gradewell.core import ids, limits
from gradewell.core.slots import LIVE, Slots
from gradewell.monitors import day_batches
from gradewell.operations import retention
from gradewell.store import batches, monitor_spending
from tests.support.api import Api, eventually, items, number, ok, refused
from tests.support.processes import running
from tests.support.scripted_judge import DEFAULT_REPLY, Gate, error, reply

PATH = "/v1/monitors/support"
TWO = {"help": "helpfulness", "tone": "Is it kind?"}
DEAR = reply(DEFAULT_REPLY, usage={"prompt_tokens": 5000, "completion_tokens": 20})  # $0.0102


def create(api, **fields):
    body = {"name": "support", "rubrics": ["helpfulness"]} | fields
    return ok(api.post("/v1/monitors", json=body), 201)


def numbered(stop, start=0):
    return [item | {"id": n} for n, item in enumerate(items(stop))][start:]


def send(api, stop, start=0):
    return ok(api.post(f"{PATH}/items", json={"items": numbered(stop, start)}), 202)


def grades(api):
    return api.fetch("/v1/grades", **{"metadata.monitor": "support", "limit": 1000})["data"]


def settled(api):
    return eventually(lambda: (found := api.fetch(PATH))["pending"] == 0 and found)


def counts(seen=0, picked=0, unreadable=0, over_budget=0):
    return {"seen": seen, "picked": picked, "unreadable": unreadable, "over_budget": over_budget}


def test_an_item_gets_one_grade_for_each_rubric_however_often_it_is_sent(working, judge):
    judge.says(reply(DEFAULT_REPLY))  # $0.0012
    create(working, rubrics=TWO)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: send(working, 3), range(4)))
    settled(working)

    assert send(working, 5) == counts(seen=2, picked=2)
    monitor = settled(working)
    assert monitor["counts"] == counts(seen=5, picked=5)
    assert monitor["cost_usd_today"] == pytest.approx(10 * 0.0012)
    found = sorted((g["item_id"], g["rubric"]["name"], g["score"]) for g in grades(working))
    assert found == [(n, name, 4) for n in range(5) for name in TWO]
    assert working.fetch("/v1/batches")["data"] == []
    assert [
        b["counts"]["graded"] for b in working.fetch("/v1/batches", kind="monitor")["data"]
    ] == [10]


def test_the_sample_keeps_a_trace_whole_and_stores_nothing_of_the_rest(api, tmp_path):
    create(api, sample=0.25)
    sent = [item | {"metadata": {"trace_id": n // 2}} for n, item in enumerate(items(400))]
    taken = ok(api.post(f"{PATH}/items", json={"items": sent}), 202)

    found = grades(api)
    assert taken == counts(seen=400, picked=len(found))
    assert 60 < len(found) < 140
    assert set(Counter(grade["metadata"]["trace_id"] for grade in found).values()) == {2}
    on_disk = b"".join(file.read_bytes() for file in tmp_path.rglob("*.db*"))
    kept = {item["response"] for item in sent if item["response"].encode() in on_disk}
    assert kept == {grade["response"] for grade in found}


def test_a_repeated_request_with_a_key_adds_nothing(api):
    create(api)
    body, headers = {"items": items(1) * 2}, {"Idempotency-Key": "once"}
    taken = [ok(api.post(f"{PATH}/items", json=body, headers=headers), 202) for _ in range(2)]

    assert taken == [counts(seen=2, picked=2), counts()]


def stopped_at_the_cap(api):
    def found():
        monitor = api.fetch(PATH)
        return "wait for midnight" in (monitor["problem"] or "") and monitor

    return eventually(found)


def test_picks_stop_at_what_the_budget_can_pay_for(start, judge):
    api = start()
    judge.says(reply(DEFAULT_REPLY))
    create(api, rubrics=TWO, max_cost_usd_per_day=0.1)
    taken = send(api, 30)

    picked = taken["picked"]
    assert 5 <= picked < 30
    assert taken == counts(seen=30, picked=picked, over_budget=30 - picked)
    assert send(api, 32, 30) == counts(seen=2, over_budget=2)
    assert "budget" in api.fetch(PATH)["problem"]

    start(work=True)
    assert settled(api)["cost_usd_today"] == pytest.approx(2 * picked * 0.0012)
    assert [grade["status"] for grade in grades(api)] == ["graded"] * 2 * picked
    assert send(api, 33, 32) == counts(seen=1, picked=1)  # They cost less than was estimated.


def test_an_item_too_long_for_any_day_is_not_picked(api):
    create(api, max_cost_usd_per_day=0.05)
    long = {"instruction": "Why?", "response": "word " * 6000}
    taken = ok(api.post(f"{PATH}/items", json={"items": [long, *items(1)]}), 202)

    assert taken == counts(seen=2, picked=1, over_budget=1)
    assert "more than a day's budget" in api.fetch(PATH)["problem"]


def test_the_budget_holds_across_a_change_and_can_be_raised(working, judge):
    judge.says(DEAR)
    create(working, rubrics=TWO, max_cost_usd_per_day=0.06)
    send(working, 1)
    settled(working)
    ok(working.patch(PATH, json={"rubrics": {"a": "Is it short?", "b": "Is it true?"}}))
    picked = 1 + send(working, 20, 1)["picked"]
    monitor = stopped_at_the_cap(working)

    assert len(judge.seen) == 5
    assert monitor["cost_usd_today"] == pytest.approx(5 * 0.0102)
    assert monitor["counts"] == counts(seen=20, picked=picked, over_budget=20 - picked)
    assert send(working, 22, 20) == counts(seen=2, over_budget=2)
    own = f"/v1/batches/{monitor['batch_id']}"
    assert ok(working.patch(own, json={"remove_cap": True}), 422)["field"] == "remove_cap"

    ok(working.patch(PATH, json={"max_cost_usd_per_day": 1}))
    assert settled(working)["problem"] is None
    assert [grade["status"] for grade in grades(working)] == ["graded"] * 2 * picked


def test_deleting_its_batch_gives_no_budget_back(working, judge):
    judge.says(DEAR)
    create(working, max_cost_usd_per_day=0.03)
    send(working, 2)
    ok(working.delete(f"/v1/batches/{settled(working)['batch_id']}"), 204)
    send(working, 3, 2)

    assert stopped_at_the_cap(working)["cost_usd_today"] == pytest.approx(2 * 0.0102)
    assert len(judge.seen) == 2


def test_waiting_grades_go_on_under_the_next_days_budget(working, judge, monkeypatch):
    judge.says(DEAR)
    create(working, max_cost_usd_per_day=0.03)
    assert send(working, 3) == counts(seen=3, picked=3)
    yesterday = stopped_at_the_cap(working)
    assert (len(judge.seen), yesterday["pending"]) == (2, 1)

    now = ids.now
    for module in (monitor_spending, batches, states, day_batches, ids):
        monkeypatch.setattr(module, "now", lambda: now() + timedelta(days=1))
    assert settled(working)["cost_usd_today"] == pytest.approx(0.0102)
    assert send(working, 5, 3) == counts(seen=2, picked=2)
    today = stopped_at_the_cap(working)

    assert (len(judge.seen), today["pending"]) == (4, 1)
    assert today["batch_id"] != yesterday["batch_id"]


def test_only_its_own_grades_are_in_its_figures(working, judge):
    def report(**more):
        return working.fetch("/v1/reports", **{"metadata.monitor": "support"} | more)["counts"]

    tagged = working.grade(metadata={"monitor": "support"})
    assert [grade["id"] for grade in grades(working)] == [tagged["id"]]
    create(working)
    send(working, 2)
    own = settled(working)["batch_id"]
    again = ok(working.post("/v1/batches", json={"from_batch": own}), 202)["id"]
    regrade = working.fetch(f"/v1/batches/{again}", wait=30)

    assert (regrade["kind"], regrade["counts"]["graded"]) == ("batch", 2)
    assert [grade["batch_id"] for grade in grades(working)] == [own, own]
    assert report()["graded"] == report(source="live")["graded"] == 2
    assert report(batch=again)["graded"] == 2
    assert settled(working)["counts"] == counts(seen=2, picked=2)


def test_it_follows_the_published_version(api):
    ok(api.post("/v1/rubrics", json={"name": "kind", "rubric": "Is it kind?"}), 201)
    create(api, rubrics=["kind"])
    send(api, 1)
    api.put("/v1/rubrics/kind", json={"rubric": "Is it warm?"}).raise_for_status()
    send(api, 2)

    assert {g["item_id"]: g["rubric"]["version"] for g in grades(api)} == {0: 1, 1: 2}


def test_pausing_changing_and_deleting(start, judge):
    api = start(work=True)
    create(api, samples=1, alert={"below": 3})
    send(api, 1)
    settled(api)

    assert ok(api.post(f"{PATH}/pause"))["paused"]
    assert send(api, 2) == counts()
    ok(api.post(f"{PATH}/resume"))
    changed = ok(api.patch(PATH, json={"alert": None, "samples": None, "match": {"a": 1}}))
    assert (changed["alert"], changed["options"], changed["match"]) == (None, {}, {"a": 1})
    assert api.fetch("/v1/monitors")["data"] == [changed]

    judge.says(error(401))
    send(api, 3)
    assert eventually(lambda: api.fetch(PATH)["problem"])
    ok(api.delete(PATH), 204)
    refused(api.get(PATH), 404, "not_found")
    eventually(lambda: [grade["item_id"] for grade in grades(api)] == [0])


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "a b"}, "name"),
        ({"rubrics": ["nothing"]}, "rubrics.0"),
        ({"sample": 2}, "sample"),
        ({"match": {"a": [1]}}, "match.a"),
        ({"judge": "free", "max_cost_usd_per_day": 1}, "max_cost_usd_per_day"),
        ({"alert": {"below": 7}}, "alert.below"),
        ({"alert": {"below": 3}, "rubrics": TWO}, "alert.rubric"),
        ({"alert": {"below": 3, "webhook": "nowhere"}}, "alert.webhook"),
    ],
)
def test_a_monitor_that_could_not_work_is_refused(start, judge, fields, field):
    api = start({"judges": {"free": {"url": judge.url, "model": "unpriced"}}})
    response = api.post("/v1/monitors", json={"name": "a", "rubrics": ["helpfulness"]} | fields)

    assert ok(response, 422)["field"] == field


def test_refusals_store_nothing(api, monkeypatch):
    monkeypatch.setattr(limits, "BACKGROUND_GRADES", 3)
    create(api)
    twin = {"name": "SUPPORT", "rubrics": ["helpfulness"]}
    refused(api.post("/v1/monitors", json=twin), 409, "name_taken")
    bad = [*items(1), {"instruction": "Why?"}]
    assert ok(api.post(f"{PATH}/items", json={"items": bad}), 422)["field"] == "items.1.response"
    send(api, 3)

    behind = api.post(f"{PATH}/items", json={"items": numbered(4)})
    refused(behind, 429, "overloaded")
    assert int(behind.headers["Retry-After"]) > 0
    assert api.fetch(PATH)["counts"] == counts(seen=3, picked=3)


def test_revoking_its_key_pauses_it_until_another_resumes_it(start, judge):
    judge.says(reply(DEFAULT_REPLY))  # $0.0012
    api = start(work=True)
    admin = ok(api.post("/v1/keys", json={"name": "admin", "role": "admin"}), 201)
    api.headers["Authorization"] = f"Bearer {admin['key']}"
    key = ok(api.post("/v1/keys", json={"name": "app", "role": "app"}), 201)
    with Api(api.base_url, key["key"]) as app:
        create(app)
    send(api, 1)
    settled(api)
    assert api.fetch(f"/v1/keys/{key['id']}")["usage"]["cost_usd_today"] == pytest.approx(0.0012)

    api.delete(f"/v1/keys/{key['id']}").raise_for_status()
    assert "revoked" in api.fetch(PATH)["problem"]
    assert send(api, 2) == counts()
    ok(api.post(f"{PATH}/resume"))
    send(api, 2)
    assert settled(api)["counts"] == counts(seen=2, picked=2)


def test_many_monitors_take_one_turn_between_live_grades(start, judge, monkeypatch):
    lanes, acquire = [], Slots.acquire

    def noted(slots, lane, **more):
        lanes.append(lane)
        return acquire(slots, lane, **more)

    monkeypatch.setattr(Slots, "acquire", noted)
    api = start(work=True, max_concurrency=1)
    judge.says(gate := Gate())
    for name in "abcdef":
        create(api, name=name, cache=False)
        ok(api.post(f"/v1/monitors/{name}/items", json={"items": items(200)}), 202)
    eventually(lambda: judge.in_flight)
    with ThreadPoolExecutor(1) as pool:
        live = pool.submit(api.grade)
        eventually(lambda: LIVE in lanes)
        gate.open = True
        live.result()

    assert list(map(number, judge.seen)).index(None) <= 3


def test_retention_deletes_its_grades_and_it_goes_on(start, monkeypatch):
    monkeypatch.setattr("gradewell.jobs.engine._RETENTION_SECONDS", 0.05)
    api = start({"retention_days": 1}, work=True)
    create(api)
    send(api, 2)
    settled(api)
    with monkeypatch.context() as later:
        later.setattr(retention, "now", lambda: ids.now() + timedelta(days=2))
        eventually(lambda: not api.fetch("/v1/batches", kind="monitor")["data"])

    assert grades(api) == []
    assert send(api, 3, 2) == counts(seen=1, picked=1)


def test_kill_9_loses_and_repeats_no_grade(start, judge):
    api = start(max_concurrency=4)
    judge.says(*[DEFAULT_REPLY] * 4, gate := Gate())
    create(api, rubrics=TWO)
    with running("serve", "--port", "0") as doomed, Api(doomed.url) as its:
        send(its, 8)
        eventually(lambda: len(judge.seen) > 4)
        send(its, 10, 8)
        doomed.kill()
    gate.open = True
    with running("serve", "--port", "0") as second, Api(second.url) as its:
        assert send(its, 10) == counts()
        settled(api)

    found = sorted((g["item_id"], g["rubric"]["name"], g["status"]) for g in grades(api))
    assert found == [(n, name, "graded") for n in range(10) for name in TWO]

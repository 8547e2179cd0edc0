"""The cache and Idempotency-Key: two ways not to pay twice."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.api import ITEM, eventually, ok, refused
from tests.support.scripted_judge import Gate, error, weighed

KEY = {"Idempotency-Key": "order-1"}


def test_an_identical_request_reuses_the_calls_at_no_cost(each_api, judge):
    judge.says(weighed(4, {4: 0.75, 5: 0.25}))
    first, again = each_api.grade(), each_api.grade(metadata={"other": 1})

    assert (len(judge.seen), first["cached"], again["cached"]) == (1, False, True)
    assert again["usage"] == {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0, "cost_usd": 0}
    for field in ("score", "expected_score", "feedback"):
        assert again[field] == first[field]
    assert [call["cached"] for call in each_api.calls(again["id"])] == [True]


def test_cache_false_buys_a_new_reply_which_later_requests_get(api, judge):
    judge.says("[RESULT] 1", "[RESULT] 2")

    assert [api.grade(cache=cache)["score"] for cache in (True, False, True)] == [1, 2, 2]


def test_any_change_is_graded_afresh(serving, judge):
    changes = [
        {},
        {"rubric": "honesty"},
        {"template": "prometheus_absolute"},
        {"params": {"temperature": 0.1}},
        {"reference_answer": "4"},
        {"feedback": False},
    ]
    with serving() as api:
        assert [api.grade(**change)["cached"] for change in changes] == [False] * len(changes)
        ok(api.put("/v1/rubrics/helpfulness", json={"rubric": "Is it of use?"}))
        assert api.grade()["cached"] is False
    with serving() as api:
        assert api.grade()["cached"] is True
    with serving(model="other") as api:
        assert api.grade()["cached"] is False


def test_each_sample_is_cached_apart(api, judge):
    judge.says(*(f"[RESULT] {n}" for n in (1, 2, 3, 4, 5)))
    api.grade(samples=2)
    grade = api.grade(samples=5)

    assert (grade["usage"]["calls"], grade["expected_score"]) == (3, 3)


def test_only_readable_replies_are_reused(each_api, judge):
    judge.says("Hm.", "Hm.", "Good.", '{"verdict": 5}')
    refused(each_api.absolute(), 502, "unreadable_verdict")
    each_api.grade()
    again = each_api.grade()

    assert (len(judge.seen), again["score"], again["feedback"]) == (4, 5, "Good.")


def test_deleting_a_grade_empties_the_cache_but_leaves_others_explainable(each_api):
    first, again = each_api.grade(), each_api.grade()
    ok(each_api.delete(f"/v1/grades/{first['id']}"), 204)

    assert each_api.calls(again["id"])[0]["reply"] == "Sound work. [RESULT] 4"
    assert each_api.grade()["cached"] is False


def test_a_repeated_key_returns_the_first_grade(each_api, judge):
    first = each_api.grade(headers=KEY, cache=False)

    assert each_api.grade(headers=KEY, cache=False) == first
    assert len(judge.seen) == 1
    refused(each_api.absolute(KEY, response="5"), 422, "idempotency_key_reused")


def test_a_key_that_is_still_running_is_a_conflict(each_api, judge):
    judge.says(gate := Gate())
    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(each_api.absolute, KEY) for _ in range(8)]
        eventually(lambda: sum(one.done() for one in tries) == 7)
        gate.open = True

    assert sorted(one.result().status_code for one in tries) == [201] + [409] * 7
    assert len(judge.seen) == 1


def test_a_key_runs_again_after_a_5xx_but_not_after_the_items_own_failure(each_api, judge):
    judge.says(error(401), error(400, code="context_length_exceeded"), "[RESULT] 4")
    refused(each_api.absolute(KEY), 502, "judge_unauthorized")
    problem = refused(each_api.absolute(KEY), 422, "context_exceeded")

    assert each_api.absolute(KEY).json() == problem


def test_a_key_runs_again_after_its_grade_is_deleted(each_api):
    first = each_api.grade(headers=KEY)
    ok(each_api.delete(f"/v1/grades/{first['id']}"), 204)

    assert each_api.grade(headers=KEY)["id"] != first["id"]


def test_a_refused_request_does_not_use_up_its_key(api):
    refused(api.absolute(KEY, rubric="helpfulnes"), 422, "unknown_rubric")

    assert api.grade(headers=KEY)["score"] == 4


def test_a_key_outlives_a_restart(serving):
    with serving() as api:
        first = api.grade(headers=KEY)
    with serving() as api:
        assert api.grade(headers=KEY)["id"] == first["id"]


def test_identical_requests_at_once_pay_once(each_api, judge):
    body = {"items": [ITEM] * 5}
    grades = ok(each_api.post("/v1/grades/bulk", json=body))["data"]

    assert [grade["cached"] for grade in grades] == [False, True, True, True, True]
    assert judge.requests == 1


def test_a_request_that_waited_for_a_failing_twin_asks_for_itself(api, judge):
    judge.says(error(401), "[RESULT] 4")
    grades = ok(api.post("/v1/grades/bulk", json={"items": [ITEM] * 2}))["data"]

    assert [grade["score"] for grade in grades] == [None, 4]

import pytest

from tests.support.api import ok, refused, warnings
from tests.support.scripted_judge import error, reply, weighed

YES_NO = {"criteria": "Is it right?", "labels": {"yes": {"score": 1}, "no": {"score": 0}}}


def test_a_grade_is_stored_with_its_item_and_exact_call(each_api, judge):
    made = each_api.absolute(id="row-1", system="v2", metadata={"user": "secret-7"})
    grade = ok(made, 201)

    assert (grade["status"], grade["score"], grade["scale"]) == ("graded", 4, [1, 5])
    assert (grade["normalized_score"], grade["method"]) == (0.75, "text")
    assert (grade["feedback"], grade["warnings"]) == ("Sound work.", [])
    assert (grade["item_id"], grade["system"], grade["response"]) == ("row-1", "v2", "Four.")
    assert (grade["rubric"]["name"], grade["rubric"]["version"]) == ("helpfulness", 1)
    assert grade["judge"] == {"name": "default", "model": "scripted"}
    assert each_api.fetch(made.headers["location"]) == grade
    [call] = each_api.calls(grade["id"])
    assert call["messages"] == judge.seen[0].body["messages"]
    assert (call["reply"], call["verdict"]) == ("Sound work. [RESULT] 4", 4)
    assert "secret-7" not in judge.seen[0].prompt


def test_cost_follows_the_price_and_cached_tokens(start, judge):
    api = start(price={"input": 2, "output": 10, "cached_input": 1})
    details = {"cached_tokens": 400}
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": details}
    judge.says(reply("[RESULT] 3", usage=usage))

    assert api.grade()["usage"] == {
        "calls": 1,
        "prompt_tokens": 1000,
        "completion_tokens": 50,
        "cost_usd": pytest.approx((600 * 2 + 400 * 1 + 50 * 10) / 1e6),
    }


@pytest.mark.parametrize(("model", "cost"), [("gpt-6-luna", 0.0001 + 0.00005), ("home-made", None)])
def test_a_bundled_price_is_used_and_an_unknown_one_is_null(start, judge, model, cost):
    judge.says(reply("[RESULT] 3", usage={"prompt_tokens": 1000, "completion_tokens": 100}))

    assert start(model=model, price=None).grade()["usage"]["cost_usd"] == pytest.approx(cost)


def test_a_reply_without_token_counts_has_no_cost_rather_than_zero(api, judge):
    judge.says(reply("[RESULT] 3", usage={}))

    assert api.grade()["usage"]["cost_usd"] is None


def test_logprobs_give_an_expected_score_without_moving_the_verdict(api, judge):
    judge.says(weighed(4, {4: 0.5, 1: 0.25, 2: 0.25}))
    grade = api.grade()

    assert (grade["score"], grade["method"]) == (4, "logprobs")
    assert (grade["expected_score"], grade["confidence"]) == pytest.approx((2.75, 0.5))


def test_a_number_in_the_feedback_is_not_taken_for_the_verdicts_token(api, judge):
    tokens = ["Only", (" 4", {" 4": 0.9, " 5": 0.1}), " steps.", " [RESULT]"]
    judge.says(
        reply("Only 4 steps. [RESULT] 2", tokens=[*tokens, (" 2", {" 2": 0.75, " 1": 0.25})])
    )

    assert api.grade()["expected_score"] == pytest.approx(1.75)


def test_an_ambiguous_first_digit_gives_no_weighted_score(api, judge):
    tokens = ["Good.", " [RESULT]", " ", ("9", {"9": 0.6, "1": 0.4})]
    judge.says(reply("Good. [RESULT] 9", tokens=tokens))
    grade = api.grade(rubric={"criteria": "Good?", "levels": {"1": "no", "10": "yes"}})

    assert (grade["score"], grade["expected_score"], grade["method"]) == (9, None, "text")


def test_samples_give_the_lower_median_and_the_mean(api, judge):
    judge.says(*(f"Level {n}. [RESULT] {n}" for n in (5, 2, 4, 1)))
    grade = api.grade(samples=4)

    assert (grade["score"], grade["expected_score"], grade["method"]) == (2, 3, "samples")
    assert grade["spread"] == pytest.approx((10 / 3) ** 0.5)
    assert grade["feedback"] == "Level 2."
    assert sorted(part["verdict"] for part in grade["parts"]) == [1, 2, 4, 5]


def test_samples_do_not_collapse_at_temperature_zero_or_with_a_seed(api, judge):
    grade = api.grade(samples=5, params={"temperature": 0, "seed": 10})

    assert {seen.body["temperature"] for seen in judge.seen} == {1}
    assert sorted(seen.body["seed"] for seen in judge.seen) == [10, 11, 12, 13, 14]
    assert warnings(grade) == ["temperature_raised"]


def test_a_failed_minority_of_samples_is_a_warning_and_half_is_a_failure(api, judge):
    judge.says(error(401), "[RESULT] 5")
    grade = api.grade(samples=3)
    assert (grade["score"], grade["expected_score"], warnings(grade)) == (5, 5, ["samples_failed"])

    judge.says(error(401), "[RESULT] 5")
    refused(api.absolute(samples=2, cache=False), 502, "judge_unauthorized")


def test_without_feedback_the_verdict_takes_a_few_tokens(api, judge):
    judge.says("[RESULT] 2")
    grade = api.grade(feedback=False)

    assert (grade["score"], grade["feedback"]) == (2, None)
    assert judge.seen[0].body["max_tokens"] < 32
    assert "one line and nothing else" in judge.seen[0].prompt


def test_a_judge_that_thinks_is_given_room_and_is_not_capped_again(api, judge):
    def thinks(seen):
        capped = seen.body.get("max_tokens", 9999) < 100
        return reply(None, finish_reason="length") if capped else "[RESULT] 2"

    judge.says(thinks)

    assert api.grade(feedback=False)["usage"]["calls"] == 2
    assert api.grade(feedback=False, response="4")["usage"]["calls"] == 1


def test_labels_give_the_label_and_its_score(api, judge):
    judge.says("Yes, it is polite, but wrong. [RESULT] NO")
    grade = api.grade(rubric=YES_NO | {"pass_score": 1})

    assert (grade["label"], grade["score"], grade["scale"]) == ("no", 0, [0, 1])
    assert grade["passed"] is False


def test_a_label_inside_a_word_is_no_verdict(api, judge):
    judge.says("In my eyes, it depends.")

    refused(api.absolute(rubric=YES_NO), 502, "unreadable_verdict")


def test_a_checklist_asks_each_criterion_apart(api, judge):
    judge.says(lambda seen: f"Seen. [RESULT] {'no' if 'cites' in seen.prompt else 'yes'}")
    checklist = [
        {"criterion": "It is correct.", "points": 6},
        {"criterion": "It cites a source.", "points": 4},
        {"criterion": "It is rude.", "points": -3},
    ]
    grade = api.grade(rubric={"checklist": checklist, "pass_score": 0.3})

    assert (grade["score"], grade["scale"], grade["passed"]) == (0.3, [0, 1], True)
    assert [part["verdict"] for part in grade["parts"]] == ["yes", "no", "yes"]
    assert {call["part"] for call in api.calls(grade["id"])} == {c["criterion"] for c in checklist}


def test_a_weighted_rubric_takes_stored_parts_and_fails_with_any_part(api, judge):
    parts = [
        {"name": "help", "weight": 3, "rubric": "helpfulness"},
        {"name": "right", "weight": 1, "rubric": YES_NO},
    ]
    judge.says(lambda seen: "[RESULT] yes" if "Is it right?" in seen.prompt else "[RESULT] 3")
    assert api.grade(rubric={"parts": parts})["score"] == (3 * 0.5 + 1) / 4

    judge.says(lambda seen: "Hm." if "Is it right?" in seen.prompt else "[RESULT] 3")
    problem = refused(api.absolute(rubric={"parts": parts}, cache=False), 502, "unreadable_verdict")
    stored = api.fetch(f"/v1/grades/{problem['grade_id']}")
    assert problem["detail"].startswith("right: ")
    assert (stored["score"], [part["verdict"] for part in stored["parts"]]) == (None, [3, None])


def test_every_shipped_rubric_grades(api, judge):
    def lowest(seen):
        choices = seen.prompt.rpartition("which is ")[2]
        labels = choices.partition("labels: ")[2]
        return f"[RESULT] {labels.split(',')[0] if labels else 1}"

    judge.says(lowest)
    rubrics = api.fetch("/v1/rubrics")["data"]

    assert {rubric["kind"] for rubric in rubrics} == {"scale", "labels", "checklist", "weighted"}
    for rubric in rubrics:
        assert api.grade(rubric=rubric["name"])["score"] is not None
        if rubric["kind"] == "scale":
            assert list(rubric["rubric"]["levels"]) == list("12345")


def test_samples_are_not_drawn_greedily(api, judge):
    grade = api.grade(samples=2, params={"top_k": 1, "top_p": 0, "temperature": 0.7})

    assert warnings(grade) == ["temperature_raised"]
    assert [seen.body.keys() & {"top_k", "top_p"} for seen in judge.seen] == [set(), set()]

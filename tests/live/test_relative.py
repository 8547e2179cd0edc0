import asyncio

import pytest

from tests.support.api import refused
from tests.support.scripted_judge import error, weighed


def swapped(seen):
    return seen.prompt.index("Four.") < seen.prompt.index("Five.")


def by_order(first, second):
    return lambda seen: second if swapped(seen) else first


def test_both_orders_run_at_once_and_agree(each_api, judge):
    both_arrived = asyncio.Barrier(2)

    async def answer(seen):
        await both_arrived.wait()
        return "Response A is right. [RESULT] A" if swapped(seen) else "B is right. [RESULT] B"

    judge.says(answer)
    grade = each_api.compare()

    assert (grade["winner"], grade["consistent"], grade["score"]) == ("B", True, None)
    assert (grade["feedback"], grade["usage"]["calls"]) == ("B is right.", 2)
    assert [(p["name"], p["verdict"]) for p in grade["parts"]] == [("AB", "B"), ("BA", "B")]


def test_a_judge_that_always_picks_the_first_gives_a_tie_in_the_callers_terms(api, judge):
    judge.says("Response A beats Response B. [RESULT] A")
    grade = api.compare()

    assert (grade["winner"], grade["consistent"]) == ("tie", False)
    assert grade["feedback"] == (
        "With A shown first: Response A beats Response B.\n\n"
        "With B shown first: Response B beats Response A."
    )


def test_averaged_probabilities_decide_between_orders_that_disagree(api, judge):
    judge.says(
        by_order(
            weighed("A", {"A": 0.6, "B": 0.4}, "Response A is bold."),
            weighed("A", {"A": 0.9, "B": 0.1}, "Response A is right."),
        )
    )
    grade = api.compare()

    assert (grade["winner"], grade["consistent"], grade["method"]) == ("B", False, "logprobs")
    assert grade["confidence"] == pytest.approx(0.65)
    assert grade["feedback"] == "Response B is right."


def test_the_remainder_of_a_pure_position_bias_decides_nothing(api, judge):
    judge.says(by_order(weighed("A", {"A": 0.99, "B": 0.01}), weighed("A", {"A": 0.98, "B": 0.02})))

    assert api.compare()["winner"] == "tie"


def test_one_order_makes_one_call_and_claims_no_consistency(api, judge):
    judge.says("[RESULT] A")
    grade = api.compare(both_orders=False)

    assert (grade["winner"], grade["consistent"], len(judge.seen)) == ("A", None, 1)


def test_a_failed_order_fails_the_grade_and_the_other_is_not_bought_again(api, judge):
    judge.says(by_order("[RESULT] B", error(401)))
    refused(api.relative(), 502, "judge_unauthorized")

    judge.says("[RESULT] A")
    grade = api.compare()
    assert (grade["winner"], grade["usage"]["calls"], grade["cached"]) == ("B", 1, False)


def test_identical_responses_are_still_two_draws_and_are_reused_as_two(api, judge):
    judge.says("[RESULT] A", "[RESULT] tie")
    first = api.compare(response_a="Same.", response_b="Same.")
    again = api.compare(response_a="Same.", response_b="Same.")

    assert (len(judge.seen), again["cached"], again["parts"]) == (2, True, first["parts"])


def test_samples_vote_within_each_order(api, judge):
    votes = {False: ["B", "A", "B"], True: ["A", "A", "A"]}
    judge.says(lambda seen: f"[RESULT] {votes[swapped(seen)].pop()}")
    grade = api.compare(samples=3)

    assert (grade["winner"], grade["consistent"], grade["method"]) == ("B", True, "samples")
    assert grade["confidence"] == pytest.approx(5 / 6)


def test_a_composite_rubric_is_the_criteria_of_one_comparison(api, judge):
    judge.says("[RESULT] tie")
    rubric = {
        "checklist": [{"criterion": "Polite", "points": 2}, {"criterion": "Wrong", "points": -5}]
    }

    assert api.compare(rubric=rubric)["usage"]["calls"] == 2
    assert "(+2 points) Polite\n(-5 points) Wrong" in judge.seen[0].prompt


def test_feedback_that_counts_places_says_which_came_first(api, judge):
    judge.says(by_order("[RESULT] B", "The first response is right. [RESULT] A"))

    assert api.compare()["feedback"] == "With B shown first: The first response is right."

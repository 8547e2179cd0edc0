import asyncio
import json
import re

import pytest

from gradewell import ApiError, AsyncClient
from tests.api.test_disconnects import hung_up, waiting
from tests.support.api import eventually, ok, refused, warnings
from tests.support.operating import close, holder
from tests.support.processes import gradewell
from tests.support.scripted_judge import Gate


def body(*qualities, **more):
    responses = [f"Answer {n} is worth #{quality}#" for n, quality in enumerate(qualities)]
    return {"instruction": "Why?", "responses": responses, "rubric": "helpfulness"} | more


def fair(seen):
    a, b = map(int, re.findall(r"#(\d+)#", seen.prompt))
    return f"Fine. [RESULT] {'tie' if a == b else 'AB'[a < b]}"


@pytest.fixture(autouse=True)
def fair_judge(judge):
    judge.says(fair)


def rank(api, *qualities, headers=None, **more):
    return api.send_json("/v1/rankings", body(*qualities, **more), headers)


def test_a_ranking_is_made_of_stored_grades_and_can_be_read_back(each_api, judge):
    api = each_api
    response = rank(api, 2, 9, 5, 5, 1, metadata={"team": "red"}, reference_answer="Because.")
    ranking = ok(response, 201)

    assert (ranking["order"], ranking["ranks"]) == ([1, 2, 3, 0, 4], [4, 1, 2, 2, 5])
    assert ranking["usage"]["calls"] == len(judge.seen) == 2 * len(ranking["grade_ids"])
    assert all("Because." in seen.prompt for seen in judge.seen)
    assert api.fetch(response.headers["location"]) == ranking
    grades = api.fetch("/v1/grades", **{"metadata.ranking_id": ranking["id"]})["data"]
    assert [grade["id"] for grade in reversed(grades)] == ranking["grade_ids"]
    assert ranking["usage"]["cost_usd"] == pytest.approx(
        sum(grade["usage"]["cost_usd"] for grade in grades)
    )
    for grade in grades:
        a, b = grade["metadata"]["ranking"]["pair"]
        assert (grade["response_a"][:8], grade["response_b"][:8]) == (f"Answer {a}", f"Answer {b}")
        assert grade["metadata"]["team"] == "red"

    refused(api.get(f"/v1/rankings/{ranking['grade_ids'][0]}"), 404, "not_found")
    ok(api.delete(f"/v1/grades/{ranking['grade_ids'][-1]}"), 204)
    refused(api.get(response.headers["location"]), 404, "not_found")


def test_a_failed_comparison_fails_it_and_nothing_is_paid_for_twice(api, judge):
    key = {"Idempotency-Key": "k"}
    finalists = ("#8#", "#9#")
    judge.says(lambda seen: "Hm." if all(one in seen.prompt for one in finalists) else fair(seen))
    problem = refused(rank(api, 8, 1, 2, 9, top=1, headers=key), 502, "unreadable_verdict")

    assert problem["detail"].startswith("Responses 0 and 3 could not be compared.")
    assert api.fetch(f"/v1/grades/{problem['grade_id']}")["status"] == "failed"
    assert len(api.fetch("/v1/grades", status="graded")["data"]) == 2

    judge.says(fair)
    ranking = ok(rank(api, 8, 1, 2, 9, top=1, headers=key), 201)
    assert (ranking["order"], ranking["ranks"]) == ([3], [None, None, None, 1])
    assert (len(ranking["grade_ids"]), ranking["usage"]["calls"]) == (3, 2)
    assert ok(rank(api, 8, 1, 2, 9, top=1, headers=key), 201) == ranking
    refused(rank(api, 8, 1, headers=key), 422, "idempotency_key_reused")


def test_bad_input_is_refused_before_any_call(api, judge):
    picture = "data:image/png;base64,AAAA"
    for more, field in [
        ({"responses": ["Alone."]}, "responses"),
        ({"responses": ["x"] * 65}, "responses"),
        ({"responses": ["a", None]}, "responses.1"),
        ({"responses": ["a", "b", picture]}, "responses.2"),
        ({"instruction": None}, "instruction"),
        ({"rubric": None}, "rubric"),
        ({"top": 0}, "top"),
        ({"metrics": ["length"]}, "metrics"),
        ({"metadata": {"ranking_id": 1}}, "metadata.ranking_id"),
        ({"responses": ["x"] * 64, "samples": 32}, None),
    ]:
        assert ok(rank(api, 1, 2, **more), 422).get("field") == field
    assert not judge.seen
    assert warnings(ok(rank(api, responses=["#1#\ud800", "#2#\x00"]), 201)) == ["text_replaced"]


def test_a_key_that_cannot_afford_all_the_rounds_spends_nothing(api, judge):
    close(api)
    with holder(api, tokens_per_day=15_000) as limited:
        refused(rank(limited, *range(8)), 429, "token_limit")
        assert not judge.seen
        # As many comparisons as that one's first round
        assert ok(rank(limited, *range(5), top=1), 201)["order"] == [4]


def test_a_caller_who_leaves_pays_for_no_further_round(api, judge):
    judge.says(gate := Gate(fair))
    with waiting(api, "/v1/rankings", body(1, 2, 3, 4)):
        eventually(lambda: len(judge.seen) == 4)
    api.fetch("/v1/judges")
    gate.open = True

    eventually(lambda: hung_up(api) == 1)
    assert (len(api.fetch("/v1/grades", status="graded")["data"]), len(judge.seen)) == (2, 4)


def test_the_client_and_the_command(api, judge):
    url, responses = str(api.base_url), body(1, 3, 2)["responses"]

    async def use():
        async with AsyncClient(url) as client:
            ranking = await client.rank("Why?", iter(responses), rubric="helpfulness")
            assert await client.get_ranking(ranking) == ranking
            with pytest.raises(ApiError, match="No finished ranking"):
                await client.get_ranking("nothing")
            return ranking

    assert asyncio.run(use()).order == [1, 2, 0]
    command = ["rank", "--url", url, "-i", "Why?", "--rubric", "helpfulness"]
    command += [word for response in responses for word in ("-r", response)]
    assert gradewell(*command).stdout.splitlines()[1].split()[:4] == ["1", "1", "Answer", "1"]
    assert json.loads(gradewell(*command, "--top", "1", "--json").stdout)["order"] == [1]

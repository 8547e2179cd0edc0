"""Whole conversations through the API and the command line."""

import json

from tests.support.api import ok, refused, warnings
from tests.support.dialogues import WEATHER, spellings
from tests.support.processes import gradewell

CHAT, RESPONSES, ANTHROPIC, SHAREGPT = spellings(WEATHER)
TOOLS = [{"name": "forecast", "description": "The weather in a city."}]
WHOLE = "Grade the assistant's side of all of it"


def test_every_spelling_and_the_command_share_one_call(api, judge):
    grades = [api.grade(instruction=one, response=None, tools=TOOLS) for one in spellings(WEATHER)]
    apart = api.grade(instruction=ANTHROPIC[1:], system="Be brief.", response=None, tools=TOOLS)
    command = ("grade", "-c", "-", "--rubric", "helpfulness", "--url", str(api.base_url))
    body = {"system": "Be brief.", "messages": ANTHROPIC[1:], "tools": TOOLS}

    assert gradewell(*command, stdin=json.dumps(body)).stdout.startswith("Score: 4")
    [seen] = judge.seen
    assert WHOLE in seen.prompt
    assert TOOLS[0]["description"] in seen.prompt
    assert "[user]\nThanks!\n</response>" in seen.prompt
    assert [(one["instruction"], one["tools"]) for one in grades] == [
        (one, TOOLS) for one in spellings(WEATHER)
    ]
    assert (warnings(apart), apart["system"]) == (["system_prompt"], None)


def test_templates_may_place_the_tools_and_the_direction_themselves(api):
    def prompt(source, **fields):
        item = {"instruction": CHAT, "response": None, "tools": TOOLS} | fields
        return api.preview(template={"source": source}, **item)["messages"][0]["content"]

    plain = prompt("{instruction} {response} {rubric}", system="heron-small")
    own = prompt(
        "{% if conversation %}All: {% endif %}"
        "{{ tools }}{{ instruction }}{{ response }}{{ rubric }}"
    )

    assert (WHOLE in plain, plain.count("The weather"), "heron" in plain) == (True, 1, False)
    assert (WHOLE in own, own.count("The weather"), own[:5]) == (False, 1, "All: ")


def test_two_conversations_are_compared_in_both_orders(api, judge):
    judge.says(
        lambda seen: "[RESULT] " + "AB"[seen.prompt.index("Rome.") > seen.prompt.index("Hm")]
    )
    other = [CHAT[1], {"role": "assistant", "content": "<think>Secret</think>Hm."}]
    grade = api.compare(instruction=None, response_a=other, response_b=SHAREGPT)

    assert (grade["winner"], grade["consistent"]) == ("B", True)
    assert warnings(grade) == ["thinking_left_out"]
    assert not any("Secret" in seen.prompt for seen in judge.seen)


def test_an_unreadable_conversation_names_its_row_and_message_before_any_call(api, judge):
    broken = [*CHAT[:2], {"role": "assistant", "tool_calls": [{"id": "c"}]}]
    body = {"items": [{"instruction": CHAT}, {"instruction": broken}], "rubric": "tool_use"}

    detail = refused(api.post("/v1/batches", json=body), 422, "invalid_request")["detail"]
    assert "Row 2" in detail
    assert "message 2 has a tool call with no name" in detail
    assert "response is required" in api.absolute(instruction=CHAT[:2], response=None).text
    replies = {"instruction": None, "response_a": CHAT[5:6], "response_b": CHAT[5:6]}
    assert "instruction is required" in api.relative(**replies).text
    assert judge.seen == []


def test_conversations_are_matched_ranked_and_audited_by_their_opening(start, judge):
    def logs(system):
        return [
            {
                "system": system,
                "instruction": [
                    {"role": "system", "content": f"You are {system}."},
                    {"role": "user", "content": f"What is the square of {number}?"},
                    {"role": "assistant", "content": f"Ask {system} later."},
                ],
            }
            for number in (2, 3)
        ]

    api = start(work=True)
    old, new = (api.stopped(api.submit(logs(name)))["id"] for name in ("heron", "otter"))
    assert api.fetch("/v1/comparisons", baseline=old, candidate=new)["matched"] == 2

    body = {"items": logs("heron") + logs("otter"), "rubric": "coherence", "dry_run": True}
    assert ok(api.post("/v1/leaderboards", json=body))["calls"] == 2 * 2
    assert ok(api.post("/v1/audits", json=body))["calls"] == 4 * 5


def test_a_shipped_rubric_gives_up_a_common_name_until_it_is_used(each_api):
    def create(name):
        return each_api.post("/v1/rubrics", json={"name": name, "rubric": "Is it kind?"})

    each_api.grade(rubric="relevance")

    assert ok(create("tone"), 201)["version"] == 1
    for name in ("tone", "relevance", "clarity"):
        refused(create(name), 409, "name_taken")


def test_a_message_that_is_no_object_is_named(api):
    items = [{"instruction": [{"role": "user", "content": "Hi"}, "Hello"]}]
    answer = api.post("/v1/batches", json={"items": items, "rubric": "tone"})
    assert answer.json()["detail"].startswith("Row 1: instruction: message 1 must be an object")

"""No part of a request is dropped in silence, and none is so large that it holds up the rest."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradewell.core import json_text, limits
from tests.support.api import ITEM, items, ok, refused


def test_an_unknown_parameter_is_refused_on_every_route(api):
    routes = [
        (method, re.sub(r"\{\w+\}", "1", path))
        for path, methods in api.fetch("/openapi.json")["paths"].items()
        for method in methods
        if path.startswith("/v1/") and path != "/v1/traces"  # OTLP has its own form of error.
    ]

    assert len(routes) > 60
    for method, path in routes:
        problem = refused(api.request(method, f"{path}?colour=red"), 422, "invalid_request")
        assert "colour" in problem["detail"], path
    assert "status" in refused(api.get("/v1/batches?title=x"), 422, "invalid_request")["detail"]


def test_a_short_list_takes_paging_like_any_other(api):
    assert api.fetch("/v1/judges", limit=200) == api.fetch("/v1/judges")


def test_a_repeated_parameter_or_key_is_refused(api, judge):
    twice = json.dumps(ITEM)[:-1] + ', "rubric": "clarity"}'
    replies = {
        "width": api.get("/v1/reports?width=1&width=2"),
        "metadata.team": api.get("/v1/grades?metadata.team=a&metadata.team=b"),
        "rubric": api.post("/v1/grades/absolute", content=twice),
    }

    for field, reply in replies.items():
        assert refused(reply, 422, "invalid_request")["field"] == field
    assert judge.seen == []


def test_a_route_that_takes_no_body_refuses_one(api):
    path = f"/v1/batches/{api.submit(1)['id']}/pause"

    refused(api.post(path, json={"max_cost_usd": 5}), 422, "invalid_request")
    assert ok(api.post(path, json={}))["status"] == "paused"


def test_too_many_values_are_refused_wherever_they_come(api, judge):
    def holding(count):
        return ITEM | {"fields": {"many": [[]] * count}}

    line = json.dumps(holding(500_000))
    cell = json.dumps({"many": [0] * 300_000}).replace('"', '""')
    replies = [
        (api.absolute(**holding(limits.BODY_VALUES)), limits.BODY_VALUES),
        (api.absolute(**holding(limits.FIELD_VALUES)), limits.FIELD_VALUES),
        (api.post("/v1/batches", json={"items": [holding(1_000_000)]}), limits.BATCH_BODY_VALUES),
        (api.post("/v1/batches", json={"items": [holding(100_000)]}), limits.FIELD_VALUES),
        (api.upload("a.jsonl", f"{line}\n{line}\n"), limits.BODY_VALUES),
        (api.upload("a.json", f"[{line}]"), limits.BODY_VALUES),
        (api.upload("a.csv", f'instruction,response,fields\nQ,A,"{cell}"\n'), limits.BODY_VALUES),
    ]

    for reply, limit in replies:
        assert reply.status_code == 422
        assert f"limit of {limit:,} JSON values" in reply.json()["detail"]
    assert judge.seen == []
    assert api.grade(response='[{",' * 300_000)["score"] == 4


VALUES = st.recursive(
    st.integers() | st.text('\\",[{a'),
    lambda inner: (
        st.lists(inner, min_size=1) | st.dictionaries(st.text('\\",[{a'), inner, min_size=1)
    ),
    max_leaves=10,
)


def count_inside(value):
    members = value.values() if isinstance(value, dict) else value
    return sum(1 + count_inside(one) for one in members) if isinstance(value, dict | list) else 0


@given(VALUES, st.integers(65_500, 65_540))
def test_values_are_counted_without_parsing(value, spaces):
    text, count = " " * spaces + json.dumps([value]), count_inside([value])

    assert json_text.has_over(text, count - 1)
    assert not json_text.has_over(text, count)


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("/v1/people", {"name": " "}, "name must not be blank."),
        ("/v1/keys", {"name": "", "role": "app"}, "name must not be empty."),
        ("/v1/keys", {"name": "a", "role": "x"}, "role must be 'annotator', 'app' or 'admin'."),
        ("/v1/batches", {"items": items(1), "max_cost_usd": -1}, "max_cost_usd must be 0 or more."),
        ("/v1/batches?limit=many", None, "limit must be a whole number."),
    ],
)
def test_a_fault_is_told_in_plain_words(api, path, body, said):
    reply = api.post(path, json=body) if body else api.get(path)

    assert refused(reply, 422, "invalid_request")["detail"] == said

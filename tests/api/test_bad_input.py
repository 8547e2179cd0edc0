import json

from gradewell.core import limits
from tests.support.api import ITEM, refused, warnings

PATH = "/v1/grades/absolute"


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_a_fault_is_named_by_its_field(api, judge):
    for fields, field in [
        ({"response": None}, "response"),
        ({"rubric": None}, "rubric"),
        ({"rubric": 5}, "rubric"),
        ({"respons": "x"}, "respons"),
        ({"response_a": "x"}, "response_a"),
        ({"samples": True}, "samples"),
        ({"samples": 0}, "samples"),
        ({"feedback": "no"}, "feedback"),
        ({"instruction": [{"content": "no role"}]}, "instruction"),
        ({"instruction": [{"role": "user", "content": [{"type": "image_url"}]}]}, "instruction"),
        ({"params": {"base_url": "elsewhere"}}, "params.base_url"),
        ({"template": {"src": "x", "source": "x"}}, "template.src"),
        ({"metadata": {"x": float("nan")}}, "metadata"),
        ({"timeout_seconds": float("inf")}, "timeout_seconds"),
    ]:
        assert refused(api.absolute(**fields), 422, "invalid_request")["field"] == field
    assert judge.seen == []


def test_null_means_not_given(api):
    nulls = dict.fromkeys(["samples", "judge", "params", "metadata", "template", "cache"])

    assert api.grade(**nulls)["score"] == 4


def test_passing_a_limit_names_it(api, judge):
    many = [{"criterion": f"Point {n}"} for n in range(limits.CRITERIA + 1)]
    for fields, limit in [
        ({"response": "x" * (limits.FIELD_CHARS + 1)}, limits.FIELD_CHARS),
        ({"context": ["x" * limits.FIELD_CHARS] * 2}, limits.FIELD_CHARS),
        ({"response": nested(limits.NESTING + 1)}, limits.NESTING),
        ({"response": nested(800)}, limits.NESTING),
        ({"samples": limits.SAMPLES + 1}, limits.SAMPLES),
        ({"system": "x" * 999}, limits.NAME_CHARS),
        ({"rubric": {"criteria": "?", "levels": {"0": "", "999999": ""}}}, limits.SCALE_LEVELS),
        ({"rubric": {"checklist": many}}, limits.CRITERIA),
        ({"rubric": {"checklist": many[1:]}, "samples": 9}, limits.QUESTIONS_PER_GRADE),
        (
            {"rubric": {"checklist": many[1:]}, "response": "x" * 10**6},
            limits.PROMPT_CHARS_PER_GRADE,
        ),
        ({"template": {"source": "x" * 10**6}}, limits.TEMPLATE_CHARS),
    ]:
        assert f"{limit:,}" in refused(api.absolute(**fields), 422, "limit_exceeded")["detail"]
    assert judge.seen == []


def test_a_megabyte_response_is_graded_whole(each_api, judge):
    response = "A long answer. " * 70_000

    assert each_api.grade(response=response)["response"] == response
    assert response in judge.seen[0].prompt


def test_a_body_over_the_limit_is_refused_with_or_without_its_length(api):
    body = b" " * (limits.BODY_BYTES + 1)
    for content in (body, iter([body])):
        assert "16 MB" in refused(api.post(PATH, content=content), 413, "body_too_large")["detail"]


def test_a_body_that_is_not_json_says_so(api):
    for content in (b'{"a": ', b'{"a": "\xff"}', b"1" * 9999):
        refused(api.post(PATH, content=content), 400, "invalid_json")
    for content in (b"[]", b"", b"null", b'"text"'):
        refused(api.post(PATH, content=content), 422, "invalid_request")
    refused(api.post(PATH, content=b"[" * 100_000), 422, "limit_exceeded")
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    refused(api.send_json(PATH, ITEM, form), 415, "unsupported_media_type")


def test_an_upload_with_two_sets_of_options_is_refused_as_one_would_be_lost(api):
    parts = [("options", (None, text)) for text in ('{"max_cost_usd": 1}', '{"rubric": "honesty"}')]
    parts.append(("file", ("a.csv", "instruction,response\nWhy?,So.")))
    form = {"Content-Type": "multipart/form-data; boundary=parts"}
    response = api.post("/v1/batches/upload", files=parts, headers=form)

    assert refused(response, 422, "invalid_request")["field"] == "options"


def test_unknown_routes_and_methods_are_problems(api):
    refused(api.get("/v1/nothing"), 404, "not_found")
    refused(api.put("/v1/judges"), 405, "method_not_allowed")
    assert api.post("/v1/batches/any").headers["allow"] == "DELETE, GET, PATCH"


def test_an_empty_id_or_a_closing_slash_is_not_sent_on_to_another_route(api):
    refused(api.get("/v1/grades/"), 404, "not_found")
    refused(api.delete("/v1/rubrics/honesty%2F"), 404, "not_found")


def test_unstorable_text_in_an_item_or_reply_is_replaced_alike_on_both_databases(each_api, judge):
    judge.says("Odd \x00\ud83d. [RESULT] 2")
    grade = each_api.grade(response="a\x00b\ud800", system="\x00", metadata={"k\x00": ["\udfff"]})

    assert (grade["response"], grade["feedback"]) == ("a\ufffdb\ufffd", "Odd \ufffd\ufffd.")
    assert grade["metadata"] == {"k\ufffd": ["\ufffd"]}
    assert warnings(grade) == ["text_replaced"]
    assert each_api.fetch(f"/v1/grades/{grade['id']}") == grade


def test_unstorable_text_elsewhere_is_refused(each_api):
    for text in ("a \x00", "a \ud800"):
        body = {"name": "odd", "rubric": text}
        refused(each_api.send_json("/v1/rubrics", body), 422, "unstorable_text")
        refused(each_api.absolute(judge=text), 422, "unstorable_text")
        refused(each_api.absolute(**{text: 1}), 422, "invalid_request")


def test_an_unknown_field_that_is_a_usual_slip_says_where_it_goes(api):
    assert (
        "goes in params" in refused(api.absolute(temperature=0), 422, "invalid_request")["detail"]
    )
    assert "lower case" in refused(api.relative(response_A="A"), 422, "invalid_request")["detail"]

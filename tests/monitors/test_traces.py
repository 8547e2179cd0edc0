"""POST /v1/traces, by hand and from the real SDK and instrumentations."""

import gzip
import json
from pathlib import Path

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from gradewell.core import limits
from gradewell.core.conversations import conversation_in, reply_in, tool_definitions
from tests.monitors import weather_model
from tests.monitors.exports import JSON, PROTOBUF, chat, encoded, span
from tests.support.api import eventually, ok
from tests.support.processes import python
from tests.support.scripted_judge import Raw, ScriptedJudge, reply

ROOT = Path(__file__).parents[2]
both_encodings = pytest.mark.parametrize("media_type", [PROTOBUF, JSON])


def monitor(api, **more):
    ok(api.post("/v1/monitors", json={"name": "live", "rubrics": ["helpfulness"]} | more), 201)


def send(api, body, media_type=PROTOBUF, **headers):
    return api.post("/v1/traces", content=body, headers={"Content-Type": media_type} | headers)


def grades(api):
    return api.fetch("/v1/grades", **{"metadata.monitor": "live"})["data"]


def counts(api):
    return api.fetch("/v1/monitors/live")["counts"]


def message(response):
    if response.headers["content-type"] == JSON:
        return response.json()["message"]
    return Status.FromString(response.content).message


def run(script, *arguments):
    code = f"import runpy; runpy.run_path({str(ROOT / script)!r}, run_name='__main__')"
    done = python("-c", code, *arguments)
    assert done.returncode == 0, done.stderr


def completion(content, **more):
    return Raw(reply(content, model="small", **more).body | {"id": "r1", "created": 1})


@pytest.mark.parametrize(
    "conventions", ["genai", "openinference", "openllmetry", "genai,openinference"]
)
def test_real_instrumentations_with_content_and_without(api, judge, conventions):
    """Two calls each way: Chat Completions and Responses, whole and streamed, then uncaptured."""
    judge.says(weather_model.answer)
    monitor(api, match={"service.name": "weather"})
    traces_url = api.base_url.join("/v1/traces")

    run("tests/monitors/instrumented_app.py", conventions, judge.url, traces_url)

    assert counts(api) == {"seen": 10, "picked": 8, "unreadable": 2, "over_budget": 0}
    found = sorted(grades(api), key=lambda grade: len(grade["instruction"]))
    for first, second in zip(found[:4], found[4:], strict=True):
        history = conversation_in(second["instruction"])
        said = [turn.text for turn in history.turns]
        assert said == ["Be brief.", "Rain in Oslo?", "", "Showers"]
        [calling] = reply_in(first["response"]).turns
        assert calling.calls == history.calls == [history.turns[-1].answers]
        assert (history.calls[0].name, history.calls[0].arguments) == ("forecast", {"n": 1})
        assert (second["response"], second["metadata"]["model"]) == ("Yes.", "small")
        assert [tool["name"] for tool in tool_definitions(second["tools"])] == ["forecast"]


@pytest.mark.parametrize("parent", [1, 9], ids=["child", "sibling"])
@pytest.mark.parametrize("requests", [[[0, 1]], [[1], [0]]], ids=["together", "apart"])
def test_a_call_that_two_spans_record_is_graded_once(api, parent, requests):
    monitor(api, match={"service.name": "shop"})
    spans = [span(1, chat(), parent=9), span(2, chat(), parent=parent)]
    spans[0].end_time_unix_nano = 8

    for request in requests * 2:
        response = send(api, encoded([spans[at] for at in request]))
        assert response.status_code == 200

    assert [int(grade["metadata"]["span_id"], 16) for grade in grades(api)] == [2]


def test_the_outer_span_is_graded_if_the_inner_is_unmatched_uncaptured_or_another_call(api):
    monitor(api, match={"name": "step"})
    inner = [
        span(2, chat(), parent=1, name="sdk"),
        span(3, {"gen_ai.operation.name": "chat"}, parent=1),
        span(4, chat(answer="Safe."), parent=1),
        span(5, chat(question="How?"), parent=9),
    ]
    outer = span(1, chat())
    outer.end_time_unix_nano = 8

    send(api, encoded([*inner, outer]))

    assert {int(grade["metadata"]["span_id"], 16) for grade in grades(api)} == {1, 4, 5}


def test_the_example_app_is_graded(start, monkeypatch):
    api = start(work=True)
    monitor(api, match={"service.name": "help-desk"})
    key = ok(api.post("/v1/keys", json={"name": "desk", "role": "app"}), 201)["key"]
    with ScriptedJudge() as model:
        model.says(completion("21 days."))
        for name, value in {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": str(api.base_url.join("/v1/traces")),
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"Authorization=Bearer%20{key}",
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "none",
            "MODEL": "small",
        }.items():
            monkeypatch.setenv(name, value)
        run("examples/traced_app.py")

    api.headers["Authorization"] = f"Bearer {key}"
    [grade] = eventually(lambda: [one for one in grades(api) if one["status"] != "pending"])
    assert (grade["response"], grade["score"]) == ("21 days.", 4)


@both_encodings
def test_one_bad_span_does_not_lose_the_rest(api, media_type):
    monitor(api)
    spans = [span(0, chat()), span(1, chat("DAMAGED")), span(171, chat()), span(3, {"http": 1})]
    body = encoded(spans, media_type)
    if media_type == PROTOBUF:
        body = body.replace(b"DAMAGED", b"\xff" * 7)
    else:
        body = body.replace(b'"0000000000000001"', b"5")

    response = send(api, gzip.compress(body), media_type, **{"Content-Encoding": "gzip"})

    assert (response.status_code, response.headers["content-type"]) == (200, media_type)
    if media_type == JSON:
        assert response.json()["partialSuccess"]["rejectedSpans"] == "2"
    else:
        reply = ExportTraceServiceResponse.FromString(response.content)
        assert reply.partial_success.rejected_spans == 2
    assert [grade["metadata"] for grade in grades(api)] == [
        {"monitor": "live", "trace_id": f"{1:032x}", "span_id": "00000000000000ab"}
    ]
    assert counts(api)["seen"] == 1


def test_steps_from_an_earlier_request_join_their_run(api):
    monitor(api, match={"gen_ai.operation.name": "invoke_agent"})
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": "3 left"}
    found = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": '["Stock list"]'}
    steps = [span(2, tool, parent=1), span(3, found, parent=1)]

    for spans in (steps, steps, [span(1, chat(operation="invoke_agent"))]):
        assert send(api, encoded(spans)).content == b""

    [grade] = grades(api)
    assert [one["content"] for one in grade["instruction"]] == ["Why?", "", "3 left", "So."]
    assert grade["context"] == ["Stock list"]


def test_refusals_have_otlps_statuses_and_quote_nothing(api, monkeypatch):
    zipped, good = {"Content-Encoding": "gzip"}, encoded([span(1, chat("private"))])
    over = bytes(limits.TRACE_BODY_BYTES + 1)
    monkeypatch.setattr(limits, "TRACE_BODY_VALUES", 1000)
    for body, media_type, headers, status in [
        (good[:-5], PROTOBUF, {}, 400),
        (b"private", PROTOBUF, {}, 400),
        (b'{"private', JSON, {}, 400),
        (b'["private"]', JSON, {}, 400),
        (json.dumps({"resourceSpans": "private"}), JSON, {}, 400),
        (good, PROTOBUF, zipped, 400),
        (gzip.compress(good)[:-9], PROTOBUF, zipped, 400),
        (gzip.compress(over, 1), PROTOBUF, zipped, 413),
        (over, PROTOBUF, {}, 413),
        (b"\x0a\x00" * 1001, PROTOBUF, {}, 413),
        (good, "text/plain", {}, 415),
        (good, PROTOBUF, {"Content-Encoding": "br"}, 415),
        (good, PROTOBUF, {"Authorization": "Bearer wrong"}, 401),
    ]:
        response = send(api, body, media_type, **headers)
        assert response.status_code == status, body[:20]
        assert message(response)
        assert "private" not in message(response)


@both_encodings
def test_an_empty_request_succeeds_unless_too_many_wait(api, monkeypatch, media_type):
    assert send(api, b"", media_type).status_code == 200

    monkeypatch.setattr(limits, "TRACE_REQUESTS", 0)
    response = send(api, b"", media_type)

    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert response.headers["content-type"] == media_type


@pytest.mark.parametrize("escapes", [1, 2])
def test_half_an_emoji_loses_no_span(api, escapes):
    """JavaScript leaves one where it cuts a string, and escapes it again in nested JSON."""
    monitor(api)
    body = encoded([span(1, chat(answer="Cut HALF")), span(2, chat(), trace=2)], JSON)

    ok(send(api, body.replace(b"HALF", b"\\" * escapes + b"ud83d"), JSON))

    assert sorted(grade["response"] for grade in grades(api)) == ["Cut \ufffd", "So."]


def test_the_problem_says_why_a_span_is_unreadable(api):
    monitor(api)
    send(api, encoded([span(1, {"gen_ai.operation.name": "chat"})]))

    assert "was not captured" in api.fetch("/v1/monitors/live")["problem"]

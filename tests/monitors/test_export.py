import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from gradewell.core.errors import ConfigError
from gradewell.monitors import export
from gradewell.settings import load_settings
from tests.support.api import eventually, ok
from tests.support.collector import collector

IDS = {"trace_id": "0af7651916cd43dd8448eb211c80319c", "span_id": "b7ad6b7169203331"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status
        self.server.requests.append((self.path, self.headers["authorization"], status))
        if status == 200:
            [logs] = ExportLogsServiceRequest.FromString(body).resource_logs
            self.server.records += logs.scope_logs[0].log_records
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("OTLP_HEADERS", "Authorization=Basic%20YQ==, x-team=a")
    monkeypatch.setattr(export, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(export, "_LONGEST_WAIT_SECONDS", 0.1)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.requests, server.records = 200, [], []
        url = f"http://127.0.0.1:{server.server_port}"
        server.config = {"export_grades": {"otlp_url": url, "headers_env": "OTLP_HEADERS"}}
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def send(api, **metadata):
    ok(api.send_json("/v1/monitors", {"name": "chat", "rubrics": ["helpfulness"]}), 201)
    item = {"instruction": "What is 2 + 2?", "response": "Four.", "metadata": metadata}
    ok(api.send_json("/v1/monitors/chat/items", {"items": [item]}), 202)


def attributes(record):
    return {one.key: one.value.string_value or one.value.double_value for one in record.attributes}


def test_a_monitors_grade_reaches_its_span_after_an_outage_and_a_restart(
    database_url, serving, receiver
):
    receiver.status = 503
    with serving(receiver.config, work=True) as api:
        api.stopped(api.submit(1))
        send(api, **IDS)
        eventually(lambda: receiver.requests)
        [grade] = api.fetch("/v1/grades", **{"metadata.monitor": "chat"})["data"]
    receiver.status = 200
    with serving(receiver.config, work=True):
        [record] = eventually(lambda: receiver.records)

    assert receiver.requests[-1] == ("/v1/logs", "Basic YQ==", 200)
    assert record.event_name == "gen_ai.evaluation.result"
    assert {"trace_id": record.trace_id.hex(), "span_id": record.span_id.hex()} == IDS
    assert (
        attributes(record).items()
        >= {
            "gen_ai.evaluation.name": "helpfulness",
            "gen_ai.evaluation.score.value": 4,
            "gen_ai.evaluation.explanation": "Sound work.",
            "gradewell.grade.id": grade["id"],
        }.items()
    )


def test_a_real_collector_reads_the_event(start, tmp_path):
    output = tmp_path / "collector.log"
    with collector(output) as url:
        send(start({"export_grades": {"otlp_url": url}}, work=True), **IDS)
        eventually(lambda: IDS["span_id"] in output.read_text())

    assert {" ".join(line.split()) for line in output.read_text().splitlines()} >= {
        "EventName: gen_ai.evaluation.result",
        f"Trace ID : {IDS['trace_id']}",
        f"Span ID : {IDS['span_id']}",
        "-> gen_ai.evaluation.name: Str(helpfulness)",
        "-> gen_ai.evaluation.score.value: Double(4)",
        "-> gen_ai.evaluation.explanation: Str(Sound work.)",
        "-> gradewell.monitor: Str(chat)",
    }


def test_a_failed_grade_has_an_error_and_no_score(start, receiver, judge):
    judge.says("I would rather not say.")
    send(start(receiver.config, work=True), trace_id="not hex")
    [record] = eventually(lambda: receiver.records)

    assert "error.type" in attributes(record)
    assert "gen_ai.evaluation.score.value" not in attributes(record)
    assert record.trace_id == b""


@pytest.mark.parametrize("path", ["/otlp", "/otlp/", "/otlp/v1/logs", "/otlp/v1/traces"])
def test_any_of_a_receivers_addresses_leads_to_its_logs(configure, path):
    configure({"export_grades": {"otlp_url": f"https://example.com{path}"}})

    assert load_settings().export_grades.url == "https://example.com/otlp/v1/logs"


@pytest.mark.parametrize("headers", ["Bearer swordfish", "key=swordfish%0Aother", ""])
def test_headers_that_cannot_be_sent_are_refused_and_not_shown(configure, monkeypatch, headers):
    monkeypatch.setenv("OTLP_HEADERS", headers)
    configure({"export_grades": {"otlp_url": "https://example.com", "headers_env": "OTLP_HEADERS"}})

    with pytest.raises(ConfigError, match="OTLP_HEADERS") as raised:
        load_settings().check_secrets(sends_webhooks=True)
    assert "swordfish" not in raised.value.message

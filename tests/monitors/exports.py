"""Builds OTLP requests, in both encodings."""

import base64
import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common._internal import _encode_attributes
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

PROTOBUF, JSON = "application/x-protobuf", "application/json"


def span(number, attributes, *, trace=1, parent=0, name="step", **more):
    """It starts at `number`."""
    return Span(
        trace_id=trace.to_bytes(16),
        span_id=number.to_bytes(8),
        parent_span_id=parent.to_bytes(8) if parent else b"",
        name=name,
        start_time_unix_nano=number,
        end_time_unix_nano=number + 1,
        attributes=_encode_attributes(attributes),
        **more,
    )


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(question="Why?", answer="So.", operation="chat"):
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.input.messages": json.dumps([said("user", question)]),
        "gen_ai.output.messages": json.dumps([said("assistant", answer)]),
    }


def encoded(spans, media_type=PROTOBUF):
    resource = {"attributes": _encode_attributes({"service.name": "shop"})}
    group = {"resource": resource, "scope_spans": [{"spans": spans}]}
    request = ExportTraceServiceRequest(resource_spans=[group])
    if media_type == PROTOBUF:
        return request.SerializeToString()
    body = MessageToDict(request, use_integers_for_enums=True)
    for one in body["resourceSpans"][0]["scopeSpans"][0].get("spans", ()):
        for key in one.keys() & {"traceId", "spanId", "parentSpanId"}:
            one[key] = base64.b64decode(one[key]).hex().upper()
    return json.dumps(body).encode()

"""Decodes the body of an OTLP/HTTP trace export, in protobuf or JSON, one span at a time.

No error quotes the body, since it may hold the text of spans that no monitor picks.
"""

import base64
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.monitors.spans import Span

_TRACE_ID = re.compile(r"(?!0{32})[0-9a-f]{32}")
_SPAN_ID = re.compile(r"(?!0{16})[0-9a-f]{16}")
_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # By wire type.
_WRONG_SHAPE = (AttributeError, TypeError, ValueError, OverflowError, RecursionError)
_INVALID_SPANS = (
    "A span needs a trace id of 16 bytes and a span id of 8, in hex if in JSON, and attributes "
    "that can be decoded. The other spans were accepted."
)


def export_reply(rejected: int, *, as_json: bool) -> bytes:
    reply = ExportTraceServiceResponse()
    if rejected:
        reply.partial_success.rejected_spans = rejected
        reply.partial_success.error_message = _INVALID_SPANS
    return _encoded(reply, as_json)


def error_reply(message: str, *, as_json: bool) -> bytes:
    return _encoded(Status(message=message), as_json)


def _encoded(message: Message, as_json: bool) -> bytes:
    return MessageToJson(message, indent=None).encode() if as_json else message.SerializeToString()


def gunzip(content: bytes) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            plain = file.read(limits.TRACE_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Invalid("The body is not gzip, as its Content-Encoding says.") from None
    if len(plain) > limits.TRACE_BODY_BYTES:
        raise _too_large(f"{limits.TRACE_BODY_BYTES // 2**20} MB once unzipped")
    return plain


def protobuf_spans(content: bytes) -> Iterator[Span | None]:
    """Each span of an `ExportTraceServiceRequest`, or None for one that is invalid."""
    try:
        yield from _ProtobufReader().spans(memoryview(content))
    except (DecodeError, IndexError):
        raise Invalid("The body is not an ExportTraceServiceRequest in protobuf.") from None


def json_spans(request: Any) -> Iterator[Span | None]:
    """As `protobuf_spans`. Protobuf's own JSON parser would take the hex ids for base64."""
    try:
        for group in _list(request, "resourceSpans"):
            resource = _json_attributes(group.get("resource") or {})
            for scope in _list(group, "scopeSpans"):
                for span in _list(scope, "spans"):
                    yield _json_span(span, resource)
    except _WRONG_SHAPE:
        raise Invalid("The body is not an ExportTraceServiceRequest in JSON.") from None


class _ProtobufReader:
    """Splits the envelope itself. Parsed whole, one bad span would fail all the others, and a
    body of millions of empty spans would take gigabytes."""

    def __init__(self) -> None:
        self._values_left = limits.TRACE_BODY_VALUES

    def spans(self, request: memoryview) -> Iterator[Span | None]:
        for group in self._fields(request, 1):
            resource = self._attributes(
                Resource.FromString(b"".join(self._fields(group, 1))).attributes
            )
            for scope in self._fields(group, trace_pb2.ResourceSpans.SCOPE_SPANS_FIELD_NUMBER):
                for span in self._fields(scope, trace_pb2.ScopeSpans.SPANS_FIELD_NUMBER):
                    yield self._span(span, resource)

    def _span(self, content: memoryview, resource: dict[str, Any]) -> Span | None:
        try:
            span = trace_pb2.Span.FromString(bytes(content))
        except DecodeError:
            return None
        attributes = self._attributes(span.attributes)
        for event in span.events:
            self._count()
            if _holds_content(event.name):
                attributes = self._attributes(event.attributes) | attributes
        ids = (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex())
        times = (span.start_time_unix_nano, span.end_time_unix_nano)
        lost = span.dropped_attributes_count > 0
        return _if_valid(Span(*ids, span.name, *times, attributes, resource, lost))

    def _attributes(self, pairs: Sequence[KeyValue]) -> dict[str, Any]:
        self._count(len(pairs))
        # Most values are text, and it is much quicker to take that than to ask for their kind.
        return {pair.key: pair.value.string_value or self._value(pair.value) for pair in pairs}

    def _value(self, value: AnyValue) -> Any:
        match kind := value.WhichOneof("value"):
            case "array_value":
                self._count(len(value.array_value.values))
                return [self._value(one) for one in value.array_value.values]
            case "kvlist_value":
                return self._attributes(value.kvlist_value.values)
            case "bytes_value":
                return base64.b64encode(value.bytes_value).decode()
        return kind and getattr(value, kind)

    def _fields(self, message: memoryview, number: int) -> Iterator[memoryview]:
        """The encoded messages in one field of an encoded message."""
        at = 0
        while at < len(message):
            self._count()
            tag, start = _varint(message, at)
            field, wire_type = divmod(tag, 8)
            if wire_type == _LENGTH_PREFIXED:
                length, start = _varint(message, start)
                at = start + length
            elif wire_type == _VARINT:
                _, at = _varint(message, start)
            elif wire_type in _FIXED_BYTES:
                at = start + _FIXED_BYTES[wire_type]
            else:
                raise DecodeError
            if at > len(message) or not field:
                raise DecodeError
            if (field, wire_type) == (number, _LENGTH_PREFIXED):
                yield message[start:at]

    def _count(self, values: int = 1) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise _too_large(f"{limits.TRACE_BODY_VALUES:,} values")


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """The number that starts there, and where it ends."""
    number = 0
    for index in range(10):
        number |= (message[at + index] & 0x7F) << 7 * index
        if message[at + index] < 0x80:
            return number, at + index + 1
    raise DecodeError


def _json_span(span: Any, resource: dict[str, Any]) -> Span | None:
    try:
        attributes = _json_attributes(span)
        for event in _list(span, "events"):
            if _holds_content(event.get("name") or ""):
                attributes = _json_attributes(event) | attributes
        trace_id, span_id, parent_id = (
            (span.get(key) or "").lower() for key in ("traceId", "spanId", "parentSpanId")
        )
        start, end = (int(span.get(key) or 0) for key in ("startTimeUnixNano", "endTimeUnixNano"))
        name, lost = str(span.get("name") or ""), int(span.get("droppedAttributesCount") or 0) > 0
    except _WRONG_SHAPE:
        return None
    return _if_valid(
        Span(trace_id, span_id, parent_id, name, start, end, attributes, resource, lost)
    )


def _json_attributes(owner: Any, field: str = "attributes") -> dict[str, Any]:
    return {str(pair.get("key")): _json_value(pair.get("value")) for pair in _list(owner, field)}


def _json_value(value: Any) -> Any:
    for kind, inner in (value or {}).items():
        if inner is None:
            continue
        match kind:
            case "stringValue" | "boolValue" | "bytesValue":
                return inner
            case "intValue":
                return int(inner)
            case "doubleValue":
                return float(inner)
            case "arrayValue":
                return [_json_value(one) for one in _list(inner, "values")]
            case "kvlistValue":
                return _json_attributes(inner, "values")
    return None


def _list(owner: Any, field: str) -> list[Any]:
    if not isinstance(found := owner.get(field), list | None):
        raise TypeError
    return found or []


def _holds_content(event_name: str) -> bool:
    """Some instrumentations put a call's messages on an event of its span."""
    return event_name.startswith(("gen_ai.content.", "gen_ai.client.inference."))


def _if_valid(span: Span) -> Span | None:
    return span if _TRACE_ID.fullmatch(span.trace_id) and _SPAN_ID.fullmatch(span.span_id) else None


def _too_large(limit: str) -> Invalid:
    return Invalid(
        f"The body is over the limit of {limit}. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
        code="body_too_large",
    )

"""The route for OTLP over HTTP. It answers as that specification asks, and not with problems.

Protobuf is slow to import, so `otlp` is imported at the first request.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response

from gradewell.api import problems
from gradewell.api.access import App, BackendDep
from gradewell.api.bodies import limited_stream, media_type, parse_json
from gradewell.api.routing import GuardedRoute, router
from gradewell.core import limits
from gradewell.core.errors import GradewellError, Invalid
from gradewell.core.text import storable
from gradewell.monitors.receiver import Receiver

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"


class _OtlpRoute(GuardedRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def with_status(request: Request) -> Response:
            try:
                return await handle(request)
            except GradewellError as error:
                from gradewell.monitors import otlp

                status = 400 if (usual := problems.status_of(error)) == 422 else usual
                request.state.problem = problems.Problem(  # For the request's log line.
                    title="", status=status, code=error.code, detail=storable(error.message)
                )
                body = otlp.error_reply(
                    storable(error.message), as_json=_reply_type(request) == _JSON
                )
                response = Response(body, status, media_type=_reply_type(request))
                response.headers.update(problems.retry_headers(error))
                response.headers.update(problems.HEADERS.get(status, {}))
                return response

        return with_status


def _body(name: str) -> dict[str, Any]:
    content = {
        _JSON: {"schema": {"type": "object"}},
        _PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
    }
    return {"description": f"`{name}`, in the request's encoding.", "content": content}


routes = router("/traces", "monitors", _OtlpRoute)


@routes.post(
    "",
    openapi_extra={"requestBody": _body("ExportTraceServiceRequest")},
    responses={200: _body("ExportTraceServiceResponse")}
    | dict.fromkeys(("4XX", "503"), _body("google.rpc.Status")),
)
async def export_traces(request: Request, backend: BackendDep, caller: App) -> Response:
    """Takes OpenTelemetry spans, gzipped or not. 200 means that the picked ones are stored."""
    from gradewell.monitors import otlp

    encoding = request.headers.get("content-encoding", "").strip().lower()
    if media_type(request) not in (_PROTOBUF, _JSON) or encoding not in ("", "identity", "gzip"):
        raise Invalid(
            f"Send {_PROTOBUF} or {_JSON}, plain or with `Content-Encoding: gzip`.",
            code="unsupported_media_type",
        )
    receiver: Receiver = request.app.state.receiver
    with receiver.admitted():
        body = b"".join([one async for one in limited_stream(request, limits.TRACE_BODY_BYTES)])
        async with receiver.turn:
            if encoding == "gzip":
                body = await asyncio.to_thread(otlp.gunzip, body)
            if media_type(request) == _JSON:
                spans = otlp.json_spans(await parse_json(body or b"{}", limits.TRACE_BODY_VALUES))
            else:
                spans = otlp.protobuf_spans(body)
            rejected = await receiver.receive(backend, caller, spans)
    body = otlp.export_reply(rejected, as_json=_reply_type(request) == _JSON)
    return Response(body, media_type=_reply_type(request))


def _reply_type(request: Request) -> str:
    return _PROTOBUF if media_type(request) == _PROTOBUF else _JSON

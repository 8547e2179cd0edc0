"""What every route under /v1 does first: check the key, then read the body within its limits."""

import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from gradewell.api.access import authenticate
from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.core.text import too_deep

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Repeats of this request in the next 24 hours return the first result.",
    ),
]


class _CheckedRequest(Request):
    """Hands FastAPI the body that was already read."""

    content = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.parsed


class _GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(original: Request) -> Response:
            request = _CheckedRequest(original.scope, original.receive)
            request.state.caller = caller = await authenticate(request)
            if "\x00" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                raise Invalid("The URL holds NUL, which nothing has in its name.")
            backend = request.app.state.backend
            await backend.files.stock(backend.database, caller.project)
            if self.body_field:
                request.content = await _read(request, limits.BODY_BYTES)
                request.parsed = _parse(request)
            return await handle(request)

        return guarded


def router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=f"/v1{prefix}", tags=[tag], route_class=_GuardedRoute)


def respond(body: BaseModel, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(body.model_dump_json(), status, headers, "application/json")


async def _read(request: Request, limit: int) -> bytes:
    chunks, size = [], 0
    if int(request.headers.get("content-length", 0)) <= limit:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                break
        else:
            return b"".join(chunks)
    raise Invalid(
        f"The body is over the limit of {limit // 2**20} MB ({limit:,} bytes).",
        code="body_too_large",
    )


def _parse(request: _CheckedRequest) -> Any:
    if not request.content:
        return None
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json":
        raise Invalid(
            "Send the body as JSON, with `Content-Type: application/json`.",
            code="unsupported_media_type",
        )
    try:
        return json.loads(request.content)
    except RecursionError:
        raise too_deep() from None
    except UnicodeDecodeError:
        raise Invalid("The body is not UTF-8.", code="invalid_json") from None
    except ValueError as error:
        raise Invalid(f"The body is not JSON: {error}.", code="invalid_json") from None

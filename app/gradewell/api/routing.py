"""What every route under /v1 does first: check the key, then read the body within its limits."""

import json
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from gradewell.api.access import authenticate
from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.core.text import too_deep

F = TypeVar("F", bound=Callable[..., Any])

_BODY_LIMITS: dict[Callable[..., Any], int] = {}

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
            caller = await authenticate(request)
            check_url(request)
            backend = request.app.state.backend
            await backend.files.stock(backend.database, caller.project)
            if self.body_field:
                await _read(request, _BODY_LIMITS.get(self.endpoint, limits.BODY_BYTES))
            return await handle(request)

        return guarded


def router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=f"/v1{prefix}", tags=[tag], route_class=_GuardedRoute)


def respond(body: BaseModel, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(body.model_dump_json(), status, headers, "application/json")


def body_limit(size: int) -> Callable[[F], F]:
    """For an endpoint that takes more than the usual limit."""

    def mark(endpoint: F) -> F:
        _BODY_LIMITS[endpoint] = size
        return endpoint

    return mark


async def limited_stream(request: Request, limit: int) -> AsyncGenerator[bytes]:
    size = 0
    if int(request.headers.get("content-length", 0)) <= limit:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                break
            yield chunk
        else:
            return
    raise Invalid(
        f"The body is over the limit of {limit // 2**20:,} MB ({limit:,} bytes).",
        code="body_too_large",
    )


def check_url(request: Request) -> None:
    if "\x00" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise Invalid("The URL holds NUL, which nothing has in its name.")


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def parse_json(content: bytes, what: str = "The body") -> Any:
    try:
        return json.loads(content)
    except RecursionError:
        raise too_deep() from None
    except UnicodeDecodeError:
        raise Invalid(f"{what} is not UTF-8.", code="invalid_json") from None
    except ValueError as error:
        raise Invalid(f"{what} is not JSON: {error}.", code="invalid_json") from None


async def _read(request: _CheckedRequest, limit: int) -> None:
    request.content = b"".join([chunk async for chunk in limited_stream(request, limit)])
    if not request.content:
        return
    if media_type(request) != "application/json":
        raise Invalid(
            "Send the body as JSON, with `Content-Type: application/json`.",
            code="unsupported_media_type",
        )
    request.parsed = parse_json(request.content)

"""The router for /v1, whose routes check the key and the query before they read the body."""

from collections import Counter
from collections.abc import Callable, Collection, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header as HeaderInfo
from fastapi.params import Path
from fastapi.routing import APIRoute
from pydantic import BaseModel

from gradewell.api.access import authenticate
from gradewell.api.bodies import limited_stream, media_type, parse_json
from gradewell.api.lazy_route import LazyRoute
from gradewell.api.problems import Problem
from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.schemas.base import Paging

F = TypeVar("F", bound=Callable[..., Any])


_REPEATABLE = ("group_by",)
_BATCH_ENDPOINTS: set[Callable[..., Any]] = set()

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


class GuardedRoute(LazyRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, query_names = super().get_route_handler(), _query_names(self)
        is_upload = "requestBody" in (self.openapi_extra or {})

        async def guarded(original: Request) -> Response:
            request = _CheckedRequest(original.scope, original.receive)
            caller = await authenticate(request)
            check_url(request)
            if request.scope["query_string"]:
                _check_query(request, query_names)
            backend = request.app.state.backend
            await backend.files.sync_project(backend.database, caller.project)
            if self.body_field or (request.method == "POST" and not is_upload):
                await _read_body(request, is_batch=self.endpoint in _BATCH_ENDPOINTS)
                if request.parsed and not self.body_field:
                    raise Invalid("This route takes no body.")
            return await handle(request)

        return guarded


def router(prefix: str, tag: str, route_class: type[GuardedRoute] = GuardedRoute) -> APIRouter:
    return plain_router(f"/v1{prefix}", tag, route_class)


def plain_router(prefix: str, tag: str, route_class: type[APIRoute] = APIRoute) -> APIRouter:
    """Its routes are complete, so that an app can take them as they are."""
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=route_class,
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": Problem, "description": "A problem."}},
    )


def respond(body: BaseModel, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(body.model_dump_json(), status, headers, "application/json")


def takes_many_items(endpoint: F) -> F:
    """Gives an endpoint a batch's limits on its body."""
    _BATCH_ENDPOINTS.add(endpoint)
    return endpoint


def check_url(request: Request) -> None:
    if "\x00" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise Invalid("The URL holds NUL, which nothing has in its name.")


def _check_query(request: Request, known: Collection[str] | None) -> None:
    """FastAPI would ignore an unknown parameter, and keep only the last of a repeated one."""
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        short_name = excerpt(name)
        if known is not None and name not in known:
            takes = f"It takes {', '.join(known)}." if known else "It takes none."
            raise Invalid(
                f"{short_name} is not a parameter of this route. {takes}", field=short_name
            )
        if count > 1 and name not in _REPEATABLE:
            raise Invalid(
                f"{short_name} is given {count} times, and takes one value.", field=short_name
            )


def _query_names(route: APIRoute) -> list[str] | None:
    """None where the query's model allows further names, and checks them itself."""
    for field in route.dependant.query_params:
        if getattr(field.field_info.annotation, "model_config", {}).get("extra") == "allow":
            return None
    parameters = get_flat_params(route.dependant)
    names = [one.alias for one in parameters if not isinstance(one.field_info, Path | HeaderInfo)]
    # Every list takes the paging parameters, though a short one comes whole.
    is_list = "next_cursor" in getattr(route.response_model, "model_fields", ())
    return names or (list(Paging.model_fields) if is_list else [])


async def _read_body(request: _CheckedRequest, *, is_batch: bool) -> None:
    most_bytes = limits.BATCH_BODY_BYTES if is_batch else limits.BODY_BYTES
    most_values = limits.BATCH_BODY_VALUES if is_batch else limits.BODY_VALUES
    request.content = b"".join([chunk async for chunk in limited_stream(request, most_bytes)])
    if not request.content:
        return
    if media_type(request) != "application/json":
        raise Invalid(
            "Send the body as JSON, with `Content-Type: application/json`.",
            code="unsupported_media_type",
        )
    request.parsed = await parse_json(request.content, most_values)

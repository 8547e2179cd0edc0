"""Turns errors into RFC 9457 problem responses, and chooses their HTTP status."""

import logging
import math
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from gradewell.core import errors
from gradewell.core.errors import GradewellError
from gradewell.core.outcomes import ITEM_FAILURES, OUR_FAULT, Failure
from gradewell.core.text import storable
from gradewell.schemas.base import explain

MEDIA_TYPE = "application/problem+json"

log = logging.getLogger("gradewell")

_MOST_FAULTS = 20
_STATUS_BY_CODE = {"invalid_json": 400, "body_too_large": 413, "unsupported_media_type": 415}
_STATUS_BY_TYPE = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Invalid: 422,
    errors.Overloaded: 429,
    errors.JudgeFailed: 502,
    errors.Unavailable: 503,
}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}}


class Fault(BaseModel):
    field: str | None = None
    row: int | None = Field(None, description="From 1; in a file, as a spreadsheet counts.")
    column: str | None = None
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable; the manual lists them.")
    detail: str
    field: str | None = None
    errors: list[Fault] | None = Field(None, description="Every fault, where there are several.")
    grade_id: str | None = Field(None, description="The failed grade, which is stored.")


class _ProblemResponse(Response):
    media_type = MEDIA_TYPE

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        body = problem.model_dump_json(exclude_none=True)
        super().__init__(body, problem.status, HEADERS.get(problem.status))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope.setdefault("state", {})["problem"] = self._problem  # For the request's log line.
        await super().__call__(scope, receive, send)


def problem(status: int, code: str, detail: str, **more: Any) -> Response:
    title = HTTPStatus(status).phrase
    return _ProblemResponse(
        Problem(title=title, status=status, code=code, detail=storable(detail), **more)
    )


def failed_grade(failure: Failure, grade_id: str) -> Response:
    timeout = failure.code == "judge_timeout"
    status = 422 if failure.code in ITEM_FAILURES else 504 if timeout else 502
    return problem(status, failure.code, failure.message, grade_id=grade_id)


def status_of(error: GradewellError) -> int:
    by_type = (status for kind, status in _STATUS_BY_TYPE.items() if isinstance(error, kind))
    return _STATUS_BY_CODE.get(error.code) or next(by_type, 500)


def from_error(error: GradewellError) -> Response:
    listed = error.faults if isinstance(error, errors.InvalidItems) else ()
    faults = [Fault(**fault._asdict()) for fault in listed] or None
    response = problem(
        status_of(error), error.code, error.message, field=error.field, errors=faults
    )
    response.headers.update(retry_headers(error))
    return response


def unexpected(error: Exception) -> GradewellError:
    """What to tell the caller of an exception that nothing handled."""
    if full := errors.disk_full(error):
        log.error("A file could not be written, as its disk is full.")
        return full
    log.error("A request met a fault.", exc_info=error)
    return GradewellError(OUR_FAULT.message, code=OUR_FAULT.code)


def retry_headers(error: GradewellError | None) -> dict[str, str]:
    if isinstance(error, errors.Overloaded | errors.Unavailable):
        return {"Retry-After": str(max(1, math.ceil(error.retry_after)))}
    return {}


def _allowed_methods(request: Request) -> list[str]:
    """Every method that the path takes. Starlette names only those of its first route."""
    routes = iter_route_contexts(request.app.routes)
    found = (one.methods or () for one in routes if one.path_regex.match(request.scope["path"]))
    return sorted({method for methods in found for method in methods})


def install(app: FastAPI) -> None:
    @app.exception_handler(GradewellError)
    async def known(_: Request, error: GradewellError) -> Response:
        return from_error(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The first step of a location is "body", "query" or "header".
        faults = [explain(one | {"loc": one["loc"][1:]}) for one in error.errors()[:_MOST_FAULTS]]
        return problem(
            422,
            faults[0].code,
            " ".join(fault.message for fault in faults),
            field=faults[0].field,
            errors=[Fault(field=fault.field, message=fault.message) for fault in faults],
        )

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{error.detail}: {request.method} {request.url.path}. /docs lists the routes."
        response = problem(error.status_code, code, detail)
        response.headers.update(error.headers or {})
        if error.status_code == 405 and (methods := _allowed_methods(request)):
            response.headers["Allow"] = ", ".join(methods)
        return response

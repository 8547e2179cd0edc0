"""Routes for grades and prompt previews."""

from typing import Annotated

from fastapi import Body, Query, Response

from gradewell.api import openapi
from gradewell.api.access import Annotator, App, BackendDep
from gradewell.api.problems import failed_grade
from gradewell.api.routing import IdempotencyKey, respond, router, takes_many_items
from gradewell.grading import lookup
from gradewell.live import bulk, single
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.batches import BulkRequest
from gradewell.schemas.calls import Call
from gradewell.schemas.grades import (
    AbsoluteRequest,
    Grade,
    GradeQuery,
    GradeSetup,
    RelativeRequest,
)
from gradewell.schemas.previews import Preview, PreviewRequest

routes = router("", "grades")

_BACKGROUND_RESPONSE = {"model": Grade, "description": "With `background`."} | openapi.LOCATED
_GRADE_ROUTE = openapi.creates(Grade, others={202: _BACKGROUND_RESPONSE})


@routes.post("/grades/absolute", **_GRADE_ROUTE)
async def grade_absolute(
    request: AbsoluteRequest, backend: BackendDep, caller: App, key: IdempotencyKey = None
) -> Response:
    """Scores one response against a rubric."""
    return _grade_response(await single.grade(backend, caller, request, key), request.background)


@routes.post("/grades/relative", **_GRADE_ROUTE)
async def grade_relative(
    request: RelativeRequest, backend: BackendDep, caller: App, key: IdempotencyKey = None
) -> Response:
    """Decides which of two responses is better."""
    return _grade_response(await single.grade(backend, caller, request, key), request.background)


@routes.post("/grades/bulk")
@takes_many_items
async def grade_bulk(
    request: BulkRequest, backend: BackendDep, caller: App, key: IdempotencyKey = None
) -> Page[Grade]:
    """Grades a group now. They come back in input order, with any failures among them."""
    return await bulk.grade_bulk(backend, caller, request, key)


@routes.post("/prompts/preview")
async def preview_prompt(
    request: Annotated[PreviewRequest, Body()], backend: BackendDep, caller: Annotator
) -> Preview:
    """Renders the messages for a grade request of either mode. No judge is called."""
    return await single.preview(backend, caller, request)


@routes.get("/grades")
async def list_grades(
    query: Annotated[GradeQuery, Query()], backend: BackendDep, caller: Annotator
) -> Page[Grade]:
    """Newest first. `metadata.<key>=value` is a filter too."""
    return await lookup.list_grades(backend, caller, query)


@routes.get("/grades/{grade_id}")
async def get_grade(grade_id: str, backend: BackendDep, caller: Annotator) -> Grade:
    return await lookup.get_grade(backend, caller, grade_id)


@routes.get("/grades/{grade_id}/calls")
async def list_calls(
    grade_id: str, paging: Annotated[Paging, Query()], backend: BackendDep, caller: Annotator
) -> Page[Call]:
    """Every request that went to the judge for this grade, with its exact prompt and reply."""
    return await lookup.list_calls(backend, caller, grade_id, paging)


@routes.get("/grades/{grade_id}/setup")
async def get_setup(grade_id: str, backend: BackendDep, caller: Annotator) -> GradeSetup:
    """The rubric, template and options that made this grade."""
    return await lookup.get_setup(backend, caller, grade_id)


@routes.delete("/grades/{grade_id}", status_code=204)
async def delete_grade(grade_id: str, backend: BackendDep, caller: App) -> None:
    """Deletes the grade with its calls, which then leave the cache."""
    await lookup.delete_grade(backend, caller, grade_id)


def _grade_response(grade: Grade, background: bool) -> Response:
    if grade.error and not background:
        return failed_grade(grade.error, grade.id)
    return respond(grade, 202 if background else 201, f"/v1/grades/{grade.id}")

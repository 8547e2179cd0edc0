"""Routes for batches and reports."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from gradewell.api import openapi
from gradewell.api.access import Annotator, App, BackendDep
from gradewell.api.downloads import download, downloads
from gradewell.api.routing import IdempotencyKey, respond, router, takes_many_items
from gradewell.api.uploads import upload, upload_body
from gradewell.batches import control, creation
from gradewell.batches.results import results
from gradewell.core import limits
from gradewell.core.errors import NotFound, Unavailable
from gradewell.reports import build as reports
from gradewell.schemas.base import Page
from gradewell.schemas.batches import (
    Batch,
    BatchChange,
    BatchOptions,
    BatchQuery,
    BatchRequest,
    Estimate,
)
from gradewell.schemas.grades import Grade
from gradewell.schemas.reports import BatchReportQuery, Report, ReportQuery
from gradewell.schemas.results import ResultsQuery

routes = router("", "batches")

_KEEP_ALIVE_SECONDS = 10


@routes.post("/batches", **openapi.starts_batch(Batch))
@takes_many_items
async def create_batch(
    request: BatchRequest, backend: BackendDep, caller: Annotator, key: IdempotencyKey = None
) -> Response:
    """Checks every item, then grades them durably."""
    return _creation_response(await creation.from_json(backend, caller, request, key))


@routes.post(
    "/batches/upload", openapi_extra=upload_body(BatchOptions), **openapi.starts_batch(Batch)
)
async def upload_batch(
    request: Request, backend: BackendDep, caller: Annotator, key: IdempotencyKey = None
) -> Response:
    """The same from a CSV, TSV, JSON, JSON Lines or Parquet file, or a workbook."""
    async with upload(request, BatchOptions) as (file, name, options):
        return _creation_response(
            await creation.from_file(backend, caller, file, name, options, key)
        )


@routes.get("/batches")
async def list_batches(
    query: Annotated[BatchQuery, Query()], backend: BackendDep, caller: Annotator
) -> Page[Batch]:
    """Newest first. Any `metadata.<key>` is a filter too."""
    return await control.list_batches(backend, caller, query)


@routes.get("/batches/{batch_id}")
async def get_batch(
    batch_id: str,
    backend: BackendDep,
    caller: Annotator,
    wait: Annotated[
        float, Query(ge=0, le=limits.WAIT_SECONDS, description="Seconds to wait for it to stop.")
    ] = 0,
) -> Batch:
    return await control.get_batch(backend, caller, batch_id, wait)


@routes.get("/batches/{batch_id}/events", **openapi.events(openapi.schema_ref(Batch)))
async def follow_batch(batch_id: str, backend: BackendDep, caller: Annotator) -> Response:
    """Server-sent events: the batch each time it changes, until it stops."""
    await control.get_batch(backend, caller, batch_id)

    async def events() -> AsyncIterator[str]:
        last, sent_at = None, 0.0
        with suppress(NotFound, Unavailable):
            async for record in control.follow(backend, caller, batch_id, math.inf):
                batch = record.public()
                state = (batch.status, batch.counts, batch.usage)
                if state != last or time.monotonic() - sent_at > _KEEP_ALIVE_SECONDS:
                    last, sent_at = state, time.monotonic()
                    yield f"data: {batch.model_dump_json()}\n\n"

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), headers=headers, media_type="text/event-stream")


@routes.patch("/batches/{batch_id}")
async def change_batch(
    batch_id: str, change: BatchChange, backend: BackendDep, caller: Annotator
) -> Batch:
    """Sets the name, metadata, cap or overlap. One that paused at its cap then needs `resume`."""
    return await control.update(backend, caller, batch_id, change)


@routes.delete("/batches/{batch_id}", status_code=204)
async def delete_batch(batch_id: str, backend: BackendDep, caller: App) -> None:
    """Stops it, and deletes it with its grades and calls."""
    await control.delete(backend, caller, batch_id)


@routes.post("/batches/{batch_id}/pause")
async def pause_batch(batch_id: str, backend: BackendDep, caller: Annotator) -> Batch:
    """Starts no more calls. Those in flight are still stored."""
    return await control.pause(backend, caller, batch_id)


@routes.post("/batches/{batch_id}/resume")
async def resume_batch(batch_id: str, backend: BackendDep, caller: Annotator) -> Batch:
    return await control.resume(backend, caller, batch_id)


@routes.post("/batches/{batch_id}/cancel")
async def cancel_batch(batch_id: str, backend: BackendDep, caller: Annotator) -> Batch:
    """Stops it for good. Its grades stay, and the rest of its items stay pending."""
    return await control.cancel(backend, caller, batch_id)


@routes.post("/batches/{batch_id}/retry")
async def retry_batch(batch_id: str, backend: BackendDep, caller: Annotator) -> Batch:
    """Grades the failed items and runs the failed checks again, under the same grade ids."""
    return await control.retry(backend, caller, batch_id)


@routes.get("/batches/{batch_id}/results", **downloads(openapi.schema_ref(Grade), parquet=True))
async def download_results(
    batch_id: str, query: Annotated[ResultsQuery, Query()], backend: BackendDep, caller: Annotator
) -> Response:
    """Every item in input order, also while it runs. A line of JSON Lines is a grade.

    With `format=preferences` it holds `prompt`, `chosen` and `rejected`, and with
    `columns=original` your own keys and the verdicts. A table has one row for each item.
    """
    return download(await results(backend, caller, batch_id, query), batch_id, query.format)


@routes.get("/batches/{batch_id}/report")
async def get_batch_report(
    batch_id: str,
    query: Annotated[BatchReportQuery, Query()],
    backend: BackendDep,
    caller: Annotator,
) -> Report:
    return await reports.batch_report(backend, caller, batch_id, **dict(query))


@routes.get("/reports")
async def get_report(
    query: Annotated[ReportQuery, Query()], backend: BackendDep, caller: Annotator
) -> Report:
    """The same over any grades, with the filters of `GET /v1/grades`."""
    return await reports.report(backend, caller, query)


def _creation_response(result: Batch | Estimate) -> Response:
    if isinstance(result, Estimate):
        return respond(result)
    return respond(result, 202, f"/v1/batches/{result.id}")

"""Routes for monitors."""

from typing import Annotated

from fastapi import Query, Response

from gradewell.api.access import Annotator, App, BackendDep
from gradewell.api.routing import IdempotencyKey, respond, router
from gradewell.monitors import control, intake
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.monitors import (
    Monitor,
    MonitorChange,
    MonitorCounts,
    MonitorItems,
    MonitorRequest,
)

routes = router("/monitors", "monitors")


@routes.post("", status_code=201, response_model=Monitor)
async def create_monitor(request: MonitorRequest, backend: BackendDep, caller: App) -> Response:
    """Grades a sample of the spans that match, from now on."""
    monitor = await control.create(backend, caller, request)
    return respond(monitor, 201, f"/v1/monitors/{monitor.name}")


@routes.get("")
async def list_monitors(
    paging: Annotated[Paging, Query()], backend: BackendDep, caller: Annotator
) -> Page[Monitor]:
    """By name."""
    return await control.list_monitors(backend, caller, paging)


@routes.get("/{name}")
async def get_monitor(name: str, backend: BackendDep, caller: Annotator) -> Monitor:
    return await control.get(backend, caller, name)


@routes.patch("/{name}")
async def change_monitor(
    name: str, change: MonitorChange, backend: BackendDep, caller: App
) -> Monitor:
    return await control.update(backend, caller, name, change)


@routes.delete("/{name}", status_code=204)
async def delete_monitor(name: str, backend: BackendDep, caller: App) -> None:
    """Its finished grades stay. Those that are waiting are dropped."""
    await control.delete(backend, caller, name)


@routes.post("/{name}/pause")
async def pause_monitor(name: str, backend: BackendDep, caller: App) -> Monitor:
    """It picks and counts nothing more. Grades that are waiting are still made."""
    return await control.update(backend, caller, name, MonitorChange(paused=True))


@routes.post("/{name}/resume")
async def resume_monitor(name: str, backend: BackendDep, caller: App) -> Monitor:
    return await control.update(backend, caller, name, MonitorChange(paused=False))


@routes.post("/{name}/items", status_code=202)
async def add_monitor_items(
    name: str, request: MonitorItems, backend: BackendDep, caller: App, key: IdempotencyKey = None
) -> MonitorCounts:
    """For an app with no tracing. It samples the items, and returns this request's counts."""
    return await intake.take_items(backend, caller, name, request.items, key)

"""Routes for the causes of a batch's or a monitor's low grades."""

from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import Query, Response

from gradewell.api.access import Annotator, BackendDep
from gradewell.api.routing import respond, router
from gradewell.causes import results, search
from gradewell.monitors import causes as of_monitors
from gradewell.schemas.causes import Causes, CausesQuery, CausesRequest

routes = router("/batches", "batches")
monitor_routes = router("/monitors", "monitors")


@routes.post("/{batch_id}/causes", status_code=202, response_model=Causes)
async def find_causes(
    batch_id: str, backend: BackendDep, caller: Annotator, request: CausesRequest | None = None
) -> Response:
    """Has a judge name the causes of the low grades, and then put each low grade under one."""
    found = await search.find_causes(backend, caller, batch_id, request or CausesRequest())
    return _accepted(found, f"/v1/batches/{found.batch_id}")


@routes.get("/{batch_id}/causes", response_model=Causes)
async def get_causes(
    batch_id: str, query: Annotated[CausesQuery, Query()], backend: BackendDep, caller: Annotator
) -> Response:
    """The causes that were last asked for, with their counts so far."""
    return respond(await results.get_causes(backend, caller, batch_id, query))


@monitor_routes.post("/{name}/causes", status_code=202, response_model=Causes)
async def find_monitor_causes(
    name: str, backend: BackendDep, caller: Annotator, request: CausesRequest | None = None
) -> Response:
    """As for a batch, from the monitor's newest 500 low grades. `refresh` takes in newer ones."""
    found = await of_monitors.find_causes(backend, caller, name, request or CausesRequest())
    return _accepted(found, f"/v1/monitors/{quote(name)}")


@monitor_routes.get("/{name}/causes", response_model=Causes)
async def get_monitor_causes(
    name: str, query: Annotated[CausesQuery, Query()], backend: BackendDep, caller: Annotator
) -> Response:
    """The causes that were last asked for, with their counts so far."""
    return respond(await of_monitors.get_causes(backend, caller, name, query))


def _accepted(found: Causes, owner: str) -> Response:
    query = f"?{urlencode({'rubric': found.rubric})}" if found.rubric else ""
    return respond(found, 202, f"{owner}/causes{query}")

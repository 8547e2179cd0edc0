"""The section of a batch's or a monitor's page that shows why its grades are low."""

from contextlib import suppress

from starlette.responses import Response

from gradewell.batches import control
from gradewell.causes import results, search
from gradewell.core.errors import NotFound
from gradewell.monitors import causes as of_monitors
from gradewell.monitors import control as monitors
from gradewell.schemas.base import validated
from gradewell.schemas.batches import ACTIVE
from gradewell.schemas.causes import CausesQuery, CausesRequest
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages

pages = Pages()


@pages.get("/batches/{batch_id}/causes")
async def causes(ctx: PageContext, batch_id: str) -> Response:
    batch = await control.get_batch(ctx.backend, ctx.caller, batch_id)
    query, found = validated(CausesQuery, ctx.given("rubric")), None
    with suppress(NotFound):
        found = await results.get_causes(ctx.backend, ctx.caller, batch_id, query)
    return ctx.render(
        "parts/causes.html",
        owner=f"/batches/{batch.id}",
        rubrics=batch.rubrics,
        is_grading=batch.status in ACTIVE,
        found=found,
        rubric=query.rubric,
    )


@pages.post("/batches/{batch_id}/causes")
async def find_causes(ctx: PageContext, batch_id: str) -> Response:
    await search.find_causes(ctx.backend, ctx.caller, batch_id, _request(ctx))
    return await causes(ctx, batch_id)


@pages.get("/monitors/{name}/causes")
async def monitor_causes(ctx: PageContext, name: str) -> Response:
    monitor = await monitors.get(ctx.backend, ctx.caller, name)
    query, found = validated(CausesQuery, ctx.given("rubric")), None
    with suppress(NotFound):
        found = await of_monitors.get_causes(ctx.backend, ctx.caller, name, query)
    return ctx.render(
        "parts/causes.html",
        owner=f"/monitors/{monitor.name}",
        rubrics=of_monitors.rubric_names(monitor),
        is_grading=False,
        found=found,
        rubric=query.rubric,
        most=of_monitors.MOST_GRADES,
    )


@pages.post("/monitors/{name}/causes")
async def find_monitor_causes(ctx: PageContext, name: str) -> Response:
    await of_monitors.find_causes(ctx.backend, ctx.caller, name, _request(ctx))
    return await monitor_causes(ctx, name)


def _request(ctx: PageContext) -> CausesRequest:
    wanted = ctx.given("rubric") | {
        "max_score": ctx.number("low_up_to", "The highest low score"),
        "refresh": ctx.text("refresh") == "yes",
    }
    return validated(CausesRequest, wanted)

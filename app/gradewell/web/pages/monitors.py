"""Pages for monitors: the list, the form, and one monitor with its figures and rows."""

from datetime import datetime, timedelta
from typing import NamedTuple

from starlette.responses import Response

from gradewell.core.errors import GradewellError, Invalid
from gradewell.core.ids import now
from gradewell.monitors import control
from gradewell.monitors.causes import rubric_names
from gradewell.reports.build import report
from gradewell.schemas.base import all_pages, validated
from gradewell.schemas.monitors import Monitor, MonitorChange, MonitorRequest
from gradewell.schemas.reports import ReportQuery
from gradewell.web import monitor_form
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages

pages = Pages()


class _Window(NamedTuple):
    name: str
    period: str
    periods: int

    def starts(self) -> list[datetime]:
        """Of its periods, the last of which is still going on."""
        last = now().replace(minute=0, second=0, microsecond=0)
        step = timedelta(hours=1)
        if self.period == "day":
            last, step = last.replace(hour=0), timedelta(days=1)
        return [last - back * step for back in reversed(range(self.periods))]


_WINDOWS = {
    "day": _Window("24 hours", "hour", 24),
    "week": _Window("7 days", "day", 7),
    "month": _Window("30 days", "day", 30),
}


@pages.get("/monitors")
async def list_monitors(ctx: PageContext) -> Response:
    found = await all_pages(lambda paging: control.list_monitors(ctx.backend, ctx.caller, paging))
    return ctx.render("monitors.html", monitors=found)


@pages.get("/new-monitor", "app")
@pages.get("/monitors/{name}/edit", "app")
async def form(
    ctx: PageContext, name: str | None = None, error: GradewellError | None = None
) -> Response:
    monitor = await control.get(ctx.backend, ctx.caller, name) if name else None
    context = await monitor_form.context(ctx, monitor)
    return ctx.render("monitor_form.html", error, monitor=monitor, **context)


@pages.post("/new-monitor", "app")
@pages.post("/monitors/{name}/edit", "app")
async def save(ctx: PageContext, name: str | None = None) -> Response:
    backend, caller = ctx.backend, ctx.caller
    monitor = await control.get(backend, caller, name) if name else None
    try:
        given = monitor_form.read(ctx, monitor)
        if name:
            saved = await control.update(backend, caller, name, validated(MonitorChange, given))
        else:
            request = validated(MonitorRequest, given | {"name": ctx.text("name").strip()})
            saved = await control.create(backend, caller, request)
    except GradewellError as error:
        return await form(ctx, name, error)
    return ctx.redirect(f"/monitors/{saved.name}", "The monitor is saved.")


@pages.get("/monitors/{name}")
async def show(ctx: PageContext, name: str) -> Response:
    monitor = await control.get(ctx.backend, ctx.caller, name)
    window = _window(ctx, monitor)
    return ctx.render(
        "monitor.html",
        monitor=monitor,
        rubrics=rubric_names(monitor),
        windows=_WINDOWS,
        window=window,
        since=_WINDOWS[window].starts()[0].isoformat(),
    )


@pages.get("/monitors/{name}/waiting")
async def waiting(ctx: PageContext, name: str) -> Response:
    """An empty monitor's page polls this, and reloads once there is something new to show."""
    counts = (await control.get(ctx.backend, ctx.caller, name)).counts
    is_changed = counts.picked or counts.seen != ctx.integer("seen")
    return Response(status_code=204, headers={"HX-Refresh": "true"} if is_changed else None)


@pages.get("/monitors/{name}/report")
async def figures(ctx: PageContext, name: str) -> Response:
    monitor = await control.get(ctx.backend, ctx.caller, name)
    window = _WINDOWS[_window(ctx, monitor)]
    starts = window.starts()
    wanted = {"metadata.monitor": monitor.name, "source": "live", "since": starts[0].isoformat()}
    query = validated(ReportQuery, wanted | {"interval": window.period})
    return ctx.render(
        "parts/monitor_report.html",
        monitor=monitor,
        report=await report(ctx.backend, ctx.caller, query),
        window=window,
        starts=starts,
    )


@pages.get("/monitors/{name}/rows")
async def rows(ctx: PageContext, name: str) -> Response:
    """The grades of a weak slice or a cause."""
    monitor = await control.get(ctx.backend, ctx.caller, name)
    columns = [one for one in ctx.request.query_params if one.startswith(("metadata.", "fields."))]
    linked = ctx.given("cause", "since", *columns)
    linked.pop("metadata.monitor", None)
    return ctx.render(
        "monitor_rows.html", monitor=monitor, rubrics=rubric_names(monitor), linked=linked
    )


@pages.post("/monitors/{name}/control", "app")
async def pause_or_resume(ctx: PageContext, name: str) -> Response:
    if (action := ctx.text("action")) not in ("pause", "resume"):
        raise Invalid("The action must be pause or resume.")
    change = MonitorChange(paused=action == "pause")
    monitor = await control.update(ctx.backend, ctx.caller, name, change)
    return ctx.redirect(f"/monitors/{monitor.name}")


@pages.post("/monitors/{name}/delete", "app")
async def delete(ctx: PageContext, name: str) -> Response:
    await control.delete(ctx.backend, ctx.caller, name)
    return ctx.redirect("/monitors", f"The monitor {name} is deleted. Its finished grades stay.")


def _window(ctx: PageContext, monitor: Monitor) -> str:
    if ctx.text("window") in _WINDOWS:
        return ctx.text("window")
    return "day" if now() - monitor.created_at < timedelta(days=2) else "week"

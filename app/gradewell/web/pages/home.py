"""The home page, and its chart of live grades over time."""

from collections import defaultdict
from datetime import timedelta

from starlette.responses import Response

from gradewell.batches import control
from gradewell.core.ids import now
from gradewell.reports.build import report
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BatchQuery
from gradewell.schemas.reports import Group, ReportQuery
from gradewell.web import charts
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages

pages = Pages()

_DAYS = 30


@pages.get("/")
async def home(ctx: PageContext) -> Response:
    recent = await control.list_batches(ctx.backend, ctx.caller, BatchQuery(limit=5))
    judge = await ctx.backend.judge("default").info()
    return ctx.render("home.html", batches=recent.data, judge=judge)


@pages.get("/trends")
async def trends(ctx: PageContext) -> Response:
    last = now().replace(hour=0, minute=0, second=0, microsecond=0)
    first = last - timedelta(days=_DAYS - 1)
    lines = []
    for mode in ("absolute", "relative"):
        wanted = {
            "source": "live",
            "mode": mode,
            "since": first.isoformat(),
            **ctx.given("rubric"),
        }
        query = validated(ReportQuery, wanted | {"interval": "day", "group_by": "rubric"})
        by_rubric = defaultdict[str, list[Group]](list)
        for group in (await report(ctx.backend, ctx.caller, query)).groups:
            if group.key:
                by_rubric[group.key].append(group)
        for name, groups in sorted(by_rubric.items()):
            if points := charts.trend(groups, first, last):
                lines.append({"rubric": name, "mode": mode, "points": points})
    return ctx.render("parts/trends.html", lines=lines, first=first, last=last)

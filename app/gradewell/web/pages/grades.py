"""Pages for grades: the list of single ones, a report on any, and one grade in full."""

from urllib.parse import quote

from starlette.responses import Response

from gradewell.batches import states
from gradewell.grading import lookup
from gradewell.labels import manage
from gradewell.labels.batch_rubrics import rubrics_of
from gradewell.reports.build import report
from gradewell.schemas.base import all_pages, validated
from gradewell.schemas.grades import Grade, GradeFilter
from gradewell.schemas.labels import LabelQuery
from gradewell.schemas.reports import ReportQuery
from gradewell.web import blind, choices
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages

pages = Pages()


@pages.get("/grades")
async def live_grades(ctx: PageContext) -> Response:
    return ctx.render("grades.html", rubrics=await choices.entries(ctx, "rubric"))


@pages.get("/report")
async def filter_report(ctx: PageContext) -> Response:
    """Leaves out grades that are newer than the labelling, if that gives corrected figures."""
    filters = dict(ctx.request.query_params)
    if ctx.is_blind_to(filters.get("batch")):  # A filter would give the verdicts away.
        return ctx.redirect(f"/batches/{quote(filters['batch'], safe='')}")
    if not (ctx.has_role("app") or filters.get("batch") or filters.get("source") == "trial"):
        filters["source"] = "live"  # An annotator reads a batch's grades under that batch alone.
    query = ReportQuery(**validated(GradeFilter, filters).model_dump(exclude_none=True))
    shown = whole = await report(ctx.backend, ctx.caller, query)
    while until := shown.correctable_until:
        shown = await report(ctx.backend, ctx.caller, query.model_copy(update={"until": until}))
    newer = whole.counts.graded - shown.counts.graded
    return ctx.render("filter_report.html", report=shown, filters=filters, newer=newer)


@pages.get("/grades/{grade_id}")
async def grade(ctx: PageContext, grade_id: str) -> Response:
    backend, caller = ctx.backend, ctx.caller
    found = await lookup.get_grade(backend, caller, grade_id)
    labels = await manage.list_labels(backend, caller, LabelQuery(grade_id=grade_id, limit=200))
    has_labelled = any(label.annotator == caller.name for label in labels.data)
    calls = await all_pages(lambda paging: lookup.list_calls(backend, caller, grade_id, paging))
    return ctx.render(
        "grade.html",
        grade=found,
        is_hidden=bool(found.rubric) and ctx.is_blind_to(found.batch_id) and not has_labelled,
        setup=await lookup.get_setup(backend, caller, grade_id),
        calls=blind.without_shared_replies(ctx, found.batch_id, calls),
        labels=labels.data,
        by_rubric=await _ids_by_rubric(ctx, found),
    )


async def _ids_by_rubric(ctx: PageContext, grade: Grade) -> dict[str | None, str]:
    """The grades of the same item in its batch."""
    if grade.batch_id is None or grade.position is None:
        return {}
    batch = await ctx.backend.database.read(states.existing, ctx.caller, grade.batch_id)
    return {rubric.name: rubric.grade_id(grade.position) for rubric in rubrics_of(batch)}

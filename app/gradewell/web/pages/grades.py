"""Tables of grades, and one grade with all that explains it."""

from typing import Any, get_args

from starlette.responses import Response

from gradewell.schemas.base import all_pages, validated
from gradewell.schemas.grades import GradeFilter
from gradewell.schemas.labels import LabelQuery
from gradewell.services import grades
from gradewell.services.labels import keeping
from gradewell.store.grades import Order
from gradewell.web import choices
from gradewell.web.routing import Pages
from gradewell.web.visit import Visit

pages = Pages()

_ROWS = 25
_FILTERS = ("batch", "source", "search", "status", "system", "rubric", "winner", "label")


@pages.get("/grades")
async def live_grades(visit: Visit) -> Response:
    return visit.render("grades.html", rubrics=await choices.entries(visit, "rubric"))


@pages.get("/grade-rows")
async def rows(visit: Visit) -> Response:
    scores = {name: visit.number(name, "A score") for name in ("min_score", "max_score")}
    wanted = validated(GradeFilter, visit.given(*_FILTERS) | scores)
    order: Any = visit.text("order") if visit.text("order") in get_args(Order) else "natural"
    start = visit.whole("start")
    found = await grades.sorted_grades(visit.backend, visit.caller, wanted, order, start, _ROWS + 1)
    return visit.render(
        "parts/rows.html",
        grades=found[:_ROWS],
        start=start,
        step=_ROWS,
        more=len(found) > _ROWS,
        is_filtered=bool(wanted.model_dump(exclude_none=True).keys() - {"batch", "source"}),
    )


@pages.get("/grades/{grade_id}")
async def grade(visit: Visit, grade_id: str) -> Response:
    backend, caller = visit.backend, visit.caller
    found = await grades.get_grade(backend, caller, grade_id)
    labels = await keeping.list_labels(backend, caller, LabelQuery(grade_id=grade_id, limit=200))
    return visit.render(
        "grade.html",
        grade=found,
        setup=await grades.get_setup(backend, caller, grade_id),
        calls=await all_pages(lambda paging: grades.list_calls(backend, caller, grade_id, paging)),
        labels=labels.data,
    )

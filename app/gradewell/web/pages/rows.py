"""The table of grades, and the page that lists those rows of a batch that a link asks for."""

import math
from contextlib import suppress
from typing import Any, NamedTuple, get_args
from urllib.parse import urlencode

from starlette.responses import Response

from gradewell.batches import control
from gradewell.core.errors import NotFound
from gradewell.core.ids import item_id, position_of
from gradewell.core.text import digest
from gradewell.grading import lookup
from gradewell.schemas.base import validated
from gradewell.schemas.batches import Batch
from gradewell.schemas.grades import Grade, GradeFilter
from gradewell.store import grades
from gradewell.store.database import Connection
from gradewell.store.filters import BlindFilter
from gradewell.store.grades import Order
from gradewell.store.item_rows import matching, sorted_items
from gradewell.web import batch_columns, blind
from gradewell.web.page_context import PageContext
from gradewell.web.pages.batches import refresh_seconds
from gradewell.web.routing import Pages

pages = Pages()

_ROWS = 25
_ITEM_FILTERS = ("batch", "source", "search", "status", "system", "rubric", "since")
_VERDICT_FILTERS = ("winner", "label", "cause")
_SCORE_FILTERS = ("min_score", "max_score")
_COLUMNS = ("metadata.", "fields.")


class _Row(NamedTuple):
    grade: Grade
    """The one whose feedback is shown."""
    grades: list[Grade]
    """All of the item's, one for each rubric."""


@pages.get("/batches/{batch_id}/rows")
async def linked_rows(ctx: PageContext, batch_id: str) -> Response:
    batch = await control.get_batch(ctx.backend, ctx.caller, batch_id)
    linked = _column_filters(ctx) | ({} if ctx.is_blind_to(batch.id) else ctx.given("cause"))
    columns = await batch_columns.of(ctx, batch)
    return ctx.render("rows.html", batch=batch, columns=columns, linked=linked)


@pages.get("/grade-rows")
async def rows(ctx: PageContext) -> Response:
    """One page of a table. The browser polls it, and gets a 204 while nothing has changed."""
    backend, caller, start = ctx.backend, ctx.caller, ctx.integer("start")
    grade_filter, order = _filter_and_order(ctx)
    batch = None
    if grade_filter.batch:
        with suppress(NotFound):
            # Read before the rows, so that polling never stops on rows that are not final.
            batch = await control.get_batch(backend, caller, grade_filter.batch)
    if batch and len(batch.rubrics) > 1:
        read = backend.database.read_long
        items, matched = await read(_items, caller.project, batch, grade_filter, order, start)
    else:
        found = await lookup.sorted_grades(backend, caller, grade_filter, order, start, _ROWS + 1)
        items, matched = [[grade] for grade in found], set()
    found = [grade for item in items for grade in item]
    seconds = batch and refresh_seconds(batch)
    seen = digest([seconds, *([grade.id, grade.status] for grade in found)])[:16]
    if seen == ctx.text("seen"):
        return Response(status_code=204)
    ids = (grade.id for grade in found if grade.rubric)
    hidden = await blind.hidden_grade_ids(ctx, grade_filter.batch, ids)
    filters = grade_filter.model_dump(exclude_none=True)
    return ctx.render(
        "parts/rows.html",
        rows=[_Row(_shown_grade(item, matched, hidden), item) for item in items[:_ROWS]],
        hidden=hidden,
        batch=batch,
        start=start,
        step=_ROWS,
        more=len(items) > _ROWS,
        filters=filters,
        is_filtered=bool(filters.keys() - {"batch", "source"}),
        refresh_seconds=seconds,
        refresh_query=urlencode(ctx.given(*ctx.request.query_params) | {"seen": seen}),
    )


def _items(
    connection: Connection,
    project: str,
    batch: Batch,
    wanted: GradeFilter,
    order: Order,
    start: int,
) -> tuple[list[list[Grade]], set[str]]:
    """Under several rubrics: all the grades of each item on a page, and the ids that match."""
    count = len(batch.rubrics)
    positions = map(position_of, sorted_items(connection, project, wanted, order, start, _ROWS + 1))
    items: dict[int, list[Grade]] = {position: [] for position in positions}
    ids = [item_id(batch.id, at * count + place) for at in items for place in range(count)]
    for record in grades.find_all(connection, ids):
        items[position_of(record.item_id)].append(record.public())
    return list(filter(None, items.values())), matching(connection, project, wanted, ids)


def _shown_grade(item: list[Grade], matched: set[str], hidden: set[str]) -> Grade:
    """Of the grades that match the filters, a failed one, or else the lowest that may be seen."""

    def rank(grade: Grade) -> tuple[bool, bool, bool, float]:
        is_hidden = grade.id in hidden
        score = math.inf if is_hidden or grade.normalized_score is None else grade.normalized_score
        return grade.id not in matched, not grade.error, is_hidden, score

    return min(item, key=rank)


def _column_filters(ctx: PageContext) -> dict[str, str]:
    """Filters on columns: from the URL, such as `fields.topic=billing`, and from the form."""
    found = {name: ctx.text(name) for name in ctx.request.query_params}
    if value := ctx.text("value"):
        found[ctx.text("column")] = value
    return {name: value for name, value in found.items() if name.startswith(_COLUMNS)}


def _filter_and_order(ctx: PageContext) -> tuple[GradeFilter, Order]:
    given = ctx.given(*_ITEM_FILTERS) | _column_filters(ctx)
    if not (ctx.has_role("app") or "batch" in given or given.get("source") == "trial"):
        given["source"] = "live"  # An annotator reads a batch's grades under that batch alone.
    if ctx.is_blind_to(given.get("batch")):  # A filter or an order would give the verdicts away.
        return validated(BlindFilter, given), "natural"
    scores = {name: ctx.number(name, "A score") for name in _SCORE_FILTERS}
    order: Any = ctx.text("order") if ctx.text("order") in get_args(Order) else "natural"
    return validated(GradeFilter, given | ctx.given(*_VERDICT_FILTERS) | scores), order

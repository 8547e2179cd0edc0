"""The labelling page, which hides the judge's verdict until the annotator has given theirs."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from gradewell.batches import control, states
from gradewell.core.errors import GradewellError, Invalid, NotFound
from gradewell.core.rubrics import CompositeRubric
from gradewell.grading import lookup
from gradewell.labels import filter_queues, manage, queues
from gradewell.labels.batch_rubrics import rubrics_of
from gradewell.labels.shown import fields_in_prompt
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BatchChange
from gradewell.schemas.grades import GradeFilter
from gradewell.schemas.labels import NewLabel, Queue
from gradewell.web.label_form import keys_of, part_inputs
from gradewell.web.page_context import PageContext
from gradewell.web.rendering import address
from gradewell.web.routing import Pages

pages = Pages()

# What the page itself keeps in its address. On `/label`, all else is a filter.
_OWN = ("queue", "again", "last", "on", "swapped", "skipped", "note", "held_note")


@pages.get("/label")
@pages.get("/batches/{batch_id}/label")
async def show(
    ctx: PageContext, batch_id: str | None = None, error: GradewellError | None = None
) -> Response:
    backend, caller = ctx.backend, ctx.caller
    again = ctx.text("grade" if error else "again") or None
    annotator = replace(caller, name=ctx.name or "")
    batch = rubric = None
    if batch_id is None:
        state = await filter_queues.next_item(backend, annotator, _filter(ctx), again)
    else:
        batch = await backend.database.read(states.existing, caller, batch_id)
        rubric = rubrics_of(batch, ctx.text("rubric") or None)[0].name
        state = await queues.next_item(backend, annotator, batch_id, _queue(ctx), rubric, again)
    last: dict[str, Any] | None = None
    with suppress(NotFound):
        if label_id := ctx.text("last"):
            label = await manage.get_label(backend, caller, label_id)
            grade = await lookup.get_grade(backend, caller, ctx.text("on"))
            last = {"label": label, "grade": grade, "swapped": ctx.text("swapped") == "1"}
            last["judge_parts"] = await manage.judge_parts(backend, grade)
    return ctx.render(
        "label.html",
        error,
        batch=batch and batch.public(),
        filters=_filters(ctx),
        rubric=rubric,
        state=state,
        queue=_queue(ctx),
        last=None if error else last,
        **(await _form_context(ctx, state.assignment) if state.assignment else {}),
    )


@pages.post("/label")
@pages.post("/batches/{batch_id}/label")
async def submit(ctx: PageContext, batch_id: str | None = None) -> Response:
    backend, grade_id, action = ctx.backend, ctx.text("grade"), ctx.text("action")
    next_query: dict[str, Any] = {}
    notice = None
    try:
        caller = ctx.author()
        if action == "skip":
            await queues.skip(backend, caller, grade_id)
            next_query = {"skipped": grade_id, "held_note": ctx.text("note")}
        elif action == "undo":
            for label_id in filter(None, ctx.texts("label")):  # The query's `label` is a filter.
                await manage.delete_label(backend, caller, label_id)
            next_query = {"again": grade_id, **ctx.given("note")}
        elif action == "unskip" and batch_id:
            await queues.requeue_skipped(backend, caller, batch_id, ctx.text("rubric") or None)
        elif action == "unskip":
            await filter_queues.requeue_skipped(backend, caller, _filter(ctx))
        elif action == "overlap" and batch_id:
            notice = await _set_overlap(ctx, batch_id)
        else:
            sampling = queues.SAMPLING[_queue(ctx)]
            body = {"grade_id": grade_id, "sampling": sampling, **ctx.given("note")}
            wanted = validated(NewLabel, body | await _verdict(ctx, grade_id))
            if batch_id is None:  # Someone who had yet to give their name has not reserved it.
                await filter_queues.next_item(backend, caller, _filter(ctx), again=grade_id)
            label = await manage.create_label(backend, caller, wanted)
            next_query = {"last": label.id, "on": grade_id, **ctx.given("swapped")}
    except GradewellError as error:
        return await show(ctx, batch_id, error)
    if batch_id is None:
        return ctx.redirect(address("/label", **_filters(ctx), **next_query))
    next_query |= ctx.given("rubric")
    return ctx.redirect(f"/batches/{batch_id}/label", notice, queue=_queue(ctx), **next_query)


def _filters(ctx: PageContext) -> dict[str, str]:
    return {name: value for name, value in ctx.request.query_params.items() if name not in _OWN}


def _filter(ctx: PageContext) -> GradeFilter:
    return validated(GradeFilter, _filters(ctx))


async def _verdict(ctx: PageContext, grade_id: str) -> dict[str, Any]:
    if side := ctx.text("side"):
        first, second = "BA" if ctx.text("swapped") == "1" else "AB"
        return {"winner": {"1": first, "2": second}.get(side, side)}
    pinned = await queues.rubric_for(ctx.backend, ctx.caller, grade_id)
    if pinned is None or not isinstance(pinned.rubric, CompositeRubric):
        return {"label": ctx.text("verdict")}
    inputs = part_inputs(pinned.rubric, pinned.definition)
    return {"parts": {one.name: ctx.text(one.field) for one in inputs if ctx.text(one.field)}}


async def _form_context(ctx: PageContext, assignment: queues.Assignment) -> dict[str, Any]:
    """The inputs for a verdict, and what the judge's template adds to the item."""
    grade, rubric = assignment.grade, assignment.rubric.rubric
    parts, keys = [], {}
    if not isinstance(rubric, CompositeRubric):
        keys = keys_of(rubric)
    elif grade.mode == "absolute":
        parts = part_inputs(rubric, assignment.rubric.definition)
    sources = await queues.template_texts(ctx.backend, ctx.caller, grade.id)
    is_default = str(grade.template) in (f"{grade.mode}@1", f"{grade.mode}_rubric_last@1")
    return {
        "parts": parts,
        "keys": keys,
        "fields": fields_in_prompt(grade.fields, *sources),
        "template_texts": [] if is_default else sources,
    }


async def _set_overlap(ctx: PageContext, batch_id: str) -> str:
    percent = ctx.number("overlap", "The overlap")
    if percent is None or not 0 <= percent <= 100:
        raise Invalid("The overlap must be a number from 0 to 100.")
    change = validated(BatchChange, {"label_overlap": percent / 100})
    await control.update(ctx.backend, ctx.caller, batch_id, change)
    return f"The overlap is saved: {percent:g}% of the items go to every annotator."


def _queue(ctx: PageContext) -> Queue:
    return "doubtful" if ctx.text("queue") == "doubtful" else "random"

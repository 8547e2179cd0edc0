"""Labelling a batch, blind to the judge's verdict until one's own is given."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.responses import Response

from gradewell.core import scoring
from gradewell.core.errors import GradewellError, Invalid, NotFound
from gradewell.core.outcomes import Answer
from gradewell.core.rubrics import Composite, simple_parts
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BatchChange
from gradewell.schemas.labels import NewLabel
from gradewell.services import grades
from gradewell.services.batches import control
from gradewell.services.labels import keeping, queues
from gradewell.web.routing import Pages
from gradewell.web.visit import Visit

pages = Pages()


@pages.get("/batches/{batch_id}/label")
async def show(visit: Visit, batch_id: str, error: GradewellError | None = None) -> Response:
    backend, caller = visit.backend, visit.caller
    again = visit.text("grade" if error else "again") or None
    looking = replace(caller, name=visit.name or "")
    turn = await queues.next_turn(backend, looking, batch_id, _queue(visit), again)
    last = None
    with suppress(NotFound):
        if label_id := visit.text("last"):
            label = await keeping.get_label(backend, caller, label_id)
            grade = await grades.get_grade(backend, caller, visit.text("on"))
            last = {"label": label, "grade": grade, "swapped": visit.text("swapped") == "1"}
    return visit.render(
        "label.html",
        error,
        batch=await control.get_batch(backend, caller, batch_id),
        turn=turn,
        parts=list(simple_parts(turn.offer.rubric.rubric)) if turn.offer else [],
        queue=_queue(visit),
        last=None if error else last,
    )


@pages.post("/batches/{batch_id}/label")
async def act(visit: Visit, batch_id: str) -> Response:
    backend, grade_id, action = visit.backend, visit.text("grade"), visit.text("action")
    then: dict[str, Any] = {}
    try:
        caller = visit.author()
        if action == "skip":
            await queues.skip(backend, caller, grade_id)
            then = {"skipped": grade_id, "held_note": visit.text("note")}
        elif action == "undo":
            if label_id := visit.text("label"):
                await keeping.delete_label(backend, caller, label_id)
            then = {"again": grade_id, **visit.given("note")}
        elif action == "unskip":
            await queues.offer_skipped(backend, caller, batch_id)
        elif action == "overlap":
            share = (visit.number("overlap", "The overlap") or 0) / 100
            change = validated(BatchChange, {"label_overlap": share})
            await control.update(backend, caller, batch_id, change)
        else:
            sampling = "random" if _queue(visit) == "random" else "targeted"
            body = {"grade_id": grade_id, "sampling": sampling, **visit.given("note")}
            wanted = validated(NewLabel, body | await _verdict(visit, grade_id))
            label = await keeping.create_label(backend, caller, wanted)
            then = {"last": label.id, "on": grade_id, **visit.given("swapped")}
    except GradewellError as error:
        return await show(visit, batch_id, error)
    return visit.redirect(f"/batches/{batch_id}/label", queue=_queue(visit), **then)


async def _verdict(visit: Visit, grade_id: str) -> dict[str, Any]:
    if side := visit.text("side"):
        first, second = "BA" if visit.text("swapped") == "1" else "AB"
        return {"winner": {"1": first, "2": second}.get(side, side)}
    rubric = await queues.rubric_for(visit.backend, visit.caller, grade_id)
    if not isinstance(rubric, Composite):
        return {"label": visit.text("verdict")}
    answers = []
    for index, (name, part) in enumerate(simple_parts(rubric)):
        options = {str(option): option for option in part.choices.options}
        if (given := visit.text(f"part.{index}")) not in options:
            raise Invalid(f"Answer every part. This one is open: {name}")
        answers.append([Answer(options[given], None)])
    return {"score": scoring.absolute(rubric, iter(answers)).score}


def _queue(visit: Visit) -> queues.Queue:
    return "doubtful" if visit.text("queue") == "doubtful" else "random"

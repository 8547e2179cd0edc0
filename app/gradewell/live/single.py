"""Grading for a live app: one item, now or in the background."""

import asyncio
from functools import partial

from pydantic_core import to_json

from gradewell.backend import Backend
from gradewell.batches import intake, states
from gradewell.batches.spending_checks import check_key
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid, Overloaded
from gradewell.core.ids import item_id
from gradewell.core.labels import check_verdict_names
from gradewell.core.outcomes import ITEM_FAILURES
from gradewell.core.slots import LIVE
from gradewell.core.verdicts import Mode
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.idempotency import once
from gradewell.library.pins import PinnedRubric, PinnedTemplate, pin_rubric, pin_template
from gradewell.live.immediate import grade_all, in_planning_thread, unbatched_grade
from gradewell.schemas.grades import Grade, GradeRequest
from gradewell.schemas.options import InlineTemplate
from gradewell.schemas.previews import Preview, Prompt
from gradewell.store import batches, grades
from gradewell.store.database import Connection

_SMALL_BYTES = 50_000


async def grade(
    backend: Backend, caller: Caller, request: GradeRequest, key: str | None = None
) -> Grade:
    """Returns the stored grade, whether it succeeded, failed or is pending."""

    async def run(ids: list[str]) -> Grade:
        planner, plan = await _plan(backend, caller, request)
        if request.background:
            return await _queue(backend, caller, planner, plan, ids[0])
        return (await grade_all(backend, caller, planner, [plan], ids, LIVE))[0]

    async def replay(ids: list[str]) -> Grade | None:
        grade_id = item_id(ids[0], 0) if request.background else ids[0]
        record = await backend.database.read(grades.find, caller.project, grade_id)
        found = record.public() if record else None
        return found if found and is_final(found) else None

    def is_final(made: Grade) -> bool:
        is_items_fault = made.error is not None and made.error.code in ITEM_FAILURES
        return request.background or made.status == "graded" or is_items_fault

    body = request.model_dump(exclude_unset=True) if key else None
    return await once(backend, caller.project, key, body, run=run, replay=replay, is_final=is_final)


async def preview(backend: Backend, caller: Caller, request: GradeRequest) -> Preview:
    _, plan = await _plan(backend, caller, request)
    if plan.rubric is None:
        raise Invalid("With no rubric there is no prompt to show.", field="rubric")
    return Preview(
        messages=plan.prompts[0].messages,
        prompts=[Prompt(part=prompt.part, messages=prompt.messages) for prompt in plan.prompts],
        rubric=plan.rubric.pin,
        template=plan.template.pin,
        warnings=plan.warnings,
    )


async def _plan(backend: Backend, caller: Caller, request: GradeRequest) -> tuple[Planner, Plan]:
    item = request.values()
    rubric = item.pop("rubric", None)
    make = partial(Planner, backend, caller.project, request.mode, request, rubric)
    is_small = isinstance(rubric, str) and len(rubric) < _SMALL_BYTES
    if is_small and not request.metrics and not isinstance(request.template, InlineTemplate):
        names = (caller.project, request.mode, request.template, rubric)
        planner = make(pinned=await backend.database.look_up(_pin_both, *names))
    else:
        planner = await asyncio.to_thread(make)
    if planner.metric_checks:
        planner.metric_checks.refuse_datasets()
    if planner.is_quick and len(to_json(item)) < _SMALL_BYTES:
        plan = planner.plan(item)
    else:
        plan = await in_planning_thread(partial(planner.plan, item))
    plan.warnings.extend(request.warnings)
    if plan.rubric:
        check_verdict_names(plan.item, [plan.rubric_name] if plan.rubric_name else [])
    plan.imported_labels()  # One that is off the scale is refused before anything is paid for.
    return planner, plan


def _pin_both(
    connection: Connection, project: str, mode: Mode, template: str | None, rubric: str
) -> tuple[PinnedTemplate, PinnedRubric]:
    return (
        pin_template(connection, project, template, mode),
        pin_rubric(connection, project, rubric, mode=mode),
    )


async def _queue(
    backend: Backend, caller: Caller, planner: Planner, plan: Plan, batch_id: str
) -> Grade:
    """A background grade is the one item of a hidden batch."""
    batch = intake.new_batch(batch_id, caller, planner, background=True, total=1)
    size = intake.BatchSize()
    size.add(plan)
    size.copy_to(batch)
    await check_key(backend, caller, planner.judge, batch, metrics_ask=size.metrics_ask)
    states.start(batch)
    record = unbatched_grade(plan, item_id(batch_id, 0), planner.pinned_options)

    def add(connection: Connection) -> None:
        batches.add(connection, batch)
        grades.add(connection, [grades.prepare(record, plan.imported_labels())])

    waiting = await backend.database.read(batches.background_count, caller.project)
    if waiting >= limits.BACKGROUND_GRADES:
        raise Overloaded(
            f"This project has reached the limit of {limits.BACKGROUND_GRADES:,} background grades "
            "waiting. Try again later, or send a batch.",
            retry_after=30,
        )
    await backend.database.write(add)
    backend.work_arrived.set()
    return record.public()

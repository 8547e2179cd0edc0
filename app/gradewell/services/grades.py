"""Grading one item while its caller waits, and reading grades back."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pydantic_core import to_json

from gradewell.core.access import Caller
from gradewell.core.errors import Invalid, NotFound, Unavailable
from gradewell.core.ids import now
from gradewell.core.outcomes import ITEM_FAILURES, Outcome
from gradewell.core.rubrics import Composite
from gradewell.core.text import excerpt
from gradewell.judge.exchange import Ledger
from gradewell.judge.failures import CallFailed
from gradewell.judge.judge import Patience
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.calls import Call
from gradewell.schemas.grades import (
    Grade,
    GradeQuery,
    GradeRequest,
    GradeSetup,
    Result,
)
from gradewell.schemas.options import Options
from gradewell.schemas.previews import Preview, Prompt
from gradewell.services import grading
from gradewell.services.backend import Backend
from gradewell.services.grading import Plan
from gradewell.services.idempotency import once
from gradewell.services.pinning import PinnedRubric, PinnedTemplate, pin_rubric, pin_template
from gradewell.store import calls, grades
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord

_SMALL_ITEM_BYTES = 50_000
_SAVE_WAITS = (0.25, 0.5, 1, 2, 4, 4)

# Slow templates queue here, and so hold up neither the event loop nor the shipped templates.
_rendering = ThreadPoolExecutor(2, "gradewell-render")


async def grade(
    backend: Backend, caller: Caller, request: GradeRequest, idempotency_key: str | None = None
) -> Grade:
    """Returns the stored grade, whether it succeeded or failed."""

    async def run(ids: list[str]) -> Grade:
        plan = await _plan(backend, caller, request)
        return await _grade(backend, caller, plan, ids[0])

    async def replay(ids: list[str]) -> Grade | None:
        record = await backend.database.read(grades.find, caller.project, ids[0])
        error = record and record.result.error
        return (
            None if not record or (error and error.code not in ITEM_FAILURES) else record.public()
        )

    body = request.model_dump(exclude_unset=True) if idempotency_key else None
    return await once(
        backend.database, caller.project, idempotency_key, body, run=run, replay=replay
    )


async def preview(backend: Backend, caller: Caller, request: GradeRequest) -> Preview:
    plan = await _plan(backend, caller, request)
    return Preview(
        messages=plan.prompts[0].messages,
        prompts=[Prompt(part=prompt.part, messages=prompt.messages) for prompt in plan.prompts],
        rubric=plan.rubric.pin,
        template=plan.template.pin,
        warnings=plan.warnings,
    )


async def get_grade(backend: Backend, caller: Caller, grade_id: str) -> Grade:
    return (await backend.database.read(_existing, caller, grade_id)).public()


async def list_grades(backend: Backend, caller: Caller, query: GradeQuery) -> Page[Grade]:
    return await backend.database.read(grades.page, caller.project, query)


async def list_calls(backend: Backend, caller: Caller, grade_id: str, paging: Paging) -> Page[Call]:
    await backend.database.read(_existing, caller, grade_id)
    return await backend.database.read(calls.page, grade_id, paging)


async def get_setup(backend: Backend, caller: Caller, grade_id: str) -> GradeSetup:
    def read(connection: Connection) -> GradeSetup:
        record = _existing(connection, caller, grade_id)
        options = Options.model_validate(record.options)
        rubric = pin_rubric(connection, caller.project, record.item["rubric"], in_use=True)
        template = pin_template(
            connection, caller.project, options.template, record.mode, in_use=True
        )
        return GradeSetup(
            rubric=rubric.definition,
            template=template.inline,
            judge=record.result.judge,
            options=options.model_dump(exclude_none=True, exclude={"template"}),
        )

    return await backend.database.read(read)


async def delete_grade(backend: Backend, caller: Caller, grade_id: str) -> None:
    if not await backend.database.write(grades.delete, caller.project, grade_id):
        raise _not_found(grade_id)


async def _plan(backend: Backend, caller: Caller, request: GradeRequest) -> Plan:
    judge = backend.judge(request.judge)
    if request.rubric is None:
        raise Invalid(
            "rubric is required. Give a stored name such as helpfulness, text or an object.",
            field="rubric",
        )

    def pin(connection: Connection) -> tuple[PinnedRubric, PinnedTemplate]:
        return (
            pin_rubric(connection, caller.project, request.rubric),
            pin_template(connection, caller.project, request.template, request.mode),
        )

    rubric, template = await backend.database.read(pin)
    item = request.values() | {"rubric": rubric.form}
    make = partial(
        grading.make_plan, request.mode, item, rubric, template, request.options(), judge
    )
    small = len(to_json(item)) < _SMALL_ITEM_BYTES
    if small and template.trusted and not isinstance(rubric.rubric, Composite):
        plan = make()
    else:
        plan = await asyncio.get_running_loop().run_in_executor(_rendering, make)
    plan.warnings.extend(request.warnings)
    return plan


async def _grade(backend: Backend, caller: Caller, plan: Plan, grade_id: str) -> Grade:
    created_at, ledger = now(), Ledger(grade_id)
    result = await _result(backend, caller, plan, ledger)
    options = plan.options.model_dump(exclude_none=True) | {"template": plan.template.form}
    record = GradeRecord(
        grade_id, caller.project, created_at, plan.mode, plan.item, options, result
    )
    # The replies are paid for, so they are worth waiting out a short outage.
    for wait in _SAVE_WAITS:
        try:
            await backend.database.write(grades.add, record, ledger.calls)
            return record.public()
        except Unavailable:
            await asyncio.sleep(wait)
    await backend.database.write(grades.add, record, ledger.calls)
    return record.public()


async def _result(backend: Backend, caller: Caller, plan: Plan, ledger: Ledger) -> Result:
    patience = Patience.until(plan.options.timeout_seconds)
    try:
        connection = await plan.judge.connect(patience)
    except CallFailed as failed:
        return grading.result_of(plan, Outcome(error=failed.failure))
    questions = grading.questions_of(plan, caller.project, connection)
    if plan.options.cache:
        keys = [question.key for question in questions]
        ledger.stored = await backend.database.read(calls.reusable, keys)
    return await grading.answer(plan, questions, ledger, patience)


def _existing(connection: Connection, caller: Caller, grade_id: str) -> GradeRecord:
    record = grades.find(connection, caller.project, grade_id)
    if record is None:
        raise _not_found(grade_id)
    return record


def _not_found(grade_id: str) -> NotFound:
    return NotFound(f"No grade has the id {excerpt(grade_id)}.")

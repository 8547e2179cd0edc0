"""Grading for a live app: one item now, a group now, or one item in the background."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

from pydantic_core import to_json

from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid, LimitExceeded, Overloaded, Unavailable
from gradewell.core.ids import item_id, now
from gradewell.core.outcomes import ITEM_FAILURES, Outcome
from gradewell.core.slots import LIVE
from gradewell.judge import tokens
from gradewell.judge.exchange import Ledger
from gradewell.judge.failures import CallFailed
from gradewell.judge.patience import Patience
from gradewell.schemas.base import Page
from gradewell.schemas.batches import BulkRequest
from gradewell.schemas.grades import Grade, GradeRequest, Result
from gradewell.schemas.previews import Preview, Prompt
from gradewell.services import grading
from gradewell.services.backend import Backend
from gradewell.services.batches import intake, states
from gradewell.services.batches.checking import Findings, check, json_source
from gradewell.services.grading import Plan
from gradewell.services.idempotency import once
from gradewell.services.planning import Planner
from gradewell.services.webhooks import announce_grade
from gradewell.store import batches, calls, grades
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord

T = TypeVar("T")

_SMALL_BYTES = 50_000
_SAVE_WAITS = (0.25, 0.5, 1, 2, 4, 4)

# Large items and callers' own templates may take a second to plan. They queue apart, so that
# they hold up nobody else.
_slow = ThreadPoolExecutor(4, "gradewell-plan")


async def grade(
    backend: Backend, caller: Caller, request: GradeRequest, key: str | None = None
) -> Grade:
    """Returns the stored grade, whether it succeeded, failed or is pending."""

    async def run(ids: list[str]) -> Grade:
        planner, plan = await _plan(backend, caller, request)
        if request.background:
            return await _queue(backend, caller, planner, plan, ids[0])
        return (await _grade_all(backend, caller, planner, [plan], ids, LIVE))[0]

    async def replay(ids: list[str]) -> Grade | None:
        grade_id = item_id(ids[0], 0) if request.background else ids[0]
        record = await backend.database.read(grades.find, caller.project, grade_id)
        error = record and not request.background and record.result.error
        return (
            None if not record or (error and error.code not in ITEM_FAILURES) else record.public()
        )

    body = request.model_dump(exclude_unset=True) if key else None
    return await once(backend.database, caller.project, key, body, run=run, replay=replay)


async def grade_bulk(
    backend: Backend, caller: Caller, request: BulkRequest, key: str | None
) -> Page[Grade]:
    def plan_all() -> tuple[Planner, list[Plan]]:
        rubrics = request.rubric if isinstance(request.rubric, list) else None
        source = json_source(request.items, request.mode)
        shared = request.rubric if rubrics is None else None
        planner = Planner(backend, caller.project, source.mode, request, shared)
        if planner.measuring:
            planner.measuring.refuse_datasets()
        plans, size, questions = [], 0, 0
        for checked in check(source, planner, rubrics, Findings()):
            checked.plan.warnings.extend(checked.own_warnings)
            plans.append(checked.plan)
            size += sum(tokens.characters(prompt.messages) for prompt in checked.plan.prompts)
            questions += checked.plan.questions
            if questions > limits.BULK_QUESTIONS or size > limits.PROMPT_CHARS_PER_GRADE:
                raise LimitExceeded(
                    f"This passes the limit of {limits.BULK_QUESTIONS:,} calls and "
                    f"{limits.PROMPT_CHARS_PER_GRADE:,} characters of prompts. Send a batch."
                )
        return planner, plans

    async def run(ids: list[str]) -> Page[Grade]:
        planner, plans = await _slowly(plan_all)
        return Page(data=await _grade_all(backend, caller, planner, plans, ids, lane=ids[0]))

    async def replay(ids: list[str]) -> Page[Grade] | None:
        records = await backend.database.read(grades.find_all, ids)
        whole = ids and len(records) == len(ids)
        return Page(data=[record.public() for record in records]) if whole else None

    body = ["bulk", dict(request) | request.options()] if key else None
    return await once(
        backend.database,
        caller.project,
        key,
        body,
        run=run,
        replay=replay,
        records=len(request.items),
    )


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
    at_hand = backend.database.is_sqlite and isinstance(rubric, str) and len(rubric) < _SMALL_BYTES
    planner = make() if at_hand and not request.metrics else await asyncio.to_thread(make)
    if planner.measuring:
        planner.measuring.refuse_datasets()
    if planner.is_quick and len(to_json(item)) < _SMALL_BYTES:
        plan = planner.plan(item)
    else:
        plan = await _slowly(partial(planner.plan, item))
    plan.warnings.extend(request.warnings)
    return planner, plan


async def _slowly(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_slow, work)


async def _grade_all(
    backend: Backend,
    caller: Caller,
    planner: Planner,
    plans: Sequence[Plan],
    ids: Sequence[str],
    lane: str,
) -> list[Grade]:
    patience = Patience(planner.options.timeout_seconds, lane)
    options = planner.pinned_options

    async def grade_one(plan: Plan, grade_id: str) -> Grade:
        record = _pending(grade_id, caller, plan, options)
        ledger = Ledger(grade_id)
        record.settle(await _result(backend, plan, ledger, patience))
        await _save(backend, record, ledger)
        return record.public()

    measured = planner.measuring.admit(len(plans)) if planner.measuring else nullcontext()
    with planner.judge.admit(sum(plan.questions for plan in plans)), measured:
        return await grading.all_of([grade_one(*pair) for pair in zip(plans, ids, strict=True)])


def _pending(grade_id: str, caller: Caller, plan: Plan, options: dict[str, object]) -> GradeRecord:
    item = plan.item | ({"rubric": plan.rubric.form} if plan.rubric else {})
    own = [warning for warning in plan.warnings if warning.code == "text_replaced"]
    result = grading.awaited(plan, own)
    return GradeRecord(
        grade_id, caller.project, None, now(), plan.mode, "pending", item, options, result
    )


async def _result(backend: Backend, plan: Plan, ledger: Ledger, patience: Patience) -> Result:
    if not plan.prompts:
        return await grading.answer(plan, [], ledger, patience)
    try:
        connection = await plan.judge.connect(patience)
    except CallFailed as failed:
        return grading.result_of(plan, Outcome(error=failed.failure))
    questions = grading.questions_of(plan, connection)
    if plan.options.cache:
        keys = [question.key for question in questions]
        read = backend.database.look_up if len(keys) <= 2 else backend.database.read
        ledger.stored = await read(calls.reusable, keys)
    return await grading.answer(plan, questions, ledger, patience)


async def _save(backend: Backend, record: GradeRecord, ledger: Ledger) -> None:
    row = grades.prepare(record)

    def add(connection: Connection, again: bool) -> None:
        if not (again and grades.statuses(connection, [record.id])):
            grades.add(connection, [row])
            calls.add(connection, ledger.calls)
            announce_grade(connection, record)

    # The replies are paid for, so they are worth waiting out a short outage.
    for tries, wait in enumerate((*_SAVE_WAITS, None)):
        try:
            await backend.database.write(add, again=tries > 0)
            return
        except Unavailable:
            if wait is None:
                raise
            await asyncio.sleep(wait)


async def _queue(
    backend: Backend, caller: Caller, planner: Planner, plan: Plan, batch_id: str
) -> Grade:
    batch = intake.new_batch(batch_id, caller, planner, background=True, total=1)
    size = intake.Size()
    size.add(plan)
    size.describe(batch)
    states.start(batch)
    record = _pending(item_id(batch_id, 0), caller, plan, planner.pinned_options)

    def add(connection: Connection) -> None:
        batches.add(connection, batch)
        grades.add(connection, [grades.prepare(record)])

    if (
        await backend.database.read(batches.background_count, caller.project)
        >= limits.BACKGROUND_GRADES
    ):
        raise Overloaded(
            f"This project has reached the limit of {limits.BACKGROUND_GRADES:,} background grades "
            "waiting. Try again later, or send a batch.",
            retry_after=30,
        )
    await backend.database.write(add)
    backend.work_arrived.set()
    return record.public()

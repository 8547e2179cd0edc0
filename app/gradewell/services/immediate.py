"""Grades planned items while their caller waits, and stores them."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from gradewell.core.errors import Unavailable
from gradewell.core.ids import now
from gradewell.core.outcomes import Outcome
from gradewell.judge.exchange import Ledger
from gradewell.judge.failures import CallFailed
from gradewell.judge.patience import Patience
from gradewell.schemas.grades import Grade, Result
from gradewell.services import grading
from gradewell.services.backend import Backend
from gradewell.services.plan import Plan
from gradewell.services.planning import Planner
from gradewell.services.webhooks import announce_grade
from gradewell.store import calls, grades
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord

T = TypeVar("T")

_SAVE_WAITS = (0.25, 0.5, 1, 2, 4, 4)

# Large items and callers' own templates may take a second to plan. They queue apart, so that
# they hold up nobody else.
_slow = ThreadPoolExecutor(4, "gradewell-plan")


async def slowly(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_slow, work)


async def grade_all(
    backend: Backend,
    planner: Planner,
    plans: Sequence[Plan],
    ids: Sequence[str],
    lane: str,
    *,
    trial: bool = False,
) -> list[Grade]:
    patience = Patience(planner.options.timeout_seconds, lane)
    options = planner.pinned_options

    async def grade_one(plan: Plan, grade_id: str) -> Grade:
        record = pending(grade_id, planner, plan, options)
        record.trial = trial
        ledger = Ledger(grade_id)
        record.settle(await _result(backend, plan, ledger, patience))
        await _save(backend, record, plan, ledger)
        return record.public()

    measured = planner.measuring.admit(len(plans)) if planner.measuring else nullcontext()
    with planner.judge.admit(sum(plan.questions for plan in plans)), measured:
        return await grading.all_of([grade_one(*pair) for pair in zip(plans, ids, strict=True)])


def pending(grade_id: str, planner: Planner, plan: Plan, options: dict[str, object]) -> GradeRecord:
    item = plan.item | ({"rubric": plan.rubric.form} if plan.rubric else {})
    own = [warning for warning in plan.warnings if warning.code == "text_replaced"]
    result = grading.awaited(plan, own)
    return GradeRecord(
        *(grade_id, plan.project, None, now(), plan.mode, "pending", item, options, result),
        pass_score=plan.pass_score,
        subject=planner.subject(plan, grade_id),
    )


async def _result(backend: Backend, plan: Plan, ledger: Ledger, patience: Patience) -> Result:
    if not plan.prompts:
        return await grading.answer(plan, [], ledger, patience)
    try:
        connections = await plan.judge.connect(patience)
    except CallFailed as failed:
        return grading.result_of(plan, Outcome(error=failed.failure))
    questions = grading.questions_of(plan, connections)
    if plan.options.cache:
        keys = [question.key for question in questions]
        read = backend.database.look_up if len(keys) <= 2 else backend.database.read
        ledger.stored = await read(calls.reusable, keys)
    return await grading.answer(plan, questions, ledger, patience)


async def _save(backend: Backend, record: GradeRecord, plan: Plan, ledger: Ledger) -> None:
    row = grades.prepare(record, plan.imported_labels())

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

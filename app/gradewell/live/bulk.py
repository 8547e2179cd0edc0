"""Grades a group of items now, for a live app or as a trial."""

from typing import Any

from gradewell.backend import Backend
from gradewell.batches.sources import items_source
from gradewell.batches.validation import Findings, check
from gradewell.core import limits
from gradewell.core.access import Caller
from gradewell.core.errors import LimitExceeded
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.idempotency import once
from gradewell.judge import tokens
from gradewell.live.immediate import grade_all, in_planning_thread
from gradewell.schemas.base import Page
from gradewell.schemas.batches import BulkRequest
from gradewell.schemas.grades import Grade
from gradewell.schemas.options import Options
from gradewell.schemas.rubric_names import by_name
from gradewell.store import grades


async def grade_bulk(
    backend: Backend, caller: Caller, request: BulkRequest, key: str | None, *, trial: bool = False
) -> Page[Grade]:
    def plan_all() -> tuple[Planner, list[Plan]]:
        own_rubrics = request.rubric if isinstance(request.rubric, list) else None
        source = items_source(request.items, request, {})
        shared = request.rubric if own_rubrics is None else None
        planner = Planner(
            backend, caller.project, source.mode, request, shared, rubrics=request.rubrics
        )
        if planner.metric_checks:
            planner.metric_checks.refuse_datasets()
        plans, size, questions = [], 0, 0
        for checked in check(source, planner, own_rubrics, Findings()):
            for plan in checked.plans:
                plan.warnings.extend(checked.own_warnings)
                plans.append(plan)
                size += sum(tokens.characters(prompt.messages) for prompt in plan.prompts)
                questions += plan.questions
            if questions > limits.BULK_QUESTIONS or size > limits.PROMPT_CHARS_PER_GRADE:
                raise LimitExceeded(
                    f"This passes the limit of {limits.BULK_QUESTIONS:,} calls and "
                    f"{limits.PROMPT_CHARS_PER_GRADE:,} characters of prompts. Send a batch."
                )
        return planner, plans

    async def run(ids: list[str]) -> Page[Grade]:
        planner, plans = await in_planning_thread(plan_all)
        done = await grade_all(backend, caller, planner, plans, ids, lane=ids[0], trial=trial)
        return Page(data=done)

    async def replay(ids: list[str]) -> Page[Grade] | None:
        records = await backend.database.read(grades.find_all, ids)
        whole = ids and sum(record.is_finished for record in records) == len(ids)
        return Page(data=[record.public() for record in records]) if whole else None

    asked: dict[str, Any] = {"items": request.items, "mode": request.mode, "rubric": request.rubric}
    asked |= {name: getattr(request, name) for name in Options.model_fields} | request.options()
    if request.rubrics:  # As pairs, since their order is that of the reply.
        asked["rubrics"] = list(by_name(request.rubrics).items())
    body = ["trial" if trial else "bulk", asked] if key else None
    return await once(
        backend,
        caller.project,
        key,
        body,
        run=run,
        replay=replay,
        records=len(request.items) * len(request.rubrics or [None]),
    )

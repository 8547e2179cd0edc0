"""Grades planned items while their caller waits."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from typing import NamedTuple, TypeVar

from gradewell.backend import Backend
from gradewell.budgets import key_limits
from gradewell.core.access import Caller
from gradewell.core.errors import GradewellError, Overloaded
from gradewell.core.ids import now
from gradewell.core.outcomes import INTERRUPTED, OUR_FAULT, Failure, Outcome
from gradewell.core.text import digest
from gradewell.grading import cache, cascade, pipeline
from gradewell.grading.call_log import CallLog
from gradewell.grading.call_order import CallOrder
from gradewell.grading.caller_budgets import ExpectedCalls, caller_budgets, open_budgets
from gradewell.grading.cascade_thresholds import last_certified
from gradewell.grading.contexts import LiveCallContext
from gradewell.grading.one_call import ask_together
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.grading.questions import cache_keys, questions_of
from gradewell.grading.shared_starts import SharedStarts
from gradewell.ipc.parent import SharedSlots
from gradewell.judge import tokens
from gradewell.judge.call_context import CallContext
from gradewell.judge.cascade import Cascade
from gradewell.judge.failures import CallFailed
from gradewell.live.saver import Saver
from gradewell.schemas.calls import StoredItem
from gradewell.schemas.grades import Grade, Result
from gradewell.store.grades import GradeRecord

T = TypeVar("T")

# Large items and callers' own templates may take a second to plan. They get threads of their
# own, so that they hold up nobody else.
_planning = ThreadPoolExecutor(8, "gradewell-plan")


class _LiveGrade(NamedTuple):
    plan: Plan
    record: GradeRecord
    saver: Saver
    call_log: CallLog
    in_cascade: cascade.CascadeGrade | None


async def in_planning_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_planning, work)


async def grade_all(
    backend: Backend,
    caller: Caller,
    planner: Planner,
    plans: Sequence[Plan],
    ids: Sequence[str],
    lane: str,
    *,
    trial: bool = False,
    call_context: LiveCallContext | None = None,
    later: int = 0,
) -> list[Grade]:
    """Under several rubrics, `plans` holds each item's in turn.

    A request with several rounds shares one `call_context`, and says how many grades come `later`.
    """
    timeout = planner.options.timeout_seconds
    call_context = call_context or LiveCallContext(backend.database, timeout, lane)
    options = planner.pinned_options
    await backend.database.check_writable()
    if caller.key or caller.role == "annotator":  # Nobody else has a budget.
        expected = await _expected_calls(caller, planner, plans, call_context)
        if later and expected.calls > expected.cached_calls:  # Begin only what can be finished.
            expected = expected._replace(
                calls=expected.calls + later * plans[0].most_calls,
                prompt_tokens=expected.prompt_tokens + later * expected.prompt_tokens // len(plans),
            )
        call_context.budgets = await caller_budgets(backend, caller, planner.judge, expected)

    thresholds = []
    if isinstance(planner.judge, Cascade):
        thresholds = await backend.database.read(last_certified, planner, plans)

    shared_starts = SharedStarts(plans)

    def begin(at: int, item_id: str) -> _LiveGrade:
        plan, grade_id = plans[at], ids[at]
        record = unbatched_grade(plan, grade_id, options)
        record.item_id, record.trial = item_id, trial
        saver = Saver(backend, record, plan, call_context.budgets)
        item = StoredItem(item_id, record.item) if len(planner.rubrics) > 1 else None
        call_log = CallLog(grade_id, on_sent=saver.sent, shared_starts=shared_starts, item=item)
        in_cascade = cascade.CascadeGrade(plan, call_log, thresholds[at]) if thresholds else None
        return _LiveGrade(plan, record, saver, call_log, in_cascade)

    checked = sum(plan.metric_checks is not None for plan in plans)
    measured = planner.metric_checks.admit(checked) if planner.metric_checks else nullcontext()
    with planner.judge.admit(sum(plan.calls for plan in plans)), measured:
        async with open_budgets(backend, call_context.budgets):
            each = len(planner.rubrics) or 1
            begun = [begin(at, ids[at - at % each]) for at in range(len(plans))]
            items = (begun[at : at + each] for at in range(0, len(begun), each))
            await pipeline.all_of([_grade_item(item, call_context) for item in items])
            return [one.record.public() for one in begun]


async def _grade_item(item: Sequence[_LiveGrade], call_context: CallContext) -> None:
    with ExitStack() as until_all_saved:
        together = None
        is_one_call = any(one.plan.sections for one in item)
        if cascaded := [one.in_cascade for one in item if one.in_cascade]:
            together = asyncio.create_task(_ask_cascade(cascaded, call_context, until_all_saved))
        elif is_one_call:
            together = asyncio.create_task(_ask_together(item, call_context, until_all_saved))
        if len(item) > 1 and not is_one_call:
            order = CallOrder()
            for one in item:
                one.call_log.order = order
        await pipeline.all_of([_grade_and_save(one, call_context, together) for one in item])


async def _ask_together(
    item: Sequence[_LiveGrade], call_context: CallContext, until_all_saved: ExitStack
) -> None:
    first = item[0].plan
    with suppress(CallFailed):  # Each grade then meets it for itself.
        connections = await first.judge.connect(call_context)
        asked = [(questions_of(one.plan, connections), one.call_log) for one in item]
        if first.options.cache:
            keys = [one.shared_key for questions, _ in asked for one in questions if one.section]
            await _wait_for_duplicate(first.backend, tuple(keys), call_context, until_all_saved)
            stored: cache.StoredReplies = {}
            await cache.load(first.backend.database, stored, list(set(keys)))
            for one in item:
                one.call_log.stored.update(stored)
        await ask_together(asked, call_context)


async def _ask_cascade(
    item: Sequence[cascade.CascadeGrade], call_context: CallContext, until_all_saved: ExitStack
) -> None:
    first = item[0].plan
    if first.options.cache and first.prompts:
        asked = digest([prompt.messages for one in item for prompt in one.plan.prompts])
        keys = (first.project, first.judge.name, asked)
        with suppress(CallFailed):  # The deadline has passed, which the calls then meet too.
            await _wait_for_duplicate(first.backend, keys, call_context, until_all_saved)
    await cascade.answer(item, call_context)


async def _grade_and_save(
    grade: _LiveGrade, call_context: CallContext, together: "asyncio.Task[None] | None"
) -> None:
    """`together` makes the calls that it shares with its item's other grades, or a cascade's."""
    plan, record, saver, call_log, in_cascade = grade
    with ExitStack() as until_saved:
        try:
            if together:
                await together
            result = in_cascade.result if in_cascade else None
            record.settle(result or await _grade(plan, call_log, call_context, until_saved))
        except Exception as error:
            if call_log.calls:  # They are paid for.
                why = _failure_of(error)
                record.settle(pipeline.result_of(plan, Outcome(error=why), call_log.calls))
                plan.backend.meters.grade(why)
                await saver.finish(call_log.calls, until_saved)
            raise
        plan.backend.meters.grade(record.result.error)
        await saver.finish(call_log.calls, until_saved)


def _failure_of(error: Exception) -> Failure:
    if isinstance(error, Overloaded):
        return Failure(code=INTERRUPTED.code, message=f"It was stopped midway. {error.message}")
    return INTERRUPTED if isinstance(error, GradewellError) else OUR_FAULT


def unbatched_grade(plan: Plan, grade_id: str, options: dict[str, object]) -> GradeRecord:
    """A pending grade that holds its own rubric and options, as it has no batch to hold them."""
    own = [warning for warning in plan.warnings if warning.code == "text_replaced"]
    record = pipeline.pending_grade(plan, grade_id, now(), own, plan.subject(grade_id))
    record.item = plan.item | ({"rubric": plan.rubric.form} if plan.rubric else {})
    record.options = options
    return record


async def _expected_calls(
    caller: Caller, planner: Planner, plans: Sequence[Plan], call_context: CallContext
) -> ExpectedCalls:
    """For a key with limits it looks in the cache, since a reused reply is free.

    Each grade still reads the cache for itself, as an identical one may fill it meanwhile.
    """
    calls = sum(plan.most_calls for plan in plans)
    metric_calls = sum(plan.metric_calls for plan in plans)
    cached: list[int] = []
    if calls and planner.options.cache and key_limits.limits_spending(caller.key):
        with suppress(CallFailed):
            connections = await planner.judge.connect(call_context)
            asked = [one for plan in plans for one in questions_of(plan, connections)]
            stored: cache.StoredReplies = {}
            await cache.load(plans[0].backend.database, stored, cache_keys(asked))
            first_calls = [(one.key, one.prompt.messages) for one in asked if not one.section]
            first_calls += (
                (one.shared_key, one.section.prompt.messages)
                for one in asked
                if one.section and one.section.position == 0
            )
            cached = [tokens.about(messages) for key, messages in first_calls if key in stored]
    prompt_tokens = sum(plan.prompt_tokens for plan in plans)
    return ExpectedCalls(calls, prompt_tokens, metric_calls, len(cached), sum(cached))


async def _grade(
    plan: Plan, call_log: CallLog, call_context: CallContext, until_saved: ExitStack
) -> Result:
    if not plan.prompts:
        return await pipeline.answer(plan, [], call_log, call_context)
    try:
        questions = questions_of(plan, await plan.judge.connect(call_context))
        if plan.options.cache:
            keys = tuple(question.key for question in questions)
            await _wait_for_duplicate(plan.backend, keys, call_context, until_saved)
            await cache.load(plan.backend.database, call_log.stored, keys)
    except CallFailed as failed:
        return pipeline.result_of(plan, Outcome(error=failed.failure))
    return await pipeline.answer(plan, questions, call_log, call_context)


async def _wait_for_duplicate(
    backend: Backend, keys: tuple[str, ...], call_context: CallContext, until_saved: ExitStack
) -> None:
    """Waits for a grade under way that asks the same, so as to find its replies in the cache."""
    doing = "while an identical request was being graded"
    if duplicate := backend.grades_in_flight.get(keys):
        await call_context.wait(duplicate.wait(), doing)
    else:
        backend.grades_in_flight[keys] = asyncio.Event()
        until_saved.callback(lambda: backend.grades_in_flight.pop(keys).set())
        if backend.parent:
            in_any_process = SharedSlots(backend.parent, keys, 1)
            await call_context.wait(in_any_process.acquire(call_context.lane), doing)
            until_saved.callback(in_any_process.release)

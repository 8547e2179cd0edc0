"""Grades the items of one chunk."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from gradewell.backend import Backend
from gradewell.batches import cascades
from gradewell.batches.chunk_progress import OwnedChunk, PauseReason
from gradewell.batches.lease import ChunkLease, Stopped
from gradewell.batches.savings import Pricings, saved_by
from gradewell.batches.unsaved_calls import UnsavedCalls
from gradewell.core.errors import Invalid, Overloaded, Unavailable
from gradewell.core.ids import position_of
from gradewell.core.outcomes import OUR_FAULT, Failure
from gradewell.grading import cache, cascade, pipeline
from gradewell.grading.batched_calls import BatchedCalls, Parked
from gradewell.grading.call_log import CallLog, Question
from gradewell.grading.call_order import CallOrder
from gradewell.grading.one_call import ask_together
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.grading.questions import cache_keys, questions_of
from gradewell.grading.save import UnsavedGrade
from gradewell.grading.shared_starts import SharedStarts
from gradewell.judge.call_context import JudgeDown
from gradewell.judge.cascade import Cascade
from gradewell.judge.connection import JudgeConnection
from gradewell.judge.failures import CallFailed
from gradewell.schemas.batches import BulkOptions
from gradewell.schemas.calls import StoredItem
from gradewell.schemas.grades import Result
from gradewell.store import calls, grades, provider_requests
from gradewell.store.batch_record import BatchRecord
from gradewell.store.chunks import Chunk
from gradewell.store.grades import GradeRecord

log = logging.getLogger("gradewell")

OnLoad = Callable[[BatchRecord, float], None]
"""Told for how many of a batch's grades this chunk has calls to make, whenever that changes."""


class _PlannedGrade(NamedTuple):
    record: GradeRecord
    plan: Plan
    questions: list[Question]
    call_log: CallLog
    stored_calls: int
    """How many calls the log began with."""
    in_cascade: cascade.CascadeGrade | None


async def grade_chunk(
    backend: Backend, owned: OwnedChunk, on_load: OnLoad, unsaved: UnsavedCalls
) -> None:
    """Safe to run again, anywhere: it skips stored grades and replays stored replies."""
    batch, chunk, key = owned
    on_load(batch, len(chunk.positions))
    lease = ChunkLease(backend, batch, chunk, key, unsaved)
    work = asyncio.create_task(_grade_all(backend, batch, chunk, lease, on_load))
    try:
        await lease.hold_during(work)
    finally:
        work.cancel()


async def _grade_all(
    backend: Backend, batch: BatchRecord, chunk: Chunk, lease: ChunkLease, on_load: OnLoad
) -> None:
    judge = backend.judge_with_signature(batch.judge, batch.judge_signature)
    is_ours = batch.background or backend.works_on(batch.id)
    # A cancelled batch still reads the results that its provider's jobs gave, which costs nothing.
    has_results = batch.uses_batch_api and batch.status == "cancelled"
    if (lease.stopped and not has_results) or not is_ours or (batch.judge and judge is None):
        return
    try:
        # A cascade connects to a member, and makes its questions, only when it comes to ask it.
        connections = await judge.connect(lease) if judge and not isinstance(judge, Cascade) else []
        pricings = {one: await one.connector.pricing() for one in (judge.members if judge else ())}
        pending = await asyncio.to_thread(_load, backend, batch, chunk, connections, lease)
    except Unavailable:
        return
    except (CallFailed, Invalid) as error:
        lease.stop(PauseReason(Failure(code=error.code, message=str(error))))
        return
    except Exception:
        log.exception("A chunk of batch %s could not be loaded.", batch.id)
        lease.stop(PauseReason(OUR_FAULT))
        return
    load: float = len(pending)
    lease.grades_left = len(pending)

    def add_load(grades: float) -> None:
        nonlocal load
        load += grades
        on_load(batch, max(load, 0))

    async def grade(planned: _PlannedGrade, together: "asyncio.Task[None] | None") -> None:
        await _grade(planned, lease, together, pricings)
        lease.grades_left -= 1
        add_load(-1)

    def begin(item: list[_PlannedGrade]) -> Iterator[Awaitable[None]]:
        together = None
        is_one_call = any(one.plan.sections for one in item)
        if cascaded := [one.in_cascade for one in item if one.in_cascade]:
            together = asyncio.create_task(cascade.answer(cascaded, lease))
        elif is_one_call:
            asked = [(one.questions, one.call_log) for one in item]
            together = asyncio.create_task(ask_together(asked, lease))
        if len(item) > 1 and not is_one_call:
            # Calls that wait for their item's first are no load, so other items fill the slots.
            order = CallOrder(lambda waiting: add_load(-waiting / batch.questions_each))
            for one in item:
                one.call_log.order = order
        return (grade(one, together) for one in item)

    items = groupby(pending, lambda planned: planned.record.item_id)
    await asyncio.gather(*(work for _, item in items for work in begin(list(item))))


def _load(
    backend: Backend,
    batch: BatchRecord,
    chunk: Chunk,
    connections: list[JudgeConnection],
    lease: ChunkLease,
) -> list[_PlannedGrade]:
    options = BulkOptions.model_validate(batch.setup["options"])
    rubric, rubrics = batch.setup["rubric"], batch.setup.get("rubrics")
    planner = Planner(
        backend, batch.project, batch.mode, options, rubric, rubrics=rubrics, in_use=True
    )
    read = backend.database.read_blocking
    records = [one for one in read(grades.find_all, chunk.grade_ids) if one.status == "pending"]
    earlier = read(calls.of_grades, [record.id for record in records])
    batched = {}
    if batch.uses_batch_api:
        stored = read(provider_requests.of_items, [record.item_id for record in records])
        batched = {
            item_id: BatchedCalls(batch.id, item_id, own, lambda: lease.progress.requests)
            for item_id, own in stored.items()
        }
    pending = []
    for record, plan in _with_plans(planner, records):
        own = earlier.get(record.id, [])
        call_log = CallLog(record.id, calls.by_question(own), own, on_sent=lease.add_call)
        call_log.batched = batched.get(record.item_id)
        if len(planner.rubrics) > 1:
            call_log.item = StoredItem(record.item_id, record.item)
        if isinstance(plan, Invalid):  # It passed the checks of the release that took it in.
            _fail(record, Failure(code=plan.code, message=plan.message), call_log, lease)
            continue
        plan.warnings.extend(record.result.warnings)
        questions = questions_of(plan, connections) if connections else []
        in_cascade = None
        if isinstance(planner.judge, Cascade):
            in_cascade = cascades.cascade_grade(batch, planner, record, plan, call_log)
        pending.append(_PlannedGrade(record, plan, questions, call_log, len(own), in_cascade))
    shared_starts = SharedStarts([one.plan for one in pending])
    for one in pending:
        one.call_log.shared_starts = shared_starts
    if options.cache:
        wanted = [(one.call_log.stored, cache_keys(one.questions)) for one in pending]
        read(cache.load_for_many, wanted)
    return pending


def _with_plans(
    planner: Planner, records: Sequence[GradeRecord]
) -> Iterator[tuple[GradeRecord, Plan | Invalid]]:
    """An item is planned once, under all the rubrics. A grade's position tells which is its own."""
    by_item = [list(group) for _, group in groupby(records, lambda record: record.item_id)]
    planned = planner.plan_each([group[0].item for group in by_item])
    for group, plans in zip(by_item, planned, strict=True):
        for record in group:
            yield record, plans[position_of(record.id) % len(plans)]


async def _grade(
    planned: _PlannedGrade,
    lease: ChunkLease,
    together: "asyncio.Task[None] | None",
    pricings: Pricings,
) -> None:
    """`together` makes the calls that it shares with its item's other grades, or a cascade's."""
    record, call_log = planned.record, planned.call_log
    try:
        if together:
            await together
        result = planned.in_cascade.result if planned.in_cascade else None
        record.settle(
            result or await pipeline.answer(planned.plan, planned.questions, call_log, lease)
        )
    except (Stopped, Parked, Unavailable):
        pass
    except Overloaded:
        await lease.back_off()
    except JudgeDown as down:
        lease.stop(PauseReason(down.failed.failure, down.failed.transient, down.failed.delay))
    except Exception:
        log.exception("The grade %s met a fault.", record.id)
        _fail(record, OUR_FAULT, call_log, lease)
    else:
        reused = [call for call in call_log.calls[planned.stored_calls :] if call.cached]
        saved = saved_by(planned.plan, record.result, call_log.calls, pricings)
        lease.progress.grades.append(UnsavedGrade(record, reused, saved=saved))


def _fail(record: GradeRecord, failure: Failure, call_log: CallLog, lease: ChunkLease) -> None:
    known = {name: getattr(record.result, name) for name in ("rubric", "template", "judge")}
    record.settle(Result(error=failure, usage=pipeline.usage_of(call_log.calls), **known))
    lease.progress.grades.append(UnsavedGrade(record))

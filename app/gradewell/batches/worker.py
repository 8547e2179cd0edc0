"""Grades the items of one chunk."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from itertools import groupby

from gradewell.backend import Backend
from gradewell.batches.chunk_loader import ChunkLoader, PlannedGrade
from gradewell.batches.chunk_progress import OwnedChunk, PauseReason
from gradewell.batches.lease import ChunkLease, Stopped
from gradewell.batches.savings import Pricings, saved_by
from gradewell.batches.unsaved_calls import UnsavedCalls
from gradewell.core.errors import Invalid, Overloaded, Unavailable
from gradewell.core.outcomes import OUR_FAULT, Failure
from gradewell.grading import cascade, pipeline
from gradewell.grading.batched_calls import Parked
from gradewell.grading.call_log import CallLog
from gradewell.grading.call_order import CallOrder
from gradewell.grading.one_call import ask_together
from gradewell.grading.save import UnsavedGrade
from gradewell.judge.call_context import JudgeDown
from gradewell.judge.cascade import Cascade
from gradewell.judge.failures import CallFailed
from gradewell.schemas.grades import Result
from gradewell.store.batch_record import BatchRecord
from gradewell.store.chunks import Chunk
from gradewell.store.grades import GradeRecord

log = logging.getLogger("gradewell")

OnLoad = Callable[[BatchRecord, float], None]
"""Told for how many of a batch's grades this chunk has calls to make, whenever that changes."""


async def grade_chunk(
    backend: Backend, owned: OwnedChunk, loader: ChunkLoader, on_load: OnLoad, unsaved: UnsavedCalls
) -> None:
    """Safe to run again, anywhere: it skips stored grades and replays stored replies."""
    batch, chunk, key = owned
    on_load(batch, len(chunk.positions))
    lease = ChunkLease(backend, batch, chunk, key, unsaved)
    work = asyncio.create_task(_grade_all(backend, batch, chunk, lease, loader, on_load))
    try:
        await lease.hold_during(work)
    finally:
        work.cancel()


async def _grade_all(
    backend: Backend,
    batch: BatchRecord,
    chunk: Chunk,
    lease: ChunkLease,
    loader: ChunkLoader,
    on_load: OnLoad,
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
        pending, refused = await loader.load(batch, chunk, connections, lease)
    except Unavailable:
        return
    except (CallFailed, Invalid) as error:
        lease.stop(PauseReason(Failure(code=error.code, message=str(error))))
        return
    except Exception:
        log.exception("A chunk of batch %s could not be loaded.", batch.id)
        lease.stop(PauseReason(OUR_FAULT))
        return
    for record, call_log, why in refused:
        _fail(record, why, call_log, lease)
    load: float = len(pending)
    lease.grades_left = len(pending)

    def add_load(grades: float) -> None:
        nonlocal load
        load += grades
        on_load(batch, max(load, 0))

    async def grade(planned: PlannedGrade, together: "asyncio.Task[None] | None") -> None:
        await _grade(planned, lease, together, pricings)
        lease.grades_left -= 1
        add_load(-1)

    def begin(item: list[PlannedGrade]) -> Iterator[Awaitable[None]]:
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


async def _grade(
    planned: PlannedGrade,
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

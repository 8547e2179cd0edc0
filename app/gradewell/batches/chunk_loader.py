"""Reads the pending grades of chunks, plans them, and finds the replies that they can reuse."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pydantic_core import to_json

from gradewell.backend import Backend
from gradewell.batches import cascades
from gradewell.batches.lease import ChunkLease
from gradewell.core.errors import Invalid
from gradewell.core.ids import position_of
from gradewell.core.outcomes import Failure
from gradewell.core.read_ahead import read_ahead
from gradewell.grading import cache, cascade
from gradewell.grading.batched_calls import BatchedCalls
from gradewell.grading.call_log import CallLog, Question
from gradewell.grading.plan import Plan
from gradewell.grading.planner import Planner
from gradewell.grading.questions import cache_keys, questions_of
from gradewell.grading.shared_starts import SharedStarts
from gradewell.judge.cascade import Cascade
from gradewell.judge.connection import JudgeConnection
from gradewell.schemas.batches import BulkOptions
from gradewell.schemas.calls import StoredItem
from gradewell.store import calls, grades, provider_requests
from gradewell.store.batch_record import BatchRecord
from gradewell.store.chunks import Chunk
from gradewell.store.grades import GradeRecord
from gradewell.store.group_commit import GroupCommit


class PlannedGrade(NamedTuple):
    record: GradeRecord
    plan: Plan
    questions: list[Question]
    call_log: CallLog
    stored_calls: int
    """How many calls the log began with."""
    in_cascade: cascade.CascadeGrade | None


class RefusedGrade(NamedTuple):
    """It passed the checks of the release that took it in, and does not pass today's."""

    record: GradeRecord
    call_log: CallLog
    why: Failure


class LoadedChunk(NamedTuple):
    planned: list[PlannedGrade]
    refused: list[RefusedGrade]


class _Request(NamedTuple):
    batch: BatchRecord
    chunk: Chunk
    connections: list[JudgeConnection]
    lease: ChunkLease


class ChunkLoader:
    """Loads a job's chunks. Those that are graded alike share a thread, a planner and queries.

    Others are loaded apart, so that one batch's slow template holds up no batch without it.
    """

    def __init__(self, backend: Backend) -> None:
        self._load = lambda requests: asyncio.to_thread(_load_alike, backend, requests)
        self._groups: dict[bytes, GroupCommit[_Request, dict[str, LoadedChunk]]] = {}

    async def load(
        self,
        batch: BatchRecord,
        chunk: Chunk,
        connections: list[JudgeConnection],
        lease: ChunkLease,
    ) -> LoadedChunk:
        setup = [batch.setup.get(name) for name in ("options", "rubric", "rubrics")]
        alike = to_json([batch.project, batch.mode, *setup])
        group = self._groups.setdefault(alike, GroupCommit(self._load))
        return (await group.add(_Request(batch, chunk, connections, lease)))[chunk.id]


def _load_alike(backend: Backend, requests: list[_Request]) -> dict[str, LoadedChunk]:
    """By chunk id. A job has at most one chunk of a batch."""
    planner, read = _planner(backend, requests[0].batch), backend.database.read_blocking
    request_of = {grade_id: one for one in requests for grade_id in one.chunk.grade_ids}
    records = [one for one in read(grades.find_all, list(request_of)) if one.status == "pending"]
    earlier = read(calls.of_grades, [record.id for record in records])
    batched: dict[str, BatchedCalls] = {}
    for request in requests:
        if request.batch.uses_batch_api:
            own = [record for record in records if request_of[record.id] is request]
            batched |= _batched_calls(backend, request, own)
    loaded = {one.chunk.id: LoadedChunk([], []) for one in requests}
    for record, plan in _with_plans(planner, records):
        batch, chunk, connections, lease = request_of[record.id]
        stored = earlier.get(record.id, [])
        call_log = CallLog(record.id, calls.by_question(stored), stored, on_sent=lease.add_call)
        call_log.batched = batched.get(record.item_id)
        if len(planner.rubrics) > 1:
            call_log.item = StoredItem(record.item_id, record.item)
        if isinstance(plan, Invalid):
            why = Failure(code=plan.code, message=plan.message)
            loaded[chunk.id].refused.append(RefusedGrade(record, call_log, why))
            continue
        plan.warnings.extend(record.result.warnings)
        questions = questions_of(plan, connections) if connections else []
        in_cascade = None
        if isinstance(planner.judge, Cascade):
            in_cascade = cascades.cascade_grade(batch, planner, record, plan, call_log)
        grade = PlannedGrade(record, plan, questions, call_log, len(stored), in_cascade)
        loaded[chunk.id].planned.append(grade)
    for planned, _ in loaded.values():
        shared_starts = SharedStarts([one.plan for one in planned])
        for one in planned:
            one.call_log.shared_starts = shared_starts
    if planner.options.cache:
        pending = [one for planned, _ in loaded.values() for one in planned]
        wanted = [(one.call_log.stored, cache_keys(one.questions)) for one in pending]
        read(cache.load_for_many, wanted)
    return loaded


def _planner(backend: Backend, batch: BatchRecord) -> Planner:
    options = BulkOptions.model_validate(batch.setup["options"])
    rubric, rubrics = batch.setup["rubric"], batch.setup.get("rubrics")
    return Planner(
        backend, batch.project, batch.mode, options, rubric, rubrics=rubrics, in_use=True
    )


def _batched_calls(
    backend: Backend, request: _Request, records: Sequence[GradeRecord]
) -> dict[str, BatchedCalls]:
    """By item id, for a batch that uses a provider's Batch API."""
    item_ids = [record.item_id for record in records]
    stored = backend.database.read_blocking(provider_requests.of_items, item_ids)
    return {
        item_id: BatchedCalls(
            request.batch.id, item_id, own, lambda: request.lease.progress.requests
        )
        for item_id, own in stored.items()
    }


def _with_plans(
    planner: Planner, records: Sequence[GradeRecord]
) -> Iterator[tuple[GradeRecord, Plan | Invalid]]:
    """An item is planned once, under all the rubrics. A grade's position tells which is its own."""
    by_item = [list(group) for _, group in groupby(records, lambda record: record.item_id)]
    planned = read_ahead(planner.plan_each([group[0].item for group in by_item]))
    for group, plans in zip(by_item, planned, strict=True):
        for record in group:
            yield record, plans[position_of(record.id) % len(plans)]

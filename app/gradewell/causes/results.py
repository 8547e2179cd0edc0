"""Reads a search for causes back. Its counts come from the sorting batch's grades."""

import asyncio
import time
from datetime import timedelta

from gradewell.backend import Backend
from gradewell.batches import control, states
from gradewell.batches.rubric_choice import chosen_rubric
from gradewell.core.access import Caller
from gradewell.core.errors import NotFound
from gradewell.core.ids import now
from gradewell.core.outcomes import INTERRUPTED, Failure
from gradewell.schemas.batches import ACTIVE, BatchStatus, Counts
from gradewell.schemas.causes import OTHER, Cause, Causes, CausesQuery
from gradewell.schemas.grades import Usage
from gradewell.store import batches, causes
from gradewell.store.batch_record import BatchRecord
from gradewell.store.causes import BatchIds, CauseAnalysis
from gradewell.store.database import Connection
from gradewell.store.filters import HIDDEN

NOT_FINISHED = Failure(
    code=INTERRUPTED.code, message="The service stopped while the causes were named. Ask again."
)
_POLL_SECONDS = 0.1
# Past this, the process that was naming the causes is taken to have been killed.
_NAMING_DEADLINE = timedelta(minutes=10)


async def get_causes(backend: Backend, caller: Caller, batch_id: str, query: CausesQuery) -> Causes:
    batch = await backend.database.read(states.existing, caller, batch_id)
    rubric = rubric_named(batch, query.rubric)
    return await latest_causes(backend, caller, [batch_id], rubric, query.wait)


async def latest_causes(
    backend: Backend, caller: Caller, searched: BatchIds, rubric: str | None, wait: float
) -> Causes:
    def read(connection: Connection) -> Causes:
        analysis = causes.latest(connection, searched, (rubric or "").lower())
        if analysis is None:
            raise NotFound("Nobody has asked for these causes yet. POST to this address first.")
        return causes_of(connection, analysis)

    deadline = time.monotonic() + wait
    while True:
        found = await backend.database.read(read)
        left = deadline - time.monotonic()
        if found.status not in ACTIVE or left <= 0 or backend.stopping.is_set():
            return found
        if found.causes:
            await control.get_batch(backend, caller, found.id, left)
        else:
            await asyncio.sleep(_POLL_SECONDS)


def rubric_named(batch: BatchRecord, wanted: str | None) -> str | None:
    """None stands for the whole batch, and so also for its only rubric."""
    name = chosen_rubric(batch, wanted) if wanted else None
    return name if len(batch.rubric_names) > 1 else None


def causes_of(connection: Connection, analysis: CauseAnalysis) -> Causes:
    about = {"id": analysis.id, "batch_id": analysis.batch_id, "rubric": analysis.request["rubric"]}
    naming_usage = Usage(**analysis.usage)
    sorting = batches.find(connection, analysis.id)
    if sorting is None or sorting.status in HIDDEN:
        status, failure = _status_before_sorting(analysis, is_storing=sorting is not None)
        return Causes(
            **about,
            status=status,
            status_code=failure and failure.code,
            status_reason=failure and failure.message,
            counts=Counts(total=analysis.request["low"], pending=analysis.request["low"]),
            causes=[],
            usage=naming_usage,
        )
    batch = sorting.public()
    return Causes(
        **about,
        status=batch.status,
        status_code=batch.status_code,
        status_reason=batch.status_reason,
        counts=batch.counts,
        causes=_counted(connection, analysis),
        usage=Usage.total([naming_usage, batch.usage]),
    )


def _status_before_sorting(
    analysis: CauseAnalysis, *, is_storing: bool
) -> tuple[BatchStatus, Failure | None]:
    if analysis.error:
        return "failed", Failure(**analysis.error)
    if not analysis.request["low"]:
        return "completed", None
    is_overdue = now() - analysis.created_at > _NAMING_DEADLINE
    return ("failed", NOT_FINISHED) if is_overdue and not is_storing else ("running", None)


def _counted(connection: Connection, analysis: CauseAnalysis) -> list[Cause]:
    described = analysis.causes | {OTHER: "None of the named causes fits."}
    grade_ids: dict[str, list[str]] = {name: [] for name in described}
    for grade_id, name in causes.sorted_grades(connection, analysis.id):
        grade_ids[name].append(grade_id)
    found = [
        Cause(name=name, description=described[name], count=len(ids), grade_ids=ids)
        for name, ids in grade_ids.items()
    ]
    return sorted(found, key=lambda cause: (cause.name == OTHER, -cause.count))

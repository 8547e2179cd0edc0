"""A chunk's transactions: taking it over, saving what it has done, and abandoning it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gradewell.batches import cascades, holds, key_pauses, states
from gradewell.budgets.budget import Budget
from gradewell.core.access import CallerKey
from gradewell.core.ids import new_id, now
from gradewell.core.outcomes import CHECKS_FAILED, Failure
from gradewell.core.spending import Spend
from gradewell.grading.batched_calls import RequestChanges
from gradewell.grading.pipeline import usage_of
from gradewell.grading.save import UnsavedGrade, UnsavedWork, save
from gradewell.schemas.batches import ACTIVE, BatchStatus
from gradewell.schemas.calls import CallRecord
from gradewell.schemas.savings import added, total
from gradewell.store import (
    batches,
    chunks,
    deliveries,
    keys,
    monitor_spending,
    provider_requests,
    spending,
)
from gradewell.store.batch_record import BatchRecord
from gradewell.store.chunks import Chunk
from gradewell.store.database import Connection
from gradewell.store.grades import GradeRecord

_MOST_METRIC_KEYS = 500
# A grade's own message quotes the judge, and would outlive that grade's deletion.
_BATCH_MESSAGES = {
    f"{what}_failed": f"Some {what} failed and were left out." for what in ("samples", "votes")
}


@dataclass(frozen=True, slots=True)
class PauseReason:
    """Why the whole batch has to stop."""

    why: Failure
    transient: bool = False
    """Whether it may pass by itself, so that the batch tries again later."""
    retry_after: float | None = None


@dataclass(slots=True)
class Progress:
    """What has happened since the last write."""

    calls: list[CallRecord] = field(default_factory=list)
    grades: list[UnsavedGrade] = field(default_factory=list)
    released_usd: float = 0
    """What the chunk no longer needs to reserve under the batch's cap."""
    pause: PauseReason | None = None
    refused: Spend | None = None
    """The estimate of a call that the key could not afford."""
    requests: RequestChanges = field(default_factory=RequestChanges)

    def __bool__(self) -> bool:
        return bool(self.calls or self.grades or self.pause or self.refused or self.requests)


class OwnedChunk(NamedTuple):
    batch: BatchRecord
    chunk: Chunk
    key: CallerKey | None
    """The key whose limits the batch counts against."""


def take_over(connection: Connection, job_id: str) -> list[OwnedChunk]:
    """Gives each of a job's chunks a new owner."""
    # Locks are taken in one order, so that processes cannot deadlock: batches, and then keys.
    seen = sorted(chunks.of_job(connection, job_id), key=lambda chunk: chunk.batch_id)
    locked = [found for chunk in seen if (found := _lock(connection, chunk))]
    locked.sort(key=lambda found: found[0].key_id or "")
    return [_take_over(connection, batch, chunk) for batch, chunk in locked]


def _take_over(connection: Connection, batch: BatchRecord, chunk: Chunk) -> OwnedChunk:
    _count_as_spent(connection, batch, chunk)
    owner, uncapped = new_id(), batch.max_cost_usd is None
    chunks.update(connection, chunk.id, owner=owner, reserved=0, uncapped=uncapped)
    if batch.status == "queued":
        batch.status, batch.started_at = "running", now()
        batch.done_at_start = batch.graded + batch.failed
    batches.save(connection, batch)
    key = keys.with_limits(connection, batch.key_id) if batch.key_id else None
    return OwnedChunk(batch, chunk._replace(owner=owner, uncapped=uncapped), key)


def save_progress(
    connection: Connection,
    mine: Chunk,
    progress: Progress,
    budgets: Sequence[Budget],
    *,
    last: bool,
    is_retry: bool,
    exports: bool,
) -> BatchRecord | None:
    """Returns the batch, if the chunk is still this owner's. The `last` save releases the chunk.

    Replies are paid for, so they are saved whoever owns the chunk now. With `exports`, a monitor's
    finished grades are queued for `export_grades`.
    """
    batch = batches.find(connection, mine.batch_id, lock=True)
    used_before = batch.cap_used_usd if batch else 0
    # A Batch API's result gives a call of the same id to each worker that reads it.
    may_be_saved = is_retry or any(call.provider_batch for call in progress.calls)
    work = UnsavedWork(progress.calls, progress.grades, budgets, may_be_saved)
    with cascades.counting_escalated(connection, batch, progress.grades):
        saved = save(connection, [work], batch)
    chunk = chunks.find(connection, mine.id)
    owned = chunk is not None and chunk.owner == mine.owner
    if last and (owned or chunk is None) and (batch is None or batch.key_id):
        spending.release(connection, [mine.id])  # The key's reservation has the chunk's id.
    if batch is None:
        return None
    if exports and batch.kind == "monitor":
        deliveries.add_exports(connection, saved.finished)
    cost = _add_usage(batch, saved.stored)
    _add_results(batch, saved.finished)
    _add_savings(batch, progress.grades, saved.finished)
    if batch.uses_batch_api:
        if owned:
            changes = progress.requests
            provider_requests.replace(connection, changes.dropped, changes.queued)
        provider_requests.delete_finished(connection, [one.item_id for one in saved.finished])

    was_committed = len(saved.charged) < len(progress.calls)
    released = 0 if was_committed else progress.released_usd
    if chunk and owned and last:
        chunks.release(connection, batch, chunk)
    elif chunk and owned and released:
        chunks.update(connection, chunk.id, reserved=max(0, round(chunk.reserved - released, 12)))
    elif not owned and not is_retry:  # It was counted as spent when the chunk was taken away.
        batch.cap_used_usd = max(0, round(batch.cap_used_usd - released, 12))

    if progress.pause and owned:
        interrupt(connection, batch, progress.pause)
    if progress.refused or not all(call.provider_batch for call in saved.charged):
        key_pauses.pause_if_over(connection, batch, progress.refused)
    holds.move_if_reached(connection, batch)
    states.complete_if_done(connection, batch)
    monitor_spending.add(connection, batch, batch.cap_used_usd - used_before, cost)
    if batch.background and batch.status == "completed":
        batches.delete(connection, batch.id)
    else:
        batches.save(connection, batch)
    return batch if owned else None


def interrupt(connection: Connection, batch: BatchRecord, pause: PauseReason) -> None:
    """Pauses an active batch, with a timed retry if the cause may pass. A bug fails the batch."""
    if batch.status not in ACTIVE:
        return
    if batch.monitor_id and pause.why.code == "cost_cap":
        states.pause_until_tomorrow(connection, batch)
    elif pause.transient or (batch.is_unattended and pause.why.code != "cost_cap"):
        states.pause_with_backoff(connection, batch, pause.why, pause.retry_after)
    else:
        status: BatchStatus = "failed" if pause.why.code == "internal_error" else "paused"
        states.stop(connection, batch, status, pause.why)


def pause_for_missing_judge(connection: Connection, batch: BatchRecord) -> None:
    """No worker has the batch's model. Another would mix verdicts, so a person must choose."""
    message = (
        f"No worker has the judge {batch.judge} with the model that this batch began with. "
        "Configure that again and resume, or grade the batch again with the new model."
    )
    interrupt(connection, batch, PauseReason(Failure(code="judge_changed", message=message)))


def abandon(connection: Connection, chunk_id: str) -> None:
    """Frees the items of a chunk whose job ended without doing so."""
    seen = chunks.find(connection, chunk_id)
    if locked := seen and _lock(connection, seen):
        batch, chunk = locked
        _count_as_spent(connection, batch, chunk)
        chunks.release(connection, batch, chunk)
        batches.save(connection, batch)


def _lock(connection: Connection, seen: Chunk) -> tuple[BatchRecord, Chunk] | None:
    """Locks a chunk's batch, and reads the chunk again. None if either has gone."""
    batch = batches.find(connection, seen.batch_id, lock=True)
    chunk = chunks.find(connection, seen.id)
    return (batch, chunk) if batch and chunk else None


def _count_as_spent(connection: Connection, batch: BatchRecord, chunk: Chunk) -> None:
    """Counts what any earlier owner of the chunk had reserved."""
    if chunk.owner is None:
        return
    batch.cap_used_usd = round(batch.cap_used_usd + chunk.reserved, 12)
    if batch.key_id:
        spending.count_as_spent(connection, batch.key_id, chunk.id)
    monitor_spending.add(connection, batch, chunk.reserved)


def _add_usage(batch: BatchRecord, sent: list[CallRecord]) -> float | None:
    """Returns the cost that it added."""
    usage = usage_of(sent)
    batch.calls += usage.calls
    batch.prompt_tokens += usage.prompt_tokens
    batch.completion_tokens += usage.completion_tokens
    batch.cost_usd = total(batch.cost_usd, usage.cost_usd)
    if any(call.reply is not None and call.purpose != "probe" for call in sent):
        batch.down_since = None
    return usage.cost_usd


def _add_savings(batch: BatchRecord, grades: list[UnsavedGrade], done: list[GradeRecord]) -> None:
    """Adds those of the grades in `done`. Another worker may have finished the others."""
    ids = {record.id for record in done}
    for grade in grades:
        if grade.saved and grade.record.id in ids and batch.saved is not None:
            batch.saved = added(batch.saved, grade.saved)


def _add_results(batch: BatchRecord, done: list[GradeRecord]) -> None:
    """Counts the grades, and notes their metrics and each new kind of warning."""
    failed = sum(one.status == "failed" for one in done)
    batch.failed += failed
    batch.graded += len(done) - failed
    known = {warning["code"] for warning in batch.warnings}
    if batch.kind == "audit":  # An audit plants verdicts. The caller's own were found at intake.
        known.add("forged_verdict")
    for one in done:
        for key, metric in one.result.metrics.items():
            if key in batch.metric_keys or len(batch.metric_keys) < _MOST_METRIC_KEYS:
                batch.metric_keys[key] = batch.metric_keys.get(key) or metric.passed is not None
        if CHECKS_FAILED.code not in known and any(m.error for m in one.result.metrics.values()):
            known.add(CHECKS_FAILED.code)
            batch.warnings.append(CHECKS_FAILED.model_dump())
        for warning in one.result.warnings:
            if warning.code not in known:
                known.add(warning.code)
                message = f"One or more items: {_BATCH_MESSAGES.get(warning.code, warning.message)}"
                batch.warnings.append({"code": warning.code, "message": message})

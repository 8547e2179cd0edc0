"""The transactions of chunks: taking them over, saving what they have done, and abandoning one."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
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
from gradewell.grading.save import SaveResult, UnsavedGrade, UnsavedWork, save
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


class ChunkSave(NamedTuple):
    """An owner's request to save its chunk's progress."""

    chunk: Chunk
    progress: Progress
    budgets: Sequence[Budget]
    last: bool
    """The last save releases the chunk."""
    is_retry: bool
    exports: bool
    """Whether a monitor's finished grades are queued for `export_grades`."""

    def work(self, batch: BatchRecord | None) -> UnsavedWork:
        calls = self.progress.calls
        # A Batch API's result gives a call of the same id to each worker that reads it.
        may_be_saved = self.is_retry or any(call.provider_batch for call in calls)
        return UnsavedWork(calls, self.progress.grades, self.budgets, may_be_saved, batch)


class _Saved(NamedTuple):
    """A request whose calls and grades are written, but not yet counted in its batch."""

    request: ChunkSave
    result: SaveResult
    stored: Chunk | None
    """The chunk as the database has it."""

    @property
    def is_owned(self) -> bool:
        return self.stored is not None and self.stored.owner == self.request.chunk.owner


def take_over(connection: Connection, job_id: str) -> list[OwnedChunk]:
    """Gives each of a job's chunks a new owner."""
    # Locks are taken in one order, so that processes cannot deadlock: batches, and then keys.
    seen = chunks.of_job(connection, job_id)
    locked = batches.lock_all(connection, (chunk.batch_id for chunk in seen))
    left = chunks.of_job(connection, job_id)  # Some may have ended before the locks were had.
    left.sort(key=lambda chunk: locked[chunk.batch_id].key_id or "")
    owned = [_take_over(connection, locked[chunk.batch_id], chunk) for chunk in left]
    chunks.set_owners(connection, [one.chunk for one in owned])
    batches.save(connection, *(one.batch for one in owned))
    return owned


def _take_over(connection: Connection, batch: BatchRecord, chunk: Chunk) -> OwnedChunk:
    _count_as_spent(connection, batch, chunk)
    if batch.status == "queued":
        batch.status, batch.started_at = "running", now()
        batch.done_at_start = batch.graded + batch.failed
    key = keys.with_limits(connection, batch.key_id) if batch.key_id else None
    mine = chunk._replace(owner=new_id(), reserved=0, uncapped=batch.max_cost_usd is None)
    return OwnedChunk(batch, mine, key)


def save_progress(
    connection: Connection, requests: list[ChunkSave]
) -> dict[str | None, BatchRecord]:
    """Returns, for each owner who still has its chunk, the chunk's batch.

    Replies are paid for, so they are saved whoever owns the chunk now.
    """
    locked = batches.lock_all(connection, {one.chunk.batch_id for one in requests})
    used_before = {batch.id: batch.cap_used_usd for batch in locked.values()}
    by_batch = _save_work(connection, requests, locked)
    _release_from_keys(connection, by_batch, locked)
    owned: dict[str | None, BatchRecord] = {}
    changed = []
    # Each monitor's spending is locked in turn, so they too go in one order.
    for batch in sorted(locked.values(), key=lambda batch: batch.monitor_id or ""):
        saves = by_batch[batch.id]
        cost = _count(connection, batch, saves)
        _update_state(connection, batch, saves)
        monitor_spending.add(connection, batch, batch.cap_used_usd - used_before[batch.id], cost)
        owned |= {one.request.chunk.owner: batch for one in saves if one.is_owned}
        if batch.background and batch.status == "completed":
            batches.delete(connection, batch.id)
        else:
            changed.append(batch)
    batches.save(connection, *changed)
    return owned


def _save_work(
    connection: Connection, requests: list[ChunkSave], locked: dict[str, BatchRecord]
) -> dict[str, list[_Saved]]:
    """Writes all the calls and grades together. Returns what became of each request, by batch."""
    work = [one.work(locked.get(one.chunk.batch_id)) for one in requests]
    with ExitStack() as stack:
        for batch in locked.values():
            saving = [grade for one in work if one.batch is batch for grade in one.grades]
            stack.enter_context(cascades.counting_escalated(connection, batch, saving))
        results = save(connection, work)
    stored = chunks.find_all(connection, [one.chunk.id for one in requests])
    by_batch = defaultdict(list)
    for one, result in zip(requests, results, strict=True):
        by_batch[one.chunk.batch_id].append(_Saved(one, result, stored.get(one.chunk.id)))
    return by_batch


def _release_from_keys(
    connection: Connection, by_batch: dict[str, list[_Saved]], locked: dict[str, BatchRecord]
) -> None:
    """Ends the reservations of the chunks that end. A key's reservation has its chunk's id."""
    ended = [
        one.request.chunk.id
        for batch_id, saves in by_batch.items()
        if batch_id not in locked or locked[batch_id].key_id
        for one in saves
        if one.request.last and (one.is_owned or one.stored is None)
    ]
    if ended:
        spending.release(connection, ended)


def _count(connection: Connection, batch: BatchRecord, saves: list[_Saved]) -> float | None:
    """Adds what was saved to the batch, and returns its cost."""
    for one in saves:
        progress, finished = one.request.progress, one.result.finished
        if one.request.exports and batch.kind == "monitor":
            deliveries.add_exports(connection, finished)
        _add_results(batch, finished)
        _add_savings(batch, progress.grades, finished)
        if batch.uses_batch_api:
            if one.is_owned:
                changes = progress.requests
                provider_requests.replace(connection, changes.dropped, changes.queued)
            provider_requests.delete_finished(connection, [record.item_id for record in finished])
    return _add_usage(batch, [call for one in saves for call in one.result.stored])


def _update_state(connection: Connection, batch: BatchRecord, saves: list[_Saved]) -> None:
    """Releases chunks and reservations, and pauses or completes the batch."""
    for one in saves:
        _release(connection, batch, one)
    for one in saves:
        progress = one.request.progress
        if progress.pause and one.is_owned:
            interrupt(connection, batch, progress.pause)
        if progress.refused or not all(call.provider_batch for call in one.result.charged):
            key_pauses.pause_if_over(connection, batch, progress.refused)
    holds.move_if_reached(connection, batch)
    states.complete_if_done(connection, batch)


def _release(connection: Connection, batch: BatchRecord, saved: _Saved) -> None:
    """Frees what the chunk no longer needs under the cap, or at its last save the chunk itself."""
    request, chunk = saved.request, saved.stored if saved.is_owned else None
    was_committed = len(saved.result.charged) < len(request.progress.calls)
    released = 0 if was_committed else request.progress.released_usd
    if chunk and request.last:
        chunks.release(connection, batch, chunk)
    elif chunk and released:
        chunks.update(connection, chunk.id, reserved=max(0, round(chunk.reserved - released, 12)))
    elif not chunk and not request.is_retry:  # It was counted as spent when it was taken away.
        batch.cap_used_usd = max(0, round(batch.cap_used_usd - released, 12))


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
    batch = seen and batches.find(connection, seen.batch_id, lock=True)
    if batch and (chunk := chunks.find(connection, chunk_id)):  # It may have ended meanwhile.
        _count_as_spent(connection, batch, chunk)
        chunks.release(connection, batch, chunk)
        batches.save(connection, batch)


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

"""A batch's changes of state. The caller holds the batch's lock, and saves it."""

import logging
from datetime import timedelta
from typing import TYPE_CHECKING

from gradewell.core.access import Caller
from gradewell.core.errors import Conflict, NotFound
from gradewell.core.ids import midnight, now
from gradewell.core.outcomes import Failure
from gradewell.core.text import excerpt
from gradewell.schemas.batches import ACTIVE, BatchStatus
from gradewell.store import batches, deliveries
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.filters import HIDDEN
from gradewell.telemetry.logs import event

if TYPE_CHECKING:
    from gradewell.judge.panel import Panel

SHORTEST_PAUSE = timedelta(seconds=30)
_LONGEST_PAUSE = timedelta(minutes=15)


def existing(
    connection: Connection, caller: Caller, batch_id: str, *, lock: bool = False
) -> BatchRecord:
    batch = batches.find(connection, batch_id, lock=lock)
    if not batch or batch.project != caller.project or batch.background or batch.status in HIDDEN:
        raise NotFound(f"No batch has the id {excerpt(batch_id)}.")
    return batch


def start(batch: BatchRecord) -> None:
    batch.status = "queued"
    batch.status_code = batch.status_reason = None
    batch.started_at = batch.finished_at = batch.resumes_at = None


def check_same_model(batch: BatchRecord, judge: "Panel | None") -> None:
    """Refuses to go on with another model, as a mean of two models' verdicts describes neither."""
    if judge and judge.signature != batch.judge_signature and batch.graded:
        raise Conflict(
            f"{batch.graded:,} grades were given by {batch.model or 'another model'}, and the "
            f"judge {batch.judge} now has {judge.model or 'another'}. To go on, configure the "
            "first again. To use the new one, grade the batch again, with from_batch.",
            code="judge_changed",
        )


def restart(batch: BatchRecord, judge: "Panel | None") -> None:
    """Starts it with the judge as now configured, since the operator may have corrected that."""
    if judge and judge.signature != batch.judge_signature:
        batch.judge_signature, batch.model = judge.signature, judge.model
    start(batch)


def stop(
    connection: Connection, batch: BatchRecord, status: BatchStatus, why: Failure | None = None
) -> None:
    _set_status(batch, status, why)
    _queue_webhook(connection, batch)


def pause_with_backoff(
    connection: Connection, batch: BatchRecord, why: Failure, delay: float | None
) -> None:
    """Pauses for about as long as the judge has been failing, and at least for `delay` seconds."""
    is_first = batch.down_since is None
    batch.down_since = batch.down_since or now()
    wait = min(max(now() - batch.down_since, SHORTEST_PAUSE), _LONGEST_PAUSE)
    _set_status(batch, "paused", why)
    batch.resumes_at = now() + max(wait, timedelta(seconds=min(delay or 0, 86400)))
    if is_first:
        _queue_webhook(connection, batch)


def pause_for(connection: Connection, batch: BatchRecord, why: Failure, seconds: float) -> None:
    _set_status(batch, "paused", why)
    batch.resumes_at = now() + timedelta(seconds=seconds)
    _queue_webhook(connection, batch)


def pause_until_tomorrow(connection: Connection, batch: BatchRecord) -> None:
    """For a monitor's batch whose next call does not fit in the day's budget."""
    message = "Today's budget is spent. Its grades wait for midnight UTC, or for a higher budget."
    left = midnight() + timedelta(days=1) - now()
    pause_for(connection, batch, Failure(code="cost_cap", message=message), left.total_seconds())


def complete_if_done(connection: Connection, batch: BatchRecord) -> None:
    if batch.pending == 0 and batch.status in (*ACTIVE, "paused"):
        batch.next_position = None
        stop(connection, batch, "completed")


def _set_status(batch: BatchRecord, status: BatchStatus, why: Failure | None) -> None:
    batch.status = status
    batch.status_code, batch.status_reason = (why.code, why.message) if why else (None, None)
    batch.resumes_at = None
    batch.finished_at = None if status == "paused" else now()
    if why or not batch.is_unattended:
        level = logging.WARNING if why and why.code != "requested" else logging.INFO
        event(f"batch {status}", level, id=batch.id, code=batch.status_code, project=batch.project)


def _queue_webhook(connection: Connection, batch: BatchRecord) -> None:
    if batch.webhook and not batch.background:
        deliveries.add(connection, batch.webhook, f"batch.{batch.status}", batch.id, batch.public())

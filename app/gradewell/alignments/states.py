"""An alignment's status, which also follows that of its trial. The caller locks and saves it."""

from datetime import timedelta

from gradewell.batches import states as batch_states
from gradewell.core.ids import now
from gradewell.core.outcomes import Failure
from gradewell.schemas.alignments import Alignment
from gradewell.schemas.batches import ACTIVE, BatchStatus
from gradewell.schemas.grades import Usage
from gradewell.store import batches
from gradewell.store.alignments import AlignmentRecord
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.filters import HIDDEN

JUDGE_CHANGED = Failure(
    code="judge_changed",
    message="Its judge now has another model, so the trials could not be compared. Configure the "
    "first again and resume, or start another alignment.",
)


def public(connection: Connection, record: AlignmentRecord) -> Alignment:
    shown = Alignment(**dict(record))
    used = record.cap_used_usd
    if trial := trial_of(connection, record):
        batch = trial.public()
        shown.counts, shown.usage = batch.counts, Usage.total([record.usage, batch.usage])
        used += batch.cap_used_usd
        if record.status == "running" and batch.status in ("paused", "failed"):
            for name in ("status", "status_code", "status_reason", "resumes_at"):
                setattr(shown, name, getattr(batch, name))
    if shown.status_code == "cost_cap":  # A trial knows only its own share of the cap.
        shown.status_reason = (
            f"${used:.6g} is spent, and the next call could pass max_cost_usd. "
            "Raise or remove the cap, then resume."
        )
    return shown


def trial_of(
    connection: Connection, record: AlignmentRecord, *, lock: bool = False
) -> BatchRecord | None:
    batch = batches.find(connection, record.batch_id, lock=lock) if record.batch_id else None
    return batch if batch and batch.status not in HIDDEN else None


def start(record: AlignmentRecord) -> None:
    record.status = "running"
    record.status_code = record.status_reason = record.resumes_at = record.finished_at = None


def stop(
    record: AlignmentRecord,
    status: BatchStatus,
    why: Failure | None = None,
    seconds: float | None = None,
) -> None:
    """With `seconds`, it then goes on by itself."""
    record.status = status
    record.status_code, record.status_reason = (why.code, why.message) if why else (None, None)
    record.resumes_at = None if seconds is None else now() + timedelta(seconds=seconds)
    record.finished_at = None if status == "paused" else now()


def update_trial(connection: Connection, record: AlignmentRecord) -> None:
    """Gives the trial what is left of the cap, and stops it if the alignment has stopped."""
    if (trial := trial_of(connection, record, lock=True)) is None:
        return
    trial.max_cost_usd = record.cap_left_usd
    if record.status_code and trial.status in (*ACTIVE, "paused"):
        why = Failure(code=record.status_code, message=str(record.status_reason))
        status: BatchStatus = "cancelled" if record.status == "cancelled" else "paused"
        batch_states.stop(connection, trial, status, why)
    batches.save(connection, trial)

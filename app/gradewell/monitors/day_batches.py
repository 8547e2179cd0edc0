"""The batches that hold a monitor's grades, and how much of the day's budget they leave.

A monitor adds to one batch until the day ends or the way of grading changes.
"""

import math
from collections.abc import Sequence

from gradewell.backend import Backend
from gradewell.core.ids import midnight, now
from gradewell.core.text import digest
from gradewell.store import batches, grades, monitor_spending, monitors
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.monitors import MonitorRecord

_DROPPED_AT_ONCE = 1000


def open_batch(
    connection: Connection, monitor: MonitorRecord, current: Sequence[BatchRecord], new: BatchRecord
) -> BatchRecord:
    """Today's batch, if it grades as `new` would. Otherwise `new`."""
    for batch in current:
        is_open = batch.id == monitor.batch_id and batch.status != "cancelled"
        if is_open and batch.created_at >= midnight() and _setup_hash(batch) == _setup_hash(new):
            return batch
    new.status, new.created_at, new.finished_at = "completed", now(), now()  # It is empty.
    new.key_id, new.max_cost_usd = monitor.key_id, monitor.budget
    batches.add(connection, new)
    monitor.batch_id, monitor.next_item = new.id, 0
    return new


def _setup_hash(batch: BatchRecord) -> str:
    """The same before and after a batch is stored, which turns its tuples into lists."""
    return digest([batch.setup, batch.judge_signature])


def budget_left(
    connection: Connection, monitor: MonitorRecord, current: Sequence[BatchRecord]
) -> float:
    """The dollars for new picks: the budget, less today's spend and that of the waiting grades."""
    if monitor.budget is None:
        return math.inf
    if any(batch.status_code == "cost_cap" and batch.pending for batch in current):
        return 0
    waiting = sum(batch.pending * expected_cost(batch) for batch in current)
    spent = monitor_spending.today(connection, monitor.id).cap_used_usd
    return max(0, monitor.budget - spent - waiting)


def expected_cost(batch: BatchRecord) -> float:
    """Of one grade: the estimate, or the mean so far if the judge has proved to cost more."""
    done = batch.graded + batch.failed
    return max(batch.cost_each or 0, batch.cap_used_usd / done if done else 0)


async def drop_cancelled_grades(backend: Backend) -> None:
    """Deletes the pending grades of a monitor that was deleted, or of its cancelled batch."""
    database = backend.database
    for batch_id in await database.read(monitors.cancelled_batches):
        while await database.write(_drop_some, batch_id):
            pass
        await database.truncate_wal()


def _drop_some(connection: Connection, batch_id: str) -> bool:
    batch = batches.find(connection, batch_id, lock=True)
    if batch is None or batch.status != "cancelled":
        return False
    ids = monitors.pending_grades(connection, batch_id, _DROPPED_AT_ONCE)
    grades.delete(connection, ids)
    batch.total -= len(ids)
    batches.save(connection, batch)
    return bool(ids and batch.pending)

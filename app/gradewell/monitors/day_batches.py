"""The batches that hold a monitor's grades, and how they share its budget.

A monitor adds to one batch until the day ends or the way of grading changes. The day's budget is
kept as the caps of that day's batches.
"""

from collections.abc import Sequence
from datetime import datetime

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.core.ids import now
from gradewell.core.text import digest
from gradewell.store import batches, chunks, grades, monitors
from gradewell.store.batches import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.monitors import MonitorRecord

AT_CAP = "cost_cap"
_DROPPED_AT_ONCE = 1000


def midnight() -> datetime:
    return now().replace(hour=0, minute=0, second=0, microsecond=0)


def of_today(found: Sequence[BatchRecord]) -> list[BatchRecord]:
    start = midnight()
    return [batch for batch in found if batch.created_at >= start]


def open_batch(
    connection: Connection, monitor: MonitorRecord, current: list[BatchRecord], new: BatchRecord
) -> BatchRecord:
    """Today's batch, if it grades as `new` would. Otherwise `new`, which joins `current`."""
    for batch in of_today(current):
        is_open = batch.id == monitor.batch_id and batch.status != "cancelled"
        if is_open and _setup_hash(batch) == _setup_hash(new):
            return batch
    new.status, new.created_at, new.finished_at = "completed", now(), now()  # It is empty.
    batches.add(connection, new)
    monitor.batch_id, monitor.next_item = new.id, 0
    current.append(new)
    return new


def _setup_hash(batch: BatchRecord) -> str:
    """The same before and after a batch is stored, which turns its tuples into lists."""
    return digest([batch.setup, batch.judge_signature])


def share_budget(
    connection: Connection, monitor: MonitorRecord, current: Sequence[BatchRecord]
) -> None:
    """Sets the caps of today's batches. An earlier one keeps what its pending grades may need."""
    left = monitor.budget
    for batch in of_today(current):
        cap = left
        if left is not None and batch.id != monitor.batch_id:
            each = 2 * max(batch.cost_each or 0, batch.dearest_call * batch.questions_each)
            committed = batch.cap_used_usd + chunks.reserved(connection, batch.id)
            cap = max(committed, min(left, committed + batch.pending * each))
            left = max(0, left - cap)
        if cap != batch.max_cost_usd:
            if batch.status_code == AT_CAP and (cap is None or cap > (batch.max_cost_usd or 0)):
                batch.status_code = batch.status_reason = None
                if batch.pending:
                    states.start(batch)
            batch.max_cost_usd = cap
            batches.save(connection, batch)


async def drop_stopped_grades(backend: Backend) -> None:
    """Deletes the pending grades that the budget did not reach, or whose monitor was deleted."""
    database = backend.database
    for monitor_id, batch_id in await database.read(monitors.stopped_batches):
        while await database.write(_drop_some, monitor_id, batch_id):
            pass
        await database.truncate_wal()


def _drop_some(connection: Connection, monitor_id: str, batch_id: str) -> bool:
    monitor = monitors.find(connection, id=monitor_id, lock=True)
    batch = batches.find(connection, batch_id, lock=True)
    if batch is None or (monitor_id, batch_id) not in monitors.stopped_batches(connection):
        return False
    ids = monitors.pending_grades(connection, batch_id, _DROPPED_AT_ONCE)
    before = monitors.count_spans(connection, batch_id)
    grades.delete(connection, ids)
    batch.total -= len(ids)
    if batch.status_code == AT_CAP:
        if monitor:
            dropped = before - monitors.count_spans(connection, batch_id)
            monitor.count({"picked": -dropped, "over_budget": dropped})
            monitors.save(connection, monitor)
        if not batch.pending:  # It keeps its code, which tells intake that the budget is spent.
            batch.status, batch.finished_at, batch.next_position = "completed", now(), None
    batches.save(connection, batch)
    return bool(ids and batch.pending)

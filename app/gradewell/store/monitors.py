"""Monitors: their stored record, their batches, and the spans that they have picked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from gradewell.core.ids import item_ids, now
from gradewell.store import monitor_spending
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.filters import HIDDEN, with_status
from gradewell.store.inserts import insert_rows
from gradewell.store.tables import batches, chunks, grades, monitor_spans, monitors

_KEYS_AT_ONCE = 5000
_PENDING = batches.c.total - batches.c.graded - batches.c.failed


@dataclass(slots=True)
class MonitorRecord:
    id: str
    project: str
    key: str
    definition: dict[str, Any]
    """The fields of a `MonitorRequest` that were given."""
    key_id: str | None = None
    """The API key that created or last changed it, whose limits its grades count against."""
    batch_id: str | None = None
    """The batch that it last added to, which may since have been deleted."""
    next_item: int = 0
    """The position of the next item in that batch."""
    counts: dict[str, int] = field(default_factory=dict)
    problem: str | None = None
    """Why it was paused, or why the latest spans in its sample could not be graded."""
    alert_state: dict[str, Any] | None = None
    """`save` leaves it alone."""
    created_at: datetime = field(default_factory=now)

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    @property
    def paused(self) -> bool:
        return bool(self.definition.get("paused"))

    @property
    def sample(self) -> float:
        return float(self.definition.get("sample", 1))

    @property
    def budget(self) -> float | None:
        return self.definition.get("max_cost_usd_per_day")

    def count(self, more: Mapping[str, int]) -> None:
        self.counts = self.counts | {name: self.counts.get(name, 0) + n for name, n in more.items()}


def add(connection: Connection, monitor: MonitorRecord) -> None:
    row = {name: getattr(monitor, name) for name in MonitorRecord.__dataclass_fields__}
    connection.execute(monitors.insert(), row)
    monitor_spending.start(connection, monitor.id)


def save(connection: Connection, monitor: MonitorRecord) -> None:
    changing = ("definition", "key_id", "batch_id", "next_item", "counts", "problem")
    row = {name: getattr(monitor, name) for name in changing}
    connection.execute(monitors.update().filter_by(id=monitor.id), row)


def delete(connection: Connection, monitor_id: str) -> None:
    connection.execute(monitors.delete().filter_by(id=monitor_id))


def find_all(
    connection: Connection, /, *, lock: bool = False, **columns: str
) -> list[MonitorRecord]:
    """Those with these values, by name. Lock a monitor before any of its batches."""
    query = monitors.select().filter_by(**columns).order_by(monitors.c.key)
    rows = connection.execute(query.with_for_update(key_share=True) if lock else query)
    return [MonitorRecord(**row) for row in rows.mappings()]


def find(connection: Connection, *, lock: bool = False, **columns: str) -> MonitorRecord | None:
    return next(iter(find_all(connection, lock=lock, **columns)), None)


def current_batches(
    connection: Connection, monitor_id: str, since: datetime, *, lock: bool = False
) -> list[BatchRecord]:
    """Its batches that began `since` then or have pending grades, oldest first."""
    query = batches.select().filter_by(monitor_id=monitor_id).order_by(batches.c.id)
    query = query.where((batches.c.created_at >= since) | (_PENDING > 0))
    query = query.where(batches.c.status.not_in(HIDDEN))
    rows = connection.execute(query.with_for_update(key_share=True) if lock else query)
    return [BatchRecord(**row) for row in rows.mappings()]


def cancelled_batches(connection: Connection) -> Sequence[str]:
    """Monitors' batches with pending grades that will never be made."""
    query = sa.select(batches.c.id).where(
        batches.c.monitor_id.is_not(None),
        batches.c.status == "cancelled",
        _PENDING > 0,
        ~sa.exists().where(chunks.c.batch_id == batches.c.id),
    )
    return connection.scalars(query).all()


def pending_grades(connection: Connection, batch_id: str, count: int) -> Sequence[str]:
    query = sa.select(grades.c.id).where(grades.c.id.between(*item_ids(batch_id)))
    query = query.where(*with_status("pending")).order_by(grades.c.id)
    return connection.scalars(query.limit(count)).all()


def known_spans(connection: Connection, monitor_id: str, keys: Collection[str]) -> set[str]:
    """Those of the `keys` that the monitor has picked before."""
    wanted, found = list(keys), set[str]()
    query = sa.select(monitor_spans.c.key).filter_by(monitor_id=monitor_id)
    for start in range(0, len(wanted), _KEYS_AT_ONCE):
        some = wanted[start : start + _KEYS_AT_ONCE]
        found.update(connection.scalars(query.where(monitor_spans.c.key.in_(some))))
    return found


def add_spans(connection: Connection, monitor_id: str, item_of: Mapping[str, str]) -> None:
    rows = [{"monitor_id": monitor_id, "key": key, "item_id": one} for key, one in item_of.items()]
    insert_rows(connection, monitor_spans, rows)

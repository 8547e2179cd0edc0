"""What a monitor has spent today, in UTC. It is kept apart from batches, which can be deleted."""

from dataclasses import asdict, dataclass
from datetime import date

from gradewell.core.ids import now
from gradewell.schemas.savings import total
from gradewell.store.batch_record import BatchRecord
from gradewell.store.database import Connection
from gradewell.store.tables import monitor_spending


@dataclass(slots=True)
class DaySpend:
    """The amounts mean what they do in a `BatchRecord`."""

    monitor_id: str
    day: date
    cap_used_usd: float = 0
    cost_usd: float | None = 0
    dearest_call: float = 0


def start(connection: Connection, monitor_id: str) -> None:
    connection.execute(monitor_spending.insert(), asdict(DaySpend(monitor_id, now().date())))


def today(connection: Connection, monitor_id: str, *, lock: bool = False) -> DaySpend:
    """Take this lock last: after a batch's, and after a key's."""
    query = monitor_spending.select().filter_by(monitor_id=monitor_id)
    row = connection.execute(query.with_for_update() if lock else query).mappings().first()
    day = now().date()
    # The day is a later one if another process's clock is ahead.
    return DaySpend(**row) if row and row["day"] >= day else DaySpend(monitor_id, day)


def add(
    connection: Connection, batch: BatchRecord, cap_used_usd: float, cost_usd: float | None = 0
) -> None:
    """Counts what the batch has just spent against its monitor's day, if it has a monitor."""
    if batch.monitor_id is None or (cap_used_usd == 0 and cost_usd == 0):
        return
    spend = today(connection, batch.monitor_id, lock=True)
    spend.cap_used_usd = max(0, round(spend.cap_used_usd + cap_used_usd, 12))
    spend.cost_usd = total(spend.cost_usd, cost_usd)
    spend.dearest_call = max(spend.dearest_call, batch.dearest_call)
    update = monitor_spending.update().filter_by(monitor_id=spend.monitor_id)
    connection.execute(update.values(asdict(spend)))

"""What each annotator has spent on trials, day by day."""

from datetime import date

from gradewell.store.database import Connection, lock
from gradewell.store.tables import spending


def add(
    connection: Connection, holder: str, day: date, cost_usd: float, calls: int
) -> tuple[float, int]:
    """The day's totals, with these added."""
    lock(connection, f"spending/{holder}")
    mine, column = {"holder": holder, "day": day.isoformat()}, spending.c
    connection.execute(spending.delete().where(column.holder == holder, column.day < mine["day"]))
    before = connection.execute(spending.delete().filter_by(**mine).returning(spending)).first()
    totals = (
        max(0, cost_usd + (before.cost_usd if before else 0)),
        max(0, calls + (before.calls if before else 0)),
    )
    connection.execute(spending.insert(), mine | {"cost_usd": totals[0], "calls": totals[1]})
    return totals

"""What each key, and each annotator's trials, have used day by day."""

from datetime import date, timedelta

import sqlalchemy as sa

from gradewell.core.spending import Spend
from gradewell.store.database import Connection, lock
from gradewell.store.tables import spending

_KEPT = timedelta(days=62)
_column = spending.c
_ADD = (
    spending.update()
    .where(_column.holder == sa.bindparam("whose"), _column.day == sa.bindparam("when"))
    .values({name: _column[name] + sa.bindparam(f"more_{name}") for name in Spend._fields})
)
_SINCE = sa.select(*(sa.func.sum(_column[name]) for name in Spend._fields)).where(
    _column.holder == sa.bindparam("whose"), _column.day >= sa.bindparam("when")
)


def hold(connection: Connection, holder: str) -> None:
    """Lets one transaction at a time decide what the holder can still afford."""
    lock(connection, f"spending/{holder}")


def add(connection: Connection, holder: str, day: date, spend: Spend) -> None:
    hold(connection, holder)
    more = {f"more_{name}": value for name, value in spend._asdict().items()}
    if not connection.execute(_ADD, more | {"whose": holder, "when": day.isoformat()}).rowcount:
        old = _column.day < (day - _KEPT).isoformat()
        connection.execute(spending.delete().where(_column.holder == holder, old))
        row = {"holder": holder, "day": day.isoformat()} | spend._asdict()
        connection.execute(spending.insert(), row)


def since(connection: Connection, holder: str, day: date) -> Spend:
    row = connection.execute(_SINCE, {"whose": holder, "when": day.isoformat()}).one()
    return Spend(int(row[0] or 0), int(row[1] or 0), max(0.0, round(row[2] or 0, 12)))

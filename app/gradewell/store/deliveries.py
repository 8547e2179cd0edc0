"""Webhook messages, stored in the transaction that causes them."""

from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from gradewell.core.ids import new_id, now
from gradewell.store.database import Connection, lock
from gradewell.store.tables import deliveries


class Delivery(NamedTuple):
    id: str
    subject_id: str
    webhook: str
    event: str
    body: str
    attempts: int
    due_at: datetime


def add(connection: Connection, webhook: str, event: str, subject_id: str, body: BaseModel) -> None:
    delivery = Delivery(new_id(), subject_id, webhook, event, body.model_dump_json(), 0, now())
    connection.execute(deliveries.insert(), delivery._asdict())


def count(connection: Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(deliveries)).scalar_one()


def any_due(connection: Connection) -> bool:
    due = sa.select(deliveries.c.id).where(deliveries.c.due_at <= now()).limit(1)
    return connection.execute(due).first() is not None


def take_due(connection: Connection, most: int, hold: timedelta) -> list[Delivery]:
    """They come due again after `hold`, in case this process dies while sending them."""
    lock(connection, "deliveries")
    due = deliveries.select().where(deliveries.c.due_at <= now()).order_by(deliveries.c.due_at)
    taken = list(map(Delivery._make, connection.execute(due.limit(most))))
    mine = deliveries.update().where(deliveries.c.id.in_([one.id for one in taken]))
    connection.execute(mine.values(due_at=now() + hold, attempts=deliveries.c.attempts + 1))
    return taken


def postpone(connection: Connection, delivery_id: str, wait: timedelta) -> None:
    connection.execute(deliveries.update().filter_by(id=delivery_id).values(due_at=now() + wait))


def delete(connection: Connection, delivery_id: str) -> None:
    connection.execute(deliveries.delete().filter_by(id=delivery_id))


def delete_about(connection: Connection, subject_id: str) -> None:
    connection.execute(deliveries.delete().filter_by(subject_id=subject_id))

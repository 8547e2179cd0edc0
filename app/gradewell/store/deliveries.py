"""Webhook messages and grades to export, stored in the transaction that causes them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from gradewell.core.ids import new_id, now
from gradewell.store.database import Connection, lock
from gradewell.store.grades import GradeRecord
from gradewell.store.tables import deliveries

_EXPORT = "(export)"
"""In place of a webhook's name, for a grade to export. No webhook can be named so."""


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


def any_due(connection: Connection, skipped: Sequence[str]) -> bool:
    return _any(connection, _is_due(skipped))


def _any(connection: Connection, is_due: sa.ColumnElement[bool]) -> bool:
    due = sa.select(deliveries.c.id).where(is_due).limit(1)
    return connection.execute(due).first() is not None


def take_due(
    connection: Connection, most: int, lease: timedelta, skipped: Sequence[str]
) -> list[Delivery]:
    """They come due again after `lease`, in case this process dies while sending them."""
    return _take(connection, _is_due(skipped), most, lease)


def _take(
    connection: Connection, is_due: sa.ColumnElement[bool], most: int, lease: timedelta
) -> list[Delivery]:
    lock(connection, "deliveries")
    due = deliveries.select().where(is_due).order_by(deliveries.c.due_at)
    taken = list(map(Delivery._make, connection.execute(due.limit(most))))
    mine = deliveries.update().where(deliveries.c.id.in_([one.id for one in taken]))
    connection.execute(mine.values(due_at=now() + lease, attempts=deliveries.c.attempts + 1))
    return taken


def postpone(connection: Connection, delivery_id: str, wait: timedelta) -> None:
    connection.execute(deliveries.update().filter_by(id=delivery_id).values(due_at=now() + wait))


def postpone_all(connection: Connection, webhook: str, wait: timedelta) -> None:
    """None of the webhook's waiting messages comes due before `wait` has passed."""
    lock(connection, "deliveries")
    until = now() + wait
    sooner = deliveries.update().filter_by(webhook=webhook).where(deliveries.c.due_at < until)
    connection.execute(sooner.values(due_at=until))


def delete_for(connection: Connection, webhook: str) -> None:
    lock(connection, "deliveries")
    connection.execute(deliveries.delete().filter_by(webhook=webhook))


def delete(connection: Connection, delivery_id: str) -> None:
    connection.execute(deliveries.delete().filter_by(id=delivery_id))


def delete_about(connection: Connection, subject_id: str) -> None:
    connection.execute(deliveries.delete().filter_by(subject_id=subject_id))


def _is_due(skipped_webhooks: Sequence[str]) -> sa.ColumnElement[bool]:
    return (deliveries.c.due_at <= now()) & deliveries.c.webhook.not_in(
        [*skipped_webhooks, _EXPORT]
    )


def add_for_grade(connection: Connection, record: GradeRecord) -> None:
    if webhook := (record.options or {}).get("webhook"):
        add(connection, webhook, f"grade.{record.status}", record.id, record.public())


def add_exports(connection: Connection, records: Sequence[GradeRecord]) -> None:
    """They have no body, since the grade is read when it is sent."""
    if rows := [Delivery(new_id(), one.id, _EXPORT, "", "", 0, now())._asdict() for one in records]:
        connection.execute(deliveries.insert(), rows)


def any_exports_due(connection: Connection) -> bool:
    return _any(connection, _is_due_export())


def take_exports(connection: Connection, most: int, lease: timedelta) -> list[Delivery]:
    return _take(connection, _is_due_export(), most, lease)


def postpone_exports(connection: Connection, tried: Sequence[Delivery], wait: timedelta) -> None:
    """Those that were not tried wait too, as they go to the same receiver."""
    postpone_all(connection, _EXPORT, wait)
    mine = deliveries.update().where(deliveries.c.id.in_([one.id for one in tried]))
    connection.execute(mine.values(due_at=now() + wait))


def delete_all(connection: Connection, ids: Sequence[str]) -> None:
    lock(connection, "deliveries")
    connection.execute(deliveries.delete().where(deliveries.c.id.in_(ids)))


def delete_exports_before(connection: Connection, delivery_id: str) -> int:
    lock(connection, "deliveries")
    old = deliveries.delete().filter_by(webhook=_EXPORT).where(deliveries.c.id < delivery_id)
    return connection.execute(old).rowcount


def _is_due_export() -> sa.ColumnElement[bool]:
    return (deliveries.c.due_at <= now()) & (deliveries.c.webhook == _EXPORT)

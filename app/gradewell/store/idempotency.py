"""Idempotency keys. A row points at what its request made, and holds none of its text."""

from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from gradewell.core.ids import now
from gradewell.store.database import Connection
from gradewell.store.inserts import update_rows
from gradewell.store.tables import idempotency_keys as keys

_KEPT = timedelta(hours=24)
# On PostgreSQL this locks the row that it finds, even one that it leaves as it is.
_ADD_OR_REPLACE_EXPIRED = sa.text(
    "INSERT INTO idempotency_keys (project, key, fingerprint, resource_ids, held_until, created_at)"
    " VALUES (:project, :key, :fingerprint, :resource_ids, :held_until, :created_at)"
    " ON CONFLICT (project, key) DO UPDATE SET fingerprint = excluded.fingerprint,"
    " resource_ids = excluded.resource_ids, held_until = excluded.held_until,"
    " created_at = excluded.created_at WHERE idempotency_keys.created_at < :expired_before"
).bindparams(
    *(sa.bindparam(column.name, type_=column.type) for column in keys.c),
    sa.bindparam("expired_before", type_=keys.c.created_at.type),
)


class Claim(NamedTuple):
    fingerprint: str
    resource_ids: list[str]
    held_until: datetime


def claim(
    connection: Connection, project: str, key: str, wanted: Claim, replacing: Claim | None
) -> Claim | None:
    """Stores `wanted` and returns None, if the key is unclaimed or its claim equals `replacing`.

    Otherwise it returns the claim that another request has on the key.
    """
    row = {"project": project, "key": key, "created_at": now()} | wanted._asdict()
    added = connection.execute(_ADD_OR_REPLACE_EXPIRED, row | {"expired_before": now() - _KEPT})
    if added.rowcount:
        return None
    query = sa.select(*keys.c[Claim._fields]).filter_by(project=project, key=key)
    if (found := Claim(*connection.execute(query).one())) != replacing:
        return found
    connection.execute(keys.update().filter_by(project=project, key=key).values(row))
    return None


def extend(connection: Connection, claims: list[tuple[str, str, datetime]]) -> None:
    """Extends claims. Each entry is a project, a key and its new `held_until`."""
    rows = [{"project": project, "key": key, "held_until": end} for project, key, end in claims]
    update_rows(connection, keys, rows)


def forget(connection: Connection, project: str, key: str) -> None:
    connection.execute(keys.delete().filter_by(project=project, key=key))


def forget_expired(connection: Connection) -> None:
    connection.execute(keys.delete().where(keys.c.created_at < now() - _KEPT))

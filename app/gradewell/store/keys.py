"""API keys."""

import sqlalchemy as sa

from gradewell.core.access import Caller
from gradewell.core.ids import ID_PATTERN, now
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.keys import Key
from gradewell.store.database import Connection
from gradewell.store.tables import api_keys, people

_ANY = sa.select(api_keys.c.id).limit(1)
_HOLDER = sa.select(api_keys.c.name, api_keys.c.project, api_keys.c.role).where(
    api_keys.c.hash == sa.bindparam("hash"), api_keys.c.revoked_at.is_(None)
)


def add(connection: Connection, key: Key, hashed: str) -> None:
    connection.execute(api_keys.insert(), key.model_dump() | {"hash": hashed})


def holder(connection: Connection, hashed: str) -> Caller | None:
    row = connection.execute(_HOLDER, {"hash": hashed}).first()
    return Caller(*row) if row else None


def any_made(connection: Connection) -> bool:
    """Revoked keys count, so that revoking the last one does not open the service."""
    return connection.execute(_ANY).first() is not None


def projects(connection: Connection) -> list[str]:
    return list(
        connection.scalars(sa.union(sa.select(api_keys.c.project), sa.select(people.c.project)))
    )


def page(connection: Connection, project: str, paging: Paging) -> Page[Key]:
    query = api_keys.select().where(api_keys.c.project == project)
    if cursor := paging.after(ID_PATTERN):
        query = query.where(api_keys.c.id > cursor)
    rows = connection.execute(query.order_by(api_keys.c.id).limit(paging.limit + 1)).mappings()
    return paging.page([Key.model_validate(row) for row in rows], lambda key: key.id)


def revoke(connection: Connection, project: str, key_id: str) -> bool:
    change = api_keys.update().where(api_keys.c.project == project, api_keys.c.id == key_id)
    first_time = sa.func.coalesce(
        api_keys.c.revoked_at, sa.literal(now(), api_keys.c.revoked_at.type)
    )
    return connection.execute(change.values(revoked_at=first_time)).rowcount == 1

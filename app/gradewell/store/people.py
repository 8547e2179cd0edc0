"""People, with their sign-in links and sessions."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from gradewell.core.ids import ID_PATTERN, now
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.people import Person
from gradewell.store.database import Connection, lock
from gradewell.store.tables import people, sign_ins

Kind = Literal["link", "session"]


def add(connection: Connection, person: Person) -> bool:
    """False if the project has someone of that name."""
    lock(connection, f"people/{person.project}")
    if named(connection, person.project, person.name):
        return False
    connection.execute(people.insert(), person.model_dump())
    return True


def named(connection: Connection, project: str, name: str) -> Person | None:
    return _first(connection, people.select().filter_by(project=project, name=name))


def find(connection: Connection, project: str, person_id: str) -> Person | None:
    return _first(connection, people.select().filter_by(project=project, id=person_id))


def page(connection: Connection, project: str, paging: Paging) -> Page[Person]:
    query = people.select().filter_by(project=project)
    if cursor := paging.after(ID_PATTERN):
        query = query.where(people.c.id > cursor)
    rows = connection.execute(query.order_by(people.c.id).limit(paging.limit + 1)).mappings()
    return paging.page([Person(**row) for row in rows], lambda person: person.id)


def delete(connection: Connection, project: str, person_id: str) -> bool:
    return bool(
        connection.execute(people.delete().filter_by(project=project, id=person_id)).rowcount
    )


def admit(connection: Connection, person: Person, kind: Kind, hashed: str, until: datetime) -> None:
    """A new link takes the place of the person's earlier ones."""
    replaced = (sign_ins.c.person_id == person.id) & (sign_ins.c.kind == "link")
    expired = sign_ins.c.expires_at < now()
    connection.execute(sign_ins.delete().where(expired | replaced if kind == "link" else expired))
    row = {"hash": hashed, "person_id": person.id, "kind": kind, "expires_at": until}
    connection.execute(sign_ins.insert(), row)


def holder(connection: Connection, kind: Kind, hashed: str) -> Person | None:
    query = people.select().join(sign_ins).filter_by(hash=hashed, kind=kind)
    return _first(connection, query.where(sign_ins.c.expires_at > now()))


def spend(connection: Connection, hashed: str) -> bool:
    """False if it was gone already."""
    return bool(connection.execute(sign_ins.delete().filter_by(hash=hashed)).rowcount)


def _first(connection: Connection, query: sa.Executable) -> Person | None:
    row = connection.execute(query).mappings().first()
    return Person(**row) if row else None

"""People, their one-time links and their sessions."""

import secrets
from datetime import timedelta

from gradewell.core.access import Caller
from gradewell.core.errors import Conflict, NotFound, Unauthorized
from gradewell.core.ids import new_id, now
from gradewell.core.text import excerpt
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.people import Invitation, NewPerson, Person
from gradewell.services.keys import hashed
from gradewell.store import people
from gradewell.store.database import Connection, Database

SESSION = timedelta(days=30)
_LINK = timedelta(days=7)
_USED_UP = "This link has been used, or has expired. Ask an admin for a new one."


async def create_person(database: Database, caller: Caller, wanted: NewPerson) -> Invitation:
    name = " ".join(wanted.name.split())
    person = Person(
        id=new_id(), name=name, project=caller.project, role=wanted.role, created_at=now()
    )

    def add(connection: Connection) -> Invitation:
        if not people.add(connection, person):
            message = f"{name} is here already. Make a new link for them instead."
            raise Conflict(message, code="name_taken", field="name")
        return _invite(connection, person)

    return await database.write(add)


async def new_link(database: Database, caller: Caller, person_id: str) -> Invitation:
    def add(connection: Connection) -> Invitation:
        if (person := people.find(connection, caller.project, person_id)) is None:
            raise _nobody(person_id)
        return _invite(connection, person)

    return await database.write(add)


async def named(database: Database, caller: Caller, name: str) -> Person | None:
    return await database.read(people.named, caller.project, " ".join(name.split()))


async def list_people(database: Database, caller: Caller, paging: Paging) -> Page[Person]:
    return await database.read(people.page, caller.project, paging)


async def remove_person(database: Database, caller: Caller, person_id: str) -> None:
    """Their sessions end at once. Their labels and versions stay."""
    if not await database.write(people.delete, caller.project, person_id):
        raise _nobody(person_id)


async def invited(database: Database, token: str) -> Person:
    """Leaves the link unused, since chat programs open links in order to preview them."""
    if (person := await database.read(people.holder, "link", hashed(token))) is None:
        raise Unauthorized(_USED_UP)
    return person


async def sign_in(database: Database, token: str) -> str:
    """Uses up the link, and returns a session's secret."""
    secret = secrets.token_urlsafe(32)

    def exchange(connection: Connection) -> None:
        person = people.holder(connection, "link", hashed(token))
        if person is None or not people.spend(connection, hashed(token)):
            raise Unauthorized(_USED_UP)
        people.admit(connection, person, "session", hashed(secret), now() + SESSION)

    await database.write(exchange)
    return secret


async def signed_in(database: Database, secret: str) -> Caller | None:
    person = await database.look_up(people.holder, "session", hashed(secret))
    return Caller(person.name, person.project, person.role) if person else None


async def sign_out(database: Database, secret: str) -> None:
    await database.write(people.spend, hashed(secret))


def _invite(connection: Connection, person: Person) -> Invitation:
    token, until = secrets.token_urlsafe(32), now() + _LINK
    people.admit(connection, person, "link", hashed(token), until)
    return Invitation(**person.model_dump(), sign_in_path=f"/sign-in/{token}", expires_at=until)


def _nobody(person_id: str) -> NotFound:
    return NotFound(f"Nobody here has the id {excerpt(person_id)}.")

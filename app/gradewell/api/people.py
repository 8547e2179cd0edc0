"""Routes for the people who sign in to the pages."""

from typing import Annotated

from fastapi import Query

from gradewell.api.access import Admin, Services
from gradewell.api.routing import router
from gradewell.schemas.base import Page, Paging
from gradewell.schemas.people import Invitation, NewPerson, Person
from gradewell.services import people

routes = router("/people", "people")


@routes.post("", status_code=201)
async def create_person(wanted: NewPerson, backend: Services, caller: Admin) -> Invitation:
    return await people.create_person(backend.database, caller, wanted)


@routes.get("")
async def list_people(
    paging: Annotated[Paging, Query()], backend: Services, caller: Admin
) -> Page[Person]:
    return await people.list_people(backend.database, caller, paging)


@routes.post("/{person_id}/link", status_code=201)
async def create_sign_in_link(person_id: str, backend: Services, caller: Admin) -> Invitation:
    """Their earlier link stops working."""
    return await people.new_link(backend.database, caller, person_id)


@routes.delete("/{person_id}", status_code=204)
async def remove_person(person_id: str, backend: Services, caller: Admin) -> None:
    """Their sessions end at once. Their labels and versions stay."""
    await people.remove_person(backend.database, caller, person_id)

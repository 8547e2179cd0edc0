"""A project's people and keys."""

from typing import Any

from starlette.responses import Response

from gradewell.core.errors import GradewellError, Invalid
from gradewell.schemas.base import all_pages, validated
from gradewell.schemas.keys import NewKey
from gradewell.schemas.people import NewPerson
from gradewell.services import keys, people
from gradewell.web.routing import Pages
from gradewell.web.visit import Visit

pages = Pages()


@pages.get("/settings", "admin")
async def settings(visit: Visit, error: GradewellError | None = None, **made: Any) -> Response:
    database, caller = visit.backend.database, visit.caller
    response = visit.render(
        "settings.html",
        error,
        people=await all_pages(lambda paging: people.list_people(database, caller, paging)),
        keys=await all_pages(lambda paging: keys.list_keys(database, caller, paging)),
        judges=[await judge.info() for judge in visit.backend.judges.values()],
        **{"invitation": None, "key": None} | made,
    )
    response.headers["Cache-Control"] = "no-store"  # It may show a secret.
    return response


@pages.post("/settings/people", "admin")
async def add_person(visit: Visit) -> Response:
    try:
        wanted = validated(NewPerson, {"name": visit.text("person"), **visit.given("role")})
        invitation = await people.create_person(visit.backend.database, visit.caller, wanted)
    except GradewellError as error:
        return await settings(visit, error)
    return await settings(visit, invitation=invitation)


@pages.post("/settings/people/{person_id}/link", "admin")
async def new_link(visit: Visit, person_id: str) -> Response:
    invitation = await people.new_link(visit.backend.database, visit.caller, person_id)
    return await settings(visit, invitation=invitation)


@pages.post("/settings/people/{person_id}/remove", "admin")
async def remove_person(visit: Visit, person_id: str) -> Response:
    own = await people.named(visit.backend.database, visit.caller, visit.caller.name)
    if visit.entry == "session" and own and own.id == person_id:
        return await settings(visit, Invalid("You cannot remove yourself. Ask another admin."))
    await people.remove_person(visit.backend.database, visit.caller, person_id)
    return visit.redirect("/settings", "Removed. Their labels and versions stay.")


@pages.post("/settings/keys", "admin")
async def add_key(visit: Visit) -> Response:
    try:
        wanted = validated(NewKey, {"name": visit.text("key_name"), **visit.given("role")})
        if visit.entry == "open":
            await _stay_signed_in(visit)
        key = await keys.create_key(visit.backend.database, visit.caller, wanted)
    except GradewellError as error:
        return await settings(visit, error)
    return await settings(visit, key=key)


@pages.post("/settings/keys/{key_id}/revoke", "admin")
async def revoke_key(visit: Visit, key_id: str) -> Response:
    await keys.revoke_key(visit.backend.database, visit.caller, key_id)
    return visit.redirect("/settings", "The key is revoked.")


async def _stay_signed_in(visit: Visit) -> None:
    """The first key closes the service, which would lock out the person who makes it."""
    database, caller = visit.backend.database, visit.author()
    known = await people.named(database, caller, caller.name)
    if known and known.role == "admin":
        invitation = await people.new_link(database, caller, known.id)
    else:
        wanted = NewPerson(
            name=f"{caller.name[:190]} (admin)" if known else caller.name, role="admin"
        )
        invitation = await people.create_person(database, caller, wanted)
    visit.keep_session(await people.sign_in(database, invitation.sign_in_path.rpartition("/")[2]))

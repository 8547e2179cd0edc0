"""The settings page, where an admin manages the project's people and API keys."""

from starlette.responses import Response

from gradewell import idempotency
from gradewell.core.errors import Conflict, GradewellError, Invalid
from gradewell.core.ids import new_id
from gradewell.core.text import digest
from gradewell.operations import keys, people
from gradewell.operations.people import PersonHasKeys
from gradewell.schemas.base import all_pages, validated
from gradewell.schemas.keys import NewKey
from gradewell.schemas.people import Invitation, NewPerson, Person, PersonChange
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages

pages = Pages()


@pages.get("/settings", "admin")
async def settings(
    ctx: PageContext, error: GradewellError | None = None, has_keys: PersonHasKeys | None = None
) -> Response:
    """With `has_keys`, the page asks whether to revoke those keys, and resubmits the form."""
    database, caller = ctx.backend.database, ctx.caller
    response = ctx.render(
        "settings.html",
        error,
        people=await _people(ctx),
        keys=await all_pages(lambda paging: keys.list_keys(database, caller, paging)),
        judges=[await judge.info() for judge in ctx.backend.judges.values()],
        secret=ctx.pop_secret(),
        has_keys=has_keys,
        form_id=new_id(),
    )
    response.headers["Cache-Control"] = "no-store"  # It may show a secret.
    return response


@pages.post("/settings/people", "admin")
async def add_person(ctx: PageContext) -> Response:
    database, notice = ctx.backend.database, None
    try:
        wanted = validated(NewPerson, {"name": ctx.text("person"), **ctx.given("role")})
        if ctx.auth_method == "open":
            name = " ".join(ctx.text("admin_name").split()) or ctx.name or "Admin"
            if name == " ".join(wanted.name.split()):
                if wanted.role == "admin":
                    return ctx.redirect("/settings", await _make_first_admin(ctx, name))
                name = f"{name[:190]} (admin)"
            notice = await _make_first_admin(ctx, name)
        invitation = await people.create_person(database, ctx.caller, wanted)
    except GradewellError as error:
        return await settings(ctx, error)
    return _show_link(ctx, invitation, notice)


@pages.post("/settings/people/{person_id}/link", "admin")
async def new_link(ctx: PageContext, person_id: str) -> Response:
    return _show_link(ctx, await people.new_link(ctx.backend.database, ctx.caller, person_id))


@pages.post("/settings/people/{person_id}/role", "admin")
async def change_role(ctx: PageContext, person_id: str) -> Response:
    is_self = _is_self(ctx, person_id)
    try:
        wanted = validated(PersonChange, ctx.given("role") | {"revoke_keys": _revoke_choice(ctx)})
        if is_self and wanted.role != "admin":
            admins = [person for person in await _people(ctx) if person.role == "admin"]
            if len(admins) == 1:  # An admin key would not let anyone back into these pages.
                raise Invalid("You are the last admin. Make someone else an admin first.")
        person = await people.change_person(ctx.backend.database, ctx.caller, person_id, wanted)
    except PersonHasKeys as has_keys:
        return await settings(ctx, has_keys=has_keys)
    except (Invalid, Conflict) as error:
        return await settings(ctx, error)
    notice = f"{person.name} now has the role {person.role}.{_keys_notice(ctx)}"
    return ctx.redirect("/" if is_self and person.role != "admin" else "/settings", notice)


@pages.post("/settings/people/{person_id}/remove", "admin")
async def remove_person(ctx: PageContext, person_id: str) -> Response:
    if _is_self(ctx, person_id):
        return await settings(ctx, Invalid("You cannot remove yourself. Ask another admin."))
    try:
        await people.remove_person(ctx.backend.database, ctx.caller, person_id, _revoke_choice(ctx))
    except PersonHasKeys as has_keys:
        return await settings(ctx, has_keys=has_keys)
    notice = f"Removed. Their labels and versions stay.{_keys_notice(ctx)}"
    return ctx.redirect("/settings", notice)


@pages.post("/settings/keys", "admin")
async def add_key(ctx: PageContext) -> Response:
    database, notice = ctx.backend.database, None

    async def create(_: list[str]) -> Response:
        key = await keys.create_key(database, ctx.caller, wanted)
        ctx.flash_secret(id=key.id, key=key.key)
        return ctx.redirect("/settings", notice)

    async def repeat(_: list[str]) -> Response:
        return ctx.redirect("/settings", "That form was sent twice, and made only one key.")

    try:
        wanted = validated(NewKey, {"name": ctx.text("key_name"), **ctx.given("role")})
        if ctx.auth_method == "open":
            notice = await _make_first_admin(ctx, ctx.author().name)
        sent = digest([ctx.text("form_id") or new_id(), wanted.name, wanted.role])
        return await idempotency.once(
            ctx.backend, ctx.caller.project, sent, None, run=create, replay=repeat
        )
    except GradewellError as error:
        return await settings(ctx, error)


@pages.post("/settings/keys/{key_id}/revoke", "admin")
async def revoke_key(ctx: PageContext, key_id: str) -> Response:
    await keys.revoke_key(ctx.backend.database, ctx.caller, key_id)
    return ctx.redirect("/settings", "The key is revoked.")


async def _people(ctx: PageContext) -> list[Person]:
    database, caller = ctx.backend.database, ctx.caller
    return await all_pages(lambda paging: people.list_people(database, caller, paging))


def _show_link(ctx: PageContext, invitation: Invitation, notice: str | None = None) -> Response:
    ctx.flash_secret(id=invitation.id, link=invitation.sign_in_path)
    return ctx.redirect("/settings", notice)


def _is_self(ctx: PageContext, person_id: str) -> bool:
    return ctx.auth_method == "session" and ctx.caller.person_id == person_id


def _revoke_choice(ctx: PageContext) -> bool | None:
    return {"revoke": True, "keep": False}.get(ctx.text("keys"))


def _keys_notice(ctx: PageContext) -> str:
    notices = {"revoke": " Those keys are revoked.", "keep": " Those keys still work."}
    return notices.get(ctx.text("keys"), "")


async def _make_first_admin(ctx: PageContext, name: str) -> str:
    """Makes an open service's visitor its first admin, before closing it would lock them out."""
    database = ctx.backend.database
    wanted = validated(NewPerson, {"name": name, "role": "admin"})
    admin = await people.create_person(database, ctx.caller, wanted)
    ctx.start_session(await people.sign_in(database, admin.sign_in_path.rpartition("/")[2]))
    ctx.set_caller(people.as_caller(admin), "session")
    return f"{people.CLOSED_NOTICE} You are signed in as {admin.name}, an admin."

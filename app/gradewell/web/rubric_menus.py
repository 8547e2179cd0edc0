"""The choice of rubrics on the forms that start from an earlier batch."""

from typing import Any

from gradewell.batches import states
from gradewell.core.errors import Invalid
from gradewell.core.names import looks_like_reference
from gradewell.labels.batch_rubrics import rubrics_of
from gradewell.store.batch_record import BatchRecord
from gradewell.web import choices
from gradewell.web.page_context import PageContext
from gradewell.web.system_menus import Menu

_SAME, _LEFT_OUT = "same", "none"


async def form_context(ctx: PageContext, batch_id: str, *, is_regrade: bool) -> dict[str, Any]:
    """A regrade takes several rubrics, and offers the newest version of each. Others take one."""
    batch = await ctx.backend.database.read(states.existing, ctx.caller, batch_id)
    forms = [rubric.form for rubric in rubrics_of(batch)]
    own = set(map(_stored_name, forms))
    others = [one for one in await choices.rubric_menu(ctx) if _stored_name(one[0]) not in own]
    if batch.rubric_names and is_regrade:
        menus = [await _versions_menu(ctx, batch, name) for name in batch.rubric_names]
    elif batch.rubric_names:
        options = [(name, name) for name in batch.rubric_names] + others
        menus = [Menu("Rubric", "rubric", options, ctx.text("rubric"))]
    else:
        versions = await _versions(ctx, forms[0])
        selected = ctx.text("rubric", versions[0][0] if versions and is_regrade else "")
        menus = [
            Menu("Rubric", "rubric", [("", "The same as before"), *versions, *others], selected)
        ]
    return {"rubric_menus": menus, "more_rubrics": others, "takes_several": is_regrade}


async def chosen(ctx: PageContext, batch_id: str, *, is_regrade: bool) -> dict[str, Any]:
    """The form's choices, as the options `rubric`, or `rubrics` and `one_call`."""
    batch = await ctx.backend.database.read(states.existing, ctx.caller, batch_id)
    if not is_regrade:
        form = batch.rubric_form(name := ctx.text("rubric"))
        # A bare name would stand for the published version, which may not be the batch's.
        is_pinned = batch.rubric_names and _stored_name(form) == name
        return {"rubric": form} if is_pinned else ctx.given("rubric")
    kept = {}
    for name in batch.rubric_names:
        if (choice := ctx.text(f"rubric.{name}", _SAME)) != _LEFT_OUT:
            kept[name] = batch.rubric_form(name) if choice == _SAME else choice
    if (form := batch.rubric_form()) and not ctx.text("rubric") and ctx.texts("more_rubrics"):
        kept[_stored_name(form) or "earlier"] = form
    options = choices.rubric_options(ctx, kept)
    if batch.rubric_names and not options:
        raise Invalid("Keep at least one rubric.")
    return options


async def _versions_menu(ctx: PageContext, batch: BatchRecord, name: str) -> Menu:
    versions = await _versions(ctx, batch.rubric_form(name))
    options = [(_SAME, "The same as before"), *versions, (_LEFT_OUT, "Leave it out")]
    selected = ctx.text(f"rubric.{name}", versions[0][0] if versions else _SAME)
    return Menu(f"Rubric {name}", f"rubric.{name}", options, selected)


async def _versions(ctx: PageContext, form: Any) -> list[tuple[str, str]]:
    """Every version of a stored rubric, newest first."""
    name = _stored_name(form)
    found = await choices.versions(ctx, "rubric", name) if name else []
    return [(f"{name}@{one.version}", f"{name}, version {one.version}") for one in found]


def _stored_name(form: Any) -> str | None:
    return form.partition("@")[0] if isinstance(form, str) and looks_like_reference(form) else None

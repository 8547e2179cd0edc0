"""The rubric editor's pages: create, import, edit, preview and try a rubric."""

import asyncio
from typing import Any

from starlette.responses import Response

from gradewell.authoring import examples
from gradewell.authoring.drafts import draft_rubric
from gradewell.core import limits
from gradewell.core.errors import GradewellError, Invalid
from gradewell.core.ids import new_id
from gradewell.core.rubric_hints import hints
from gradewell.live import single
from gradewell.live.bulk import grade_bulk
from gradewell.schemas.authoring import Draft, DraftRequest
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BulkRequest
from gradewell.schemas.grades import AbsoluteRequest
from gradewell.web import choices, item_form, versions
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages
from gradewell.web.rubric_definition import definition_of
from gradewell.web.rubric_form import Row, RubricForm, depth_at
from gradewell.web.rubric_import import read_import
from gradewell.web.versions import EditorState

pages = Pages()

_PLACEHOLDERS = {"instruction": "(the question or task)", "response": "(the response to grade)"}

# The latest drafts, by the form that asked, so that a form sent twice pays the judge once.
_drafts: dict[tuple[str, ...], asyncio.Task[Draft]] = {}
_MOST_DRAFTS = 100


@pages.get("/new-rubric")
async def new(ctx: PageContext) -> Response:
    if not (name := ctx.text("from")):
        return await _render_editor(ctx, RubricForm(), {}, EditorState())
    source: Any = await choices.library(ctx, "rubric").get(name)
    metadata = {"name": f"{source.name}_copy", "description": source.description}
    return await _render_editor(ctx, RubricForm.of(source.rubric), metadata, EditorState())


@pages.get("/rubrics/{name}/edit")
async def edit(ctx: PageContext, name: str) -> Response:
    newest = await choices.latest(ctx, "rubric", name)
    source: Any = await choices.library(ctx, "rubric").get(
        name, ctx.integer("version", newest.version)
    )
    metadata = {"name": source.name, "description": source.description}
    return await _render_editor(ctx, RubricForm.of(source.rubric), metadata, EditorState.of(source))


@pages.get("/import-rubric")
async def import_form(ctx: PageContext) -> Response:
    return ctx.render("import.html")


@pages.post("/import-rubric")
async def import_rubric(ctx: PageContext) -> Response:
    try:
        definition, metadata = await read_import(ctx)
    except Invalid as error:
        return ctx.render("import.html", error)
    return await _render_editor(ctx, RubricForm.of(definition), metadata, EditorState())


@pages.post("/editor/save")
async def save(ctx: PageContext) -> Response:
    form = RubricForm.read(ctx.text)
    try:
        ctx.author()
        if any(ctx.text(f"{at}.shown", one.kind) != one.kind for at, one in form.forms()):
            raise Invalid("The kind of rubric has changed. Check its fields, then save again.")
        return await versions.save_form(ctx, "rubric", {"rubric": definition_of(form)})
    except GradewellError as error:
        editing = await versions.state_after_error(ctx, "rubric", error.code)
        return await _render_editor(
            ctx, form, ctx.given("name", "description", "note"), editing, error
        )


@pages.post("/editor/rows")
async def change_rows(ctx: PageContext) -> Response:
    form = RubricForm.read(ctx.text)
    action, at, index = ctx.text("action"), ctx.text("at"), ctx.integer("index")
    target = dict(form.forms()).get(at, form)
    if action == "add":
        target.add_row()
    elif action == "remove":
        del target.rows[index : index + 1]
    elif action == "use" and target.rows[index:]:
        await _copy_stored(ctx, target.rows[index], f"{at}.{index}.r")
    elif action == "draft":
        await _fill_empty_levels(ctx, target)
    stored = await choices.rubric_menu(ctx)
    return ctx.render("parts/rubric_fields.html", form=form, stored=stored, form_id=new_id())


@pages.post("/editor/preview")
async def preview(ctx: PageContext) -> Response:
    try:
        definition = definition_of(RubricForm.read(ctx.text))
        body = _PLACEHOLDERS | item_form.sample(ctx) | {"rubric": definition}
        rendered = await single.preview(ctx.backend, ctx.caller, validated(AbsoluteRequest, body))
    except Invalid as error:
        return ctx.render("parts/preview.html", preview=None, hints=[error.message])
    return ctx.render("parts/preview.html", preview=rendered, hints=list(hints(definition)))


@pages.post("/editor/try")
async def try_draft(ctx: PageContext) -> Response:
    rubric = definition_of(RubricForm.read(ctx.text))
    body = {"items": [item_form.required_sample(ctx)], "rubric": rubric, **ctx.given("judge")}
    done = await grade_bulk(ctx.backend, ctx.caller, validated(BulkRequest, body), None, trial=True)
    return ctx.render("parts/trial.html", grade=done.data[0], curl=None)


async def _render_editor(
    ctx: PageContext,
    form: RubricForm,
    metadata: dict[str, Any],
    editing: EditorState,
    error: GradewellError | None = None,
) -> Response:
    typed = {field: metadata.get(field) or "" for field in ("name", "description", "note")}
    stored_examples = []
    if editing.base:
        stored_examples = await examples.list_examples(ctx.backend, ctx.caller, typed["name"])
    return ctx.render(
        "editor.html",
        error,
        form=form,
        form_id=new_id(),
        about=typed,
        editing=editing,
        examples=stored_examples,
        stored=await choices.rubric_menu(ctx),
    )


async def _copy_stored(ctx: PageContext, part: Row, at: str) -> None:
    """Copies the stored rubric that is chosen in a part's menu into that part."""
    if not part.stored:
        raise Invalid("Choose a stored rubric in the menu first.")
    stored: Any = await choices.library(ctx, "rubric").get(part.stored)
    copy = RubricForm.of(stored.rubric)
    weighted = (prefix for prefix, one in copy.forms(at) if one.kind == "weighted")
    if max(map(depth_at, weighted), default=0) > limits.RUBRIC_NESTING:
        raise Invalid(f"With {stored.name}, parts would nest over {limits.RUBRIC_NESTING} deep.")
    part.name, part.rubric, part.stored = part.name or stored.name, copy, ""


async def _fill_empty_levels(ctx: PageContext, form: RubricForm) -> None:
    """Has the judge draft the descriptions of the levels that are still empty."""
    if not form.criteria.strip():
        raise Invalid("Write the question first. The judge drafts the levels from it.")
    empty = [row for row in form.rows if not row.text.strip()]
    if not empty:
        raise Invalid("Every level is filled in. Empty the ones that you want drafted.")
    levels = form.levels() or [1, 5]
    wanted = {"criteria": form.criteria, "low": min(levels), "high": max(levels)}
    try:
        request = validated(DraftRequest, wanted | ctx.given("judge"))
    except Invalid:
        raise Invalid(
            "The judge drafts levels from -100 to 100, for a question of up to 5,000 characters."
        ) from None
    drafted = (await _draft_once(ctx, request)).rubric["levels"]
    for row in empty:
        row.text = drafted.get(row.number.strip(), "")


async def _draft_once(ctx: PageContext, request: DraftRequest) -> Draft:
    key = (ctx.caller.project, ctx.text("form_id")[:64] or new_id(), request.model_dump_json())
    if key not in _drafts:
        if len(_drafts) >= _MOST_DRAFTS:
            del _drafts[next(iter(_drafts))]
        _drafts[key] = asyncio.create_task(draft_rubric(ctx.backend, ctx.caller, request))
    try:
        return await asyncio.shield(_drafts[key])
    except Exception:
        _drafts.pop(key, None)  # So that it can be tried again.
        raise

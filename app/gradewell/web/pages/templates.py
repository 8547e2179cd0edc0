"""Pages for prompt templates: the list, the editor and its preview."""

from typing import Any, get_args

from starlette.responses import Response

from gradewell.core.errors import GradewellError, Invalid
from gradewell.core.verdicts import ReplyFormat
from gradewell.library.pins import pin_template
from gradewell.live import single
from gradewell.schemas.base import validated
from gradewell.schemas.grades import AbsoluteRequest, GradeRequest, RelativeRequest
from gradewell.web import choices, item_form, versions
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages
from gradewell.web.versions import EditorState

pages = Pages()

_PROMPT = ("source", "system", "syntax", "reply_format")
_FIELDS = ("name", "description", "note", "mode", *_PROMPT)
_SAMPLE = {
    "instruction": "Why does bread dough rise?",
    "reference_answer": "Yeast gives off carbon dioxide, and the gluten traps it.",
    "context": "Yeast ferments the sugars in flour.",
    "rubric": {"criteria": "Is it accurate?", "levels": {"1": "It is wrong.", "5": "It is right."}},
}


@pages.get("/templates")
async def templates(ctx: PageContext) -> Response:
    current = await choices.entries(ctx, "template")
    archived = await choices.entries(ctx, "template", archived=True)
    return ctx.render("templates.html", templates=current + archived)


@pages.get("/new-template", "app")
async def new(ctx: PageContext) -> Response:
    source = await choices.library(ctx, "template").get(ctx.text("from", "absolute"))
    return await _render_editor(ctx, await _definition(ctx, source), None, EditorState())


@pages.get("/templates/{name}")
async def template(ctx: PageContext, name: str) -> Response:
    version = await choices.library(ctx, "template").get(name, ctx.integer("version") or None)
    values = await _definition(ctx, version) | {"description": version.description}
    return await _render_editor(ctx, values, version, EditorState.of(version))


@pages.post("/template-editor/save", "app")
async def save(ctx: PageContext) -> Response:
    try:
        ctx.author()
        return await versions.save_form(ctx, "template", _prompt(ctx) | ctx.given("mode"))
    except GradewellError as error:
        editing = await versions.state_after_error(ctx, "template", error.code)
        latest = await choices.latest(ctx, "template", ctx.text("name")) if editing.base else None
        return await _render_editor(ctx, ctx.given(*_FIELDS), latest, editing, error)


@pages.post("/template-editor/preview")
async def preview(ctx: PageContext) -> Response:
    model: type[GradeRequest] = AbsoluteRequest
    responses = {"response": "Because of the yeast."}
    if ctx.text("mode") == "relative":
        model = RelativeRequest
        responses = {"response_a": "Because of the yeast.", "response_b": "Heat."}
    try:
        body: dict[str, Any] = _SAMPLE | responses | {"template": _prompt(ctx)}
        body |= {"both_orders": False, "fields": item_form.fields_in(ctx.text("fields"))}
        rendered = await single.preview(ctx.backend, ctx.caller, validated(model, body))
    except Invalid as error:
        return ctx.render("parts/preview.html", preview=None, hints=[error.message])
    return ctx.render(
        "parts/preview.html", preview=rendered, hints=[w.message for w in rendered.warnings]
    )


def _prompt(ctx: PageContext) -> dict[str, str]:
    if not ctx.text("source").strip():
        raise Invalid("Write the prompt.")
    return ctx.given(*_PROMPT)


async def _definition(ctx: PageContext, version: Any) -> dict[str, Any]:
    """The stored definition. `version.syntax` may be a detected syntax, which was not stored."""
    reference = f"{version.name}@{version.version}"
    pinned = await ctx.backend.database.read(
        pin_template, ctx.caller.project, reference, version.mode, in_use=True
    )
    return dict(pinned.definition)


async def _render_editor(
    ctx: PageContext,
    values: dict[str, Any],
    version: Any,
    editing: EditorState,
    error: GradewellError | None = None,
) -> Response:
    return ctx.render(
        "template.html",
        error,
        typed={name: values.get(name) or "" for name in _FIELDS},
        entry=version,
        editing=editing,
        reply_formats=[(name, name) for name in get_args(ReplyFormat)],
        versions=await choices.versions(ctx, "template", version.name) if version else [],
    )

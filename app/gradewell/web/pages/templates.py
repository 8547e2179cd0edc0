"""The template library and editor."""

from typing import Any

from starlette.responses import Response

from gradewell.core.errors import GradewellError, Invalid
from gradewell.schemas.base import validated
from gradewell.schemas.grades import AbsoluteRequest, GradeRequest, RelativeRequest
from gradewell.schemas.library import NewTemplate
from gradewell.services import live
from gradewell.web import choices, diffs
from gradewell.web.routing import Pages
from gradewell.web.visit import Visit

pages = Pages()

_FIELDS = ("name", "description", "mode", "source", "system", "reply_format", "note")
_SAMPLE = {
    "instruction": "Why does bread dough rise?",
    "reference_answer": "Yeast gives off carbon dioxide, and the gluten traps it.",
    "context": "Yeast ferments the sugars in flour.",
    "rubric": {"criteria": "Is it accurate?", "levels": {"1": "It is wrong.", "5": "It is right."}},
}


@pages.get("/templates")
async def templates(visit: Visit) -> Response:
    current = await choices.entries(visit, "template")
    archived = await choices.entries(visit, "template", archived=True)
    return visit.render("templates.html", templates=current + archived)


@pages.get("/new-template", "app")
async def new(visit: Visit) -> Response:
    source = await choices.library(visit, "template").get(visit.text("from", "absolute"))
    return await _editor(visit, source.model_dump() | {"name": "", "description": ""}, None, 0)


@pages.get("/templates/{name}")
async def template(visit: Visit, name: str) -> Response:
    shown = await choices.library(visit, "template").get(name, visit.whole("version") or None)
    return await _editor(visit, shown.model_dump() | {"note": ""}, shown, shown.latest_version)


@pages.post("/template-editor/save", "app")
async def save(visit: Visit) -> Response:
    typed, base = visit.given(*_FIELDS), visit.whole("base_version")
    try:
        visit.author()
        revision = validated(NewTemplate, typed | {"publish": False, "base_version": base or None})
        saved = await choices.library(visit, "template").save(revision.name, revision, new=not base)
    except GradewellError as error:
        theirs = await choices.latest(visit, "template", visit.text("name")) if base else None
        changes: list[diffs.Line] = []
        if theirs and error.code == "version_conflict":
            changes, base = await diffs.since(visit, "template", theirs.name, base)
        return await _editor(visit, typed, theirs, base, error, changes)
    notice = f"Saved as version {saved.version}. Publish it when grades should use it."
    return visit.redirect(f"/templates/{saved.name}", notice, version=saved.version)


@pages.post("/template-editor/preview")
async def preview(visit: Visit) -> Response:
    model: type[GradeRequest] = AbsoluteRequest
    responses = {"response": "Because of the yeast."}
    if visit.text("mode") == "relative":
        model = RelativeRequest
        responses = {"response_a": "Because of the yeast.", "response_b": "Heat."}
    try:
        body: dict[str, Any] = _SAMPLE | responses | {"template": visit.given("source", "system")}
        body |= {"both_orders": False, "fields": _fields(visit.text("fields"))}
        shown = await live.preview(visit.backend, visit.caller, validated(model, body))
    except Invalid as error:
        return visit.render("parts/preview.html", preview=None, hints=[error.message])
    return visit.render(
        "parts/preview.html", preview=shown, hints=[w.message for w in shown.warnings]
    )


def _fields(text: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in text.splitlines() if "=" in line)
    return {name.strip(): value.strip() for name, _, value in pairs}


async def _editor(
    visit: Visit,
    values: dict[str, Any],
    shown: Any,
    base: int,
    error: GradewellError | None = None,
    changes: list[diffs.Line] | None = None,
) -> Response:
    return visit.render(
        "template.html",
        error,
        typed={name: values.get(name) or "" for name in _FIELDS},
        shown=shown,
        base=base,
        changes=changes,
        versions=await choices.versions(visit, "template", shown.name) if shown else [],
    )

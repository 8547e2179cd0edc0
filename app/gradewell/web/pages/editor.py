"""The rubric editor, and the trials beside it."""

import asyncio
import re
import unicodedata
from pathlib import PurePath
from typing import Any

from starlette.datastructures import UploadFile
from starlette.responses import Response

from gradewell.core.errors import GradewellError, Invalid
from gradewell.core.rubric_forms import read_rubric
from gradewell.core.rubric_hints import hints
from gradewell.core.rubrics import Definition
from gradewell.core.yaml_text import parse_yaml
from gradewell.schemas.authoring import DraftRequest, NewExample
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BulkRequest
from gradewell.schemas.grades import AbsoluteRequest
from gradewell.schemas.library import NewRubric
from gradewell.services import live
from gradewell.services.authoring import examples
from gradewell.services.authoring.drafting import draft_rubric
from gradewell.services.bulk import grade_bulk
from gradewell.services.library_files import rubric_entry
from gradewell.services.pinning import pin_rubric
from gradewell.web import choices, diffs
from gradewell.web.routing import Pages
from gradewell.web.rubric_form import RubricForm
from gradewell.web.visit import Visit

pages = Pages()

_STAND_INS = {"instruction": "(the question or task)", "response": "(the response to grade)"}
_PATHS = {"pass_score": "The pass mark", "weight": "A weight", "checklist": "The checklist"}


@pages.get("/new-rubric")
async def new(visit: Visit) -> Response:
    if not (name := visit.text("from")):
        return await _editor(visit, RubricForm(), {})
    source: Any = await choices.library(visit, "rubric").get(name)
    about = {"name": f"{source.name}_copy", "description": source.description or ""}
    return await _editor(visit, RubricForm.of(source.rubric), about)


@pages.get("/rubrics/{name}/edit")
async def edit(visit: Visit, name: str) -> Response:
    newest = await choices.latest(visit, "rubric", name)
    source: Any = await choices.library(visit, "rubric").get(
        name, visit.whole("version", newest.version)
    )
    about = {"name": newest.name, "description": source.description or ""}
    if source.version < newest.version:
        about["older"] = str(source.version)
    return await _editor(visit, RubricForm.of(source.rubric), about, base=newest.version)


@pages.get("/import-rubric")
async def ask_for_import(visit: Visit) -> Response:
    return visit.render("import.html")


@pages.post("/import-rubric")
async def import_rubric(visit: Visit) -> Response:
    file, name, content = visit.form.get("file"), "", visit.text("text").encode()
    if isinstance(file, UploadFile) and file.filename:
        name, content = PurePath(file.filename).stem, await file.read()
    try:
        if not content.strip():
            raise Invalid("Choose a file, or paste a rubric.")
        parsed = await asyncio.to_thread(parse_yaml, content)
        entry = {"name": _slug(name) or "imported"} | rubric_entry(parsed)
        found = validated(NewRubric, entry)
        pinned = await visit.backend.database.read(pin_rubric, visit.caller.project, found.rubric)
    except Invalid as error:
        return visit.render("import.html", error)
    about = {"name": found.name, "description": found.description or "", "note": "Imported"}
    return await _editor(visit, RubricForm.of(pinned.definition), about)


@pages.post("/editor/save")
async def save(visit: Visit) -> Response:
    form, base = RubricForm.read(visit.text), visit.whole("base_version")
    about = {name: visit.text(name).strip() for name in ("name", "description", "note")}
    about["name"] = _slug(about["name"])
    try:
        visit.author()
        if not about["name"]:
            raise Invalid("Give the rubric a name, in the letters A to Z and digits.")
        wanted = about | {"rubric": _definition(form), "base_version": base or None}
        revision = validated(NewRubric, wanted | {"publish": False})
        saved = await choices.library(visit, "rubric").save(revision.name, revision, new=not base)
    except GradewellError as error:
        changes: list[diffs.Line] = []
        if error.code == "name_taken":
            error.message = f"There is a rubric named {about['name']} already. Choose another name."
        elif error.code == "version_conflict":
            changes, base = await diffs.since(visit, "rubric", about["name"], base)
        return await _editor(visit, form, about, base, error, changes)
    notice = f"Saved as version {saved.version}. Publish it when grades should use it."
    return visit.redirect(f"/rubrics/{saved.name}", notice, version=saved.version)


@pages.post("/editor/rows")
async def change_rows(visit: Visit) -> Response:
    form = RubricForm.read(visit.text)
    action, at, index = visit.text("action"), visit.text("at"), visit.whole("index")
    target = dict(form.forms()).get(at, form)
    if action == "add":
        target.add_row()
    elif action == "remove":
        del target.rows[index : index + 1]
    elif action == "use" and (name := visit.text(f"{at}.{index}.stored")) and target.rows[index:]:
        stored: Any = await choices.library(visit, "rubric").get(name)
        row = target.rows[index]
        row.name, row.rubric = row.name or stored.name, RubricForm.of(stored.rubric)
    elif action == "draft":
        await _draft(visit, target)
    stored_rubrics = await choices.menu(visit, "rubric")
    return visit.render("parts/rubric_fields.html", form=form, stored=stored_rubrics)


@pages.post("/editor/preview")
async def preview(visit: Visit) -> Response:
    try:
        definition = _definition(RubricForm.read(visit.text))
        request = validated(AbsoluteRequest, _STAND_INS | _sample(visit) | {"rubric": definition})
        shown = await live.preview(visit.backend, visit.caller, request)
    except Invalid as error:
        return visit.render("parts/preview.html", preview=None, hints=[error.message])
    return visit.render("parts/preview.html", preview=shown, hints=list(hints(definition)))


@pages.post("/editor/try")
async def try_draft(visit: Visit) -> Response:
    rubric = _definition(RubricForm.read(visit.text))
    body = {"items": [_whole_sample(visit)], "rubric": rubric, **visit.given("judge")}
    done = await grade_bulk(
        visit.backend, visit.caller, validated(BulkRequest, body), None, trial=True
    )
    return visit.render("parts/trial.html", grade=done.data[0], curl=None)


@pages.post("/rubrics/{name}/examples")
async def keep_example(visit: Visit, name: str) -> Response:
    if not (expected := visit.text("expected").strip()):
        raise Invalid("Enter the verdict that you expect for this sample.")
    wanted = validated(NewExample, _whole_sample(visit) | {"label": expected})
    try:
        await examples.add_example(visit.backend, visit.author(), name, wanted)
    except Invalid as error:
        advice = " If you have changed the scale, save first." * (error.code == "off_scale")
        raise Invalid(error.message.replace("label is", "You expect", 1) + advice) from None
    kept = await examples.list_examples(visit.backend, visit.caller, name)
    return visit.render("parts/examples.html", examples=kept, name=None)


async def _editor(
    visit: Visit,
    form: RubricForm,
    about: dict[str, str],
    base: int = 0,
    error: GradewellError | None = None,
    changes: list[diffs.Line] | None = None,
) -> Response:
    kept = await examples.list_examples(visit.backend, visit.caller, about["name"]) if base else []
    return visit.render(
        "editor.html",
        error,
        form=form,
        about={"name": "", "description": "", "note": ""} | about,
        base=base,
        changes=changes,
        examples=kept,
        stored=await choices.menu(visit, "rubric"),
    )


async def _draft(visit: Visit, form: RubricForm) -> None:
    """Fills only the empty levels, so that nothing a person wrote is lost."""
    if not form.criteria.strip():
        raise Invalid("Write the question first. The judge drafts the levels from it.")
    if all(row.text.strip() for row in form.rows):
        raise Invalid("Every level is filled in. Empty the ones that you want drafted.")
    levels = form.levels() or [1, 5]
    wanted = {"criteria": form.criteria, "low": min(levels), "high": max(levels)}
    request = validated(DraftRequest, wanted | visit.given("judge"))
    drafted = (await draft_rubric(visit.backend, visit.caller, request)).rubric["levels"]
    for row in form.rows:
        row.text = row.text.strip() or drafted.get(row.number.strip(), "")


def _definition(form: RubricForm) -> Definition:
    definition = form.definition()
    try:
        read_rubric(definition)
    except Invalid as error:  # Its message names a JSON path, which the form does not show.
        path = error.field or ""
        words = _PATHS.get(path.rpartition(".")[2], "The rubric")
        raise Invalid(error.message.replace(path, words, 1) if path else error.message) from None
    return definition


def _sample(visit: Visit) -> dict[str, Any]:
    return visit.given("instruction", "response", "reference_answer", "context")


def _whole_sample(visit: Visit) -> dict[str, Any]:
    if "instruction" not in (sample := _sample(visit)):
        raise Invalid("Enter a sample question and a response to it.")
    return {"response": ""} | sample


def _slug(name: str) -> str:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return re.sub(r"\s+", "_", unaccented.strip())

"""The rubric library, and one rubric with its versions and examples."""

import json
from typing import Any

import yaml
from starlette.responses import Response

from gradewell.core.errors import Invalid
from gradewell.core.rubric_hints import hints
from gradewell.core.text import as_text
from gradewell.schemas.authoring import RerunRequest
from gradewell.schemas.base import validated
from gradewell.services.authoring import examples
from gradewell.web import choices
from gradewell.web.routing import Pages
from gradewell.web.rubric_form import RubricForm
from gradewell.web.visit import Visit

pages = Pages()


@pages.get("/rubrics")
async def rubrics(visit: Visit) -> Response:
    archived, words = bool(visit.text("archived")), visit.text("q").casefold().split()
    found: list[Any] = await choices.entries(visit, "rubric", archived=archived)
    texts = [f"{one.name} {one.description} {as_text(one.rubric)}".casefold() for one in found]
    shown = [one for one, text in zip(found, texts, strict=True) if all(w in text for w in words)]
    shown.sort(key=lambda one: one.origin == "shipped")
    return visit.render("rubrics.html", rubrics=shown, archived=archived)


@pages.get("/rubrics/{name}")
async def rubric(visit: Visit, name: str) -> Response:
    shown: Any = await choices.library(visit, "rubric").get(name, visit.whole("version") or None)
    return visit.render(
        "rubric.html",
        shown=shown,
        versions=await choices.versions(visit, "rubric", shown.name),
        examples=await examples.list_examples(visit.backend, visit.caller, shown.name),
        hints=list(hints(shown.rubric)),
        has_prometheus_form=_prometheus_keys(shown.rubric) is not None,
    )


@pages.get("/rubrics/{name}/export")
async def export(visit: Visit, name: str) -> Response:
    shown: Any = await choices.library(visit, "rubric").get(name, visit.whole("version") or None)
    form = visit.text("format")
    file = shown.model_dump(include={"name", "description", "rubric"}, exclude_none=True)
    if form == "prometheus" and (file := _prometheus_keys(shown.rubric)) is None:
        raise Invalid("The Prometheus keys hold only a 1–5 scale with every level described.")
    suffix = "yaml" if form == "yaml" else "json"
    if form == "yaml":
        text = yaml.safe_dump(file, allow_unicode=True, sort_keys=False, width=96)
    else:
        text = json.dumps(file, ensure_ascii=False, indent=2) + "\n"
    headers = {"Content-Disposition": f'attachment; filename="{shown.name}.{suffix}"'}
    return Response(text, headers=headers, media_type=f"application/{suffix}")


@pages.post("/rubrics/{name}/examples/run")
async def rerun(visit: Visit, name: str) -> Response:
    wanted: dict[str, Any] = {"version": visit.whole("version") or None, **visit.given("judge")}
    if visit.text("r.shown"):
        wanted["rubric"] = RubricForm.read(visit.text).definition()
    found = await examples.rerun(visit.backend, visit.caller, name, validated(RerunRequest, wanted))
    return visit.render("parts/rerun.html", rerun=found)


@pages.post("/rubrics/{name}/examples/{example_id}/delete")
async def delete_example(visit: Visit, name: str, example_id: str) -> Response:
    await examples.delete_example(visit.backend, visit.caller, name, example_id)
    return visit.redirect(f"/rubrics/{name}", "The example was removed.")


def _prometheus_keys(definition: Any) -> Any:
    form = RubricForm.of(definition)
    if (
        form.kind != "scale"
        or form.levels() != [1, 2, 3, 4, 5]
        or not all(r.text for r in form.rows)
    ):
        return None
    return {"criteria": form.criteria} | {f"score{r.number}_description": r.text for r in form.rows}

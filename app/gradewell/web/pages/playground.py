"""The playground page: grades one item, and shows the equivalent curl command."""

import json
import shlex
from typing import Any

from starlette.responses import Response

from gradewell.core import limits
from gradewell.core.errors import Invalid
from gradewell.live.bulk import grade_bulk
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BulkRequest
from gradewell.web import choices, item_form
from gradewell.web.page_context import PageContext
from gradewell.web.routing import Pages

pages = Pages()


@pages.get("/playground")
async def playground(ctx: PageContext) -> Response:
    stored: list[Any] = await choices.entries(ctx, "template")
    templates = [(one.mode, *option) for one in stored for option in choices.options_of(one)]
    rubrics = await choices.rubric_menu(ctx)
    return ctx.render("playground.html", rubrics=rubrics, templates=templates)


@pages.post("/playground")
async def grade(ctx: PageContext) -> Response:
    mode = "relative" if ctx.text("mode") == "relative" else "absolute"
    responses = ("response_a", "response_b") if mode == "relative" else ("response",)
    if not ctx.text("instruction").strip():
        raise Invalid("Enter the question or task that was given.")
    item: dict[str, Any] = {name: ctx.text(name) for name in ("instruction", *responses)}
    item |= ctx.given("reference_answer", "context")
    if fields := item_form.fields_in(ctx.text("fields")):
        item["fields"] = fields
    options: dict[str, Any] = ctx.given("rubric", "judge", "template")
    if (samples := ctx.number("samples", "Samples")) not in (None, 1):
        if samples not in range(1, limits.SAMPLES + 1):
            raise Invalid(f"Samples must be a whole number from 1 to {limits.SAMPLES}.")
        options["samples"] = samples
    request = validated(BulkRequest, {"items": [item], "mode": mode, **options})
    done = await grade_bulk(ctx.backend, ctx.caller, request, None, trial=True)
    return ctx.render("parts/trial.html", grade=done.data[0], curl=_curl(ctx, mode, item | options))


def _curl(ctx: PageContext, mode: str, body: dict[str, Any]) -> str:
    key = [] if ctx.auth_method == "open" else ['-H "Authorization: Bearer $GRADEWELL_API_KEY"']
    return " \\\n  ".join(
        [
            f"curl {shlex.quote(f'{ctx.address}/v1/grades/{mode}')}",
            *key,
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(json.dumps(body, ensure_ascii=False))}",
        ]
    )

"""Batches: their progress, control, figures and downloads."""

import re

from starlette.responses import Response

from gradewell.api.downloads import download
from gradewell.core.errors import GradewellError, NotFound
from gradewell.schemas.base import validated
from gradewell.schemas.batches import (
    ACTIVE,
    Batch,
    BatchChange,
    BatchQuery,
    BatchRequest,
    ResultsQuery,
)
from gradewell.schemas.labels import LabelExport
from gradewell.services.batches import control
from gradewell.services.batches.results import results
from gradewell.services.labels import keeping, queues
from gradewell.services.reports.building import batch_report
from gradewell.services.trust.audits import audit
from gradewell.services.trust.leaderboards import leaderboard
from gradewell.web import starting
from gradewell.web.routing import Pages
from gradewell.web.visit import Visit

pages = Pages()

_ACTIONS = {
    "pause": control.pause,
    "resume": control.resume,
    "cancel": control.cancel,
    "retry": control.retry,
}


@pages.get("/batches")
async def batches(visit: Visit) -> Response:
    query = validated(BatchQuery, visit.given("cursor"))
    return visit.render(
        "batches.html", page=await control.list_batches(visit.backend, visit.caller, query)
    )


@pages.get("/batches/{batch_id}")
async def batch(visit: Visit, batch_id: str, error: GradewellError | None = None) -> Response:
    found = await control.get_batch(visit.backend, visit.caller, batch_id)
    labelled = await queues.labelled(visit.backend, visit.caller, batch_id)
    return visit.render("batch.html", error, batch=found, labelled=labelled)


@pages.get("/batches/{batch_id}/progress")
async def progress(visit: Visit, batch_id: str) -> Response:
    found = await control.get_batch(visit.backend, visit.caller, batch_id)
    response = visit.render("parts/progress.html", batch=found)
    if (found.status in ACTIVE) != (visit.text("was") in ACTIVE):
        response.headers["HX-Refresh"] = "true"
    return response


@pages.get("/batches/{batch_id}/report")
async def report(visit: Visit, batch_id: str) -> Response:
    found = await control.get_batch(visit.backend, visit.caller, batch_id)
    if found.kind == "audit":
        return visit.render(
            "parts/audit.html", audit=await audit(visit.backend, visit.caller, batch_id)
        )
    made = await batch_report(visit.backend, visit.caller, batch_id)
    is_ranked = found.mode == "relative" and len(made.systems) > 1
    board = await leaderboard(visit.backend, visit.caller, batch_id) if is_ranked else None
    return visit.render("parts/report.html", report=made, batch=found, board=board)


@pages.get("/batches/{batch_id}/results")
async def download_results(visit: Visit, batch_id: str) -> Response:
    query = validated(ResultsQuery, visit.given("format"))
    found = await control.get_batch(visit.backend, visit.caller, batch_id)
    content = await results(visit.backend, visit.caller, batch_id, query)
    return download(content, _file_name(found, "results"), query.format)


@pages.get("/batches/{batch_id}/labels")
async def download_labels(visit: Visit, batch_id: str) -> Response:
    found = await control.get_batch(visit.backend, visit.caller, batch_id)
    query = validated(LabelExport, visit.given("format") | {"batch": found.id})
    content = keeping.export_labels(visit.backend, visit.caller, query)
    return download(content, _file_name(found, "labels"), query.format)


@pages.post("/batches/{batch_id}/control")
async def act(visit: Visit, batch_id: str) -> Response:
    if (action := _ACTIONS.get(visit.text("action"))) is None:
        raise NotFound("A batch has no such action.")
    try:
        if (cap := visit.number("max_cost_usd", "The spending cap")) is not None:
            change = validated(BatchChange, {"max_cost_usd": cap})
            await control.update(visit.backend, visit.caller, batch_id, change)
        await action(visit.backend, visit.caller, batch_id)
    except GradewellError as error:
        return await batch(visit, batch_id, error)
    return visit.redirect(f"/batches/{batch_id}")


@pages.post("/batches/{batch_id}/delete", "app")
async def delete(visit: Visit, batch_id: str) -> Response:
    await control.delete(visit.backend, visit.caller, batch_id)
    return visit.redirect("/batches", "The batch was deleted.")


def _file_name(batch: Batch, holding: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", re.sub(r"\.\w{3,5}$", "", batch.name or ""))
    return "-".join([holding, *words[:6], f"{batch.created_at:%Y%m%d-%H%M}"])


starting.add_form(pages, "again", BatchRequest)

"""Comparisons, leaderboards, audits, and a rubric's agreement with people."""

from typing import Any

from starlette.responses import Response

from gradewell.core.errors import GradewellError, Invalid
from gradewell.core.ids import new_id
from gradewell.schemas.base import validated
from gradewell.schemas.batches import BatchQuery
from gradewell.schemas.comparisons import ComparisonQuery, LeaderboardRequest
from gradewell.schemas.trust import AuditRequest
from gradewell.services.batches import control, creating
from gradewell.services.reports.building import batch_report
from gradewell.services.trust import audit_items, comparing, leaderboards, standings
from gradewell.web import choices
from gradewell.web.routing import Pages
from gradewell.web.visit import Visit

pages = Pages()


@pages.get("/rubrics/{name}/agreement")
async def agreement(visit: Visit, name: str) -> Response:
    found = await standings.rubric_agreement(visit.backend, visit.caller, name)
    return visit.render("parts/standings.html", standings=found)


@pages.get("/batches/{batch_id}/compare")
async def compare(visit: Visit, batch_id: str) -> Response:
    backend, caller = visit.backend, visit.caller
    batch = await control.get_batch(backend, caller, batch_id)
    recent = await control.list_batches(backend, caller, BatchQuery(limit=100, kind="batch"))
    others = {one.id: one for one in (batch, *recent.data) if one.mode == batch.mode}
    systems = (
        list((await batch_report(backend, caller, batch_id)).systems)
        if batch.mode == "absolute"
        else []
    )
    chosen = {"baseline": batch.from_batch or batch.id}
    if not batch.from_batch and len(systems) > 1:
        chosen |= {"baseline_system": systems[0], "candidate_system": systems[1]}
    if visit.text("baseline"):
        chosen = visit.given("baseline", "baseline_system", "candidate_system")
    comparison, fault = None, None
    try:
        query = validated(ComparisonQuery, chosen | {"candidate": batch.id, "limit": 10})
        comparison = await comparing.compare(backend, caller, query)
    except GradewellError as error:
        fault = error.message
    return visit.render(
        "compare.html",
        batch=batch,
        others=others.values(),
        systems=systems,
        chosen=chosen,
        comparison=comparison,
        fault=fault,
    )


def _add_pages(kind: str, model: Any, derivation: Any, own: str) -> None:
    async def submit(visit: Visit, batch_id: str, *, dry_run: bool) -> Any:
        numbers = {
            name: visit.number(name, words)
            for name, words in ((own, "The number"), ("max_cost_usd", "The spending cap"))
        }
        body = {"from_batch": batch_id, "dry_run": dry_run, **numbers}
        request = validated(model, body | visit.given("name", "rubric", "judge"))
        key = visit.text("key")[:64] or None
        return await creating.from_json(
            visit.backend, visit.caller, request, key, derivation(request)
        )

    @pages.get(f"/batches/{{batch_id}}/{kind}")
    async def ask(visit: Visit, batch_id: str, error: GradewellError | None = None) -> Response:
        batch = await control.get_batch(visit.backend, visit.caller, batch_id)
        rubrics = await choices.menu(visit, "rubric")
        return visit.render(
            "derive.html", error, kind=kind, batch=batch, rubrics=rubrics, key=new_id()
        )

    @pages.post(f"/batches/{{batch_id}}/{kind}/estimate")
    async def estimate(visit: Visit, batch_id: str) -> Response:
        try:
            return visit.render(
                "parts/estimate.html", estimate=await submit(visit, batch_id, dry_run=True)
            )
        except Invalid as error:
            return visit.render("parts/estimate.html", estimate=None, fault=error)

    @pages.post(f"/batches/{{batch_id}}/{kind}")
    async def start(visit: Visit, batch_id: str) -> Response:
        try:
            made = await submit(visit, batch_id, dry_run=False)
        except GradewellError as error:
            return await ask(visit, batch_id, error)
        return visit.redirect(f"/batches/{made.id}")


_add_pages("audit", AuditRequest, audit_items.auditing, "sample")
_add_pages("leaderboard", LeaderboardRequest, leaderboards.pairing, "pairs_per_instruction")

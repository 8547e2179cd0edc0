"""Routes for rankings."""

from fastapi import Response

from gradewell.api import openapi
from gradewell.api.access import Annotator, App, BackendDep
from gradewell.api.problems import failed_grade
from gradewell.api.routing import IdempotencyKey, respond, router
from gradewell.live import rankings
from gradewell.schemas.rankings import Ranking, RankingRequest

routes = router("/rankings", "rankings")


@routes.post("", **openapi.creates(Ranking))
async def rank(
    request: RankingRequest, backend: BackendDep, caller: App, key: IdempotencyKey = None
) -> Response:
    """Puts responses to one instruction in order, by comparing some of their pairs."""
    result = await rankings.rank(backend, caller, request, key)
    if isinstance(result, rankings.FailedRanking):
        return failed_grade(result.failure, result.grade_id)
    return respond(result, 201, f"/v1/rankings/{result.id}")


@routes.get("/{ranking_id}")
async def get_ranking(ranking_id: str, backend: BackendDep, caller: Annotator) -> Ranking:
    """It lasts as long as all its grades do."""
    return await rankings.get_ranking(backend, caller, ranking_id)

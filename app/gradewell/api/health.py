"""Routes for the operator's probes and for Prometheus."""

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from gradewell.api.access import BackendDep, identify
from gradewell.api.routing import plain_router
from gradewell.core.errors import Unavailable
from gradewell.ipc.parent import Parent
from gradewell.operations import health
from gradewell.operations.keys import hash_secret
from gradewell.schemas.health import Health
from gradewell.store.outages import answered_within
from gradewell.telemetry.meters import MEDIA_TYPE

routes = plain_router("", "health")


@routes.get("/healthz")
async def liveness() -> Health:
    return Health()


@routes.get("/readyz")
async def readiness(backend: BackendDep) -> Health:
    """A 503 while the database is away or takes no writes, and while the process stops."""
    await health.check_ready(backend)
    return Health()


@routes.get("/metrics", response_class=PlainTextResponse)
async def prometheus_metrics(request: Request, backend: BackendDep) -> Response:
    """This process's metrics in Prometheus's text format. It needs the role `app`."""
    await _authorize_scrape(request)
    return Response(await health.exposition(backend), media_type=MEDIA_TYPE)


async def _authorize_scrape(request: Request) -> None:
    """Requires the role `app`. In a database outage, a key that passed its last scrape passes."""
    scrapers: set[str] = request.app.state.scrapers
    parent: Parent | None = request.app.state.backend.parent
    key = hash_secret(request.headers.get("authorization", ""))
    try:
        async with answered_within(health.PROBE_SECONDS):
            (await identify(request)).require("app")
    except Unavailable:
        if not (await parent.call("is_scraper", key) if parent else key in scrapers):
            raise
    except Exception:
        scrapers.discard(key)
        if parent:
            parent.notify("discard_scraper", key)
        raise
    if "authorization" in request.headers:
        scrapers.add(key)
        if parent:
            parent.notify("add_scraper", key)

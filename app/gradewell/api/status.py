"""Routes that describe the service: its judges, its metrics and its health."""

import asyncio

from fastapi import APIRouter

from gradewell.api.access import Services
from gradewell.api.routing import router
from gradewell.schemas.base import Page
from gradewell.schemas.health import Health
from gradewell.schemas.judges import JudgeInfo
from gradewell.schemas.metrics import MetricInfo

routes = router("", "judges and metrics")
open_routes = APIRouter(tags=["health"])


@routes.get("/judges")
async def list_judges(backend: Services) -> Page[JudgeInfo]:
    """The judges that a request can name."""
    return Page(data=[await judge.info() for judge in backend.judges.values()])


@routes.get("/metrics")
async def list_metrics(backend: Services) -> Page[MetricInfo]:
    """The metrics that a request can name."""
    return Page(data=await asyncio.to_thread(backend.metrics.infos))


@open_routes.get("/healthz")
async def liveness() -> Health:
    return Health()


@open_routes.get("/readyz")
async def readiness(backend: Services) -> Health:
    """A 503 while the database is unavailable."""
    await backend.check_database()
    return Health()

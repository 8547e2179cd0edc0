"""Creates the FastAPI app, and the smaller one that a worker serves for probes."""

from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from gradewell import __version__
from gradewell.api import (
    alignments,
    authoring,
    batches,
    catalog,
    causes,
    grades,
    health,
    keys,
    labels,
    library,
    monitors,
    openapi,
    people,
    problems,
    rankings,
    traces,
    trust,
)
from gradewell.api.access import AccessPolicy
from gradewell.api.request_log import RequestLogMiddleware
from gradewell.backend import Backend
from gradewell.monitors.receiver import Receiver

_NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False}
_ROUTERS = (
    grades.routes,
    rankings.routes,
    batches.routes,
    causes.routes,
    library.rubric_routes,
    authoring.routes,
    alignments.routes,
    library.template_routes,
    labels.routes,
    trust.routes,
    monitors.routes,
    traces.routes,
    causes.monitor_routes,
    catalog.routes,
    keys.routes,
    people.routes,
    health.routes,
)


def create_app(backend: Backend, access: AccessPolicy) -> FastAPI:
    app = FastAPIOffline(
        title="Gradewell",
        version=__version__,
        summary="Grades responses with a judge model, and keeps every call.",
        redoc_url=None,
        # A redirect would send an empty id to the parent route, and HTTPS callers to HTTP.
        redirect_slashes=False,
        telemetry=_NO_TELEMETRY,
        swagger_ui_parameters={"validatorUrl": None},
    )
    _configure(app, backend, access)
    app.state.receiver = Receiver()
    # `include_router` would analyse each route a second time, which slows the start.
    app.router.routes += [route for router in _ROUTERS for route in router.routes]

    generate = app.openapi
    app.openapi = lambda: app.openapi_schema or _complete_openapi(generate())  # type: ignore[method-assign]
    return app


def create_probes(backend: Backend, access: AccessPolicy) -> FastAPI:
    """All that a worker serves: its health and its metrics."""
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)
    _configure(app, backend, access)
    app.include_router(health.routes)
    return app


def _configure(app: FastAPI, backend: Backend, access: AccessPolicy) -> None:
    app.state.backend, app.state.access, app.state.scrapers = backend, access, set()
    app.add_middleware(RequestLogMiddleware, meters=backend.meters)
    problems.install(app)


def _complete_openapi(document: dict[str, Any]) -> dict[str, Any]:
    """Adds what FastAPI cannot see: the key check, and the media type of problems."""
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            failure = operation["responses"]["default"]
            [shape] = failure["content"].values()  # Under the media type of the route's own reply.
            failure["content"] = {problems.MEDIA_TYPE: shape}
            if path.startswith("/v1/") or path == "/metrics":
                operation["security"] = [{"key": []}]
    openapi.require_response_fields(document)
    return document

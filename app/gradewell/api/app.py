"""Puts the routes together."""

from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from gradewell import __version__
from gradewell.api import (
    authoring,
    batches,
    grades,
    keys,
    labels,
    library,
    people,
    problems,
    status,
    trust,
)
from gradewell.api.access import Door
from gradewell.services.backend import Backend


def create_app(backend: Backend, door: Door) -> FastAPI:
    app = FastAPIOffline(
        title="Gradewell",
        version=__version__,
        summary="Grades responses with a judge model, and keeps every call.",
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": problems.Problem, "description": "A problem."}},
    )
    app.state.backend, app.state.door = backend, door
    problems.install(app)
    for routes in (
        grades.routes,
        batches.routes,
        library.rubric_routes,
        authoring.routes,
        library.template_routes,
        labels.routes,
        trust.routes,
        status.routes,
        keys.routes,
        people.routes,
        status.open_routes,
    ):
        app.include_router(routes)

    generate = app.openapi
    app.openapi = lambda: app.openapi_schema or _completed(generate())  # type: ignore[method-assign]
    return app


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    """Adds what FastAPI cannot see: the key check, and the media type of problems."""
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            content = operation["responses"]["default"]["content"]
            content[problems.MEDIA_TYPE] = content.pop("application/json")
            if path.startswith("/v1/"):
                operation["security"] = [{"key": []}]
    return document

"""Adds the pages, their static files and the HTML 404 page to the FastAPI app."""

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from gradewell.core.errors import NotFound
from gradewell.web.page_context import PageContext
from gradewell.web.pages import (
    alignments,
    batch_list,
    batch_reports,
    batches,
    causes,
    editor,
    examples,
    grades,
    home,
    images,
    labelling,
    library,
    monitors,
    playground,
    rows,
    rubrics,
    settings,
    sheets,
    sign_in,
    templates,
    trust,
    uploads,
)
from gradewell.web.rendering import STATIC
from gradewell.web.routing import serve_page

_MODULES = (
    home,
    sign_in,
    rubrics,
    alignments,
    editor,
    examples,
    templates,
    library,
    playground,
    uploads,
    batch_list,
    batches,
    batch_reports,
    causes,
    monitors,
    rows,
    labelling,
    sheets,
    trust,
    grades,
    images,
    settings,
)


def with_pages(app: FastAPI) -> FastAPI:
    for module in _MODULES:
        app.router.routes += module.pages.routes
    app.mount("/static", StaticFiles(directory=STATIC))
    as_problem = app.exception_handlers[HTTPException]

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if "text/html" in request.headers.get("accept", "") and "/v1/" not in request.url.path:
            return await serve_page(request, _not_found, role=None)
        return await as_problem(request, error)  # type: ignore[misc,no-any-return]

    return app


async def _not_found(ctx: PageContext, **_: object) -> Response:
    raise NotFound("There is no page at this address.")

"""Routes for trying and drafting rubrics, and for their examples."""

from gradewell.api.access import Annotator, BackendDep
from gradewell.api.routing import IdempotencyKey, router
from gradewell.authoring import drafts, examples
from gradewell.live import bulk
from gradewell.schemas.authoring import (
    Draft,
    DraftRequest,
    Example,
    ExampleChange,
    NewExample,
    Rerun,
    RerunRequest,
)
from gradewell.schemas.base import Page
from gradewell.schemas.batches import BulkRequest
from gradewell.schemas.grades import Grade

routes = router("/rubrics", "rubrics")


@routes.post("/try")
async def try_rubric(
    request: BulkRequest, backend: BackendDep, caller: Annotator, key: IdempotencyKey = None
) -> Page[Grade]:
    """A bulk grade that is kept apart from live ones, and that an annotator may ask for."""
    return await bulk.grade_bulk(backend, caller, request, key, trial=True)


@routes.post("/draft")
async def draft_rubric(wanted: DraftRequest, backend: BackendDep, caller: Annotator) -> Draft:
    """Has the judge propose the levels. Nothing is stored."""
    return await drafts.draft_rubric(backend, caller, wanted)


@routes.get("/{name}/examples")
async def list_examples(name: str, backend: BackendDep, caller: Annotator) -> Page[Example]:
    return Page(data=await examples.list_examples(backend, caller, name))


@routes.post("/{name}/examples", status_code=201)
async def add_example(
    name: str, wanted: NewExample, backend: BackendDep, caller: Annotator
) -> Example:
    return await examples.add_example(backend, caller, name, wanted)


@routes.post("/{name}/examples/run")
async def run_examples(
    name: str, backend: BackendDep, caller: Annotator, request: RerunRequest | None = None
) -> Rerun:
    """Grades them under a version or a draft, and says which changed since the version before."""
    return await examples.rerun(backend, caller, name, request or RerunRequest())


@routes.get("/{name}/examples/{example_id}")
async def get_example(
    name: str, example_id: str, backend: BackendDep, caller: Annotator
) -> Example:
    return await examples.get_example(backend, caller, name, example_id)


@routes.patch("/{name}/examples/{example_id}")
async def update_example(
    name: str, example_id: str, change: ExampleChange, backend: BackendDep, caller: Annotator
) -> Example:
    return await examples.update_example(backend, caller, name, example_id, change)


@routes.delete("/{name}/examples/{example_id}", status_code=204)
async def delete_example(
    name: str, example_id: str, backend: BackendDep, caller: Annotator
) -> None:
    await examples.delete_example(backend, caller, name, example_id)

"""Checks a request for a report, and shares the work among those who ask for the same."""

import asyncio
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from weakref import WeakKeyDictionary

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.reports.coalesce import coalesced
from gradewell.schemas.reports import Report, ReportQuery
from gradewell.store.database import Database

# Each holds its grades in memory while it is made.
_REPORTS_AT_ONCE = 2
_slots = WeakKeyDictionary[Database, asyncio.Semaphore]()


async def batch_report(
    backend: Backend,
    caller: Caller,
    batch_id: str,
    width: float | None = None,
    group_by: Sequence[str] = (),
    rubric: str | None = None,
) -> Report:
    batch = await backend.database.read(states.existing, caller, batch_id)
    if rubric is not None and rubric.lower() not in map(str.lower, batch.rubric_names):
        known = ", ".join(batch.rubric_names) or "none, as it was not made with `rubrics`"
        message = f"'{excerpt(rubric)}' is not among this batch's rubrics: {known}."
        raise Invalid(message, field="rubric")
    query = ReportQuery(batch=batch_id, width=width, group_by=list(group_by), rubric=rubric)
    result = await report(backend, caller, query)
    # If it was deleted meanwhile, the report is of only some of its grades.
    await backend.database.read(states.existing, caller, batch_id)
    return result


async def report(backend: Backend, caller: Caller, query: ReportQuery) -> Report:
    """The report for a query. Concurrent requests for the same one share the work."""
    key = (backend.database, caller.project, query.model_dump_json())
    return await coalesced(key, partial(_build, backend, caller, query))


async def _build(backend: Backend, caller: Caller, query: ReportQuery) -> Report:
    # NumPy is slow to import, and a server may never need it. Other requests go on meanwhile.
    await asyncio.to_thread(import_module, "gradewell.reports.assembly")
    from gradewell.reports.assembly import assemble

    async with _slots.setdefault(backend.database, asyncio.Semaphore(_REPORTS_AT_ONCE)):
        return await assemble(backend, caller, query)

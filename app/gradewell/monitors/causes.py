"""The causes of a monitor's newest low grades."""

from gradewell.backend import Backend
from gradewell.batches import states
from gradewell.causes.results import latest_causes
from gradewell.causes.search import LowGrades, start_search
from gradewell.core.access import Caller
from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt
from gradewell.monitors import control
from gradewell.schemas.causes import Causes, CausesQuery, CausesRequest
from gradewell.schemas.monitors import Monitor
from gradewell.store import causes

MOST_GRADES = 500


async def find_causes(backend: Backend, caller: Caller, name: str, wanted: CausesRequest) -> Causes:
    monitor = await control.get(backend, caller, name)
    rubric = _rubric_named(monitor, wanted.rubric)
    searched = causes.batches_of_monitor(caller.project, name)
    batch_id, ids = await backend.database.read_long(
        causes.newest_low_grades, searched, (rubric or "").lower(), wanted.max_score, MOST_GRADES
    )
    if batch_id is None:
        raise Invalid(f"The monitor {monitor.name} has no grades yet.")
    batch = await backend.database.read(states.existing, caller, batch_id)
    wanted = wanted.model_copy(update={"judge": wanted.judge or monitor.judge})
    return await start_search(backend, caller, LowGrades(batch, searched, rubric, ids), wanted)


async def get_causes(backend: Backend, caller: Caller, name: str, query: CausesQuery) -> Causes:
    rubric = _rubric_named(await control.get(backend, caller, name), query.rubric)
    searched = causes.batches_of_monitor(caller.project, name)
    return await latest_causes(backend, caller, searched, rubric, query.wait)


def rubric_names(monitor: Monitor) -> list[str]:
    return [name.partition("@")[0] for name in monitor.rubrics]


def _rubric_named(monitor: Monitor, wanted: str | None) -> str | None:
    """None stands for all of its rubrics, and so also for its only one."""
    names = {name.lower(): name for name in rubric_names(monitor)}
    if wanted and wanted.lower() not in names:
        known = ", ".join(names.values())
        message = f"'{excerpt(wanted)}' is not among this monitor's rubrics: {known}."
        raise Invalid(message, field="rubric")
    return names[wanted.lower()] if wanted and len(names) > 1 else None
